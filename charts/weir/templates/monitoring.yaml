{{- $monitoring := .Values.monitoring }}{{ $components := include "weir.components" $ | fromJsonArray }}
{{- if $monitoring.serviceMonitor.enabled }}
{{- range $component := $components }}{{ $id := list $ $component }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata: {{- merge (include "weir.metadata" $id | fromYaml) (dict "labels" $monitoring.serviceMonitor.labels) | toYaml | nindent 2 }}
spec:
  selector:
    matchLabels: {{- include "weir.selector" $id | nindent 6 }}
  endpoints:
    - port: {{ ternary "http" "metrics" (eq $component "control") }}
      interval: {{ $monitoring.serviceMonitor.interval }}
{{- end }}
{{- end }}
{{- if $monitoring.alerts.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata: {{- merge (include "weir.metadata" (list $ "alerts") | fromYaml) (dict "labels" $monitoring.alerts.labels) | toYaml | nindent 2 }}
spec:
  groups:
    {{- range $components }}
    {{- ($.Files.Get (printf "files/alerts/%s.yaml" .) | fromYaml).groups | toYaml | nindent 4 }}
    {{- end }}
{{- end }}
{{- if $monitoring.dashboard.enabled }}
---
apiVersion: v1
kind: ConfigMap
metadata: {{- merge (include "weir.metadata" (list $ "dashboard") | fromYaml) (dict "labels" $monitoring.dashboard.labels) | toYaml | nindent 2 }}
data:
  weir.json: {{ .Files.Get "files/dashboard.yaml" | fromYaml | toJson | quote }}
{{- end }}
