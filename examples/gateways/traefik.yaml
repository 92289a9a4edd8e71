# Traefik on port 10000, before an API on port 3000:
#   weir serve --rules examples/rules.yaml --attribute plan=X-Plan
#   traefik --entrypoints.web.address=127.0.0.1:10000 --providers.file.filename=examples/gateways/traefik.yaml
# While Weir is down, every request gets 500: forwardAuth cannot fail open.
http:
  routers:
    api:
      rule: PathPrefix(`/`)
      # Your authentication goes between these two, and sets X-Plan for the callers that it knows.
      middlewares: [free-plan, weir]
      service: api
  middlewares:
    # Replaces whatever the client claims.
    free-plan:
      headers:
        customRequestHeaders:
          X-Plan: free
    weir:
      forwardAuth:
        address: http://127.0.0.1:8080/v1/auth/traefik
        # Traefik then sets each X-Forwarded header itself.
        trustForwardHeader: false
        authRequestHeaders: [X-API-Key, X-Plan]
        maxResponseBodySize: 65536
  services:
    api:
      loadBalancer:
        servers:
          - url: http://127.0.0.1:3000
