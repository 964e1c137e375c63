apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization

resources:
  - secret.yaml
  - services.yaml
  - statefulset.yaml
  # These two are for the Prometheus Operator and Grafana's sidecar. Leave them out of a cluster that has neither.
  - servicemonitor.yaml
  - ../grafana

labels:
  - pairs:
      app.kubernetes.io/name: greenroom

images:
  # Set newName to where you have pushed the image.
  - name: greenroom
    newTag: 0.1.0
