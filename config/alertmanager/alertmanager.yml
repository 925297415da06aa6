# Until a receiver below has a webhook, alerts show only on Alertmanager's own page.
route:
  receiver: ticket
  group_by: [alertname, job, client]
  group_wait: 30s
  group_interval: 5m
  repeat_interval: 12h
  routes:
    # The demo's agents are careless on purpose.
    - matchers: ["job = cachelatch-demo"]
      receiver: nobody
    - matchers: ["severity = critical"]
      receiver: page
      repeat_interval: 4h

receivers:
  - name: page
    # webhook_configs:
    #   - url: https://hooks.example.com/page
  - name: ticket
    # webhook_configs:
    #   - url: https://hooks.example.com/ticket
  - name: nobody

inhibit_rules:
  # One fault, one page: these two say less about the same tokens.
  - source_matchers: ["alertname = CachelatchHitRateFastBurn"]
    target_matchers: ["alertname =~ CachelatchHitRateSlowBurn|CachelatchWriteAmplification"]
    equal: [job, client]
