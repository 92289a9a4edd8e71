# Beside examples/rules.yaml, so that the admin UI has a calendar quota, a Shadow rule and an override from Kubernetes.
apiVersion: weir.dev/v1alpha1
kind: RateLimitRule
metadata: {name: monthly-quota}
spec:
  description: Requests in a calendar month on the pro plan
  match: {plan: pro}
  key: [customer]
  algorithm: FixedWindow
  limit: 30000000
  calendar: Month
---
apiVersion: weir.dev/v1alpha1
kind: RateLimitRule
metadata: {name: search-trial}
spec:
  description: A tighter limit on search, on trial
  match: {route: GET /search}
  key: [customer]
  algorithm: SlidingWindowCounter
  limit: 60
  window: 1m
  mode: Shadow
---
apiVersion: weir.dev/v1alpha1
kind: CustomerOverride
metadata: {name: hooli-contract}
spec:
  customer: hooli
  multiplier: 3
  permanent: true
  reason: Their contract includes three times the pro plan
