# Envoy on port 10000, before an API on port 3000, asking Weir through ext_authz:
#   weir serve --rules examples/rules.yaml --attribute plan=X-Plan --attribute api_key=X-Caller
# The plan and the caller come from a verified JWT. While Weir is down, /login gets 503 and the rest goes unchecked.
static_resources:
  listeners:
    - address:
        socket_address: {address: 127.0.0.1, port_value: 10000}
      filter_chains:
        - filters:
            - name: envoy.filters.network.http_connection_manager
              typed_config:
                "@type": type.googleapis.com/envoy.extensions.filters.network.http_connection_manager.v3.HttpConnectionManager
                stat_prefix: edge
                # The client is whoever connected, whatever its X-Forwarded-For says.
                use_remote_address: true
                # So that no spelling of /login misses its route.
                normalize_path: true
                merge_slashes: true
                path_with_escaped_slashes_action: UNESCAPE_AND_REDIRECT
                route_config:
                  virtual_hosts:
                    - name: api
                      domains: ["*"]
                      # Each route turns off one of Weir's two filters.
                      routes:
                        - match: {prefix: /login, case_sensitive: false}
                          route: {cluster: api}
                          typed_per_filter_config:
                            weir-open: &disabled
                              "@type": type.googleapis.com/envoy.config.route.v3.FilterConfig
                              disabled: true
                        - match: {prefix: /}
                          route: {cluster: api}
                          typed_per_filter_config:
                            weir-closed: *disabled
                http_filters:
                  - name: forget-what-the-client-claims
                    typed_config:
                      "@type": type.googleapis.com/envoy.extensions.filters.http.header_mutation.v3.HeaderMutation
                      mutations:
                        request_mutations: [{remove: x-plan}, {remove: x-caller}]
                  - name: envoy.filters.http.jwt_authn
                    typed_config:
                      "@type": type.googleapis.com/envoy.extensions.filters.http.jwt_authn.v3.JwtAuthentication
                      providers:
                        accounts:
                          issuer: https://accounts.example.com
                          local_jwks: {filename: /etc/envoy/jwks.json}
                          forward: true
                          claim_to_headers:
                            - {claim_name: plan, header_name: x-plan}
                            - {claim_name: sub, header_name: x-caller}
                      rules:
                        - match: {prefix: /}
                          requires:
                            requires_any:
                              requirements: [{provider_name: accounts}, {allow_missing: {}}]
                  # A caller with no token is on the free plan, and is counted by its address (its /64 in IPv6).
                  - name: callers-without-a-token
                    typed_config:
                      "@type": type.googleapis.com/envoy.extensions.filters.http.header_mutation.v3.HeaderMutation
                      mutations:
                        request_mutations:
                          - append:
                              header: {key: x-plan, value: free}
                              append_action: ADD_IF_ABSENT
                          - append:
                              header: {key: x-caller, value: "%DOWNSTREAM_REMOTE_ADDRESS_WITHOUT_PORT(64)%"}
                              append_action: ADD_IF_ABSENT
                  - name: weir-open
                    typed_config:
                      "@type": type.googleapis.com/envoy.extensions.filters.http.ext_authz.v3.ExtAuthz
                      transport_api_version: V3
                      grpc_service: &weir
                        envoy_grpc: {cluster_name: weir}
                        timeout: 0.1s
                      # Weir needs no other header, and Envoy would send them all.
                      allowed_headers: &needed
                        patterns: [{exact: x-plan}, {exact: x-caller}, {exact: x-forwarded-for}]
                      encode_raw_headers: true
                      failure_mode_allow: true
                  - name: weir-closed
                    typed_config:
                      "@type": type.googleapis.com/envoy.extensions.filters.http.ext_authz.v3.ExtAuthz
                      transport_api_version: V3
                      grpc_service: *weir
                      allowed_headers: *needed
                      encode_raw_headers: true
                      status_on_error: {code: ServiceUnavailable}
                  - name: envoy.filters.http.router
                    typed_config:
                      "@type": type.googleapis.com/envoy.extensions.filters.http.router.v3.Router
  clusters:
    - name: weir
      # In Kubernetes, name a headless Service here, so that Envoy sees every pod.
      type: STRICT_DNS
      load_assignment:
        cluster_name: weir
        endpoints:
          - lb_endpoints:
              - endpoint:
                  address:
                    socket_address: {address: 127.0.0.1, port_value: 8081}
      typed_extension_protocol_options:
        envoy.extensions.upstreams.http.v3.HttpProtocolOptions:
          "@type": type.googleapis.com/envoy.extensions.upstreams.http.v3.HttpProtocolOptions
          explicit_http_config:
            http2_protocol_options: {}
      # Past these, which are 1,024 by default, Envoy acts as if Weir were down, and a flood would go unchecked.
      circuit_breakers:
        thresholds: [{max_requests: 1000000, max_pending_requests: 1000000}]
    - name: api
      type: STRICT_DNS
      load_assignment:
        cluster_name: api
        endpoints:
          - lb_endpoints:
              - endpoint:
                  address:
                    socket_address: {address: 127.0.0.1, port_value: 3000}
