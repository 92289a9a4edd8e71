use jiff::{SignedDuration, Timestamp};
use serde_json::json;
use weir_api::admin::*;
use weir_bus::Bus;
use weir_bus::usage::{Counts, CustomerSpent, Entry, Outbox, Quota, Spent};
use weir_store::usage::Retention;
use weir_tests::billing::{self, Bill, exported};
use weir_tests::{eventually, eventually_eq};

use super::{assert_refused, grant, in_days, start};

async fn send(outbox: &mut Outbox, at: Timestamp, customer: &str, allowed_cost: i64) {
    let (customer, counts) = (customer.to_owned(), Counts(1, 0, 0));
    let customers = vec![CustomerSpent { customer, plan: None, counts, allowed_cost, denied_cost: 0, quota: None }];
    outbox.push(at, &[Entry::Spent(Spent { domain: "default".into(), rule: "monthly".into(), customers })]).unwrap();
    eventually("NATS has the batch", async || outbox.send().await.is_ok()).await;
}

#[tokio::test]
async fn exported_usage_is_what_clients_counted_through_restarts_of_everything() {
    let bill = billing::through_restarts(16_000, "500ms").await;

    assert!(bill.len() == 97 && bill.values().all(|[allowed, denied]| *allowed > 0 && *denied > 0), "{bill:?}");
    assert_eq!(bill.values().flatten().sum::<i64>(), 31_999);
}

#[tokio::test]
async fn a_batch_counts_once_and_one_that_is_lost_or_unreadable_is_shown() {
    let mut weir = start(0).await;
    let (bus, now) = (Bus::connect(&weir.nats.url(), None).await.unwrap(), Timestamp::now());
    let mut outbox = bus.usage_outbox("pod".into());
    send(&mut outbox, now, "acme", 1).await;
    eventually_eq("it is applied", Bill::from([("acme".into(), [1, 0])]), async || {
        exported(&weir.admin, Period::Day).await
    })
    .await;

    weir.control.process.kill();
    send(&mut outbox, now, "acme", 10).await;
    weir.nats.wipe();
    tokio::join!(weir.nats.process.restart(), weir.control.process.restart());
    // NATS has forgotten the first batch, so only Postgres can tell that this is the same one.
    send(&mut bus.usage_outbox("pod".into()), now, "acme", 1).await;
    send(&mut outbox, now, "n\0l", 100).await;
    send(&mut outbox, now, "huge", i64::MAX).await;
    send(&mut outbox, now, "huge", i64::MAX).await;
    outbox.push(now, &[Entry::Dropped(7)]).unwrap();
    send(&mut outbox, now, "acme", 1000).await;

    let expected = Bill::from([("acme".into(), [1001, 0]), ("huge".into(), [4_000_000_000_000_000_000, 0])]);
    eventually_eq("the rest is applied", expected, async || exported(&weir.admin, Period::Day).await).await;
    let gaps = weir.admin.overview(Range::Day).await.unwrap().gaps;
    assert_eq!(gaps, UsageGaps { overflow_checks: 0, dropped_checks: 7, missing_batches: 2 });

    send(&mut outbox, in_days(-40), "old", 1).await;
    send(&mut outbox, in_days(-500), "older", 1).await;
    let kept =
        async || weir.postgres.query("select customer, grain from usage where customer like 'old%' order by 1, 2");
    eventually("both are applied", async || weir.postgres.query("select upper(applied) from usage_sources") == "10")
        .await;
    weir.store.prune_usage(Retention { hourly_days: 35, daily_days: 400, denial_days: 7 }).await.unwrap();
    assert_eq!(kept().await, "old|day\nold|month");
}

#[tokio::test]
async fn a_late_reading_does_not_change_a_listed_quota() {
    const ROOMY: u64 = 3;
    let weir = start(0).await;
    let mut outbox = Bus::connect(&weir.nats.url(), None).await.unwrap().usage_outbox("pod".into());
    let (began, resets_at, mut sent) = (Timestamp::now() - SignedDuration::from_mins(1), in_days(9), 0);
    // Sends one batch of readings, each a counter, what it has used and its second. Returns what is then listed.
    let mut listed_after = async |readings: &[(u64, i64, i64)]| {
        let spent = |&(counter, used, second): &(u64, i64, i64)| {
            let read_at = began + SignedDuration::from_secs(second);
            let limit = if counter == ROOMY { 1000 } else { 100 };
            let (customer, quota) = ("acme".into(), Some(Quota { counter, used, limit, resets_at, read_at }));
            CustomerSpent { customer, plan: None, counts: Counts(1, 0, 0), allowed_cost: 1, denied_cost: 0, quota }
        };
        let (domain, rule, customers) = ("default".into(), "monthly".into(), readings.iter().map(spent).collect());
        outbox.push(Timestamp::now(), &[Entry::Spent(Spent { domain, rule, customers })]).unwrap();
        eventually("NATS has the batch", async || outbox.send().await.is_ok()).await;
        sent += readings.len() as i64;
        let is_applied = async || exported(&weir.admin, Period::Day).await.get("acme") == Some(&[sent, 0]);
        eventually("the batch is applied", is_applied).await;
        let listed = weir.admin.quotas(&QuotaQuery::default()).await.unwrap().items;
        listed.first().map(|quota| quota.used)
    };

    assert_eq!(listed_after(&[(1, 90, 20), (1, 95, 10)]).await, Some(90), "a refund came between the two");
    assert_eq!(listed_after(&[(1, 40, 5)]).await, Some(90), "it was read before the one that is listed");
    assert_eq!(listed_after(&[(1, 85, 25), (2, 10, 26)]).await, Some(85), "the other counter is emptier");
    assert_eq!(listed_after(&[(ROOMY, 500, 27)]).await, Some(85), "the other counter has more room");
    assert_eq!(listed_after(&[(2, 99, 24)]).await, Some(99), "the other counter is fuller");
    weir.store.forget_quota("acme", "default", "monthly").await.unwrap();
    assert_eq!(listed_after(&[(2, 100, 30)]).await, None, "it was read before the reset");
    assert_eq!(listed_after(&[(2, 81, 3600)]).await, Some(81));
}

#[tokio::test]
async fn attacking_keys_grow_no_table_past_its_cap_and_the_overflow_is_shown() {
    let weir = billing::attack(20_000, 100, "500ms").await;

    let largest = "select max(count) from (select count(*) from tallies group by facet, grain, start) rankings";
    let bill = exported(&weir.admin, Period::Day).await;
    assert_eq!((bill.len(), bill[""]), (101, [0, 19_900]));
    assert_eq!(weir.postgres.query("select count(*) from customers"), "100");
    assert!(weir.postgres.query(largest).parse::<i64>().unwrap() <= 301);
    let overview = weir.admin.overview(Range::Day).await.unwrap();
    assert!(
        overview.gaps.overflow_checks == 19_900
            && overview.top_offenders[0].overflow
            && overview.denials_by_route[0].name.is_none()
    );
    let ranked = "select facet, sum(denied) from tallies where facet in ('key', 'route') and grain = 'day' group by 1 order by 1";
    assert_eq!(weir.postgres.query(ranked), "key|20000\nroute|20000");

    let paying = json!({"api_key": "paying", "plan": "pro"});
    weir.allowed(1, &paying).await;
    eventually_eq("one who pays still gets a row", 102, async || exported(&weir.admin, Period::Day).await.len()).await;
}

#[tokio::test]
async fn a_customers_token_reads_only_their_usage_and_the_csv_holds_no_formula() {
    let weir = start(1).await;
    let names = ["=HYPERLINK(\"x\")", "+1", "-2", "@a", "\t=b", " =c", "'quoted", "a,\"b\"\n=c", "Ünï;=d"];
    for name in names {
        weir.allowed(1, &json!({"customer": name})).await;
    }
    let spend = |customer, cost| json!({"attributes": {"customer": customer, "route": "POST /sms"}, "cost": cost});
    weir.limiters[0].post("/v1/check", spend("acme", 1)).await;
    for (customer, cost) in [("acme", 84), ("acme", 20), ("globex", 79)] {
        weir.limiters[0].post("/v1/check", json!({"attributes": {"customer": customer}, "cost": cost})).await;
    }
    eventually("all usage has arrived", async || exported(&weir.admin, Period::Month).await.contains_key("globex"))
        .await;

    let bill = exported(&weir.admin, Period::Month).await;
    let guarded = ["'=HYPERLINK(\"x\")", "'+1", "'-2", "'@a", "'\t=b", "' =c", "''quoted", "a,\"b\"\n=c", "Ünï;=d"];
    assert!(bill.len() == 11 && guarded.iter().all(|name| bill[*name] == [1, 0]), "{bill:?}");
    let mut query = UsageQuery { period: Some(Period::Month), limit: Some(7), ..UsageQuery::default() };
    query.cursor = weir.admin.usage(&query).await.unwrap().next_cursor;
    let rest = weir.admin.usage(&query).await.unwrap();
    assert_eq!((rest.items.len(), rest.next_cursor, rest.gaps), (5, None, Some(UsageGaps::default())));

    let own = weir.client(Role::Customer, Some("acme")).await;
    let usage = own.usage(&UsageQuery { period: Some(Period::Month), ..UsageQuery::default() }).await.unwrap();
    let rows: Vec<_> = usage.items.iter().map(|row| (&*row.rule, row.allowed_cost, row.denied_cost)).collect();
    assert_eq!((rows, usage.gaps), (vec![("monthly", 85, 20), ("sms", 1, 0)], None));
    assert_eq!(exported(&own, Period::Hour).await, Bill::from([("acme".into(), [86, 20])]));
    assert!(own.usage(&query).await.unwrap().items.iter().all(|row| row.customer.as_deref() == Some("acme")));
    let left = own.remaining(&RemainingQuery::default()).await.unwrap().items;
    assert_eq!(
        left.iter().map(|left| (&*left.rule, left.limit, left.remaining)).collect::<Vec<_>>(),
        [("monthly", Some(100), Some(15))]
    );
    let other = UsageQuery { customer: Some("globex".into()), ..UsageQuery::default() };
    assert_refused(own.usage(&other).await, 403, "another customer");
    assert_refused(own.usage_csv(&other).await, 403, "another customer");
    assert_refused(own.remaining(&RemainingQuery { customer: other.customer }).await, 403, "another customer");

    let past_80 = async || {
        let quotas = weir.admin.quotas(&QuotaQuery::default()).await.unwrap().items;
        quotas.into_iter().map(|quota| (quota.customer, quota.used, quota.limit)).collect::<Vec<_>>()
    };
    assert_eq!(past_80().await, [("acme".to_owned(), 85, 100)]);
    weir.admin.create_override(&grant("acme", json!({}))).await.unwrap();
    weir.rolled_out().await;
    weir.allowed(1, &json!({"customer": "acme"})).await;
    weir.allowed(1, &json!({"customer": "globex"})).await;
    eventually_eq("the list follows", vec![("globex".to_owned(), 80, 100)], past_80).await;
}
