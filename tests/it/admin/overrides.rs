use serde_json::json;
use weir_api::admin::*;
use weir_store::Kind;
use weir_tests::installation::{from_cluster, put};

use super::{assert_refused, grant, in_days, start};

#[tokio::test]
async fn support_is_capped_however_it_asks_and_an_admin_is_not() {
    let weir = start(0).await;
    let support = weir.client(Role::Support, None).await;
    let limit = |rule, limit: i64, burst: Option<i64>| json!({"multiplier": null, "rules": [rule], "limit": limit, "burst": burst});

    for (changes, words) in [
        (json!({"multiplier": 10.5}), "more than 10 times"),
        (json!({"multiplier": 0.001}), "less than 1/10"),
        (json!({"expiresAt": in_days(31)}), "more than 30 days"),
        (json!({"expiresAt": null, "permanent": true}), "permanent"),
        (json!({"multiplier": null, "action": "Exempt"}), "exemption"),
        (json!({"multiplier": null, "action": "Block"}), "block"),
        (json!({"attribute": "plan"}), "many customers"),
        (json!({"attribute": "host", "rules": ["site"]}), "many customers"),
        (limit("plan-free", 51, None), "more than 10 times"),
        (limit("plan-free", 5, Some(51)), "more than 10 times"),
        (limit("plan-free", 0, None), "block"),
        (limit("coming-soon", 1_000_000, None), "does not exist"),
    ] {
        let spec = grant("acme", changes);
        assert!(support.preview_override(&spec).await.unwrap().refusal.unwrap().contains(words));
        assert_refused(support.create_override(&spec).await, 403, words);
        let made = weir.admin.create_override(&spec).await.unwrap();
        let extend = ExtendOverride { version: made.version, expires_at: in_days(31), reason: "More".into() };
        assert_refused(support.extend_override(&made.id, &extend).await, 403, "Only an admin");
    }
    support.create_override(&grant("globex", json!({"expiresAt": in_days(30)}))).await.unwrap();
    support.create_override(&grant("globex", limit("plan-free", 50, None))).await.unwrap();

    let block =
        weir.admin.create_override(&grant("mallory", json!({"multiplier": null, "action": "Block"}))).await.unwrap();
    let revoke = RevokeOverride { version: block.version, reason: "They asked".into() };
    assert_refused(support.revoke_override(&block.id, &revoke).await, 403, "Only an admin");
    let entry = support.audit(&AuditQuery::default()).await.unwrap().items[0].id;
    assert_refused(support.revert(entry, "They asked").await, 403, "Only an admin");
    weir.admin.revoke_override(&block.id, &revoke).await.unwrap();
    assert_refused(support.revert(entry + 1, "Block again").await, 403, "Only an admin");
}

#[tokio::test]
async fn support_cannot_undo_what_needs_an_admin_by_outranking_or_reverting_it() {
    let weir = start(0).await;
    let support = weir.client(Role::Support, None).await;
    let nothing = json!({"multiplier": null, "rules": ["plan-free"], "limit": 0});
    weir.admin.create_override(&grant("mallory", nothing)).await.unwrap();
    weir.admin.create_override(&grant("partner", json!({"multiplier": null, "action": "Exempt"}))).await.unwrap();

    for spec in [grant("mallory", json!({"rules": ["plan-free"]})), grant("partner", json!({"multiplier": 0.1}))] {
        assert_refused(support.create_override(&spec).await, 403, "take the place of");
    }
    support.create_override(&grant("mallory", json!({"rules": ["plan-pro"]}))).await.unwrap();
    support.create_override(&grant("partner", json!({"startsAt": in_days(8), "expiresAt": in_days(9)}))).await.unwrap();

    let contract = grant("acme", json!({"multiplier": 5, "expiresAt": null, "permanent": true}));
    let made = weir.admin.create_override(&contract).await.unwrap();
    let extend = ExtendOverride { version: made.version, expires_at: in_days(7), reason: "Ends".into() };
    weir.admin.extend_override(&made.id, &extend).await.unwrap();
    let latest = async || support.audit(&AuditQuery::default()).await.unwrap().items[0].id;
    weir.admin.revert(latest().await, "It does not").await.unwrap();
    assert_refused(support.revert(latest().await, "It does").await, 403, "permanent");
    support.create_override(&grant("acme", json!({}))).await.unwrap();
}

#[tokio::test]
async fn a_reset_that_no_limiter_confirms_is_logged_as_such() {
    let weir = start(0).await;
    let attributes = [("customer".to_owned(), "acme".to_owned())].into();
    let reset = ResetCounter { domain: "default".into(), rule: "monthly".into(), attributes, reason: "Ticket".into() };
    assert_refused(weir.admin.reset_counter(&reset).await, 503, "limiter");

    let entries = weir.admin.audit(&AuditQuery::default()).await.unwrap().items;
    assert_eq!([&entries[1].action, &entries[0].action], ["reset", "reset unconfirmed"]);
}

#[tokio::test]
async fn of_two_edits_at_once_one_conflicts_and_each_change_can_be_reverted() {
    let weir = start(1).await;
    let admin = &weir.admin;
    let limit = async || {
        weir.rolled_out().await;
        let look = json!({"attributes": {"customer": "acme"}, "cost": 0});
        weir.limiters[0].post("/v1/check", look).await.body["limit"].clone()
    };
    let made = admin.create_override(&grant("acme", json!({}))).await.unwrap();
    let history =
        async || admin.audit(&AuditQuery { object: Some(made.id.clone()), ..Default::default() }).await.unwrap().items;
    assert_eq!(limit().await, 1000);

    let [longer, longest] =
        [8, 9].map(|days| ExtendOverride { version: made.version, expires_at: in_days(days), reason: "Late".into() });
    let both = tokio::join!(admin.extend_override(&made.id, &longer), admin.extend_override(&made.id, &longest));
    let (won, lost) = if both.0.is_ok() { both } else { (both.1, both.0) };
    assert_refused(lost, 409, "has changed it meanwhile");
    assert_eq!(admin.get_override(&made.id).await.unwrap().spec, won.unwrap().spec);

    assert_refused(admin.revert(history().await[1].id, "Oops").await, 409, "changed again since");
    admin.revert(history().await[0].id, "Oops").await.unwrap();
    let current = admin.get_override(&made.id).await.unwrap();
    assert_eq!(current.spec, made.spec);

    let revoked =
        admin.revoke_override(&made.id, &RevokeOverride { version: current.version, reason: "Abuse".into() }).await;
    assert_eq!((revoked.unwrap().state, limit().await), (OverrideState::Revoked, json!(100)));
    admin.revert(history().await[0].id, "Wrong customer").await.unwrap();
    assert_eq!(
        (admin.get_override(&made.id).await.unwrap().state, limit().await),
        (OverrideState::Active, json!(1000))
    );
    let story: Vec<_> =
        history().await.into_iter().rev().map(|entry| format!("{}: {}", entry.action, entry.reason.unwrap())).collect();
    assert_eq!(
        story,
        ["created: Launch", "extended: Late", "reverted: Oops", "revoked: Abuse", "reverted: Wrong customer"]
    );

    let mistake = admin.create_override(&grant("acme", json!({"multiplier": 2}))).await.unwrap();
    assert!(admin.get_override(&made.id).await.unwrap().findings[0].starts_with("hidden by override"));
    admin.revert(admin.audit(&AuditQuery::default()).await.unwrap().items[0].id, "Typo").await.unwrap();
    assert_eq!(
        (admin.get_override(&mistake.id).await.unwrap().state, limit().await),
        (OverrideState::Revoked, json!(1000))
    );
}

#[tokio::test]
async fn lists_are_paged_by_state_and_what_came_from_kubernetes_is_read_only() {
    let weir = start(0).await;
    let applied = |name, end| {
        from_cluster(Kind::Override, name, &json!(grant(name, json!({"attribute": "customer", "expiresAt": end}))))
    };
    put(&weir.store, &[applied("applied", in_days(9)), applied("over", in_days(-1))]).await;
    for (name, changes) in [
        ("Tomorrow", json!({"expiresAt": in_days(1)})),
        ("two-days", json!({"expiresAt": in_days(2)})),
        ("later", json!({"startsAt": in_days(1)})),
    ] {
        weir.admin.create_override(&grant(name, changes)).await.unwrap();
    }
    let names = async |state, customer: Option<&str>| {
        let mut query =
            OverrideQuery { state, customer: customer.map(Into::into), limit: Some(1), ..Default::default() };
        let mut names = Vec::new();
        loop {
            let page = weir.admin.overrides(&query).await.unwrap();
            names.extend(page.items.into_iter().map(|found| found.subject.value));
            let Some(cursor) = page.next_cursor else { return names };
            query.cursor = Some(cursor);
        }
    };

    assert_eq!(names(Some(OverrideFilter::Active), None).await, ["two-days", "Tomorrow", "applied"]);
    assert_eq!(names(Some(OverrideFilter::EndingSoon), None).await, ["Tomorrow", "two-days"]);
    assert_eq!(names(Some(OverrideFilter::Scheduled), None).await, ["later"]);
    assert_eq!(names(Some(OverrideFilter::Expired), None).await, ["over"]);
    assert_eq!(names(None, Some("t")).await, ["two-days", "Tomorrow"]);

    let revoke = RevokeOverride { version: 1, reason: "No".into() };
    let id = Kind::Override.id_of("test", "default", "applied");
    assert_refused(
        weir.admin.revoke_override(&id, &revoke).await,
        409,
        "CustomerOverride default/applied in the cluster test",
    );

    let ending = async |end: &str| {
        let preview =
            weir.admin.preview_override(&grant("new", json!({"expiresAt": end, "reason": ""}))).await.unwrap();
        preview.rules.into_iter().find(|rule| rule.rule == "monthly").unwrap().when_it_ends.unwrap()
    };
    assert!(ending("2099-06-10T00:00:00Z").await.contains("denied until the quota resets on 1 Jul 2099, 00:00 UTC"));
    assert!(ending("2099-07-01T00:00:00Z").await.contains("starts fresh"));
}
