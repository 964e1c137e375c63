# What is there once for all regions: the Secret, the ServiceMonitor and the dashboards.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization

resources:
  - ../../kubernetes

patches:
  - target: { kind: Service|StatefulSet }
    patch: "{ $patch: delete, kind: any, metadata: { name: any } }"
