# Empty, so that there is no default token. The pod waits until the key admin-token is added, as docs/deploying.md
# shows. Applying this file again leaves that key alone.
apiVersion: v1
kind: Secret
metadata:
  name: greenroom
type: Opaque
