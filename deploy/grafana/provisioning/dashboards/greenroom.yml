apiVersion: 1

providers:
  - name: greenroom
    type: file
    folder: greenroom
    options:
      path: /etc/grafana/dashboards
