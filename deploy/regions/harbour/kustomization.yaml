apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization

resources:
  - ../../kubernetes

nameSuffix: -harbour

labels:
  - pairs:
      app.kubernetes.io/instance: harbour
    includeSelectors: true

patches:
  - patch: |-
      apiVersion: apps/v1
      kind: StatefulSet
      metadata:
        name: greenroom
      spec:
        template:
          spec:
            containers:
              - name: greenroom
                env:
                  - name: GREENROOM_WORLD__NAME
                    value: harbour
                  - name: GREENROOM_WORLD__MAP
                    value: maps/harbour.tmx
  # These are in ../shared.
  - target: { kind: Secret|ServiceMonitor|ConfigMap }
    patch: "{ $patch: delete, kind: any, metadata: { name: any } }"
