# A config of envoyproxy/ratelimit: weir import examples/envoy-ratelimit.yaml
domain: edge
descriptors:
  - key: remote_address
    rate_limit: {unit: second, requests_per_unit: 10}
  - key: remote_address
    value: 192.0.2.10
    rate_limit: {unlimited: true}
  - key: tier
    value: 1
    descriptors:
      - key: user
        rate_limit: {unit: minute, requests_per_unit: 60}
      - key: user
        value: bot-*
        shadow_mode: true
        rate_limit: {unit: minute, requests_per_unit: 5}
