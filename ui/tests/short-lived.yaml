apiVersion: weir.dev/v1alpha1
kind: RateLimitRule
metadata: { name: plan-legacy }
spec:
  match: { plan: legacy }
  key: [customer]
  algorithm: TokenBucket
  limit: 7
  window: 1d
---
apiVersion: weir.dev/v1alpha1
kind: CustomerOverride
metadata: { name: pied-piper-pilot }
spec:
  customer: pied-piper
  multiplier: 4
  permanent: true
  reason: A pilot
