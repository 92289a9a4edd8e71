use futures::{FutureExt, StreamExt};
use serde_json::json;
use weir_api::admin::*;
use weir_core::{Digest, Mode};
use weir_tests::limiter::Answer;
use weir_tests::programs::output;
use weir_tests::{eventually, eventually_eq, eventually_some, tool};

use super::{assert_refused, customer, grant, in_days, start};

const KEY: &str = "sk_live_51Hx9fQ2eZvKYlo2C";

#[tokio::test]
async fn support_finds_a_limited_customer_sees_why_and_fixes_it_and_no_key_is_kept() {
    let weir = start(2).await;
    weir.postgres.query("alter system set log_statement = 'all'");
    weir.postgres.query("select pg_reload_conf()");
    let nats = async_nats::connect(weir.nats.url()).await.unwrap();
    let mut overheard = nats.subscribe(">").await.unwrap();
    nats.flush().await.unwrap();
    let support = weir.client(Role::Support, None).await;
    let acme = json!({"customer": "Acme", "plan": "pro", "api_key": KEY, "user": "ann", "route": format!("GET /search?key={KEY}"),
        "client_ip": "2001:db8::7"});
    assert_eq!(weir.allowed(13, &acme).await, 10);

    eventually("the denials have arrived", async || {
        let detail = support.customer(&customer("Acme")).await.unwrap();
        let totals: Vec<_> = detail.rules.iter().map(|rule| (rule.totals.allowed, rule.totals.denied)).collect();
        totals == [(10, 3), (10, 0)] && detail.denials.iter().map(|denial| denial.count).sum::<i64>() == 3
    })
    .await;
    // Parts of that answer may have been read before they arrived.
    let mut detail = support.customer(&customer("Acme")).await.unwrap();
    let limiting = detail.rules.remove(0);
    assert!(detail.paying && detail.exact);
    assert_eq!([limiting.rule, limiting.limit.origin], ["plan-pro", "10 every 30d from rule plan-pro"]);
    assert_eq!((limiting.counters.len(), limiting.counters[0].remaining), (1, Some(0)));
    assert_eq!((&*detail.rules[0].rule, detail.rules[0].counters[0].remaining), ("monthly", Some(90)));
    assert!(
        detail.denials[0]
            .explanation
            .starts_with("Rule plan-pro denied it: the limit of 10 every 30d for this api_key")
    );

    let digest = Digest::of(KEY.as_bytes()).to_string();
    for (query, attribute, value) in [
        (" acm ", "customer", "Acme"),
        ("", "customer", "Acme"),
        ("ann", "user", "ann"),
        ("[2001:db8::99]:443", "client_ip", "2001:db8::/64"),
        (KEY, "api_key", &digest),
    ] {
        let found = support.search_customers(query).await.unwrap().items.remove(0);
        assert_eq!(
            [&*found.subject.attribute, &found.subject.value, &found.customer.unwrap()],
            [attribute, value, "Acme"]
        );
    }
    assert_eq!(support.search_customers("%").await.unwrap().items, []);
    let by_key =
        support.customer(&CustomerQuery { attribute: Some("api_key".into()), ..customer(&digest) }).await.unwrap();
    assert_eq!((by_key.rules[0].counters[0].remaining, by_key.rules[0].totals.denied), (Some(0), 3));

    let overview = support.overview(Range::Hour).await.unwrap();
    assert_eq!((overview.totals.allowed, overview.totals.denied, overview.series.len()), (10, 3, 60));
    assert_eq!(overview.denials_by_route, [NamedDenials { name: Some("GET /search".into()), denied: 3 }]);
    assert_eq!(overview.denials_by_plan, [NamedDenials { name: Some("pro".into()), denied: 3 }]);
    for offenders in [overview.top_offenders, overview.paying_limited] {
        assert_eq!((offenders.len(), offenders[0].customer.as_deref(), offenders[0].denied), (1, Some("Acme"), 3));
    }
    let redis = async || support.limiters().await.unwrap().redis.unwrap();
    eventually("Redis's memory is known", async || redis().await.used_memory_bytes > Some(0)).await;

    let attributes = limiting.counters[0].attributes.clone();
    let reset =
        ResetCounter { domain: "default".into(), rule: "plan-pro".into(), attributes, reason: "Ticket 7".into() };
    support.reset_counter(&reset).await.unwrap();
    assert_eq!(support.customer(&customer("Acme")).await.unwrap().rules[0].counters[0].remaining, Some(10));
    assert_refused(
        support.reset_counter(&ResetCounter { rule: "sms".into(), ..reset }).await,
        403,
        "All callers share",
    );

    let spec = grant(KEY, json!({"attribute": "api_key"}));
    let preview = support.preview_override(&spec).await.unwrap();
    let changes: Vec<_> = preview.rules.iter().map(|rule| (&*rule.rule, rule.before.limit, rule.after.limit)).collect();
    assert_eq!(changes, [("plan-pro", Some(10), Some(100)), ("monthly", Some(100), Some(100))]);
    let granted = support.create_override(&spec).await.unwrap();
    eventually_eq("both pods have it", 2, async || support.get_override(&granted.id).await.unwrap().rollout.ready)
        .await;
    assert_eq!(weir.allowed(30, &acme).await, 30);
    eventually("its use is seen", async || support.get_override(&granted.id).await.unwrap().last_used_at.is_some())
        .await;
    let detail = support.customer(&customer("Acme")).await.unwrap();
    assert_eq!(
        (&*detail.rules[0].limit.origin, &detail.overrides[0].id),
        ("10 every 30d from rule plan-pro × 10", &granted.id)
    );

    let asked = ExplainRequest { attributes: serde_json::from_value(acme).unwrap(), domain: None, at: None };
    let explained = support.explain(&asked).await.unwrap().rules;
    let verdicts: Vec<_> =
        explained.iter().map(|rule| (&*rule.rule, rule.limit.as_ref().and_then(|limit| limit.limit))).collect();
    assert_eq!(
        verdicts,
        [("monthly", Some(100)), ("plan-pro", Some(100)), ("plan-free", None), ("site", None), ("sms", None)]
    );

    let mut messages = String::new();
    while let Some(Some(message)) = tokio::task::unconstrained(overheard.next()).now_or_never() {
        messages += &String::from_utf8_lossy(&message.payload);
    }
    let keys: Vec<Vec<u8>> = weir.redis.query(&["KEYS", "*"]).await;
    let logs =
        weir.limiters.iter().map(|limiter| &limiter.process).chain([&weir.control.process, &weir.postgres.process]);
    let (dump, logs) =
        (output(tool("pg_dump").arg(weir.postgres.url())), logs.map(|process| process.log()).collect::<String>());
    assert!([&dump, &messages, &logs].iter().all(|place| place.contains(&digest)) && keys.len() == 2);
    for place in [dump, messages, logs, String::from_utf8_lossy(&keys.concat()).into_owned()] {
        assert!(!place.to_lowercase().contains(&KEY[..10].to_lowercase()));
    }
}

#[tokio::test]
async fn a_rule_in_shadow_shows_whom_it_would_block_and_reverting_enforces_it_again() {
    let mut weir = start(1).await;
    let caller = json!({"customer": "<b>acme</b>", "plan": "free", "api_key": "k"});
    let shadow = ShadowRule { until: in_days(1), reason: "<script>alert(1)</script>".into() };

    let rule = weir.admin.shadow_rule("default", "plan-free", &shadow).await.unwrap();
    assert_eq!((rule.mode, rule.shadow.unwrap().reason), (Mode::Shadow, shadow.reason));
    weir.rolled_out().await;
    assert_eq!(weir.allowed(12, &caller).await, 12);

    let detail = async || weir.admin.rule("default", "plan-free").await.unwrap();
    let would_block = async || detail().await.would_block.pop().map(|row| (row.customer, row.would_deny, row.denied));
    eventually_eq("the results have arrived", Some((Some("<b>acme</b>".to_owned()), 7, 0)), would_block).await;
    let RuleDetail { history, yaml, .. } = detail().await;
    assert!(
        yaml.starts_with("apiVersion: weir.dev/v1alpha1\nkind: RateLimitRule\n") && yaml.contains("  limit: 5\n"),
        "{yaml}"
    );
    let actions: Vec<_> = history.iter().map(|entry| (&*entry.action, entry.source, entry.revertible)).collect();
    assert_eq!(actions, [("shadowed", Source::Admin, true), ("created", Source::Kubernetes, false)]);
    let listed =
        weir.admin.rules(&RuleQuery { q: Some("PLAN".into()), limit: Some(1), ..Default::default() }).await.unwrap();
    assert_eq!((listed.items[0].totals.would_deny, listed.next_cursor.is_some()), (7, true));
    let denials = Answer::to(weir.admin.request(&routes::LIST_DENIALS, &[]).query(&[("enforced", "false")])).await;
    assert_eq!(denials.body["items"][0]["subject"]["value"], "<b>acme</b>");
    assert_eq!(
        [denials.header("content-type"), denials.header("x-content-type-options")],
        [Some("application/json"), Some("nosniff")]
    );

    assert_refused(weir.client(Role::Support, None).await.revert(history[0].id, "No").await, 403, "Only an admin");
    assert_refused(weir.admin.revert(history[1].id, "No").await, 409, "made here");
    weir.admin.revert(history[0].id, "It was right").await.unwrap();
    weir.rolled_out().await;
    assert_eq!(weir.allowed(1, &caller).await, 0);

    // Without a limiter the page still shows all but what is left now.
    weir.limiters[0].process.terminate().await;
    let detail = eventually_some("the denial has arrived", async || {
        let detail = weir.admin.customer(&customer("<b>acme</b>")).await.unwrap();
        (detail.rules[0].totals.denied > 0).then_some(detail)
    })
    .await;
    assert!(detail.live_error.unwrap().starts_with("No limiter answered"));
    assert_eq!((detail.rules[0].totals.denied, detail.rules[0].counters[0].remaining), (1, None));
}
