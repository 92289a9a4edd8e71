# The buckets refill so slowly that no token comes back while a test runs.
apiVersion: weir.dev/v1alpha1
kind: RateLimitRule
metadata: { name: plan-free }
spec:
  description: Requests on the free plan
  match: { plan: free }
  key: [api_key]
  algorithm: TokenBucket
  limit: 20
  window: 1d
---
apiVersion: weir.dev/v1alpha1
kind: RateLimitRule
metadata: { name: plan-trial }
spec:
  match: { plan: trial }
  key: [api_key]
  algorithm: TokenBucket
  limit: 2
  window: 1d
---
apiVersion: weir.dev/v1alpha1
kind: RateLimitRule
metadata: { name: monthly-quota }
spec:
  description: What the pro plan includes
  match: { plan: pro }
  key: [customer]
  algorithm: FixedWindow
  calendar: Month
  limit: 500
---
apiVersion: weir.dev/v1alpha1
kind: RateLimitRule
metadata: { name: search-tighter }
spec:
  description: A lower limit on search, on trial
  match: { route: GET /search }
  key: [customer]
  algorithm: TokenBucket
  limit: 100
  window: 1d
  mode: Shadow
---
apiVersion: weir.dev/v1alpha1
kind: CustomerOverride
metadata: { name: hooli-contract }
spec:
  customer: hooli
  multiplier: 3
  permanent: true
  reason: Agreed in their contract
