# docs/runbook.md has an entry for each alert.
groups:
  - name: weir-limiter
    rules:
      - alert: WeirNoLimiterReady
        expr: absent(weir_ready == 1)
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No limiter is ready, or Prometheus reaches none.

      # `unless`, so that a rule that denied nothing before still counts as a jump.
      - alert: WeirDenialsJumped
        expr: |
          sum by (namespace, domain, rule) (rate(weir_rule_checks_total{outcome="denied"}[5m])) > 1
          unless
          sum by (namespace, domain, rule) (rate(weir_rule_checks_total{outcome="denied"}[5m]))
            <= 3 * sum by (namespace, domain, rule) (rate(weir_rule_checks_total{outcome="denied"}[1h] offset 15m))
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Rule {{ $labels.domain }}/{{ $labels.rule }} denies over three times as much as in the hour before.

      - alert: WeirLimiterErrors
        expr: |
          sum by (namespace, reason) (rate(weir_request_errors_total[5m])) > 0
          unless
          sum by (namespace, reason) (rate(weir_request_errors_total[5m]))
            <= on (namespace) group_left () 0.01 * sum by (namespace) (rate(weir_checks_total[5m]))
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Over 1% of requests to the limiters end in the error {{ $labels.reason }}.

      - alert: WeirDegradedDecisions
        expr: |
          sum by (namespace, fail_mode) (rate(weir_degraded_decisions_total[2m]))
            > on (namespace) group_left () 0.01 * sum by (namespace) (rate(weir_checks_total[2m]))
        for: 3m
        labels: {severity: critical}
        annotations:
          summary: Over 1% of checks are decided without Redis, by failMode {{ $labels.fail_mode }}.

      - alert: WeirPayingCustomersLimited
        expr: sum by (namespace, plan) (rate(weir_paid_denials_total[5m])) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Customers on the plan {{ $labels.plan }} have been getting 429s for ten minutes.
