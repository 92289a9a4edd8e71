paidPlans: [pro]
postgres:
  external: {secret: servers, urlKey: postgres, caSecret: tls}
nats:
  external: {secret: servers, urlKey: nats, caSecret: tls}
redis:
  external: {secret: servers, urlKey: redis, caSecret: tls}
operator:
  grants: {edge: [default]}
limiter:
  tokenSecret: servers
  tls: {secret: tls}
  settings:
    redisTimeout: 30s
    maxConnections: 1000000
    headers: [ratelimit, ietf]
    attribute: [customer=X-Customer, plan=X-Plan]
    trustedProxies: [10.0.0.0/8, "fd00::/8"]
control:
  settings: {supportMaxMultiplier: 2.5, supportMaxDays: 0, maxCustomers: 2000000}
