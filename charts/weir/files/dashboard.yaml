# A Grafana dashboard. The chart turns it into JSON.
uid: weir
title: Weir
tags: [weir]
schemaVersion: 39
refresh: 30s
graphTooltip: 1
time: {from: now-3h, to: now}
templating:
  list:
    - {name: datasource, label: Data source, type: datasource, query: prometheus}
    - name: namespace
      label: Namespace
      type: query
      datasource: &prometheus {type: prometheus, uid: "${datasource}"}
      query: label_values(weir_ready, namespace)
      refresh: 2
      includeAll: true
      allValue: .*
panels:
  - title: Checks a second
    type: stat
    gridPos: {x: 0, "y": 0, w: 4, h: 4}
    datasource: *prometheus
    fieldConfig: {defaults: {unit: short, color: {mode: fixed, fixedColor: text}}}
    targets:
      - refId: A
        expr: sum(rate(weir_checks_total{namespace=~"$namespace"}[$__rate_interval]))
  - title: Denied
    type: stat
    gridPos: {x: 4, "y": 0, w: 4, h: 4}
    datasource: *prometheus
    fieldConfig: {defaults: {unit: percentunit, color: {mode: fixed, fixedColor: text}}}
    targets:
      - refId: A
        expr: sum(rate(weir_checks_total{namespace=~"$namespace", outcome="denied"}[$__rate_interval])) / sum(rate(weir_checks_total{namespace=~"$namespace"}[$__rate_interval]))
  - title: Time to decide, p99
    type: stat
    gridPos: {x: 8, "y": 0, w: 4, h: 4}
    datasource: *prometheus
    fieldConfig: {defaults: {unit: s, color: {mode: fixed, fixedColor: text}}}
    targets:
      - refId: A
        expr: histogram_quantile(0.99, sum by (le) (rate(weir_check_duration_seconds_bucket{namespace=~"$namespace"}[$__rate_interval])))
  - title: Limiters ready
    type: stat
    gridPos: {x: 12, "y": 0, w: 4, h: 4}
    datasource: *prometheus
    fieldConfig: {defaults: {unit: none, color: {mode: fixed, fixedColor: text}}}
    targets:
      - refId: A
        expr: sum(weir_ready{namespace=~"$namespace"})
  - title: Limiters behind
    type: stat
    gridPos: {x: 16, "y": 0, w: 4, h: 4}
    datasource: *prometheus
    fieldConfig: {defaults: {unit: none, color: {mode: fixed, fixedColor: text}}}
    targets:
      - refId: A
        expr: max(weir_control_limiters_behind{namespace=~"$namespace"})
  - title: Resources not accepted
    type: stat
    gridPos: {x: 20, "y": 0, w: 4, h: 4}
    datasource: *prometheus
    fieldConfig: {defaults: {unit: none, color: {mode: fixed, fixedColor: text}}}
    targets:
      - refId: A
        expr: max(weir_operator_resources_invalid{namespace=~"$namespace"})
  - title: Checks
    type: timeseries
    gridPos: {x: 0, "y": 4, w: 12, h: 8}
    datasource: *prometheus
    fieldConfig: {defaults: {unit: reqps, min: 0}}
    targets:
      - refId: A
        expr: sum by (interface, outcome) (rate(weir_checks_total{namespace=~"$namespace"}[$__rate_interval]))
        legendFormat: "{{interface}} {{outcome}}"
  - title: Time to decide
    type: timeseries
    gridPos: {x: 12, "y": 4, w: 12, h: 8}
    datasource: *prometheus
    fieldConfig: {defaults: {unit: s, min: 0}}
    targets:
      - refId: A
        expr: histogram_quantile(0.5, sum by (le) (rate(weir_check_duration_seconds_bucket{namespace=~"$namespace"}[$__rate_interval])))
        legendFormat: "p50"
      - refId: B
        expr: histogram_quantile(0.99, sum by (le) (rate(weir_check_duration_seconds_bucket{namespace=~"$namespace"}[$__rate_interval])))
        legendFormat: "p99"
  - title: Denials by rule
    type: timeseries
    gridPos: {x: 0, "y": 12, w: 12, h: 8}
    datasource: *prometheus
    fieldConfig: {defaults: {unit: reqps, min: 0}}
    targets:
      - refId: A
        expr: topk(10, sum by (domain, rule) (rate(weir_rule_checks_total{namespace=~"$namespace", outcome="denied"}[$__rate_interval])))
        legendFormat: "{{domain}}/{{rule}}"
  - title: Warned, or would have been blocked
    type: timeseries
    gridPos: {x: 12, "y": 12, w: 12, h: 8}
    datasource: *prometheus
    fieldConfig: {defaults: {unit: reqps, min: 0}}
    targets:
      - refId: A
        expr: topk(10, sum by (domain, rule, outcome) (rate(weir_rule_checks_total{namespace=~"$namespace", outcome=~"warned|would_block"}[$__rate_interval])))
        legendFormat: "{{domain}}/{{rule}} {{outcome}}"
  - title: Denials on paid plans
    type: timeseries
    gridPos: {x: 0, "y": 20, w: 12, h: 8}
    datasource: *prometheus
    fieldConfig: {defaults: {unit: reqps, min: 0}}
    targets:
      - refId: A
        expr: sum by (plan) (rate(weir_paid_denials_total{namespace=~"$namespace"}[$__rate_interval]))
        legendFormat: "{{plan}}"
  - title: Errors and skipped rules
    type: timeseries
    gridPos: {x: 12, "y": 20, w: 12, h: 8}
    datasource: *prometheus
    fieldConfig: {defaults: {unit: reqps, min: 0}}
    targets:
      - refId: A
        expr: sum by (reason) (rate(weir_request_errors_total{namespace=~"$namespace"}[$__rate_interval]))
        legendFormat: "{{reason}}"
      - refId: B
        expr: sum by (rule, reason) (rate(weir_skipped_rules_total{namespace=~"$namespace"}[$__rate_interval]))
        legendFormat: "{{rule}} skipped: {{reason}}"
  - title: Decided without Redis
    type: timeseries
    gridPos: {x: 0, "y": 28, w: 12, h: 8}
    datasource: *prometheus
    fieldConfig: {defaults: {unit: reqps, min: 0}}
    targets:
      - refId: A
        expr: sum by (fail_mode) (rate(weir_degraded_decisions_total{namespace=~"$namespace"}[$__rate_interval]))
        legendFormat: "failMode {{fail_mode}}"
      - refId: B
        expr: sum(rate(weir_redis_errors_total{namespace=~"$namespace"}[$__rate_interval]))
        legendFormat: "failed calls"
  - title: Time of a Redis call
    type: timeseries
    gridPos: {x: 12, "y": 28, w: 12, h: 8}
    datasource: *prometheus
    fieldConfig: {defaults: {unit: s, min: 0}}
    targets:
      - refId: A
        expr: histogram_quantile(0.5, sum by (le) (rate(weir_redis_call_duration_seconds_bucket{namespace=~"$namespace"}[$__rate_interval])))
        legendFormat: "p50"
      - refId: B
        expr: histogram_quantile(0.99, sum by (le) (rate(weir_redis_call_duration_seconds_bucket{namespace=~"$namespace"}[$__rate_interval])))
        legendFormat: "p99"
  - title: Checks by pod
    type: timeseries
    gridPos: {x: 0, "y": 36, w: 12, h: 8}
    datasource: *prometheus
    fieldConfig: {defaults: {unit: reqps, min: 0}}
    targets:
      - refId: A
        expr: sum by (pod) (rate(weir_checks_total{namespace=~"$namespace"}[$__rate_interval]))
        legendFormat: "{{pod}}"
  - title: Revision of the rules
    type: timeseries
    gridPos: {x: 12, "y": 36, w: 12, h: 8}
    datasource: *prometheus
    fieldConfig: {defaults: {unit: none, min: 0}}
    targets:
      - refId: A
        expr: max(weir_control_revision{namespace=~"$namespace"})
        legendFormat: "Postgres"
      - refId: B
        expr: min(weir_rules_revision{namespace=~"$namespace"})
        legendFormat: "oldest on a limiter"
  - title: Rules and overrides in force
    type: timeseries
    gridPos: {x: 0, "y": 44, w: 12, h: 8}
    datasource: *prometheus
    fieldConfig: {defaults: {unit: short, min: 0}}
    targets:
      - refId: A
        expr: max(weir_rules{namespace=~"$namespace"})
        legendFormat: "rules"
      - refId: B
        expr: max(weir_overrides{namespace=~"$namespace"})
        legendFormat: "overrides"
  - title: Control plane failures
    type: timeseries
    gridPos: {x: 12, "y": 44, w: 12, h: 8}
    datasource: *prometheus
    fieldConfig: {defaults: {unit: ops, min: 0}}
    targets:
      - refId: A
        expr: sum(rate(weir_control_publish_failures_total{namespace=~"$namespace"}[$__rate_interval]))
        legendFormat: "publishing"
      - refId: B
        expr: sum(rate(weir_operator_sync_failures_total{namespace=~"$namespace"}[$__rate_interval]))
        legendFormat: "operator"
