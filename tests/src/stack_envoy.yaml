# The gateway of scripts/dev and the end-to-end test. It believes the client's X-Plan, X-API-Key and X-Customer,
# so that curl can play any caller. For a config that is safe to copy, see examples/gateways.
static_resources:
  listeners:
    - address:
        socket_address: {address: 127.0.0.1, port_value: GATEWAY_PORT}
      filter_chains:
        - filters:
            - name: envoy.filters.network.http_connection_manager
              typed_config:
                "@type": type.googleapis.com/envoy.extensions.filters.network.http_connection_manager.v3.HttpConnectionManager
                stat_prefix: demo
                use_remote_address: true
                route_config:
                  virtual_hosts:
                    - name: api
                      domains: ["*"]
                      rate_limits:
                        - actions:
                            - remote_address: {}
                            - request_headers: {header_name: ":method", descriptor_key: method}
                            - request_headers: {header_name: ":path", descriptor_key: path}
                            - request_headers: {header_name: x-plan, descriptor_key: plan, skip_if_absent: true}
                            - request_headers: {header_name: x-api-key, descriptor_key: api_key, skip_if_absent: true}
                            - request_headers: {header_name: x-customer, descriptor_key: customer, skip_if_absent: true}
                      routes:
                        - match: {prefix: /}
                          route: {cluster: api, timeout: 60s}
                http_filters:
                  - name: envoy.filters.http.ratelimit
                    typed_config:
                      "@type": type.googleapis.com/envoy.extensions.filters.http.ratelimit.v3.RateLimit
                      domain: default
                      timeout: 60s
                      rate_limit_service:
                        transport_api_version: V3
                        grpc_service:
                          envoy_grpc: {cluster_name: weir}
                  - name: envoy.filters.http.router
                    typed_config:
                      "@type": type.googleapis.com/envoy.extensions.filters.http.router.v3.Router
  clusters:
    - name: weir
      load_assignment:
        cluster_name: weir
        endpoints:
          - lb_endpoints:
              - endpoint: {address: {socket_address: {address: 127.0.0.1, port_value: FIRST_LIMITER_PORT}}}
              - endpoint: {address: {socket_address: {address: 127.0.0.1, port_value: SECOND_LIMITER_PORT}}}
      health_checks:
        - {grpc_health_check: {}, timeout: 60s, interval: 1s, no_traffic_interval: 1s, healthy_threshold: 1, unhealthy_threshold: 1}
      typed_extension_protocol_options:
        envoy.extensions.upstreams.http.v3.HttpProtocolOptions:
          "@type": type.googleapis.com/envoy.extensions.upstreams.http.v3.HttpProtocolOptions
          explicit_http_config:
            http2_protocol_options: {}
    - name: api
      load_assignment:
        cluster_name: api
        endpoints:
          - lb_endpoints:
              - endpoint: {address: {socket_address: {address: 127.0.0.1, port_value: API_PORT}}}
