# Prometheus as docker-compose.yml runs it.
global:
  scrape_interval: 15s
  evaluation_interval: 30s

rule_files:
  - rules.yml

alerting:
  alertmanagers:
    - static_configs:
        - targets: ["alertmanager:9093"]

scrape_configs:
  - job_name: cachelatch
    static_configs:
      - targets: ["proxy:9484"]

  # A profile's proxies are scraped only while the profile is up. The name SERVICE.scrape.internal belongs to another
  # container of that profile, so a proxy that stops shows as down instead of dropping off the list.
  - job_name: cachelatch-demo
    dns_sd_configs:
      - { names: [demo-proxy.scrape.internal], type: A, port: 9484 }
    relabel_configs: &service-from-name
      - source_labels: [__meta_dns_name]
        regex: '(.+)\.scrape\.internal'
        target_label: __address__
        replacement: "$1:9484"

  - job_name: cachelatch-fleet
    dns_sd_configs:
      - { names: [replica-1.scrape.internal, replica-2.scrape.internal], type: A, port: 9484 }
    relabel_configs: *service-from-name
