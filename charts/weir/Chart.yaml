apiVersion: v2
name: weir
description: A distributed rate limiter, with its operator and admin UI
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.30.0-0"
keywords: [rate-limiting, envoy, gateway]
annotations:
  licenses: Apache-2.0
