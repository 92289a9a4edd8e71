rules:
  - id: codes-per-phone
    key: phone
    algorithm: sliding_window_log
    limit: 5
    window_seconds: 3600
  - id: requests-per-address
    key: client_ip
    algorithm: token_bucket
    limit: 60
    window_seconds: 60
