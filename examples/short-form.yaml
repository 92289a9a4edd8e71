# The rules of rules.yaml in the short form, but for their descriptions.
rules:
  - id: plan-free
    match: {plan: free}
    key: api_key
    algorithm: token_bucket
    limit: 100
    window_seconds: 60
  - id: plan-pro
    match: {plan: pro}
    key: api_key
    algorithm: token_bucket
    limit: 2000
    window_seconds: 60
  - id: login-per-ip
    match: {route: POST /login}
    key: client_ip
    algorithm: sliding_window_counter
    limit: 10
    window_seconds: 60
    fail_mode: closed
  - id: sms-global
    match: {route: POST /otp/send}
    key: global
    algorithm: token_bucket
    capacity: 500
    refill_per_second: 200
