{{- define "weir.control.env" }}
{{- include "weir.settings" (dict "listen" (include "weir.listen" (list $ 8090)) "paidPlans" .Values.paidPlans) }}
{{- include "weir.fromSecret" (list "WEIR_ADMIN_TOKEN" (include "weir.passwords" $) "admin-token") }}
{{- with .Values.control.oidcClientSecret }}{{ include "weir.fromSecret" (list "WEIR_OIDC_CLIENT_SECRET" . "client-secret") }}{{ end }}
{{- end -}}

{{- if .Values.control.enabled }}{{ $id := list $ "control" }}
{{ include "weir.deployment" (dict
  "root" $ "component" "control" "command" (list "weir-control")
  "ports" (dict "http" 8090) "probePort" "http"
  "services" (list "postgres" "nats") "env" (include "weir.control.env" $)) }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "weir.metadata" $id | nindent 2 }}
  {{- with .Values.control.service.annotations }}
  annotations: {{ toJson . }}
  {{- end }}
spec:
  type: {{ .Values.control.service.type }}
  selector: {{- include "weir.selector" $id | nindent 4 }}
  ports:
    - {name: http, port: 8090, targetPort: http, appProtocol: http}
{{- end }}
