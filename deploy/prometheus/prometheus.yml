global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files: [alerts.yml]

scrape_configs:
  - job_name: onelake-sync
    # Compose's DNS gives one address for each instance, so --scale needs no change here.
    dns_sd_configs:
      - names: [connector]
        type: A
        port: 9464
        refresh_interval: 15s
