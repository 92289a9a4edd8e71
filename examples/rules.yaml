apiVersion: weir.dev/v1alpha1
kind: RateLimitRule
metadata:
  name: plan-free
spec:
  description: Requests on the free plan
  match: {plan: free}
  key: [api_key]
  algorithm: TokenBucket
  limit: 100
  window: 1m
---
apiVersion: weir.dev/v1alpha1
kind: RateLimitRule
metadata:
  name: plan-pro
spec:
  description: Requests on the pro plan
  match: {plan: pro}
  key: [api_key]
  algorithm: TokenBucket
  limit: 2000
  window: 1m
---
apiVersion: weir.dev/v1alpha1
kind: RateLimitRule
metadata:
  name: login-per-ip
spec:
  description: Login attempts from one address
  match: {route: POST /login}
  key: [client_ip]
  algorithm: SlidingWindowCounter
  limit: 10
  window: 1m
  failMode: Closed
---
apiVersion: weir.dev/v1alpha1
kind: RateLimitRule
metadata:
  name: sms-global
spec:
  description: Text messages from all callers together
  match: {route: POST /otp/send}
  key: [global]
  algorithm: TokenBucket
  limit: 200
  window: 1s
  burst: 500
