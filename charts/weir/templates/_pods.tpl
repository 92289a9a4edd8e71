{{- define "weir.image" -}}
image: {{ printf "%s:%s" .Values.image.repository (toString (.Values.image.tag | default .Chart.AppVersion)) | quote }}
imagePullPolicy: {{ .Values.image.pullPolicy }}
{{- end -}}

{{- define "weir.containerSecurity" -}}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
terminationMessagePolicy: FallbackToLogsOnError
{{- end -}}

{{/* (list $ values user): what every pod has. */}}
{{- define "weir.podBasics" -}}
{{- $ := index . 0 }}{{ $user := index . 2 -}}
# Kubernetes would name variables after the Services, and Weir reads those that start with WEIR_.
enableServiceLinks: false
securityContext:
  runAsNonRoot: true
  runAsUser: {{ $user }}
  runAsGroup: {{ $user }}
  fsGroup: {{ $user }}
  fsGroupChangePolicy: OnRootMismatch
  seccompProfile: {type: RuntimeDefault}
{{- with $.Values.imagePullSecrets }}
imagePullSecrets: {{ toJson . }}
{{- end }}
{{- range $field, $value := pick (index . 1) "nodeSelector" "affinity" "tolerations" "priorityClassName" "topologySpreadConstraints" }}
{{- with $value }}
{{ $field }}: {{ toJson . }}
{{- end }}
{{- end }}
{{- end -}}

{{/* (list $ component) */}}
{{- define "weir.podMetadata" -}}
{{- $values := index (first .).Values (last .) -}}
labels: {{- merge (include "weir.selector" . | fromYaml) ($values.podLabels | default dict) | toYaml | nindent 2 }}
{{- with $values.podAnnotations }}
annotations: {{ toJson . }}
{{- end }}
{{- end -}}

{{/*
The Deployment and disruption budget of one of Weir's programs. It takes a dict of root, component, command, ports
(name: number), probePort, services (those it connects to), env (YAML), and optionally secrets (folder: Secret) and
gracePeriod.
*/}}
{{- define "weir.deployment" -}}
{{- $ := .root }}{{ $id := list .root .component }}{{ $values := index $.Values .component }}
{{- $secrets := dict }}
{{- range $folder, $secret := .secrets }}{{ with $secret }}{{ $_ := set $secrets $folder . }}{{ end }}{{ end }}
{{- range $service := .services }}
{{- with (index $.Values $service).external.caSecret }}{{ $_ := set $secrets (printf "%s-ca" $service) . }}{{ end }}
{{- end }}
{{- $volumes := list }}{{ $mounts := list }}
{{- range $folder, $secret := $secrets }}
{{- $source := dict "secretName" $secret }}
{{- /* A Secret that holds an authority's certificate may hold its key too. */}}
{{- if hasSuffix "-ca" $folder }}{{ $_ := set $source "items" (list (dict "key" "ca.crt" "path" "ca.crt")) }}{{ end }}
{{- $volumes = append $volumes (dict "name" $folder "secret" $source) }}
{{- $mounts = append $mounts (dict "name" $folder "mountPath" (printf "/etc/weir/%s" $folder) "readOnly" true) }}
{{- end -}}
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "weir.metadata" $id | nindent 2 }}
spec:
  {{- if not ($values.autoscaling).enabled }}
  replicas: {{ $values.replicas }}
  {{- end }}
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 25%}
  selector:
    matchLabels: {{- include "weir.selector" $id | nindent 6 }}
  template:
    metadata: {{- include "weir.podMetadata" $id | nindent 6 }}
    spec:
      {{- include "weir.podBasics" (list $ $values 65532) | nindent 6 }}
      {{- if eq .component "operator" }}
      serviceAccountName: {{ include "weir.name" $ }}-operator
      {{- else }}
      automountServiceAccountToken: false
      {{- end }}
      terminationGracePeriodSeconds: {{ .gracePeriod | default 30 }}
      {{- if not $values.topologySpreadConstraints }}
      topologySpreadConstraints:
        {{- range list "kubernetes.io/hostname" "topology.kubernetes.io/zone" }}
        - topologyKey: {{ . }}
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          matchLabelKeys: [pod-template-hash]
          labelSelector:
            matchLabels: {{- include "weir.selector" $id | nindent 14 }}
        {{- end }}
      {{- end }}
      containers:
        - name: {{ .component }}
          {{- include "weir.image" $ | nindent 10 }}
          command: {{ toJson .command }}
          env:
            {{- include "weir.sharedSettings" $ | trim | nindent 12 }}
            {{- range .services }}{{ include "weir.connection" (list $ .) | trim | nindent 12 }}{{ end }}
            {{- .env | trim | nindent 12 }}
            {{- with include "weir.settings" $values.settings }}{{ trim . | nindent 12 }}{{ end }}
            {{- with $values.extraEnv }}{{ toYaml . | nindent 12 }}{{ end }}
          ports:
            {{- range $name, $number := .ports }}
            - {name: {{ $name }}, containerPort: {{ $number }}}
            {{- end }}
          startupProbe:
            httpGet: {path: /healthz, port: {{ .probePort }}}
            periodSeconds: 1
            timeoutSeconds: 5
            failureThreshold: 300
          readinessProbe:
            httpGet: {path: /readyz, port: {{ .probePort }}}
            periodSeconds: 2
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /healthz, port: {{ .probePort }}}
            timeoutSeconds: 5
            failureThreshold: 6
          resources: {{ toJson $values.resources }}
          {{- include "weir.containerSecurity" $ | nindent 10 }}
          {{- with concat $mounts ($values.extraVolumeMounts | default list) }}
          volumeMounts: {{ toJson . }}
          {{- end }}
      {{- with concat $volumes ($values.extraVolumes | default list) }}
      volumes: {{ toJson . }}
      {{- end }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {{- include "weir.metadata" $id | nindent 2 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{- include "weir.selector" $id | nindent 6 }}
{{- end -}}
