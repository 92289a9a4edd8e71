# NOT RUN in Envoy Gateway: tests only check that Envoy accepts the three patches. See docs/gateways/kubernetes.md.
# For the listener `http` of the Gateway `eg` in the namespace `default`.
apiVersion: gateway.envoyproxy.io/v1alpha1
kind: EnvoyPatchPolicy
metadata: {name: weir, namespace: default}
spec:
  targetRef: {group: gateway.networking.k8s.io, kind: Gateway, name: eg}
  type: JSONPatch
  jsonPatches:
    - type: type.googleapis.com/envoy.config.listener.v3.Listener
      name: default/eg/http
      operation:
        op: add
        # For an HTTPS listener, start with /filter_chains/0.
        path: /default_filter_chain/filters/0/typed_config/http_filters/0
        value:
          name: weir
          typed_config:
            "@type": type.googleapis.com/envoy.extensions.filters.http.ratelimit.v3.RateLimit
            domain: default
            timeout: 0.1s
            rate_limit_service:
              transport_api_version: V3
              grpc_service: {envoy_grpc: {cluster_name: weir}}
    - type: type.googleapis.com/envoy.config.route.v3.RouteConfiguration
      name: default/eg/http
      operation:
        op: add
        jsonPath: $.virtual_hosts[*]
        path: /rate_limits
        value:
          - actions:
              - remote_address: {}
              - request_headers: {header_name: ":method", descriptor_key: method}
              - request_headers: {header_name: ":path", descriptor_key: path, skip_if_absent: true}
    - type: type.googleapis.com/envoy.config.cluster.v3.Cluster
      name: weir
      operation:
        op: add
        path: ""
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
