# Scrapes one Ozonide cluster. docs/operations/monitoring.md says how to make the token.
global:
  scrape_interval: 15s

rule_files:
  - prometheus-alerts.yml

scrape_configs:
  - job_name: ozonide
    metrics_path: /_o3/metrics
    authorization:
      credentials_file: ozonide.token
    static_configs:
      # The S3 address of every node, not that of a load balancer.
      - targets: ["127.0.0.1:9878"]
