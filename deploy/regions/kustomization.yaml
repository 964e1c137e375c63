# The village and the harbour, each made from deploy/kubernetes, and the NATS that joins them.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization

resources:
  - shared
  - village
  - harbour
  - nats.yaml

configMapGenerator:
  - name: nats
    files: [nats.conf]

patches:
  - path: cluster.yaml
    target: { kind: StatefulSet, labelSelector: app.kubernetes.io/name=greenroom }
