global: {scrape_interval: 15s, evaluation_interval: 15s}
rule_files: [alerts.yaml]
scrape_configs:
  - job_name: sequela
    static_configs:
      - targets: ["sequela:9464"]
