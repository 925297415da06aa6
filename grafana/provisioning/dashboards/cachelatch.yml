apiVersion: 1
providers:
  - name: cachelatch
    folder: cachelatch
    type: file
    options:
      path: /etc/grafana/dashboards
