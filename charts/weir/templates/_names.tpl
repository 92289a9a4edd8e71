{{/* Short enough that a StatefulSet's name stays within its 52 characters. */}}
{{- define "weir.name" -}}
{{- ternary .Release.Name (printf "%s-weir" .Release.Name) (contains "weir" .Release.Name) | replace "." "-" | trunc 40 | trimAll "-" -}}
{{- end -}}

{{/* These take (list $ component). Pods carry no version, so that an upgrade restarts only what it changes. */}}
{{- define "weir.selector" -}}
app.kubernetes.io/name: weir
app.kubernetes.io/instance: {{ (first .).Release.Name | quote }}
app.kubernetes.io/component: {{ last . }}
{{- end -}}

{{- define "weir.labels" -}}
{{- $ := first . -}}
{{ include "weir.selector" . }}
app.kubernetes.io/version: {{ $.Chart.AppVersion | replace "+" "_" | quote }}
app.kubernetes.io/managed-by: {{ $.Release.Service }}
{{- end -}}

{{- define "weir.metadata" -}}
name: {{ include "weir.name" (first .) }}-{{ last . }}
namespace: {{ (first .).Release.Namespace | quote }}
labels: {{- include "weir.labels" . | nindent 2 }}
{{- end -}}

{{- define "weir.passwords" -}}
{{- .Values.passwords.existingSecret | default (printf "%s-passwords" (include "weir.name" .)) -}}
{{- end -}}

{{/* Weir's own components in this release, as a JSON list. */}}
{{- define "weir.components" -}}
{{- compact (list "limiter" (ternary "control" "" .Values.control.enabled) (ternary "operator" "" .Values.operator.enabled)) | toJson -}}
{{- end -}}

{{/* The servers that this release runs itself, as a JSON list. */}}
{{- define "weir.bundled" -}}
{{- $bundled := list -}}
{{- range ternary (list "postgres" "nats" "redis") (list "redis") .Values.control.enabled -}}
{{- if not (index $.Values .).external.secret }}{{ $bundled = append $bundled . }}{{ end -}}
{{- end -}}
{{- toJson $bundled -}}
{{- end -}}
