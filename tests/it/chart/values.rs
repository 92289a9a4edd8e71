//! What the chart renders, without a cluster.

use std::process::Command;

use serde_json::{Value, json};
use weir_tests::programs::{output, try_output};
use weir_tests::{binary, repository};

use super::{PRODUCTION, REGION, find, list, of_kind, read_yaml, render, text, try_render};

fn container(workload: &Value) -> &Value {
    &workload["spec"]["template"]["spec"]["containers"][0]
}

fn names(objects: &[Value], kind: &str) -> Vec<String> {
    let mut names: Vec<_> = of_kind(objects, kind).map(|object| text(&object["metadata"]["name"]).to_owned()).collect();
    names.sort();
    names
}

#[test]
fn two_renders_are_the_same_and_hold_no_secret() {
    let objects = render(&[]);
    assert_eq!(objects, render(&[]));
    assert_eq!(names(&objects, "Secret"), [""; 0]);
}

#[test]
fn a_job_that_changes_gets_a_new_name_since_it_cannot_be_edited() {
    assert_ne!(names(&render(&[]), "Job"), names(&render(&["--set=image.tag=next"]), "Job"));
}

#[test]
fn an_existing_secret_takes_the_place_of_the_generated_one() {
    let objects = render(&["--set=passwords.existingSecret=mine"]);
    let all = json!(objects).to_string();
    assert!(!all.contains("weir-passwords") && all.contains(r#""name":"mine""#));
}

#[test]
fn the_crds_are_those_of_the_repository_and_are_kept() {
    let objects = render(&[]);
    for kind in ["ratelimitrules", "customeroverrides"] {
        let crd = find(&objects, "CustomResourceDefinition", &format!("{kind}.weir.dev"));
        // Helm writes 1.0 as 1.
        let plain = |spec: &Value| spec.to_string().replace(".0,", ",").replace(".0}", "}");
        assert_eq!(plain(&crd["spec"]), plain(&read_yaml(&format!("crds/{kind}.yaml"))["spec"]));
        assert_eq!(crd["metadata"]["annotations"]["helm.sh/resource-policy"], "keep");
    }
}

#[test]
fn the_default_image_has_the_version_of_the_programs() {
    let image = concat!("weir:", env!("CARGO_PKG_VERSION"));
    assert_eq!(container(find(&render(&[]), "Deployment", "weir-limiter"))["image"], image);
}

#[test]
fn a_region_has_only_limiters_and_their_redis() {
    let objects = render(&[REGION, "--set=monitoring.alerts.enabled=true"]);
    assert_eq!(names(&objects, "Deployment"), ["weir-limiter"]);
    assert_eq!(names(&objects, "StatefulSet"), ["weir-redis"]);
    assert_eq!([names(&objects, "CustomResourceDefinition"), names(&objects, "ClusterRole")].concat(), [""; 0]);
    let variables = list(&container(find(&objects, "Deployment", "weir-limiter"))["env"]);
    assert!(variables.contains(&json!({"name": "WEIR_REGION", "value": "us"})));
    assert_eq!(list(&find(&objects, "PrometheusRule", "weir-alerts")["spec"]["groups"]).len(), 1);
}

#[test]
fn every_variable_that_the_chart_can_set_is_a_flag_of_its_program() {
    let schema = read_yaml("charts/weir/values.schema.json");
    let settings =
        |component: &str| schema["properties"][component]["properties"]["settings"]["properties"].as_object().unwrap();
    let every_setting = ["limiter", "control", "operator"].map(|component| {
        settings(component).keys().map(|key| format!("{component}.settings.{key}=1")).collect::<Vec<_>>().join(",")
    });
    let every_setting = format!("--set={}", every_setting.join(","));
    let secrets = "--set=limiter.tokenSecret=a,limiter.tls.secret=b,limiter.tls.clientCaSecret=c";
    let objects = render(&[PRODUCTION, "--skip-schema-validation", &every_setting, secrets]);

    for deployment in of_kind(&objects, "Deployment") {
        let container = container(deployment);
        let words: Vec<_> = list(&container["command"]).iter().map(text).collect();
        let help = output(binary(words[0]).args(&words[1..]).arg("--help"));
        let help = help.split_whitespace().collect::<Vec<_>>().join(" ");
        let variables = list(&container["env"]).iter().map(|variable| text(&variable["name"]));
        let ours: Vec<_> = variables.filter(|name| name.starts_with("WEIR_")).collect();
        assert!(ours.len() > settings(text(&container["name"])).len());
        for name in ours {
            assert!(
                ["=", "]"].iter().any(|end| help.contains(&format!("[env: {name}{end}"))),
                "{words:?} has no {name}"
            );
        }
    }
}

#[test]
fn a_value_that_cannot_work_is_refused_by_its_name() {
    for (values, complaint) in [
        ("limiter.replica=2", "'replica' not allowed"),
        ("limiter.replicas=0", "/limiter/replicas"),
        ("limiter.settings.redisTimeout=15", "/limiter/settings/redisTimeout"),
        ("limiter.settings.redis=x", "'redis' not allowed"),
        ("secretAttributes=api_key", "/secretAttributes"),
        ("operator.grants.edge=platform", "/operator/grants/edge"),
        ("postgres.external.secret=postgres://db/weir", "/postgres/external/secret"),
        ("redis.maxMemory=512Mi", "/redis/maxMemory"),
        ("control.settings.publicUrl=https://example.com/weir", "/control/settings/publicUrl"),
        ("control.enabled=false", "nats.external.secret: with control.enabled=false"),
        ("control.enabled=false,nats.external.secret=a", "postgres.external.secret: with control.enabled=false"),
        ("redis.external.caSecret=a", "set redis.external.secret too"),
        ("limiter.tls.clientCaSecret=a", "set limiter.tls.secret too"),
        ("limiter.autoscaling.enabled=true,limiter.autoscaling.minReplicas=21", "it is above maxReplicas"),
        ("control.settings.oidcIssuer=https://example.com", "set control.settings.oidcClientId"),
        ("control.settings.natsReplicas=3", "the bundled NATS is one server"),
    ] {
        let error = try_render(&["--set", values]).expect_err(values);
        assert!(error.contains(complaint), "{values}: {error}");
    }
}

#[test]
fn the_limiters_admit_only_their_own_namespace_and_labelled_ones() {
    let objects = render(&[]);
    let labelled = json!({"namespaceSelector": {"matchLabels": {"weir.dev/client": "true"}}});
    for (rule, port) in
        list(&find(&objects, "NetworkPolicy", "weir-limiter")["spec"]["ingress"]).iter().zip([8080, 8081])
    {
        assert_eq!(
            *rule,
            json!({"ports": [{"port": port, "protocol": "TCP"}], "from": [{"podSelector": {}}, labelled]})
        );
    }
    assert_eq!(names(&objects, "NetworkPolicy").len(), 6);
}

#[test]
fn each_service_monitor_finds_one_port_and_the_dashboard_is_json() {
    let objects = render(&[PRODUCTION]);
    assert_eq!(names(&objects, "ServiceMonitor"), ["weir-control", "weir-limiter", "weir-operator"]);
    for monitor in of_kind(&objects, "ServiceMonitor") {
        let labels = monitor["spec"]["selector"]["matchLabels"].as_object().unwrap();
        let services = of_kind(&objects, "Service")
            .filter(|service| labels.iter().all(|(name, value)| service["metadata"]["labels"][name] == *value));
        let ports = services.flat_map(|service| list(&service["spec"]["ports"]));
        assert_eq!(
            ports.filter(|port| port["name"] == monitor["spec"]["endpoints"][0]["port"]).count(),
            1,
            "{monitor}"
        );
    }
    let dashboard = text(&find(&objects, "ConfigMap", "weir-dashboard")["data"]["weir.json"]);
    assert_eq!(serde_json::from_str::<Value>(dashboard).unwrap(), read_yaml("charts/weir/files/dashboard.yaml"));
}

#[test]
fn a_bundled_server_refuses_a_password_that_would_break_its_url() {
    let prelude = std::fs::read_to_string(repository("charts/weir/files/start/prelude.sh")).unwrap();
    let script = format!("{prelude}printf %s \"$PASSWORD\"");
    let start = |password| try_output(Command::new("sh").args(["-c", &script, "redis"]).env("PASSWORD", password));

    assert_eq!(start("Fine-1.2\r\n").unwrap(), "Fine-1.2");
    for password in ["", "a/b", "it's", "a b"] {
        assert!(start(password).unwrap_err().starts_with("redis-password goes into a URL"), "{password}");
    }
}
