{{- $name := include "weir.name" $ -}}
# `helm test`: through their Services, a limiter has a complete rule set and the control plane reaches Postgres.
apiVersion: v1
kind: Pod
metadata:
  {{- include "weir.metadata" (list $ "test") | nindent 2 }}
    sidecar.istio.io/inject: "false"
  annotations:
    helm.sh/hook: test
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
    linkerd.io/inject: disabled
spec:
  {{- include "weir.podBasics" (list $ (pick .Values.limiter "nodeSelector" "tolerations") 65532) | nindent 2 }}
  automountServiceAccountToken: false
  restartPolicy: Never
  containers:
    - name: test
      image: {{ .Values.test.image | quote }}
      command:
        - sh
        - -exc
        - |
          timeout 30 wget -q -O - http://{{ $name }}-limiter-headless:8082/readyz
          {{- if not (or .Values.limiter.tls.secret .Values.limiter.tokenSecret) }}
          timeout 30 wget -q -O /dev/null http://{{ $name }}-limiter:8080/openapi.json
          {{- end }}
          {{- if .Values.control.enabled }}
          timeout 30 wget -q -O - http://{{ $name }}-control:8090/readyz
          {{- end }}
      resources:
        requests: {cpu: 10m, memory: 16Mi}
        limits: {memory: 64Mi}
      {{- include "weir.containerSecurity" $ | nindent 6 }}
