# A whole configuration for a Prometheus on the gateway itself. For one elsewhere, set
# metrics.listen on each gateway and list them all under targets.
global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files:
  - edgeward.rules.yml

scrape_configs:
  # The rules and the dashboard find gateways by this name.
  - job_name: edgeward
    static_configs:
      - targets: ["127.0.0.1:10478"]
