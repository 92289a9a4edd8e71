# NOT RUN in Istio: tests only check that Envoy accepts the three patches. See docs/gateways/kubernetes.md.
apiVersion: networking.istio.io/v1alpha3
kind: EnvoyFilter
metadata: {name: weir, namespace: istio-system}
spec:
  workloadSelector:
    labels: {istio: ingressgateway}
  configPatches:
    - applyTo: HTTP_FILTER
      match:
        context: GATEWAY
        listener:
          filterChain:
            filter:
              name: envoy.filters.network.http_connection_manager
              subFilter: {name: envoy.filters.http.router}
      patch:
        operation: INSERT_BEFORE
        value:
          name: weir
          typed_config:
            "@type": type.googleapis.com/envoy.extensions.filters.http.ratelimit.v3.RateLimit
            domain: default
            timeout: 0.1s
            rate_limit_service:
              transport_api_version: V3
              grpc_service: {envoy_grpc: {cluster_name: weir}}
    - applyTo: VIRTUAL_HOST
      match: {context: GATEWAY}
      patch:
        operation: MERGE
        value:
          rate_limits:
            - actions:
                - remote_address: {}
                - request_headers: {header_name: ":method", descriptor_key: method}
                - request_headers: {header_name: ":path", descriptor_key: path, skip_if_absent: true}
    - applyTo: CLUSTER
      match: {context: GATEWAY}
      patch:
        operation: ADD
        value:
          name: weir
          type: STRICT_DNS
          load_assignment:
            cluster_name: weir
            endpoints:
              - lb_endpoints:
                  - endpoint:
                      address:
                        socket_address: {address: weir-limiter-headless.weir.svc.cluster.local, port_value: 8081}
          typed_extension_protocol_options:
            envoy.extensions.upstreams.http.v3.HttpProtocolOptions:
              "@type": type.googleapis.com/envoy.extensions.upstreams.http.v3.HttpProtocolOptions
              explicit_http_config: {http2_protocol_options: {}}
          # Past the default of 1,024, a flood would go unchecked.
          circuit_breakers:
            thresholds: [{max_requests: 1000000, max_pending_requests: 1000000}]
