{{/* A map of flags in camel case, as WEIR_ variables. */}}
{{- define "weir.settings" -}}
{{- range $flag, $value := . }}
{{- if kindIs "slice" $value }}{{ $value = join "," $value }}{{ else if not (kindIs "string" $value) }}{{ $value = toJson $value }}{{ end }}
{{- if $value }}
- name: WEIR_{{ snakecase $flag | upper }}
  value: {{ replace "$" "$$" $value | quote }}
{{- end }}
{{- end }}
{{- end -}}

{{- define "weir.sharedSettings" -}}
{{- include "weir.settings" (pick .Values "secretAttributes" "customerAttribute" "logLevel") -}}
{{- end -}}

{{/* (list $ port) */}}
{{- define "weir.listen" -}}
{{- $host := (first .).Values.listenAddress -}}
{{- printf (ternary "[%s]:%d" "%s:%d" (contains ":" $host)) $host (last .) -}}
{{- end -}}

{{/* (list variable secret key) */}}
{{- define "weir.fromSecret" }}
- name: {{ index . 0 }}
  valueFrom:
    secretKeyRef: {name: {{ index . 1 | quote }}, key: {{ index . 2 | quote }}}
{{- end -}}

{{/* (list $ service): the variables that lead to Postgres, NATS or Redis. */}}
{{- define "weir.connection" -}}
{{- $ := first . }}{{ $service := last . }}{{ $external := (index $.Values $service).external }}
{{- $variable := printf "WEIR_%s" (upper $service) }}
{{- if $external.secret }}
{{- include "weir.fromSecret" (list $variable $external.secret $external.urlKey) }}
{{- if $external.caSecret }}
- name: {{ get (dict "postgres" "PGSSLROOTCERT" "nats" "WEIR_NATS_CA" "redis" "SSL_CERT_FILE") $service }}
  value: /etc/weir/{{ $service }}-ca/ca.crt
{{- if eq $service "postgres" }}
- {name: PGSSLMODE, value: verify-full}
{{- else if eq $service "redis" }}
{{- /* SSL_CERT_FILE alone would replace the system's roots, which NATS may need. */}}
- {name: SSL_CERT_DIR, value: /etc/ssl/certs}
{{- end }}
{{- end }}
{{- else }}
{{- $password := printf "%s_PASSWORD" (upper $service) }}
{{- $urls := dict "postgres" "postgres://weir:$(%s)@%s:5432/weir" "nats" "nats://weir:$(%s)@%s:4222" "redis" "redis://:$(%s)@%s:6379" }}
{{- include "weir.fromSecret" (list $password (include "weir.passwords" $) (printf "%s-password" $service)) }}
- name: {{ $variable }}
  value: {{ printf (get $urls $service) $password (printf "%s-%s" (include "weir.name" $) $service) }}
{{- end }}
{{- end -}}
