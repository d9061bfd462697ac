apiVersion: 1
providers:
  - name: trustmesh
    type: file
    options:
      path: /etc/grafana/provisioning/dashboards
