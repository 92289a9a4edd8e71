//! Made-up customers, so that every page of the admin UI has something to show.

use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};
use weir_api::admin::{AdminClient, RevokeOverride};
use weir_bus::Bus;
use weir_bus::usage::{Caller, Counts, CustomerSpent, Entry, Spent};
use weir_core::Digest;
use weir_tests::{Stack, eventually};

/// Name, plan, and requests a minute. The plans allow 100 and 2,000.
const CUSTOMERS: [(&str, &str, i64); 8] = [
    ("acme", "free", 240),
    ("globex", "pro", 2400),
    ("hooli", "pro", 900),
    ("initech", "free", 60),
    ("northwind", "pro", 300),
    ("contoso", "free", 130),
    ("fabrikam", "free", 20),
    ("tailspin", "pro", 120),
];
const ROUTES: [&str; 4] = ["GET /orders", "GET /search", "POST /orders", "GET /invoices"];
const TICK: Duration = Duration::from_millis(500);
const TICKS_A_MINUTE: i64 = 120;
const HOUR: i64 = 3600;
const DAY: i64 = 24 * HOUR;

/// Applies the demo's rules and overrides, and gives its customers a past.
pub async fn prepare(stack: &Stack) {
    let (cluster, control) = (&stack.plane.kubernetes, &stack.plane.control);
    cluster.apply(include_str!("../../../examples/rules.yaml"));
    cluster.apply(include_str!("demo.yaml"));
    cluster.kubectl(&["wait", "ratelimitrules", "--all", "--for=condition=Ready", "--timeout=60s"]);

    let admin = AdminClient::new(&control.url, &control.token).unwrap();
    let in_hours = |hours| Timestamp::now() + SignedDuration::from_hours(hours);
    for spec in [
        json!({"customer": "fabrikam", "multiplier": 5, "expiresAt": in_hours(96), "reason": "Load test"}),
        json!({"customer": "northwind", "multiplier": 2, "expiresAt": in_hours(30), "reason": "Moving their data in"}),
        json!({"customer": "tailspin", "multiplier": 10, "startsAt": in_hours(72), "expiresAt": in_hours(144), "reason": "Sale"}),
    ] {
        let made = admin.create_override(&serde_json::from_value(spec).unwrap()).await.unwrap();
        if made.subject.value == "fabrikam" {
            let revoke = RevokeOverride { version: made.version, reason: "They finished early".into() };
            admin.revoke_override(&made.id, &revoke).await.unwrap();
        }
    }

    // Spends most of some quotas, and all of the plans' buckets of those who will be limited.
    let limiter = &stack.limiters[0];
    for (customer, cost) in [("globex", 27_300_000), ("northwind", 49_800_000), ("tailspin", 16_500_000)] {
        limiter
            .post("/v1/report", json!({"keys": [{"rule_id": "monthly-quota", "key": customer}], "cost": cost}))
            .await;
    }
    for (customer, plan, cost) in [("acme", "free", 100), ("contoso", "free", 100), ("globex", "pro", 2000)] {
        let key = json!({"rule_id": format!("plan-{plan}"), "key": api_key(customer)});
        limiter.post("/v1/report", json!({"keys": [key], "cost": cost})).await;
    }

    let mut outbox = Bus::connect(&stack.plane.nats.url(), None).await.unwrap().usage_outbox("demo".into());
    // By the minute as far back as the chart of an hour reaches, and by the hour before that.
    let now = Timestamp::now().as_second();
    let last_hour = now / HOUR * HOUR - HOUR;
    let hours = (last_hour - 30 * DAY..last_hour).step_by(HOUR as usize).map(|start| (start, HOUR));
    let minutes = (last_hour..now).step_by(60).map(|start| (start, (now - start).min(60)));
    for (start, seconds) in hours.chain(minutes) {
        outbox.push(Timestamp::from_second(start).unwrap(), &past(now - start, seconds)).unwrap();
    }
    eventually("NATS has the demo's past", async || outbox.send().await.is_ok()).await;
}

/// What a limiter would have sent for so many seconds: a daily wave, a rush in the last half hour, and some noise.
fn past(seconds_ago: i64, seconds: i64) -> Vec<Entry> {
    let wave = 0.25 + 0.1 * (seconds_ago as f64 / DAY as f64 * std::f64::consts::TAU).cos();
    let rush = 0.65 / (1.0 + ((seconds_ago - HOUR / 2) as f64 / 240.0).exp());
    let in_period = |a_minute: i64| a_minute * seconds / 60;
    let (mut entries, mut all) = (Vec::new(), Counts::default());
    for (customer, plan, rate) in CUSTOMERS {
        let offered = (in_period(rate) as f64 * (wave + rush) * (0.88 + 0.24 * fastrand::f64())) as i64;
        let allowed = offered.min(in_period(if plan == "pro" { 2000 } else { 100 }));
        let (denied, searches) = (offered - allowed, allowed * fastrand::i64(20..30) / 100);
        let digest = Digest::of(api_key(customer).as_bytes()).to_string();
        let mut spend = |rule: &str, (key, value): (&str, &str), counts: Counts| {
            let (domain, rule) = ("default".to_owned(), rule.to_owned());
            let attributes = [("customer", customer), ("plan", plan), (key, value)];
            entries.push(Entry::Caller(Box::new(Caller {
                domain: domain.clone(),
                rule: rule.clone(),
                key: vec![key.into()],
                attributes: attributes.map(|(name, value)| (name.to_owned(), value.to_owned())).into(),
                counts,
                denial: None,
            })));
            let (customer, plan) = (customer.to_owned(), Some(plan.to_owned()));
            let spent =
                CustomerSpent { customer, plan, counts, allowed_cost: counts.0, denied_cost: counts.1, quota: None };
            let untracked = Counts::default();
            entries.push(Entry::Rule { domain: domain.clone(), rule: rule.clone(), counts, untracked });
            entries.push(Entry::Spent(Spent { domain, rule, customers: vec![spent] }));
        };
        spend(&format!("plan-{plan}"), ("api_key", &digest), Counts(allowed, denied, 0));
        spend("search-trial", ("customer", customer), Counts(searches, 0, (searches - in_period(60)).max(0)));
        if plan == "pro" {
            spend("monthly-quota", ("customer", customer), Counts(allowed, 0, 0));
        }
        entries.push(Entry::Plan { name: plan.into(), denied });
        entries.push(Entry::Route { name: ROUTES[fastrand::usize(..ROUTES.len())].into(), denied });
        all += Counts(allowed, denied, 0);
    }
    entries.push(Entry::Checks { counts: all, degraded: 0 });
    for (micros, percent) in [(500..700, 95), (1500..2500, 5)] {
        entries.push(Entry::Latency { micros: fastrand::u32(micros), checks: all.checks() * percent / 100 });
    }
    entries
}

fn api_key(customer: &str) -> String {
    format!("demo-key-{customer}")
}

/// Sends the customers' requests, and one address's guesses at passwords, for as long as it is polled.
pub async fn send_traffic(stack: &Stack) {
    let mut ticks = tokio::time::interval(TICK);
    ticks.set_missed_tick_behavior(tokio::time::MissedTickBehavior::Delay);
    for limiter in stack.limiters.iter().cycle() {
        ticks.tick().await;
        let mut checks: Vec<Value> = vec![json!({"attributes": {"route": "POST /login", "client_ip": "203.0.113.66"}})];
        for (index, (customer, plan, rate)) in CUSTOMERS.into_iter().enumerate() {
            let request = |_| {
                json!({"attributes": {
                    "customer": customer, "plan": plan, "api_key": api_key(customer), "user": format!("ops@{customer}.example"),
                    "client_ip": format!("198.51.100.{}", 10 + index), "route": ROUTES[fastrand::usize(..ROUTES.len())],
                }})
            };
            checks.extend((0..(rate + fastrand::i64(0..TICKS_A_MINUTE)) / TICKS_A_MINUTE).map(request));
        }
        for check in checks {
            // Whoever runs the stack may stop a limiter, to see what happens.
            let _ = limiter.client.post(format!("{}/v1/check", limiter.url)).json(&check).send().await;
        }
    }
}
