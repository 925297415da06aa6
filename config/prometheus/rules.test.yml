# promtool test rules config/prometheus/rules.test.yml
# Series have one sample a minute. Most checks list every alert that fires, so each also shows the others silent.
rule_files: [rules.yml]
evaluation_interval: 1m
group_eval_order: [cachelatch-recording, cachelatch-cache, cachelatch-proxy]

tests:
  - name: a careful client, one-off prompts and an idle client raise nothing
    interval: 1m
    input_series:
      - &up
        series: up{job="cachelatch"}
        values: 1x500
      - series: cachelatch_requests_total{job="cachelatch", client="bot", outcome="ok"}
        values: 0+10x120
      - series: cachelatch_input_tokens_total{job="cachelatch", client="bot", cache="read"}
        values: 0+500000x120
      - series: cachelatch_input_tokens_total{job="cachelatch", client="bot", cache="write_5m"}
        values: 0+30000x120
      - series: cachelatch_lost_tokens_total{job="cachelatch", client="bot", cause="expired"}
        values: 0+10000x120
      - series: cachelatch_requests_total{job="cachelatch", client="one-off", outcome="ok"}
        values: 0+10x120
      - series: cachelatch_input_tokens_total{job="cachelatch", client="one-off", cache="read"}
        values: 0x120
      - series: cachelatch_input_tokens_total{job="cachelatch", client="one-off", cache="none"}
        values: 0+500000x120
      - series: cachelatch_lost_tokens_total{job="cachelatch", client="one-off", cause="expired"}
        values: 0x120
      - series: cachelatch_requests_total{job="cachelatch", client="idle", outcome="ok"}
        values: 900x120
      - series: cachelatch_input_tokens_total{job="cachelatch", client="idle", cache="read"}
        values: 9000000x120
      - series: cachelatch_lost_tokens_total{job="cachelatch", client="idle", cause="expired"}
        values: 9000000x120
    promql_expr_test:
      - eval_time: 2h
        expr: &firing count without (job, severity, alertstate) (ALERTS{alertstate="firing"})
        exp_samples: []

  - name: expected drops raise nothing, however new, large and dear
    interval: 1m
    input_series:
      - *up
      - series: cachelatch_requests_total{job="cachelatch", client="bot", outcome="ok"}
        values: 0+10x180
      - series: cachelatch_input_tokens_total{job="cachelatch", client="bot", cache="read"}
        values: 0+10000x180
      - series: cachelatch_input_tokens_total{job="cachelatch", client="bot", cache="write_5m"}
        values: 0+1000000x180
      - series: cachelatch_lost_tokens_total{job="cachelatch", client="bot", cause="expired"}
        values: 0x180
      - series: cachelatch_cache_breaks_total{job="cachelatch", client="bot", cause="compacted"}
        values: 0x60 5+5x119
      - series: cachelatch_lost_tokens_total{job="cachelatch", client="bot", cause="compacted"}
        values: 0+490000x180
      - series: cachelatch_lost_dollars_total{job="cachelatch", client="bot", cause="compacted"}
        values: 0+3x180
      - series: cachelatch_cache_breaks_total{job="cachelatch", client="bot", cause="context_edited"}
        values: 0x60 5+5x119
      - series: cachelatch_lost_tokens_total{job="cachelatch", client="bot", cause="context_edited"}
        values: 0+490000x180
      - series: cachelatch_lost_dollars_total{job="cachelatch", client="bot", cause="context_edited"}
        values: 0+3x180
    promql_expr_test:
      - { eval_time: 70m, expr: *firing, exp_samples: [] }
      - { eval_time: 3h, expr: *firing, exp_samples: [] }

  - name: a bad deploy burns fast, and the page ends soon after the rollback
    interval: 1m
    input_series:
      - *up
      - series: cachelatch_requests_total{job="cachelatch", client="bot", outcome="ok"}
        values: 0+10x150
      - series: cachelatch_input_tokens_total{job="cachelatch", client="bot", cache="read"}
        values: 0+100000x60 6000000x29 6100000+100000x59
      - series: cachelatch_input_tokens_total{job="cachelatch", client="bot", cache="none"}
        values: 0x60 400000+400000x29 12000000x59
      - series: cachelatch_lost_tokens_total{job="cachelatch", client="bot", cause="system_changed"}
        values: 0x60 250000+250000x29 7500000x59
      - series: cachelatch_lost_tokens_total{job="cachelatch", client="bot", cause="expired"}
        values: 0+100x150
    promql_expr_test:
      - { eval_time: 1h, expr: *firing, exp_samples: [] }
      - { eval_time: 70m, expr: *firing, exp_samples: [] }
      - eval_time: 90m
        expr: *firing
        exp_samples:
          - { labels: '{alertname="CachelatchHitRateFastBurn", client="bot"}', value: 1 }
      - eval_time: 96m
        expr: *firing
        exp_samples:
          - { labels: '{alertname="CachelatchHitRateSlowBurn", client="bot"}', value: 1 }
      - { eval_time: 130m, expr: *firing, exp_samples: [] }

  - name: a hit rate of zero on few requests, or on few tokens, raises nothing
    interval: 1m
    input_series:
      - *up
      - series: cachelatch_requests_total{job="cachelatch", client="few", outcome="ok"}
        values: 0+0.5x120
      - series: cachelatch_input_tokens_total{job="cachelatch", client="few", cache="read"}
        values: 0x120
      - series: cachelatch_input_tokens_total{job="cachelatch", client="few", cache="write_5m"}
        values: 0+100000x120
      - series: cachelatch_lost_tokens_total{job="cachelatch", client="few", cause="expired"}
        values: 0+95000x120
      - series: cachelatch_requests_total{job="cachelatch", client="small", outcome="ok"}
        values: 0+10x120
      - series: cachelatch_input_tokens_total{job="cachelatch", client="small", cache="read"}
        values: 0x120
      - series: cachelatch_input_tokens_total{job="cachelatch", client="small", cache="write_5m"}
        values: 0+10000x120
      - series: cachelatch_lost_tokens_total{job="cachelatch", client="small", cause="expired"}
        values: 0+9500x120
    promql_expr_test:
      - { eval_time: 2h, expr: *firing, exp_samples: [] }

  - name: missed prefixes burn slowly at a hit rate of 80%, and not at 92%
    interval: 1m
    input_series:
      - *up
      - series: cachelatch_requests_total{job="cachelatch", client="bot", outcome="ok"}
        values: 0+10x120
      - series: cachelatch_input_tokens_total{job="cachelatch", client="bot", cache="read"}
        values: 0+80000x120
      - series: cachelatch_missed_tokens_total{job="cachelatch", client="bot", cause="no_markers"}
        values: 0+20000x120
      - series: cachelatch_requests_total{job="cachelatch", client="fine", outcome="ok"}
        values: 0+10x120
      - series: cachelatch_input_tokens_total{job="cachelatch", client="fine", cache="read"}
        values: 0+92000x120
      - series: cachelatch_missed_tokens_total{job="cachelatch", client="fine", cause="no_markers"}
        values: 0+8000x120
    promql_expr_test:
      - { eval_time: 30m, expr: *firing, exp_samples: [] }
      - eval_time: 1h
        expr: *firing
        exp_samples:
          - { labels: '{alertname="CachelatchHitRateSlowBurn", client="bot"}', value: 1 }
    alert_rule_test:
      - eval_time: 1h
        alertname: CachelatchHitRateSlowBurn
        exp_alerts:
          - exp_labels: { job: cachelatch, client: bot, severity: warning }
            exp_annotations:
              summary: bot failed to read 20% of its reusable tokens in the last six hours.
              description: The main cause now is no_markers.
              runbook_url: docs/runbook.md#cachelatchhitrateslowburn

  - name: dollars are added up over replicas, and judged by client and cause
    interval: 1m
    input_series:
      - *up
      - series: cachelatch_lost_dollars_total{job="cachelatch", client="bot", cause="tools_added", instance="a"}
        values: 0+0.05x90
      - series: cachelatch_lost_dollars_total{job="cachelatch", client="bot", cause="tools_added", instance="b"}
        values: 0+0.05x90
      - series: cachelatch_lost_dollars_total{job="cachelatch", client="bot", cause="expired"}
        values: 0+0.07x90
      - series: cachelatch_missed_dollars_total{job="cachelatch", client="batch", cause="cold_fan_out"}
        values: 0+0.1x90
    promql_expr_test:
      - { eval_time: 45m, expr: *firing, exp_samples: [] }
      - eval_time: 1h
        expr: *firing
        exp_samples:
          - { labels: '{alertname="CachelatchDollarsLost", client="bot", cause="tools_added"}', value: 1 }
          - { labels: '{alertname="CachelatchDollarsLost", client="batch", cause="cold_fan_out"}', value: 1 }

  - name: a cause is new only for a known client that did not have it
    interval: 1m
    input_series:
      - *up
      - series: cachelatch_requests_total{job="cachelatch", client="bot", outcome="ok"}
        values: 0+10x180
      - series: cachelatch_cache_breaks_total{job="cachelatch", client="bot", cause="tools_edited"}
        values: 0x120 1+1x59
      - series: cachelatch_cache_breaks_total{job="cachelatch", client="bot", cause="expired"}
        values: 0x20 1x99 2+1x59
      - series: cachelatch_cache_breaks_total{job="cachelatch", client="bot", cause="unexplained"}
        values: 0x120 2x59
      - series: cachelatch_requests_total{job="cachelatch", client="newcomer", outcome="ok"}
        values: _x120 0+10x59
      - series: cachelatch_cache_breaks_total{job="cachelatch", client="newcomer", cause="tools_edited"}
        values: _x120 0+1x59
    promql_expr_test:
      - { eval_time: 2h, expr: *firing, exp_samples: [] }
      - eval_time: 130m
        expr: *firing
        exp_samples:
          - { labels: '{alertname="CachelatchNewBreakCause", client="bot", cause="tools_edited"}', value: 1 }
      - { eval_time: 160m, expr: *firing, exp_samples: [] }

  - name: write amplification shows behind a good hit rate
    interval: 1m
    input_series:
      - *up
      - series: cachelatch_requests_total{job="cachelatch", client="bot", outcome="ok"}
        values: 0+10x90
      - series: cachelatch_input_tokens_total{job="cachelatch", client="bot", cache="read"}
        values: 0+2000000x90
      - series: cachelatch_input_tokens_total{job="cachelatch", client="bot", cache="write_1h"}
        values: 0+100000x90
      - series: cachelatch_lost_tokens_total{job="cachelatch", client="bot", cause="history_changed"}
        values: 0+80000x90
      - series: cachelatch_requests_total{job="cachelatch", client="fine", outcome="ok"}
        values: 0+10x90
      - series: cachelatch_input_tokens_total{job="cachelatch", client="fine", cache="read"}
        values: 0+2000000x90
      - series: cachelatch_input_tokens_total{job="cachelatch", client="fine", cache="write_1h"}
        values: 0+100000x90
      - series: cachelatch_lost_tokens_total{job="cachelatch", client="fine", cause="history_changed"}
        values: 0+60000x90
    promql_expr_test:
      - { eval_time: 15m, expr: *firing, exp_samples: [] }
      - eval_time: 1h
        expr: *firing
        exp_samples:
          - { labels: '{alertname="CachelatchWriteAmplification", client="bot"}', value: 1 }

  - name: keep-alive loses money only when it is on and saves less than it costs
    interval: 1m
    input_series:
      - *up
      - series: cachelatch_feature_cost_dollars_total{job="cachelatch", client="bot", feature="keep-alive", enabled="true"}
        values: 0+0.05x120
      - series: cachelatch_feature_saved_dollars_total{job="cachelatch", client="bot", feature="keep-alive", enabled="true"}
        values: 0+0.02x120
      - series: cachelatch_requests_total{job="cachelatch", client="never-back", outcome="ok"}
        values: 0x120
      - series: cachelatch_feature_cost_dollars_total{job="cachelatch", client="never-back", feature="keep-alive", enabled="true"}
        values: 0+0.03x120
      - series: cachelatch_feature_cost_dollars_total{job="cachelatch", client="gains", feature="keep-alive", enabled="true"}
        values: 0+0.05x120
      - series: cachelatch_feature_saved_dollars_total{job="cachelatch", client="gains", feature="keep-alive", enabled="true"}
        values: 0+0.2x120
      - series: cachelatch_feature_cost_dollars_total{job="cachelatch", client="advised", feature="keep-alive", enabled="false"}
        values: 0+0.05x120
      - series: cachelatch_feature_saved_dollars_total{job="cachelatch", client="advised", feature="keep-alive", enabled="false"}
        values: 0x120
    promql_expr_test:
      - { eval_time: 1h, expr: *firing, exp_samples: [] }
      - eval_time: 90m
        expr: *firing
        exp_samples:
          - { labels: '{alertname="CachelatchKeepAliveLosingMoney", client="bot"}', value: 1 }
          - { labels: '{alertname="CachelatchKeepAliveLosingMoney", client="never-back"}', value: 1 }

  - name: an unpriced model matters once it is really used
    interval: 1m
    input_series:
      - *up
      - series: cachelatch_unpriced_tokens_total{job="cachelatch", model="claude-next"}
        values: 0+50000x60
    promql_expr_test:
      - { eval_time: 10m, expr: *firing, exp_samples: [] }
      - eval_time: 30m
        expr: *firing
        exp_samples:
          - { labels: '{alertname="CachelatchUnpricedModel", model="claude-next"}', value: 1 }

  - name: one proxy_rewrite pages, even at the first scrape of its series, and a missed scrape does not repeat it
    interval: 1m
    input_series:
      - *up
      - series: cachelatch_cache_breaks_total{job="cachelatch", client="bot", cause="proxy_rewrite"}
        values: 0x10 1x29 stale 1x30
      - series: cachelatch_cache_breaks_total{job="cachelatch", client="newcomer", cause="proxy_rewrite"}
        values: _x11 1x60
    promql_expr_test:
      - { eval_time: 10m, expr: *firing, exp_samples: [] }
      - eval_time: 12m
        expr: *firing
        exp_samples:
          - { labels: '{alertname="CachelatchProxyRewrite", client="bot"}', value: 1 }
          - { labels: '{alertname="CachelatchProxyRewrite", client="newcomer"}', value: 1 }
      - { eval_time: 30m, expr: *firing, exp_samples: [] }
      - { eval_time: 56m, expr: *firing, exp_samples: [] }

  - name: one bypass that is the proxy's fault is reported
    interval: 1m
    input_series:
      - *up
      - series: cachelatch_bypasses_total{job="cachelatch", client="bot", reason="rewrite_refused"}
        values: 0x10 1x30
      - series: cachelatch_bypasses_total{job="cachelatch", client="bot", reason="check_failed"}
        values: _x11 1x30
      - series: cachelatch_bypasses_total{job="cachelatch", client="bot", reason="malformed"}
        values: 0x10 1x30
    promql_expr_test:
      - { eval_time: 10m, expr: *firing, exp_samples: [] }
      - eval_time: 12m
        expr: *firing
        exp_samples:
          - { labels: '{alertname="CachelatchRewriteFailed", client="bot", reason="rewrite_refused"}', value: 1 }
          - { labels: '{alertname="CachelatchRewriteFailed", client="bot", reason="check_failed"}', value: 1 }
      - { eval_time: 30m, expr: *firing, exp_samples: [] }

  - name: other bypasses need a share and a number
    interval: 1m
    input_series:
      - *up
      - series: cachelatch_requests_total{job="cachelatch", client="bot", outcome="ok"}
        values: 0+100x60
      - series: cachelatch_bypasses_total{job="cachelatch", client="bot", reason="encoding"}
        values: 0+2x30 80+20x29
      - series: cachelatch_requests_total{job="cachelatch", client="few", outcome="ok"}
        values: 0+0.5x60
      - series: cachelatch_bypasses_total{job="cachelatch", client="few", reason="malformed"}
        values: 0+0.5x60
    promql_expr_test:
      - { eval_time: 30m, expr: *firing, exp_samples: [] }
      - eval_time: 45m
        expr: *firing
        exp_samples:
          - { labels: '{alertname="CachelatchBypasses", client="bot", reason="encoding"}', value: 1 }

  - name: requests that the proxy keeps turning away page someone
    interval: 1m
    input_series:
      - *up
      - series: cachelatch_requests_total{job="cachelatch", client="bot", outcome="overloaded"}
        values: 0+0.5x30 20+5x29
    promql_expr_test:
      - { eval_time: 30m, expr: *firing, exp_samples: [] }
      - eval_time: 45m
        expr: *firing
        exp_samples:
          - { labels: '{alertname="CachelatchOverloaded", client="bot"}', value: 1 }

  - name: upstream errors count, and the client's own do not
    interval: 1m
    input_series:
      - *up
      - series: cachelatch_requests_total{job="cachelatch", client="bot", outcome="ok"}
        values: 0+50x60
      - series: cachelatch_requests_total{job="cachelatch", client="bot", outcome="refused"}
        values: 0+20x60
      - series: cachelatch_requests_total{job="cachelatch", client="bot", outcome="rate_limited"}
        values: 0+20x60
      - series: cachelatch_requests_total{job="cachelatch", client="bot", outcome="client_closed"}
        values: 0+20x60
      - series: cachelatch_requests_total{job="cachelatch", client="bot", outcome="upstream_error"}
        values: 0+2x60
      - series: cachelatch_requests_total{job="cachelatch", client="bot", outcome="unreachable"}
        values: 0x30 10+10x29
    promql_expr_test:
      - { eval_time: 30m, expr: *firing, exp_samples: [] }
      - eval_time: 40m
        expr: *firing
        exp_samples:
          - { labels: '{alertname="CachelatchUpstreamErrors"}', value: 1 }

  - name: a few errors on little traffic raise nothing
    interval: 1m
    input_series:
      - *up
      - series: cachelatch_requests_total{job="cachelatch", client="bot", outcome="upstream_error"}
        values: 0+0.5x30
    promql_expr_test:
      - { eval_time: 30m, expr: *firing, exp_samples: [] }

  - name: a few forgotten conversations pass, and a steady loss is reported
    interval: 1m
    input_series:
      - *up
      - series: cachelatch_forgotten_conversations_total{job="cachelatch", instance="a"}
        values: 0x4 3x14 3+2x20 43x20
    promql_expr_test:
      - { eval_time: 18m, expr: *firing, exp_samples: [] }
      - eval_time: 35m
        expr: *firing
        exp_samples:
          - { labels: '{alertname="CachelatchStateFull", instance="a"}', value: 1 }
      - { eval_time: 60m, expr: *firing, exp_samples: [] }

  - name: a blip of Redis passes, and a flapping outage is reported
    interval: 1m
    input_series:
      - *up
      - series: cachelatch_store_degraded{job="cachelatch", instance="a"}
        values: 0x10 1 0x8 1 1 1 1 0 1 1 1 1 0 1 1 0x10
    promql_expr_test:
      - { eval_time: 14m, expr: *firing, exp_samples: [] }
      - eval_time: 30m
        expr: *firing
        exp_samples:
          - { labels: '{alertname="CachelatchRedisDegraded", instance="a"}', value: 1 }
      - { eval_time: 40m, expr: *firing, exp_samples: [] }

  - name: a restart passes, one dead replica warns, and the last one pages
    interval: 1m
    input_series:
      - series: up{job="cachelatch", instance="a"}
        values: 1x4 0 1x4 0x30
      - series: up{job="cachelatch", instance="b"}
        values: 1x4 0 1x19 0x15
    promql_expr_test:
      - { eval_time: 6m, expr: *firing, exp_samples: [] }
      - eval_time: 20m
        expr: *firing
        exp_samples:
          - { labels: '{alertname="CachelatchReplicaDown", instance="a"}', value: 1 }
      - eval_time: 30m
        expr: *firing
        exp_samples:
          - { labels: '{alertname="CachelatchDown"}', value: 1 }

  - name: a proxy that drops out of service discovery pages
    interval: 1m
    input_series:
      - series: up{job="cachelatch"}
        values: 1x10 stale
    promql_expr_test:
      - { eval_time: 10m, expr: *firing, exp_samples: [] }
      - eval_time: 15m
        expr: *firing
        exp_samples:
          - { labels: '{alertname="CachelatchDown"}', value: 1 }
