# docs/runbook.md has an entry for each alert.
groups:
  - name: weir-control
    rules:
      - alert: WeirLimitersBehind
        expr: max by (namespace) (weir_control_limiters_behind) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Limiters that enforce an old revision of the rules: {{ $value }}."

      - alert: WeirNotPublishing
        expr: absent(weir_control_publisher == 1 and weir_control_postgres_up == 1 and weir_control_nats_up == 1)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No control plane can publish, so changes to rules and overrides reach no limiter.

      - alert: WeirDatabaseReplaced
        expr: sum by (namespace) (increase(weir_control_epochs_total[1h])) > 0
        labels: {severity: warning}
        annotations:
          summary: Postgres was wiped or restored, so recent overrides from the admin UI may be gone.
