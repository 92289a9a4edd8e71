use std::time::Duration;

use jiff::Timestamp;
use weir_bus::usage::{Counts, CustomerSpent, Entry};
use weir_core::{
    Algorithm, AttributePolicy, Attributes, Check, Digest, Mode, NamedKey, Phase, Reading, Rule, RuleSet, RuleSpec,
    Verdict,
};

use super::customers::ROWS;
use super::top_keys::REPORTED;
use super::{Recorder, Usage};

struct Bench {
    usage: Usage,
    recorder: Recorder,
    rules: RuleSet,
}

fn rule(key: &str) -> RuleSpec {
    RuleSpec::new(Algorithm::FixedWindow, &[key], 10, Some("1m"))
}

fn check<'a>(pairs: &[(&'a str, &'a str)]) -> Check<'a> {
    Check::new(Attributes::from_iter(pairs.iter().copied()))
}

impl Bench {
    fn new(customer_attribute: &str, specs: Vec<(&str, RuleSpec)>) -> Self {
        let policy = AttributePolicy { customer_attribute: customer_attribute.into(), ..AttributePolicy::default() };
        let mut rules = RuleSet::default().edit();
        for (name, spec) in specs {
            rules.put_rule(Rule::new(name, spec, &policy).unwrap());
        }
        let usage = Usage::new(policy, vec!["pro".into()]);
        Self { recorder: usage.add_thread(), usage, rules: rules.finish() }
    }

    /// Records the check as if the counters of the rules in `full` had no room.
    fn record(&self, check: &Check, full: &[&str]) {
        let mut decision = self.rules.plan(check, Timestamp::UNIX_EPOCH).unwrap();
        for outcome in decision.pending() {
            let fits = !full.contains(&outcome.rule.name());
            outcome.verdict = Verdict::Counted(Reading { fits, state: [10.0, 30e6, 0.0], now: 0.0 });
        }
        self.recorder.record(check, &decision, Duration::from_micros(100));
    }
}

fn spent(entries: &[Entry]) -> Vec<(&str, &CustomerSpent)> {
    let spent = entries.iter().filter_map(|entry| if let Entry::Spent(spent) = entry { Some(spent) } else { None });
    let mut rows: Vec<_> = spent.flat_map(|spent| spent.customers.iter().map(|row| (&*spent.rule, row))).collect();
    rows.sort_by_key(|(rule, row)| (*rule, &row.customer));
    rows
}

fn totals(entries: &[Entry]) -> Vec<(&str, &str, Counts, i64, i64)> {
    spent(entries)
        .into_iter()
        .map(|(rule, row)| (rule, &*row.customer, row.counts, row.allowed_cost, row.denied_cost))
        .collect()
}

#[test]
fn a_denial_counts_only_against_the_rule_that_denied_and_a_look_not_at_all() {
    let shadow = RuleSpec { mode: Some(Mode::Shadow), ..rule("customer") };
    let bench = Bench::new("customer", vec![("a", rule("customer")), ("b", rule("customer")), ("s", shadow)]);
    let acme = check(&[("customer", "acme")]);

    bench.record(&acme.clone().with_cost(3), &["s"]);
    bench.record(&acme.clone().with_cost(5), &["b"]);
    bench.record(&acme.clone().with_cost(0), &["a"]);

    let entries = bench.usage.harvest();
    let expected = [
        ("a", "acme", Counts(1, 0, 0), 3, 0),
        ("b", "acme", Counts(1, 1, 0), 3, 5),
        ("s", "acme", Counts(1, 0, 1), 3, 0),
    ];
    assert_eq!(totals(&entries), expected);
    assert!(entries.contains(&Entry::Checks { counts: Counts(1, 1, 1), degraded: 0 }));
    assert!(entries.contains(&Entry::Latency { micros: 112, checks: 2 }));
    assert_eq!((bench.usage.harvest(), bench.usage.harvest()), (vec![], vec![]));
}

#[test]
fn a_check_that_shares_its_counter_with_a_look_is_counted() {
    let bench = Bench::new("customer", vec![("a", rule("customer"))]);
    let acme = check(&[("customer", "acme")]);

    bench.record(&Check::of_parts([acme.clone().with_cost(0).parts, acme.parts].concat()), &[]);

    assert_eq!(totals(&bench.usage.harvest()), [("a", "acme", Counts(1, 0, 0), 1, 0)]);
}

#[test]
fn reports_add_cost_and_refunds_take_it_off() {
    let bench =
        Bench::new("customer", vec![("tokens", RuleSpec { cost_from: Some("tokens".into()), ..rule("customer") })]);

    bench.record(&check(&[("customer", "acme")]), &[]);
    bench.record(&check(&[("customer", "acme"), ("tokens", "4000")]).with_phase(Phase::Report), &[]);
    bench.record(&check(&[("customer", "acme"), ("tokens", "-500")]).with_phase(Phase::Report), &[]);

    assert_eq!(totals(&bench.usage.harvest()), [("tokens", "acme", Counts(1, 0, 0), 3500, 0)]);
}

#[test]
fn each_named_key_is_charged_to_its_own_customer() {
    let bench = Bench::new("customer", vec![("a", rule("customer"))]);
    let key = |name: &'static str| NamedKey { rule: "a".into(), values: vec![name.as_bytes().into()] };

    bench.record(&Check { keys: vec![key("acme"), key("globex")], ..check(&[]) }, &[]);

    let one = Counts(1, 0, 0);
    assert_eq!(totals(&bench.usage.harvest()), [("a", "acme", one, 1, 0), ("a", "globex", one, 1, 0)]);
}

#[test]
fn secrets_and_values_that_postgres_would_refuse_leave_as_digests() {
    let bench = Bench::new("customer", vec![("a", rule("api_key"))]);

    bench.record(&check(&[("customer", "ac\0me"), ("api_key", "hunter2"), ("note", "private")]), &["a"]);

    let entries = bench.usage.harvest();
    let sent = serde_json::to_string(&entries).unwrap();
    assert!(!sent.contains("hunter2") && !sent.contains("private") && !sent.contains(r"\u0000"), "{sent}");
    assert!(sent.contains(&Digest::of(b"hunter2").to_string()));
    assert!(
        sent.contains(
            "Rule a denied it: the limit of 10 a minute for this api_key was used up, with room again in 30s."
        )
    );
    assert_eq!(spent(&entries)[0].1.customer, Digest::of(b"ac\0me").to_string());
}

#[test]
fn a_million_attacking_keys_fill_the_caps_and_displace_no_regular_or_paying_customer() {
    let bench = Bench::new("api_key", vec![("a", rule("api_key"))]);
    let regular = check(&[("api_key", "regular")]);
    for _ in 0..2 {
        bench.record(&regular, &[]);
        bench.usage.harvest();
    }

    for attempt in 0..1_000_000 {
        let key = attempt.to_string();
        bench.record(&check(&[("api_key", &key), ("plan", &key)]), &["a"]);
        if attempt > 500_000 && attempt % 100 == 0 {
            bench.record(&check(&[("api_key", "heavy")]), &["a"]);
        }
    }
    bench.record(&regular, &[]);
    bench.record(&check(&[("api_key", "newcomer"), ("plan", "pro")]), &[]);

    let entries = bench.usage.harvest();
    let rows = spent(&entries);
    let allowed = |key: &str| {
        rows.iter().find(|(_, row)| row.customer == Digest::of(key.as_bytes()).to_string()).unwrap().1.counts.0
    };
    assert_eq!((rows.len(), allowed("regular"), allowed("newcomer")), (ROWS + 2, 1, 1));
    assert_eq!(rows.iter().map(|(_, row)| row.denied_cost).sum::<i64>(), 1_004_999);
    assert_eq!((&*rows[0].1.customer, rows[0].1.counts.1), ("", 1_004_999 - (ROWS as i64 - 1)));

    let callers =
        entries.iter().filter_map(|entry| if let Entry::Caller(caller) = entry { Some(caller) } else { None });
    let denied: Vec<_> = callers.filter(|caller| caller.denial.is_some()).collect();
    let heaviest = denied.iter().max_by_key(|caller| caller.counts.1).unwrap();
    assert_eq!(heaviest.attributes["api_key"], Digest::of(b"heavy").to_string());
    assert!(denied.len() <= REPORTED);
    let untracked = entries
        .iter()
        .find_map(|entry| if let Entry::Rule { untracked, .. } = entry { Some(untracked.1) } else { None });
    assert_eq!(untracked.unwrap() + denied.iter().map(|caller| caller.counts.1).sum::<i64>(), 1_004_999);
    assert!(entries.len() < 2000, "{}", entries.len());
}
