{{- define "weir.limiter.env" }}
{{- $limiter := .Values.limiter }}
{{- $flags := dict "paidPlans" .Values.paidPlans "shutdownDelay" (printf "%ds" (int $limiter.shutdownDelaySeconds)) }}
{{- range $flag, $port := dict "http" 8080 "grpc" 8081 "probes" 8082 }}
{{- $_ := set $flags $flag (include "weir.listen" (list $ $port)) }}
{{- end }}
{{- if $limiter.tls.secret }}
{{- $_ := merge $flags (dict "tlsCert" "/etc/weir/tls/tls.crt" "tlsKey" "/etc/weir/tls/tls.key") }}
{{- end }}
{{- if $limiter.tls.clientCaSecret }}{{ $_ := set $flags "tlsClientCa" "/etc/weir/client-ca/ca.crt" }}{{ end }}
{{- include "weir.settings" $flags }}
{{- with $limiter.tokenSecret }}{{ include "weir.fromSecret" (list "WEIR_TOKEN" . "token") }}{{ end }}
{{- with $limiter.regionRedisSecret }}{{ include "weir.fromSecret" (list "WEIR_REGION_REDIS" . "urls") }}{{ end }}
{{- end -}}

{{- $limiter := .Values.limiter }}{{ $id := list $ "limiter" }}{{ $name := printf "%s-limiter" (include "weir.name" $) }}
{{ include "weir.deployment" (dict
  "root" $ "component" "limiter" "command" (list "weir" "serve")
  "ports" (dict "http" 8080 "grpc" 8081 "metrics" 8082) "probePort" "metrics"
  "services" (list "nats" "redis") "env" (include "weir.limiter.env" $)
  "secrets" (dict "tls" $limiter.tls.secret "client-ca" $limiter.tls.clientCaSecret)
  "gracePeriod" (add $limiter.shutdownDelaySeconds 35)) }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "weir.metadata" $id | nindent 2 }}
  {{- with $limiter.service.annotations }}
  annotations: {{ toJson . }}
  {{- end }}
spec:
  type: {{ $limiter.service.type }}
  selector: {{- include "weir.selector" $id | nindent 4 }}
  ports:
    - {name: http, port: 8080, targetPort: http, appProtocol: {{ if $limiter.tls.secret }}https{{ else }}http{{ end }}}
    - {name: grpc, port: 8081, targetPort: grpc, appProtocol: {{ if $limiter.tls.secret }}tls{{ else }}grpc{{ end }}}
---
# Resolves to every ready pod, so that Envoy balances each request and finds new pods by itself.
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}-headless
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "weir.labels" $id | nindent 4 }}
spec:
  clusterIP: None
  selector: {{- include "weir.selector" $id | nindent 4 }}
  ports:
    - {name: grpc, port: 8081, targetPort: grpc, appProtocol: {{ if $limiter.tls.secret }}tls{{ else }}grpc{{ end }}}
    - {name: metrics, port: 8082, targetPort: metrics, appProtocol: http}
{{- with $limiter.autoscaling }}{{ if .enabled }}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {{- include "weir.metadata" $id | nindent 2 }}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: {{ $name }}}
  minReplicas: {{ .minReplicas }}
  maxReplicas: {{ .maxReplicas }}
  metrics:
    - type: Resource
      resource:
        name: cpu
        target: {type: Utilization, averageUtilization: {{ .targetCPUPercent }}}
{{- end }}{{ end }}
