# Weir with your own Postgres, NATS and Redis over TLS, single sign-on and monitoring: docs/install.md.
paidPlans: [pro, enterprise]

postgres:
  external: {secret: weir-postgres, caSecret: internal-ca}
nats:
  external: {secret: weir-nats, caSecret: internal-ca}
redis:
  external: {secret: weir-redis, caSecret: internal-ca}

limiter:
  autoscaling: {enabled: true, minReplicas: 3, maxReplicas: 20}
  resources:
    requests: {cpu: "2", memory: 512Mi}
  settings:
    threads: 2
    trustedProxies: [10.0.0.0/8]

operator:
  grants:
    default: [platform]

control:
  oidcClientSecret: weir-oidc
  settings:
    natsReplicas: 3
    publicUrl: https://weir.example.com
    oidcIssuer: https://accounts.example.com
    oidcClientId: weir
    oidcAdminGroups: [platform]
    oidcSupportGroups: [support]

monitoring:
  serviceMonitor: {enabled: true}
  alerts: {enabled: true}
  dashboard: {enabled: true}
