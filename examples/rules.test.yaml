# weir test examples/rules.test.yaml
rules: rules.yaml
scenarios:
  - name: the free plan gets 100 at once, then one every 600 ms
    attributes: {plan: free, api_key: k1}
    steps:
      - times: 100
        expect: allowed
      - expect: {allowed: false, rule: plan-free, retry_after_seconds: 1}
      - after: 600ms
        times: 2
        expect: {passed: 1}
      - check: {api_key: k2}
        expect: {allowed: true, remaining: 99}

  - name: no spelling of the login route avoids its limit
    attributes: {client_ip: 192.0.2.1}
    steps:
      - check: {route: POST /login}
        times: 10
        every: 1s
        expect: allowed
      - check: {route: "POST //LOGIN/?next=1"}
        expect: denied
      - at: 2m
        check: {route: POST /login}
        expect: allowed
