{{- /* Postgres, NATS and Redis, each as one pod with a volume. The users are those of the upstream images. */}}
{{- $servers := dict "postgres" (dict "port" 5432 "user" 70) "nats" (dict "port" 4222 "user" 1000) "redis" (dict "port" 6379 "user" 999) }}
{{- range $service := include "weir.bundled" $ | fromJsonArray }}
{{- $id := list $ $service }}{{ $values := index $.Values $service }}{{ $server := get $servers $service }}
---
apiVersion: v1
kind: Service
metadata: {{- include "weir.metadata" $id | nindent 2 }}
spec:
  selector: {{- include "weir.selector" $id | nindent 4 }}
  ports:
    - {name: {{ $service }}, port: {{ $server.port }}, appProtocol: tcp}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {{- include "weir.metadata" $id | nindent 2 }}
spec:
  replicas: 1
  serviceName: {{ include "weir.name" $ }}-{{ $service }}
  # OrderedReady would never replace a pod that a bad value keeps from starting.
  podManagementPolicy: Parallel
  selector:
    matchLabels: {{- include "weir.selector" $id | nindent 6 }}
  template:
    metadata: {{- include "weir.podMetadata" $id | nindent 6 }}
    spec:
      {{- include "weir.podBasics" (list $ $values $server.user) | nindent 6 }}
      automountServiceAccountToken: false
      containers:
        - name: {{ $service }}
          image: {{ $values.image | quote }}
          imagePullPolicy: IfNotPresent
          command:
            - sh
            - -c
            - |
              {{- $.Files.Get "files/start/prelude.sh" | trim | nindent 14 }}
              {{- $.Files.Get (printf "files/start/%s.sh" $service) | trim | nindent 14 }}
            - {{ $service }}
          workingDir: /data
          env:
            {{- include "weir.fromSecret" (list "PASSWORD" (include "weir.passwords" $) (printf "%s-password" $service)) | trim | nindent 12 }}
            {{- with $values.maxMemory }}
            - {name: MAX_MEMORY, value: {{ quote . }}}
            {{- end }}
            {{- with $values.extraEnv }}{{ toYaml . | nindent 12 }}{{ end }}
          ports:
            - {name: {{ $service }}, containerPort: {{ $server.port }}}
          # No liveness probe: the process ends when it fails, and a long recovery must not be cut short.
          # Only the port is asked: taking the one pod out of its Service for being slow would help nobody.
          readinessProbe:
            tcpSocket: {port: {{ $service }}}
            periodSeconds: 3
            timeoutSeconds: 5
          resources: {{ toJson $values.resources }}
          {{- include "weir.containerSecurity" $ | nindent 10 }}
          volumeMounts:
            - {name: data, mountPath: /data}
            - {name: tmp, mountPath: /tmp}
            {{- if eq $service "postgres" }}
            - {name: tmp, mountPath: /dev/shm}
            {{- end }}
            {{- with $values.extraVolumeMounts }}{{ toYaml . | nindent 12 }}{{ end }}
      volumes:
        - name: tmp
          emptyDir: {medium: Memory}
        {{- with $values.extraVolumes }}{{ toYaml . | nindent 8 }}{{ end }}
  volumeClaimTemplates:
    - apiVersion: v1
      kind: PersistentVolumeClaim
      metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        {{- with $values.storage.className }}
        storageClassName: {{ quote . }}
        {{- end }}
        resources:
          requests: {storage: {{ $values.storage.size }}}
{{- end }}
