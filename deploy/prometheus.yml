# For a Prometheus on the stack's network, where a service's name has one DNS record for each replica.
global:
  scrape_interval: 5s

scrape_configs:
  - job_name: semlink
    authorization:
      credentials_file: /etc/prometheus/semlink-key  # SEMLINK_API_KEY, or an empty file
    dns_sd_configs:
      - {names: [tx], type: A, port: 8000, refresh_interval: 5s}
      - {names: [channel], type: A, port: 8001, refresh_interval: 5s}
      - {names: [rx], type: A, port: 8002, refresh_interval: 5s}
    relabel_configs:
      - {source_labels: [__meta_dns_name], target_label: service}
