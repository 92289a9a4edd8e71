# docs/runbook.md has an entry for each alert.
groups:
  - name: weir-control
    rules:
      - alert: WeirLimitersBehind
        # A limiter that has lost NATS sends no heartbeat, so only its own metric tells of it.
        expr: |
          count by (namespace) (
            (weir_rules_revision > 0) < on (namespace) group_left max by (namespace) (weir_control_revision offset 2m)
          )
          or max by (namespace) (weir_control_limiters_behind) > 0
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
        # A pod that starts on a restored database has counted it before its first scrape.
        expr: |
          sum by (namespace) (
            (weir_control_epochs_total unless weir_control_epochs_total offset 1h)
            or increase(weir_control_epochs_total[1h])
          ) > 0
        labels: {severity: warning}
        annotations:
          summary: Postgres was wiped or restored, so recent overrides from the admin UI may be gone.
