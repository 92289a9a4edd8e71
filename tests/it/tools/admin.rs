use serde_json::json;
use weir_tests::manifests::rule;
use weir_tests::{Limiter, Plane, Redis, eventually, eventually_some, free_port};

use super::Folder;
use super::docs::Page;

#[tokio::test]
async fn support_finds_a_limited_customer_grants_more_and_revokes_it() {
    let (plane, redis) = tokio::join!(Plane::start(), Redis::start());
    let folder = Folder::with(&[]);
    let weir = |line: &str| folder.weir(&format!("{line} --url {} --token {}", plane.control.url, plane.control.token));
    assert!(weir("status").exits(1).contains("in force on 0 of 0 limiters"));
    assert_eq!(weir("override list").exits(0), "No overrides.\n");

    let spec = json!({"key": ["api_key"], "algorithm": "TokenBucket", "limit": 2, "window": "1d"});
    plane.kubernetes.apply(&rule("daily", spec).to_string());
    let limiter = Limiter::builder().nats(&plane.nats.url()).redis(&redis.url()).flag("--name", "pod-a");
    let limiter = limiter.flag("--usage-interval", "100ms").start().await;
    let check = async || limiter.check(json!({"customer": "acme", "plan": "free", "api_key": "hunter2"})).await;
    eventually("acme is denied", async || !check().await.allowed()).await;

    let status = eventually_some("all is well", async || Some(weir("status")).filter(|run| run.code == 0)).await;
    assert!(status.stdout.contains("in force on 1 of 1 limiters") && status.stdout.contains("\npod-a "), "{status:#?}");
    assert_eq!(weir("status -o json").json(0)["pods"][0]["name"], "pod-a");
    assert!(status.stdout.contains(env!("CARGO_PKG_VERSION")), "{status:#?}");

    let is_known = |run: &super::Run| run.stdout.contains("DENIED AT") && run.stdout.contains("2 a day");
    let customer = eventually_some("the denial is known", async || Some(weir("customer acme")).filter(is_known)).await;
    assert!(customer.exits(0).starts_with("customer=acme\nCustomer   acme\nPlan       free\n"), "{customer:#?}");
    let by_key = weir("customer hunter2 -o json").json(0);
    assert!(by_key["customer"] == "acme" && !by_key.to_string().contains("hunter2"), "{by_key:#}");
    weir("customer nobody").complains(1, "no traffic or override is known");

    let create = "override create acme --multiplier 10 --for 1h --reason 'Launch day'";
    assert!(weir(&format!("{create} --dry-run")).exits(0).ends_with("daily  2 a day  20 a day\n"));
    assert_eq!(weir("override list -o json").json(0)["items"], json!([]));
    let created = weir(&format!("{create} --wait -o json")).json(0);
    assert_eq!(check().await.body["limit"], 20);
    let id = created["id"].as_str().unwrap();
    let list = weir("override list --state active");
    let row: Vec<_> = list.exits(0).lines().nth(1).unwrap().split_whitespace().collect();
    assert_eq!(row[..5], [id, "customer=acme", "×10", "all", "Active"]);

    let by_key =
        weir("override create hunter2 --attribute api_key --multiplier 1 --for 1h --reason Key -o json").json(0);
    for (start, attribute) in [("AC", "customer"), ("hunter2", "api_key")] {
        let found = weir(&format!("override list --customer {start} -o json")).json(0);
        assert_eq!(found["items"][0]["subject"]["attribute"], attribute);
    }
    weir(&format!("override revoke {} --reason Over", by_key["id"].as_str().unwrap())).exits(0);

    let revoked = weir(&format!("override revoke {id} --reason Over --wait"));
    assert!(revoked.exits(0).contains("Revoked") && revoked.stdout.ends_with("1 of 1 limiters have the change\n"));
    assert_eq!(check().await.body["limit"], 2);
    weir("override create acme --multiplier 0 --for 1h --reason r").complains(1, "is not a number above 0");
    folder.weir(&format!("status --url {} --token wrong", plane.control.url)).complains(1, "token");

    let documented = Page::read("docs/cli.md").block("weir override create");
    let documented = documented.replace("https://weir.example.com", &plane.control.url);
    let documented = documented.replace("TOKEN=...", &format!("TOKEN={}", plane.control.token));
    let id = "\"$(weir override list --state active | awk 'NR == 2 {print $1}')\"";
    eventually("all is well", async || weir("status").code == 0).await;
    assert!(folder.shell(&documented.replace(" ID ", &format!(" {id} "))).exits(0).contains("Revoked"));
}

#[test]
fn a_control_plane_that_is_down_is_a_failure_in_both_formats() {
    let line = format!("status --url http://127.0.0.1:{} --token t", free_port());
    Folder::with(&[]).weir(&line).complains(1, "error: cannot reach weir-control");
    let json = Folder::with(&[]).weir(&format!("{line} -o json")).json(1);
    assert!(json["errors"][0]["message"].as_str().unwrap().starts_with("cannot reach weir-control"));
}
