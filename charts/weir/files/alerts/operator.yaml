# docs/runbook.md has an entry for each alert.
groups:
  - name: weir-operator
    rules:
      - alert: WeirOperatorNotSyncing
        expr: absent(weir_operator_leader == 1 unless increase(weir_operator_sync_failures_total[2m]) > 0)
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: No operator is syncing, so what is applied with kubectl does not take effect.

      - alert: WeirResourcesInvalid
        expr: max by (namespace) (weir_operator_resources_invalid) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Rules and overrides that are not accepted: {{ $value }}."
