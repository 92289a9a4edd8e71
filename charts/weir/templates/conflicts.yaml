{{- /* Values that the schema admits one by one, but that cannot work together. */}}
{{- with .Values }}
{{- if and (not .control.enabled) (not .nats.external.secret) }}
{{- fail "nats.external.secret: with control.enabled=false the rules come from another cluster; name a Secret with the URL of its NATS" }}
{{- end }}
{{- if and .operator.enabled (not .control.enabled) (not .postgres.external.secret) }}
{{- fail "postgres.external.secret: with control.enabled=false the operator needs the control plane's Postgres; name a Secret with its URL, or set operator.enabled=false" }}
{{- end }}
{{- range $service, $values := pick . "postgres" "nats" "redis" }}
{{- if and $values.external.caSecret (not $values.external.secret) }}
{{- fail (printf "%s.external.caSecret: it is for a server of your own; set %s.external.secret too" $service $service) }}
{{- end }}
{{- end }}
{{- if and .limiter.tls.clientCaSecret (not .limiter.tls.secret) }}
{{- fail "limiter.tls.clientCaSecret: client certificates need TLS; set limiter.tls.secret too" }}
{{- end }}
{{- if and .limiter.autoscaling.enabled (gt (int .limiter.autoscaling.minReplicas) (int .limiter.autoscaling.maxReplicas)) }}
{{- fail "limiter.autoscaling.minReplicas: it is above maxReplicas; lower it, or raise that" }}
{{- end }}
{{- if and .control.settings.oidcIssuer (not (and .control.settings.oidcClientId .control.settings.publicUrl)) }}
{{- fail "control.settings.oidcIssuer: set control.settings.oidcClientId and control.settings.publicUrl too" }}
{{- end }}
{{- if and (gt (int .control.settings.natsReplicas) 1) (not .nats.external.secret) }}
{{- fail "control.settings.natsReplicas: the bundled NATS is one server; leave this out, or set nats.external.secret" }}
{{- end }}
{{- end }}
