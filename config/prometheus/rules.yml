# Recording rules and alerts for cachelatch. docs/monitoring.md explains the measures, and docs/runbook.md each alert.
# The scrape job's name must start with "cachelatch". The replicas of one job are judged together.
groups:
  - name: cachelatch-recording
    rules:
      # Tokens that a perfect client would have read, and this one paid for in full. Drops that the client asked for
      # are left out here, and so out of every alert below. Break causes and miss causes never share a name.
      - record: client_cause:cachelatch_wasted_tokens:increase5m
        expr: |
          sum by (job, client, cause) (
            increase(cachelatch_lost_tokens_total{cause!~"context_edited|compacted"}[5m])
            or increase(cachelatch_missed_tokens_total[5m])
          )
      - record: client:cachelatch_wasted_tokens:increase5m
        expr: sum by (job, client) (client_cause:cachelatch_wasted_tokens:increase5m)
      # New text is in neither term, so one-off prompts and large tool results do not lower the hit rate.
      - record: client:cachelatch_reusable_tokens:increase5m
        expr: |
          client:cachelatch_wasted_tokens:increase5m
          + sum by (job, client) (increase(cachelatch_input_tokens_total{cache="read"}[5m]))

      # One minus the hit rate of reusable tokens. Longer windows sum the short one, which weighs by traffic.
      - record: client:cachelatch_waste:ratio5m
        expr: client:cachelatch_wasted_tokens:increase5m / (client:cachelatch_reusable_tokens:increase5m > 0)
      - record: client:cachelatch_waste:ratio30m
        expr: |
          sum_over_time(client:cachelatch_wasted_tokens:increase5m[30m])
          / (sum_over_time(client:cachelatch_reusable_tokens:increase5m[30m]) > 0)
      - record: client:cachelatch_waste:ratio1h
        expr: |
          sum_over_time(client:cachelatch_wasted_tokens:increase5m[1h])
          / (sum_over_time(client:cachelatch_reusable_tokens:increase5m[1h]) > 0)
      - record: client:cachelatch_waste:ratio6h
        expr: |
          sum_over_time(client:cachelatch_wasted_tokens:increase5m[6h])
          / (sum_over_time(client:cachelatch_reusable_tokens:increase5m[6h]) > 0)

      - record: client:cachelatch_input_tokens:increase1h
        expr: sum by (job, client) (increase(cachelatch_input_tokens_total[1h]))
      - record: client:cachelatch_requests:increase15m
        expr: sum by (job, client) (increase(cachelatch_requests_total[15m]))
      - record: client:cachelatch_requests:increase1h
        expr: sum by (job, client) (increase(cachelatch_requests_total[1h]))
      - record: client_cause:cachelatch_breaks:increase15m
        expr: |
          sum by (job, client, cause) (increase(cachelatch_cache_breaks_total{cause!~"context_edited|compacted"}[15m]))
      - record: client_cause:cachelatch_wasted_dollars:increase1h
        expr: |
          sum by (job, client, cause) (
            increase(cachelatch_lost_dollars_total{cause!~"context_edited|compacted"}[1h])
            or increase(cachelatch_missed_dollars_total[1h])
          )

      # How many times each new token was paid for: 1 for a perfect client.
      - record: client:cachelatch_unread_tokens:increase5m
        expr: sum by (job, client) (increase(cachelatch_input_tokens_total{cache!="read"}[5m]))
      - record: client:cachelatch_write_amplification:ratio1h
        expr: |
          sum_over_time(client:cachelatch_unread_tokens:increase5m[1h])
          / clamp_min(
            sum_over_time(client:cachelatch_unread_tokens:increase5m[1h])
            - sum_over_time(client:cachelatch_wasted_tokens:increase5m[1h]),
            1
          )

  - name: cachelatch-cache
    rules:
      # The objective: 90% of reusable tokens are read. The burn alerts are multiples of the 10% that is left.
      - record: cachelatch:hit_rate:objective
        expr: vector(0.9)

      - alert: CachelatchHitRateFastBurn
        expr: |
          client:cachelatch_waste:ratio1h > 4 * (1 - scalar(cachelatch:hit_rate:objective))
          and client:cachelatch_waste:ratio5m > 4 * (1 - scalar(cachelatch:hit_rate:objective))
          and client:cachelatch_requests:increase1h >= 50
          and client:cachelatch_input_tokens:increase1h >= 1e6
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.client }} failed to read {{ $value | humanizePercentage }} of its reusable tokens in the last hour."
          description: &main-cause >-
            {{ range printf "topk(1, client_cause:cachelatch_wasted_tokens:increase5m{job=%q, client=%q} > 0)"
            $labels.job $labels.client | query }}The main cause now is {{ .Labels.cause }}.{{ end }}
          runbook_url: docs/runbook.md#cachelatchhitratefastburn

      - alert: CachelatchHitRateSlowBurn
        expr: |
          client:cachelatch_waste:ratio6h > 1 - scalar(cachelatch:hit_rate:objective)
          and client:cachelatch_waste:ratio30m > 1 - scalar(cachelatch:hit_rate:objective)
          and client:cachelatch_requests:increase1h >= 50
          and client:cachelatch_input_tokens:increase1h >= 1e6
        for: 30m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.client }} failed to read {{ $value | humanizePercentage }} of its reusable tokens in the last six hours."
          description: *main-cause
          runbook_url: docs/runbook.md#cachelatchhitrateslowburn

      - alert: CachelatchDollarsLost
        expr: client_cause:cachelatch_wasted_dollars:increase1h > 5
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: '{{ $labels.client }} lost ${{ $value | printf "%.2f" }} to {{ $labels.cause }} in the last hour.'
          runbook_url: docs/runbook.md#cachelatchdollarslost

      # The proxy cannot see a client's deploy, only what follows from one: a cause that a day of traffic did not have.
      - alert: CachelatchNewBreakCause
        expr: |
          (
            client_cause:cachelatch_breaks:increase15m{cause!="proxy_rewrite"} >= 5
            unless max_over_time(client_cause:cachelatch_breaks:increase15m[1d] offset 30m) > 0
          )
          and on (job, client) max_over_time(client:cachelatch_requests:increase1h[1d] offset 30m) >= 50
        for: 2m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.client }} has begun to break its cache with {{ $labels.cause }}, which it did not do in the day before."
          runbook_url: docs/runbook.md#cachelatchnewbreakcause

      - alert: CachelatchWriteAmplification
        expr: |
          client:cachelatch_write_amplification:ratio1h > 4
          and sum by (job, client) (increase(cachelatch_input_tokens_total{cache=~"write_5m|write_1h"}[1h])) >= 1e6
          and client:cachelatch_requests:increase1h >= 50
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.client }} paid for each new token {{ $value | humanize }} times in the last hour."
          description: *main-cause
          runbook_url: docs/runbook.md#cachelatchwriteamplification

      # A ping is paid for before it pays off, hence the long window.
      - alert: CachelatchKeepAliveLosingMoney
        expr: |
          sum by (job, client) (increase(cachelatch_feature_cost_dollars_total{feature="keep-alive", enabled="true"}[6h]))
          - (
            sum by (job, client) (increase(cachelatch_feature_saved_dollars_total{feature="keep-alive", enabled="true"}[6h]))
            or 0 * client:cachelatch_requests:increase1h
          )
          > 1
        for: 30m
        labels:
          severity: warning
        annotations:
          summary: 'Keep-alive for {{ $labels.client }} cost ${{ $value | printf "%.2f" }} more than it saved in the last six hours.'
          runbook_url: docs/runbook.md#cachelatchkeepalivelosingmoney

      - alert: CachelatchUnpricedModel
        expr: sum by (job, model) (increase(cachelatch_unpriced_tokens_total[1h])) >= 1e6
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.model }} has no price, so every dollar figure and dollar alert leaves it out."
          runbook_url: docs/runbook.md#cachelatchunpricedmodel

  - name: cachelatch-proxy
    rules:
      # One is enough, so the second term catches a series that was already above zero at its first scrape.
      - alert: CachelatchProxyRewrite
        expr: |
          sum by (job, client) (
            increase(cachelatch_cache_breaks_total{cause="proxy_rewrite"}[15m]) > 0
            or (
              cachelatch_cache_breaks_total{cause="proxy_rewrite"} > 0
              unless last_over_time(cachelatch_cache_breaks_total{cause="proxy_rewrite"}[1h] offset 15m)
            )
          )
        labels:
          severity: critical
        annotations:
          summary: "cachelatch broke a cache that {{ $labels.client }} would have hit by itself."
          runbook_url: docs/runbook.md#cachelatchproxyrewrite

      - alert: CachelatchRewriteFailed
        expr: |
          sum by (job, client, reason) (
            increase(cachelatch_bypasses_total{reason=~"check_failed|error|rewrite_refused"}[15m]) > 0
            or (
              cachelatch_bypasses_total{reason=~"check_failed|error|rewrite_refused"} > 0
              unless last_over_time(cachelatch_bypasses_total{reason=~"check_failed|error|rewrite_refused"}[1h] offset 15m)
            )
          )
        labels:
          severity: warning
        annotations:
          summary: "cachelatch gave up a rewrite for {{ $labels.client }} ({{ $labels.reason }}) and sent the original."
          runbook_url: docs/runbook.md#cachelatchrewritefailed

      - alert: CachelatchBypasses
        expr: |
          (sum by (job, client, reason) (increase(cachelatch_bypasses_total{reason!~"check_failed|error|rewrite_refused"}[15m])) >= 10)
          / on (job, client) group_left client:cachelatch_requests:increase15m
          > 0.05
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "{{ $value | humanizePercentage }} of requests from {{ $labels.client }} pass uninspected ({{ $labels.reason }})."
          runbook_url: docs/runbook.md#cachelatchbypasses

      - alert: CachelatchOverloaded
        expr: sum by (job, client) (increase(cachelatch_requests_total{outcome="overloaded"}[5m])) >= 5
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: "cachelatch is turning {{ $labels.client }} away, for want of memory to apply its repairs."
          runbook_url: docs/runbook.md#cachelatchoverloaded

      - alert: CachelatchUpstreamErrors
        expr: |
          (sum by (job) (increase(cachelatch_requests_total{outcome=~"upstream_error|stream_error|truncated|unreachable|timeout"}[5m])) >= 5)
          / sum by (job) (increase(cachelatch_requests_total[5m]))
          > 0.05
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: "{{ $value | humanizePercentage }} of requests fail at the upstream or on the way to it."
          runbook_url: docs/runbook.md#cachelatchupstreamerrors

      # An average, so that a breaker which closes for a moment does not reset the alert.
      - alert: CachelatchStateFull
        expr: increase(cachelatch_forgotten_conversations_total[15m]) > 5
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} is forgetting warm conversations, so their latches and breaks are lost."
          runbook_url: docs/runbook.md#cachelatchstatefull

      - alert: CachelatchRedisDegraded
        expr: avg_over_time(cachelatch_store_degraded[5m]) > 0.5
        for: 2m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} cannot reach Redis and is working from its own memory."
          runbook_url: docs/runbook.md#cachelatchredisdegraded

      - alert: CachelatchReplicaDown
        expr: up{job=~"cachelatch.*"} == 0 and on (job) up == 1
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} does not answer, and the other replicas carry its traffic."
          runbook_url: docs/runbook.md#cachelatchreplicadown

      - alert: CachelatchDown
        expr: max by (job) (up{job=~"cachelatch.*"}) == 0 or absent(up{job=~"cachelatch.*"})
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: No cachelatch process answers Prometheus, so agents may be unable to reach the API.
          runbook_url: docs/runbook.md#cachelatchdown
