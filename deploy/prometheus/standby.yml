# prometheus.yml, for the two processes of deploy/standby/compose.yaml.
global:
  scrape_interval: 10s
  evaluation_interval: 10s

rule_files:
  - rules/*.yml

scrape_configs:
  - job_name: greenroom
    static_configs:
      - targets: ["greenroom:7878", "twin:7878"]
