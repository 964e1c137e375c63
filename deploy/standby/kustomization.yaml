# deploy/kubernetes as a leader and a follower, with three NATS servers.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization

resources:
  - ../kubernetes
  - nats.yaml

configMapGenerator:
  - name: nats
    files: [nats.conf]

patches:
  - path: pair.yaml
