# For `promtool test rules`. A sample a minute, so +60 is one a second.
rule_files:
  - ../../../charts/weir/files/alerts/limiter.yaml
  - ../../../charts/weir/files/alerts/control.yaml
  - ../../../charts/weir/files/alerts/operator.yaml
tests:
  - name: a healthy installation with everyday noise raises nothing
    interval: 1m
    input_series:
      - {series: 'weir_ready{pod="a"}', values: 1x120}
      - {series: 'weir_ready{pod="b"}', values: 0x120}
      - {series: weir_checks_total, values: 0+60000x120}
      - {series: 'weir_rule_checks_total{rule="steady",outcome="denied"}', values: 0+6000x120}
      - {series: 'weir_rule_checks_total{rule="doubled",outcome="denied"}', values: 0+600x100 61200+1200x19}
      - {series: 'weir_rule_checks_total{rule="rare",outcome="denied"}', values: 0x100 0+30x19}
      - {series: 'weir_rule_checks_total{rule="tried",outcome="would_block"}', values: 0x100 0+6000x19}
      - {series: 'weir_request_errors_total{reason="malformed"}', values: 0+60x120}
      - {series: 'weir_degraded_decisions_total{fail_mode="local"}', values: 0+60x120}
      - {series: 'weir_paid_denials_total{plan="pro"}', values: 0x107 500x12}
      - {series: weir_control_limiters_behind, values: 0x107 2x2}
      - {series: weir_control_revision, values: 10+10x120}
      - {series: 'weir_rules_revision{pod="a"}', values: 5+10x120}
      - {series: 'weir_rules_revision{pod="on-files"}', values: 0x120}
      - {series: 'weir_control_publisher{pod="a"}', values: 1x120}
      - {series: 'weir_control_postgres_up{pod="a"}', values: 1x120}
      - {series: 'weir_control_nats_up{pod="a"}', values: 1x120}
      - {series: 'weir_control_publisher{pod="b"}', values: 0x120}
      - {series: weir_control_epochs_total, values: 1x120}
      - {series: weir_operator_leader, values: 1x120}
      - {series: weir_operator_sync_failures_total, values: 0x107 1x12}
      - {series: weir_operator_resources_invalid, values: 0x100 1x19}
    promql_expr_test:
      - {expr: 'count_over_time(ALERTS{alertstate="firing"}[30m])', eval_time: 110m, exp_samples: []}

  - name: the last ready limiter goes
    interval: 1m
    input_series:
      - {series: weir_ready, values: 1x4 0x10}
    alert_rule_test:
      - {alertname: WeirNoLimiterReady, eval_time: 6m}
      - alertname: WeirNoLimiterReady
        eval_time: 7m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: "No limiter is ready, or Prometheus reaches none."}

  - name: one rule denies ten times as much, and a new one starts to deny
    interval: 1m
    input_series:
      - {series: 'weir_rule_checks_total{domain="default",rule="old",outcome="denied"}', values: 0+60x90 6000+600x20}
      - {series: 'weir_rule_checks_total{domain="default",rule="new",outcome="denied"}', values: _x91 0+600x20}
    alert_rule_test:
      - {alertname: WeirDenialsJumped, eval_time: 93m}
      - alertname: WeirDenialsJumped
        eval_time: 100m
        exp_alerts:
          - exp_labels: {severity: warning, domain: default, rule: old}
            exp_annotations: {summary: Rule default/old denies over three times as much as in the hour before.}
          - exp_labels: {severity: warning, domain: default, rule: new}
            exp_annotations: {summary: Rule default/new denies over three times as much as in the hour before.}

  - name: 5% of requests fail in one installation, and all in another
    interval: 1m
    input_series:
      - {series: 'weir_checks_total{namespace="a"}', values: 0+6000x20}
      - {series: 'weir_request_errors_total{namespace="a",reason="unknown_domain"}', values: 0+300x20}
      - {series: 'weir_request_errors_total{namespace="b",reason="unauthorized"}', values: 0+300x20}
    alert_rule_test:
      - {alertname: WeirLimiterErrors, eval_time: 9m}
      - alertname: WeirLimiterErrors
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: a, reason: unknown_domain}
            exp_annotations: {summary: Over 1% of requests to the limiters end in the error unknown_domain.}
          - exp_labels: {severity: warning, namespace: b, reason: unauthorized}
            exp_annotations: {summary: Over 1% of requests to the limiters end in the error unauthorized.}

  - name: Redis is away for ten minutes
    interval: 1m
    input_series:
      - {series: weir_checks_total, values: 0+6000x30}
      - {series: 'weir_degraded_decisions_total{fail_mode="local"}', values: 0x5 6000+6000x9 60000x15}
    alert_rule_test:
      - {alertname: WeirDegradedDecisions, eval_time: 8m}
      - alertname: WeirDegradedDecisions
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: critical, fail_mode: local}
            exp_annotations: {summary: "Over 1% of checks are decided without Redis, by failMode local."}
      - {alertname: WeirDegradedDecisions, eval_time: 20m}

  - name: a paying customer goes on being denied
    interval: 1m
    input_series:
      - {series: 'weir_paid_denials_total{plan="pro"}', values: 0+2x20}
    alert_rule_test:
      - {alertname: WeirPayingCustomersLimited, eval_time: 9m}
      - alertname: WeirPayingCustomersLimited
        eval_time: 12m
        exp_alerts:
          - exp_labels: {severity: warning, plan: pro}
            exp_annotations: {summary: Customers on the plan pro have been getting 429s for ten minutes.}

  - name: two limiters stay behind, and the publisher has lost NATS
    interval: 1m
    input_series:
      - {series: 'weir_control_limiters_behind{pod="a"}', values: 2x10}
      - {series: 'weir_control_publisher{pod="a"}', values: 1x10}
      - {series: 'weir_control_postgres_up{pod="a"}', values: 1x10}
      - {series: 'weir_control_nats_up{pod="a"}', values: 0x10}
      - {series: 'weir_control_publisher{pod="b"}', values: 0x10}
      - {series: 'weir_control_postgres_up{pod="b"}', values: 1x10}
      - {series: 'weir_control_nats_up{pod="b"}', values: 1x10}
    alert_rule_test:
      - {alertname: WeirLimitersBehind, eval_time: 4m}
      - alertname: WeirLimitersBehind
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: "Limiters that enforce an old revision of the rules: 2."}
      - {alertname: WeirNotPublishing, eval_time: 4m}
      - alertname: WeirNotPublishing
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: "No control plane can publish, so changes to rules and overrides reach no limiter."}

  - name: Postgres is replaced under a running control plane
    interval: 1m
    input_series:
      - {series: weir_control_epochs_total, values: 0x5 1x80}
    alert_rule_test:
      - alertname: WeirDatabaseReplaced
        eval_time: 7m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: "Postgres was wiped or restored, so recent overrides from the admin UI may be gone."}
      - {alertname: WeirDatabaseReplaced, eval_time: 70m}

  - name: a new control plane starts on a restored Postgres, and a limiter without NATS misses a change
    interval: 1m
    input_series:
      - {series: weir_control_epochs_total, values: _x70 1x80}
      - {series: weir_control_limiters_behind, values: 0x20}
      - {series: weir_control_revision, values: 7x4 8x15}
      - {series: 'weir_rules_revision{pod="a"}', values: 7x4 8x15}
      - {series: 'weir_rules_revision{pod="b"}', values: 7x20}
    alert_rule_test:
      - alertname: WeirDatabaseReplaced
        eval_time: 72m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: "Postgres was wiped or restored, so recent overrides from the admin UI may be gone."}
      - {alertname: WeirDatabaseReplaced, eval_time: 135m}
      - alertname: WeirLimitersBehind
        eval_time: 13m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: "Limiters that enforce an old revision of the rules: 1."}

  - name: the leader cannot sync, and three resources stay refused
    interval: 1m
    input_series:
      - {series: weir_operator_leader, values: 1x20}
      - {series: weir_operator_sync_failures_total, values: 0+30x20}
      - {series: weir_operator_resources_invalid, values: 3x20}
    alert_rule_test:
      - {alertname: WeirOperatorNotSyncing, eval_time: 4m}
      - alertname: WeirOperatorNotSyncing
        eval_time: 7m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: "No operator is syncing, so what is applied with kubectl does not take effect."}
      - {alertname: WeirResourcesInvalid, eval_time: 14m}
      - alertname: WeirResourcesInvalid
        eval_time: 16m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: "Rules and overrides that are not accepted: 3."}
