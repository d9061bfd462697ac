global:
  scrape_interval: 5s
  evaluation_interval: 15s

rule_files: [alerts.yml]

scrape_configs:
  # The rules and the dashboard rely on two labels: job="trustmesh", and the service's name in `service`.
  - job_name: trustmesh
    dns_sd_configs:
      # Each name has one address for each replica. Add your own worlds and guards here.
      - names: [ledger, registry, reputation-scoring, disclosure-verifier, admission, gateway, benchmark-world]
        type: A
        port: 9464
        refresh_interval: 5s
    relabel_configs:
      - source_labels: [__meta_dns_name]
        target_label: service
