//! Usage at any size: the tests run these small, and the benchmark with a million checks.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::ops::Range;
use std::time::Duration;

use futures::{StreamExt, stream};
use serde_json::{Value, json};
use weir_api::admin::{AdminClient, Period, UsageQuery};

use crate::installation::{Flags, Installation};
use crate::{eventually, eventually_eq, http};

const BATCH: usize = 100;
const CUSTOMERS: usize = 97;

/// Allowed and denied cost, by customer. The overflow row's customer is empty.
pub type Bill = BTreeMap<String, [i64; 2]>;

/// Sends checks in batches to any of the limiters that answers, and adds up what it was told.
struct Clients {
    http: reqwest::Client,
    urls: Vec<String>,
    bill: RefCell<Bill>,
}

impl Clients {
    fn of(weir: &Installation) -> Self {
        let urls = weir.limiters.iter().map(|limiter| format!("{}/v1/check/batch", limiter.url)).collect();
        Self { http: http::client(), urls, bill: RefCell::default() }
    }

    async fn send(&self, numbers: Range<usize>, check: impl Fn(usize) -> Value) {
        let batch = async |first: usize| {
            let checks: Vec<_> = (first..numbers.end.min(first + BATCH)).map(&check).collect();
            let mut answered = None;
            // A limiter that is stopping answers what it has begun, so a request without an answer was not counted.
            for url in self.urls.iter().cycle().skip(first / BATCH % self.urls.len()).take(10) {
                answered = self.http.post(url).json(&checks).send().await.ok().filter(|answer| answer.status() == 200);
                if answered.is_some() {
                    break;
                }
            }
            let answers: Vec<Value> = answered.expect("no limiter answered").json().await.unwrap();
            let mut bill = self.bill.borrow_mut();
            for (check, answer) in checks.iter().zip(answers) {
                let customer = check["attributes"]["customer"].as_str().unwrap_or_default();
                let totals = bill.entry(customer.to_owned()).or_default();
                totals[usize::from(answer["allowed"] == false)] += check["cost"].as_i64().unwrap();
            }
        };
        stream::iter(numbers.clone().step_by(BATCH)).for_each_concurrent(6, batch).await;
    }
}

/// Reads the CSV export.
pub async fn exported(admin: &AdminClient, period: Period) -> Bill {
    let yesterday = (jiff::Timestamp::now() - Duration::from_secs(86_400)).to_string();
    let query = UsageQuery { period: Some(period), from: Some(yesterday), ..UsageQuery::default() };
    let (csv, mut bill) = (admin.usage_csv(&query).await.unwrap(), Bill::new());
    for row in csv::Reader::from_reader(csv.as_bytes()).records().map(Result::unwrap) {
        let totals = bill.entry(row[1].to_owned()).or_default();
        *totals = [0, 1].map(|kind| totals[kind] + row[4 + kind].parse::<i64>().unwrap());
    }
    bill
}

/// Makes the checks over three limiters while NATS and the control plane are killed and a limiter is stopped, each
/// to start again. Panics unless the export comes to what the clients counted, which it returns.
pub async fn through_restarts(checks: usize, interval: &str) -> Bill {
    let limit = checks / CUSTOMERS;
    let rules = json!({"quota": {"key": ["customer"], "algorithm": "TokenBucket", "limit": limit, "window": "30d"}});
    let flags = Flags { limiter: &[("--usage-interval", interval)], ..Flags::default() };
    let mut weir = Installation::start(rules, 3, flags).await;
    let clients = Clients::of(&weir);
    let check = |n: usize| json!({"attributes": {"customer": format!("c{}", n % CUSTOMERS)}, "cost": 1 + n % 3});
    let eighth = |index: usize| clients.send(checks * index / 8..checks * (index + 1) / 8, check);

    eighth(0).await;
    weir.nats.process.kill();
    eighth(1).await;
    tokio::join!(eighth(2), weir.nats.process.restart());
    eventually("usage flows again", async || !exported(&weir.admin, Period::Day).await.is_empty()).await;
    eighth(3).await;
    weir.control.process.kill();
    eighth(4).await;
    tokio::join!(eighth(5), weir.control.process.restart());
    let stopped = tokio::join!(eighth(6), weir.limiters[0].process.terminate()).1;
    assert!(stopped.success(), "{stopped}");
    weir.limiters[0].process.restart().await;
    eighth(7).await;

    let counted = clients.bill.take();
    for period in [Period::Hour, Period::Day, Period::Month] {
        let export = async || exported(&weir.admin, period).await;
        eventually_eq("the export is what the clients counted", counted.clone(), export).await;
    }
    counted
}

/// Denies so many API keys once each, where a key is a customer and there is room for `customers` of them.
/// Returns once the usage of all of them has arrived.
pub async fn attack(keys: usize, customers: usize, interval: &str) -> Installation {
    let rules = json!({"none": {"key": ["api_key"], "algorithm": "FixedWindow", "limit": 0, "window": "1m"}});
    let by_key = ("--customer-attribute", "api_key");
    let control = [by_key, ("--max-customers", &customers.to_string())];
    let flags = Flags { control: &control, limiter: &[by_key, ("--usage-interval", interval)], nats: &[] };
    let weir = Installation::start(rules, 1, flags).await;
    let check =
        |n| json!({"attributes": {"api_key": format!("attacker-{n}"), "route": format!("GET /{n}")}, "cost": 1});
    Clients::of(&weir).send(0..keys, check).await;
    let denied = async || weir.postgres.query("select sum(denied) from usage where grain = 'day'");
    eventually_eq("every denial is in the usage", keys.to_string(), denied).await;
    weir
}
