use serde_json::json;
use weir_tests::programs::output;
use weir_tests::tool;

use super::{find, list, read_yaml, render};

#[test]
fn envoy_accepts_the_patches_for_envoy_gateway_and_istio_which_name_a_service_of_the_chart() {
    let gateway = read_yaml("examples/kubernetes/envoy-gateway.yaml")["spec"]["jsonPatches"].take();
    let istio = read_yaml("examples/kubernetes/istio.yaml")["spec"]["configPatches"].take();
    let [filter, rate_limits, cluster] = [0, 1, 2].map(|index| &gateway[index]["operation"]["value"]);
    let same = [filter, &json!({"rate_limits": rate_limits}), cluster];
    assert_eq!([0, 1, 2].map(|index| &istio[index]["patch"]["value"]), same);

    let extension = |name: &str| format!("type.googleapis.com/envoy.extensions.filters.{name}");
    let manager = json!({
        "@type": extension("network.http_connection_manager.v3.HttpConnectionManager"),
        "stat_prefix": "test",
        "route_config": {"virtual_hosts": [{"name": "api", "domains": ["*"], "rate_limits": rate_limits}]},
        "http_filters": [filter, {"name": "router", "typed_config": {"@type": extension("http.router.v3.Router")}}],
    });
    let listener = json!({
        "address": {"socket_address": {"address": "127.0.0.1", "port_value": 0}},
        "filter_chains": [{"filters": [{"name": "manager", "typed_config": manager}]}],
    });
    let config = json!({"static_resources": {"listeners": [listener], "clusters": [cluster]}});
    output(tool("envoy").args(["--mode", "validate", "--config-yaml", &config.to_string()]));

    let target =
        cluster.pointer("/load_assignment/endpoints/0/lb_endpoints/0/endpoint/address/socket_address").unwrap();
    assert_eq!(target["address"], "weir-limiter-headless.weir.svc.cluster.local");
    let objects = render(&[]);
    let ports = list(&find(&objects, "Service", "weir-limiter-headless")["spec"]["ports"]);
    assert!(ports.iter().any(|port| port["name"] == "grpc" && port["port"] == target["port_value"]));
}
