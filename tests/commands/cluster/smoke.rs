//! Shows that the node itself works, so that a failure can be told from one of the chart's.

use serde_json::json;
use weir_tests::eventually;

use crate::images::BUSYBOX;
use crate::node::Node;

pub async fn one_pod_reaches_another_by_its_service(node: &Node) {
    eventually("pods can be made", async || node.try_kubectl(&["get", "serviceaccount/default"]).is_ok()).await;
    for (name, script) in [
        ("server", "echo hello >/index.html; httpd -f -p 8080 -h /"),
        ("client", "until timeout 5 wget -q -O - http://server:8080/; do sleep 1; done"),
    ] {
        node.apply(&json!({
            "apiVersion": "v1", "kind": "Pod", "metadata": {"name": name, "labels": {"app": name}},
            "spec": {"restartPolicy": "Never", "containers": [{"name": name, "image": BUSYBOX, "command": ["sh", "-c", script]}]},
        }));
    }
    node.kubectl(&["expose", "pod/server", "--port=8080"]);
    node.kubectl(&["wait", "pod/client", "--for=jsonpath={.status.phase}=Succeeded", "--timeout=60s"]);
    assert!(node.kubectl(&["logs", "client"]).ends_with("hello\n"));
}
