# The dashboards, under the label that the sidecar of Grafana's Helm chart looks for.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization

configMapGenerator:
  - name: greenroom-dashboards
    files:
      - greenroom-service.json=dashboards/service.json
      - greenroom-kind.json=dashboards/kind.json
    options:
      disableNameSuffixHash: true
      labels:
        grafana_dashboard: "1"
