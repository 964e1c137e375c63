# For clients: it leads to the pod only while that is ready.
apiVersion: v1
kind: Service
metadata:
  name: greenroom
spec:
  selector:
    app.kubernetes.io/name: greenroom
  ports:
    - name: http
      port: 7878
      targetPort: http
---
# For Prometheus and operators, who must also reach a world that is recovering or cannot write its journal.
apiVersion: v1
kind: Service
metadata:
  name: greenroom-pods
  labels:
    app.kubernetes.io/component: metrics
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector:
    app.kubernetes.io/name: greenroom
  ports:
    - name: http
      port: 7878
      targetPort: http
