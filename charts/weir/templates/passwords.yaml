{{- /*
The passwords are made in the cluster, by a Job that can only create. A template cannot make them: `lookup` finds
nothing under `helm template` and Argo CD, so each render would replace them. The Secret belongs to no release, and
outlives an uninstall as the volumes do.
*/}}
{{- define "weir.passwords.pod" -}}
metadata:
  labels:
    {{- include "weir.selector" (list $ "passwords") | nindent 4 }}
    # A sidecar would keep the Job from ending.
    sidecar.istio.io/inject: "false"
  annotations: {linkerd.io/inject: disabled}
spec:
  {{- include "weir.podBasics" (list $ (pick .Values.limiter "nodeSelector" "tolerations") 65532) | nindent 2 }}
  serviceAccountName: {{ include "weir.name" $ }}-passwords
  restartPolicy: OnFailure
  containers:
    - name: passwords
      {{- include "weir.image" $ | nindent 6 }}
      command: [weir-operator, create-secret, {{ include "weir.passwords" $ }}, admin-token, postgres-password, nats-password, redis-password]
      resources:
        requests: {cpu: 10m, memory: 32Mi}
        limits: {memory: 128Mi}
      {{- include "weir.containerSecurity" $ | nindent 6 }}
{{- end -}}

{{- if and (not .Values.passwords.existingSecret) (or .Values.control.enabled (include "weir.bundled" $ | fromJsonArray)) }}
{{- $id := list $ "passwords" }}{{ $name := printf "%s-passwords" (include "weir.name" $) }}
{{- $pod := include "weir.passwords.pod" $ }}
apiVersion: v1
kind: ServiceAccount
metadata: {{- include "weir.metadata" $id | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {{- include "weir.metadata" $id | nindent 2 }}
rules:
  - {apiGroups: [""], resources: [secrets], verbs: [create]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {{- include "weir.metadata" $id | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $name }}}
subjects:
  - {kind: ServiceAccount, name: {{ $name }}, namespace: {{ .Release.Namespace | quote }}}
---
apiVersion: batch/v1
kind: Job
metadata:
  # A Job cannot be edited, so a change makes a new one. So does each upgrade, which brings back a deleted Secret.
  name: {{ $name }}-{{ print $pod .Release.Revision | sha256sum | trunc 8 }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "weir.labels" $id | nindent 4 }}
spec:
  backoffLimit: 100
  template: {{- $pod | nindent 4 }}
{{- end }}
