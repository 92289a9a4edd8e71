use std::collections::BTreeSet;

use serde_json::{Value, json};
use weir_tests::{Kubernetes, eventually, repository};

use super::pod::{make_passwords, secret};
use super::{PRODUCTION, REGION, helm, list, render, text};

#[tokio::test]
async fn the_chart_installs_upgrades_and_uninstalls_without_losing_a_password_or_a_rule() {
    let kubernetes = Kubernetes::start().await;
    kubernetes.kubectl(&["create", "namespace", "weir"]);
    kubernetes.kubectl(&["label", "namespace", "weir", "pod-security.kubernetes.io/enforce=restricted"]);

    let notes = helm(&kubernetes, "install", &[]);
    assert!(notes.contains("weir.dev/client=true") && notes.contains("secret weir-passwords"), "{notes}");
    the_restricted_profile_admits_every_pod(&kubernetes);
    the_service_accounts_may_do_only_their_jobs(&kubernetes);

    make_passwords(&kubernetes);
    let passwords = secret(&kubernetes, "weir-passwords");
    assert_eq!(passwords.values().filter(|password| password.len() == 40).collect::<BTreeSet<_>>().len(), 4);
    let rules = std::fs::read_to_string(repository("examples/rules.yaml")).unwrap();
    eventually("the rules are applied", async || kubernetes.try_apply(&rules).is_ok()).await;

    let servers = || kubernetes.kubectl(&["get", "statefulsets", "-n", "weir", "-o=jsonpath={.items[*].spec}"]);
    let servers_before = servers();
    let description = "/spec/versions/0/schema/openAPIV3Schema/description";
    let edit = json!([{"op": "add", "path": description, "value": "From an older chart"}]).to_string();
    let crd = "crd/ratelimitrules.weir.dev";
    kubernetes.kubectl(&["patch", crd, "--type=json", "--field-manager=helm", "--patch", &edit]);
    helm(&kubernetes, "upgrade", &["--set=image.tag=next,limiter.autoscaling.enabled=true", "--force-conflicts"]);
    make_passwords(&kubernetes);
    assert_eq!(secret(&kubernetes, "weir-passwords"), passwords);
    assert_eq!(servers(), servers_before, "an upgrade of Weir restarts no server");
    assert_ne!(kubernetes.get(&[crd]).pointer(description).unwrap(), "From an older chart");

    helm(&kubernetes, "uninstall", &[]);
    assert_eq!(kubernetes.kubectl(&["get", "deployments,statefulsets,services", "-n", "weir", "-o=name"]), "");
    assert_eq!(list(&kubernetes.get(&["ratelimitrules"])["items"]).len(), 4);

    helm(&kubernetes, "install", &[]);
    make_passwords(&kubernetes);
    assert_eq!(secret(&kubernetes, "weir-passwords"), passwords);
}

fn the_restricted_profile_admits_every_pod(kubernetes: &Kubernetes) {
    let pod = |object: &Value| {
        let spec = if object["kind"] == "Pod" { Some(&object["spec"]) } else { object.pointer("/spec/template/spec") };
        let mut spec = spec?.clone();
        for claim in list(&object["spec"]["volumeClaimTemplates"]) {
            let volume = json!({"name": claim["metadata"]["name"], "persistentVolumeClaim": {"claimName": "any"}});
            spec["volumes"].as_array_mut().unwrap().push(volume);
        }
        Some(json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"generateName": "pod-"}, "spec": spec}))
    };
    let admit = |pods: &[Value]| {
        let pods = json!({"apiVersion": "v1", "kind": "List", "items": pods}).to_string();
        kubernetes.try_kubectl(&["create", "--namespace=weir", "--dry-run=server", "--filename=-"], &pods)
    };
    let mut pods: Vec<_> =
        [render(&[]), render(&[PRODUCTION]), render(&[REGION])].concat().iter().filter_map(pod).collect();
    assert_eq!(admit(&pods).unwrap().lines().count(), 8 + 5 + 4);

    pods[0]["spec"]["securityContext"] = json!({});
    assert!(admit(&pods[..1]).unwrap_err().contains("violates PodSecurity"));
}

fn the_service_accounts_may_do_only_their_jobs(kubernetes: &Kubernetes) {
    let rights = |account: &str, namespace: &str| -> BTreeSet<String> {
        let review = json!({"apiVersion": "authorization.k8s.io/v1", "kind": "SelfSubjectRulesReview", "spec": {"namespace": namespace}});
        let user = format!("--as=system:serviceaccount:weir:{account}");
        let answer =
            kubernetes.try_kubectl(&["create", &user, "-o=json", "--validate=false", "-f=-"], &review.to_string());
        let answer: Value = serde_json::from_str(&answer.unwrap()).unwrap();
        let words = |rule: &Value, field| list(&rule[field]).iter().map(text).collect::<Vec<_>>().join(",");
        let describe =
            |rule| ["verbs", "resources", "resourceNames"].map(|field| words(rule, field)).join(" ").trim().to_owned();
        list(&answer["status"]["resourceRules"]).iter().map(describe).collect()
    };
    let anyones = rights("default", "weir");
    let granted = |account, namespace| rights(account, namespace).difference(&anyones).cloned().collect::<Vec<_>>();

    let everywhere = [
        "create events",
        "get namespaces kube-system",
        "list,watch ratelimitrules,customeroverrides",
        "patch ratelimitrules/status,customeroverrides/status",
    ];
    assert_eq!(granted("weir-operator", "default"), everywhere);
    let mut at_home = granted("weir-operator", "weir");
    at_home.retain(|right| !everywhere.contains(&right.as_str()));
    assert_eq!(at_home, ["create leases", "get,update leases weir-operator"]);
    assert_eq!(granted("weir-passwords", "weir"), ["create secrets"]);
    assert_eq!(granted("weir-passwords", "default"), [""; 0]);
}
