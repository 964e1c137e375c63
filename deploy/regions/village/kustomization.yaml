apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization

resources:
  - ../../kubernetes

nameSuffix: -village

labels:
  - pairs:
      app.kubernetes.io/instance: village
    includeSelectors: true

patches:
  # These are in ../shared.
  - target: { kind: Secret|ServiceMonitor|ConfigMap }
    patch: "{ $patch: delete, kind: any, metadata: { name: any } }"
