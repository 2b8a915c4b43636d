apiVersion: 1
providers:
  - name: onelake-sync
    type: file
    options:
      path: /etc/grafana/dashboards
