{{- define "weir.operator.env" }}
{{- include "weir.settings" . }}
- name: WEIR_IDENTITY
  valueFrom:
    fieldRef: {fieldPath: metadata.name}
{{- end -}}

{{- if .Values.operator.enabled }}
{{- $id := list $ "operator" }}{{ $name := printf "%s-operator" (include "weir.name" $) }}
{{- $grants := list }}
{{- range $domain, $namespaces := .Values.operator.grants }}
{{- range $namespaces }}{{ $grants = append $grants (printf "%s=%s" $domain .) }}{{ end }}
{{- end }}
{{- $flags := dict "listen" (include "weir.listen" (list $ 8091)) "namespace" .Release.Namespace "lease" $name "grants" $grants }}
{{ include "weir.deployment" (dict
  "root" $ "component" "operator" "command" (list "weir-operator")
  "ports" (dict "metrics" 8091) "probePort" "metrics"
  "services" (list "postgres") "env" (include "weir.operator.env" $flags)) }}
---
apiVersion: v1
kind: Service
metadata: {{- include "weir.metadata" $id | nindent 2 }}
spec:
  clusterIP: None
  selector: {{- include "weir.selector" $id | nindent 4 }}
  ports:
    - {name: metrics, port: 8091, targetPort: metrics, appProtocol: http}
{{- end }}
