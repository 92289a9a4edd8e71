{{- if .Values.networkPolicy.enabled }}
{{- $policy := .Values.networkPolicy }}
{{- $here := list (dict "podSelector" dict) }}
{{- $monitoring := $here }}
{{- range $policy.monitoringNamespaces }}
{{- $monitoring = append $monitoring (dict "namespaceSelector" (dict "matchLabels" (dict "kubernetes.io/metadata.name" .))) }}
{{- end }}
{{- $clients := list (dict "namespaceSelector" (dict "matchLabels" (dict "weir.dev/client" "true"))) }}
{{- $admins := list (dict "namespaceSelector" (dict "matchLabels" (dict "weir.dev/admin" "true"))) }}
{{- $pods := dict }}
{{- range list "limiter" "control" "operator" }}
{{- $_ := set $pods . (dict "podSelector" (dict "matchLabels" (include "weir.selector" (list $ .) | fromYaml))) }}
{{- end }}
{{- $callers := concat $here $clients $policy.limiterFrom }}
{{- /* Component: port: who may connect. */}}
{{- $admitted := dict
  "limiter" (dict "8080" $callers "8081" $callers "8082" $monitoring)
  "control" (dict "8090" (concat $monitoring $admins $policy.controlFrom))
  "operator" (dict "8091" $monitoring)
  "postgres" (dict "5432" (list $pods.control $pods.operator))
  "nats" (dict "4222" (list $pods.control $pods.limiter))
  "redis" (dict "6379" (list $pods.limiter)) }}
{{- range $component := concat (include "weir.components" $ | fromJsonArray) (include "weir.bundled" $ | fromJsonArray) }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {{- include "weir.metadata" (list $ $component) | nindent 2 }}
spec:
  podSelector:
    matchLabels: {{- include "weir.selector" (list $ $component) | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    {{- range $port, $peers := get $admitted $component }}
    - ports: [{port: {{ $port }}, protocol: TCP}]
      from: {{- toYaml $peers | nindent 8 }}
    {{- end }}
{{- end }}
{{- end }}
