# docs/install.md explains these. Under each `settings`, a key is a flag in camel case: redisTimeout is --redis-timeout.

image:
  repository: weir
  # Empty means the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

# Attributes whose values leave a limiter only as digests.
secretAttributes: [api_key, authorization]
# The attribute that names a customer. A company that has only keys sets api_key.
customerAttribute: customer
# The values of `plan` that pay.
paidPlans: []
logLevel: info
# "::" serves IPv6 and IPv4. Nodes that were booted without IPv6 need "0.0.0.0".
listenAddress: "::"

passwords:
  # A Secret of yours with admin-token and, for each bundled service, postgres-password, nats-password or
  # redis-password. When this is empty, a Job makes them once, in the cluster, and no render ever changes them.
  existingSecret: ""

limiter:
  replicas: 3
  autoscaling:
    enabled: false
    minReplicas: 3
    maxReplicas: 20
    # Of the CPU request.
    targetCPUPercent: 70
  # Any of threads, redisTimeout, region, regionTimeout, headers, attribute, trustedProxies, maxConnections,
  # maxConnectionAge and idleTimeout: docs/limiter.md.
  settings:
    # With no CPU limit, the default would be every core of the node.
    threads: 2
  # How long a stopping pod goes on serving. Envoy finds pods by DNS, which most clusters cache for 30 seconds.
  shutdownDelaySeconds: 40
  # A Secret with the key `token`, which callers must then send as a bearer token.
  tokenSecret: ""
  # A Secret whose key `urls` has the Redis of each other region that is a rule's home: "eu=rediss://… ap=rediss://…".
  regionRedisSecret: ""
  tls:
    # A Secret with tls.crt and tls.key.
    secret: ""
    # A Secret with ca.crt. Only callers with a certificate from it are admitted.
    clientCaSecret: ""
  service: {type: ClusterIP, annotations: {}}
  # Small enough for a laptop; in production, request a core a thread. No CPU limit, since throttling stalls checks.
  resources:
    requests: {cpu: 100m, memory: 128Mi}
    limits: {memory: 1Gi}
  # Every component takes these, and also affinity, tolerations, priorityClassName, topologySpreadConstraints,
  # podLabels, extraEnv, extraVolumes and extraVolumeMounts.
  nodeSelector: {}
  podAnnotations: {}

# Off, with `control`, in a region that has limiters only. The CRDs are installed with it.
operator:
  enabled: true
  replicas: 2
  # Domain: the namespaces that may write to it, besides the one of the same name. "*" means all.
  grants: {}
  settings:
    # Each cluster that shares one Postgres needs a name of its own.
    cluster: default
  resources:
    requests: {cpu: 50m, memory: 64Mi}
    limits: {memory: 1Gi}

control:
  enabled: true
  replicas: 2
  # publicUrl, oidcIssuer, natsReplicas and the others of docs/admin-api.md and docs/configuration.md.
  settings: {}
  # A Secret with the key `client-secret`.
  oidcClientSecret: ""
  service: {type: ClusterIP, annotations: {}}
  resources:
    requests: {cpu: 50m, memory: 128Mi}
    limits: {memory: 1Gi}

# Each of these three runs as one pod with a volume, unless external.secret names a Secret that holds your own
# server's URL. external.caSecret names a Secret with the ca.crt that its certificate comes from.
postgres:
  external: {secret: "", urlKey: url, caSecret: ""}
  image: docker.io/library/postgres:18-alpine
  storage: {size: 20Gi, className: ""}
  resources:
    requests: {cpu: 100m, memory: 256Mi}
    limits: {memory: 1Gi}

nats:
  external: {secret: "", urlKey: url, caSecret: ""}
  image: docker.io/library/nats:2.11-alpine
  storage: {size: 4Gi, className: ""}
  resources:
    requests: {cpu: 50m, memory: 64Mi}
    limits: {memory: 512Mi}

redis:
  external: {secret: "", urlKey: url, caSecret: ""}
  image: docker.io/library/redis:8-alpine
  storage: {size: 4Gi, className: ""}
  # Half of the memory limit, since rewriting the append-only file may need as much again.
  maxMemory: 512mb
  resources:
    requests: {cpu: 100m, memory: 256Mi}
    limits: {memory: 1Gi}

networkPolicy:
  # The limiters admit this namespace and those labelled weir.dev/client=true. The admin UI admits this namespace and
  # those labelled weir.dev/admin=true.
  enabled: true
  # Further NetworkPolicy peers, such as an ipBlock.
  limiterFrom: []
  controlFrom: []
  # Where Prometheus runs.
  monitoringNamespaces: [monitoring]

monitoring:
  # These two need the Prometheus Operator, and `labels` that your Prometheus selects.
  serviceMonitor: {enabled: false, interval: 30s, labels: {}}
  alerts: {enabled: false, labels: {}}
  # A ConfigMap for Grafana's sidecar.
  dashboard:
    enabled: false
    labels: {grafana_dashboard: "1"}

test:
  image: docker.io/library/busybox:1.37
