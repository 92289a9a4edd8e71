//! What one thread's checks add up to in one interval. Every part of it has a cap.

use std::sync::Arc;
use std::time::Duration;

use foldhash::HashMap;
use weir_bus::usage::{Caller, Counts, Entry, PLAN, Spent, recorded};
use weir_core::{Algorithm, Attribute, Check, Decision, Override, Phase, ROUTE, Rule};

use super::Settings;
use super::customers::Customers;
use super::sample::{Request, RuleAddress};
use super::top_keys::TopKeys;

/// The most plans, and the most routes, whose denials are told apart.
const NAMES: usize = 200;
/// However long their names, this many customers fit in a batch.
const CUSTOMERS_AN_ENTRY: usize = 100;
/// Latencies are rounded up to their top three bits, which is at most a quarter too much.
const LATENCY_BITS: u32 = 3;
const LATENCY_BUCKETS: usize = 128;

pub struct Ledger {
    checks: Counts,
    degraded: i64,
    latencies: [i64; LATENCY_BUCKETS],
    /// By the rule's address, which the entry keeps from being used again. Likewise for overrides.
    rules: HashMap<RuleAddress, RuleLedger>,
    overrides: HashMap<usize, Arc<Override>>,
    plans: Denials,
    routes: Denials,
    customers: Customers,
    /// Samples that tell which counters a customer reaches.
    introductions: Vec<Caller>,
    busy: TopKeys,
    /// Apart from those who name no customer, so that an anonymous flood hides no customer's denials.
    limited_customers: TopKeys,
    limited_others: TopKeys,
}

struct RuleLedger {
    rule: Arc<Rule>,
    counts: Counts,
}

#[derive(Default)]
struct Denials {
    named: HashMap<Box<[u8]>, (String, i64)>,
    others: i64,
}

impl Default for Ledger {
    fn default() -> Self {
        let (checks, degraded, rules, overrides, plans, routes, customers, introductions) = Default::default();
        let (busy, limited_customers, limited_others) = Default::default();
        let latencies = [0; LATENCY_BUCKETS];
        Self {
            checks,
            degraded,
            latencies,
            rules,
            overrides,
            plans,
            routes,
            customers,
            introductions,
            busy,
            limited_customers,
            limited_others,
        }
    }
}

impl Ledger {
    pub fn record(&mut self, settings: &Settings, check: &Check, decision: &Decision, took: Duration) {
        let allowed = decision.allowed();
        let mut would_deny = false;
        for outcome in &decision.outcomes {
            let part = outcome.part(check);
            let (counts, cost) = match (outcome.is_report(), allowed) {
                // Freeing a slot gives nothing back.
                (true, _) if outcome.rule.spec().algorithm == Algorithm::Concurrency => continue,
                (true, _) => (Counts::default(), outcome.cost),
                _ if part.cost == 0 => continue,
                (false, true) => (Counts(1, 0, i64::from(!outcome.passes())), outcome.cost),
                (false, false) if outcome.denies() => (Counts(0, 1, 0), outcome.cost),
                // Another rule denied it, so this one charged nothing.
                (false, false) => continue,
            };
            would_deny |= counts.2 > 0;
            let request = Request::new(settings, check, part, outcome);
            self.record_rule(&request, counts, cost);
        }
        if check.parts.is_empty() || check.parts.iter().any(|part| part.phase == Phase::Check && part.cost > 0) {
            self.checks += Counts(i64::from(allowed), i64::from(!allowed), i64::from(would_deny));
            self.degraded += i64::from(decision.degraded());
            self.latencies[latency_bucket(took)] += 1;
            if !allowed {
                let find = |name| check.parts.iter().find_map(|part| part.attributes.get(name));
                self.plans.add(settings, find(PLAN));
                self.routes.add(settings, find(ROUTE));
            }
        }
    }

    fn record_rule(&mut self, request: &Request, counts: Counts, cost: i64) {
        let outcome = request.outcome;
        let new = || RuleLedger { rule: outcome.rule.clone(), counts: Counts::default() };
        self.rules.entry(request.rule_address()).or_insert_with(new).counts += counts;
        if let Some(winner) = &outcome.winning_override {
            self.overrides.entry(Arc::as_ptr(winner) as usize).or_insert_with(|| winner.clone());
        }
        let customer = request.customer();
        if let Some(customer) = customer
            && self.customers.add(request, customer, counts, cost)
        {
            self.introductions.push(request.sample(false));
        }
        let Counts(allowed, denied, would_deny) = counts;
        let key = request.counter();
        if allowed > 0 {
            self.busy.add(key, Counts(allowed, 0, 0), || request.sample(false));
        }
        if counts.limited() > 0 {
            let limited = if customer.is_some() { &mut self.limited_customers } else { &mut self.limited_others };
            // Many customers may share a counter, and each needs to learn of their own denials.
            let key = key ^ customer.map_or(0, |customer| limited.hash(customer.value())) ^ denied as u64;
            limited.add(key, Counts(0, denied, would_deny), || request.sample(true));
        }
    }

    /// Leaves the ledger blank, but with its customers' rows in place for the next time that it is used.
    pub fn drain(&mut self, entries: &mut Vec<Entry>) {
        let (counts, degraded) = (std::mem::take(&mut self.checks), std::mem::take(&mut self.degraded));
        if counts.checks() > 0 {
            entries.push(Entry::Checks { counts, degraded });
        }
        for (bucket, checks) in self.latencies.iter_mut().enumerate().filter(|(_, checks)| **checks > 0) {
            entries.push(Entry::Latency { micros: latency_bound(bucket), checks: std::mem::take(checks) });
        }
        entries.extend(self.overrides.drain().map(|(_, used)| Entry::OverrideUsed(used.meta().id.clone())));
        entries.extend(self.plans.drain().map(|(name, denied)| Entry::Plan { name, denied }));
        entries.extend(self.routes.drain().map(|(name, denied)| Entry::Route { name, denied }));

        let mut callers = std::mem::take(&mut self.introductions);
        for top in [&mut self.busy, &mut self.limited_customers, &mut self.limited_others] {
            callers.extend(top.drain());
        }
        let mut tracked = HashMap::<(&str, &str), Counts>::default();
        for caller in &callers {
            *tracked.entry((&caller.domain, &caller.rule)).or_default() += caller.counts;
        }
        let mut rules = HashMap::<(String, String), Counts>::default();
        let mut spent = self.customers.drain();
        self.rules.retain(|address, RuleLedger { rule, counts }| {
            let was_used = *counts != Counts::default();
            if was_used {
                *rules.entry((rule.domain().to_owned(), rule.name().to_owned())).or_default() += std::mem::take(counts);
            }
            let Some(mut spent) = spent.remove(address).map(Vec::into_iter) else { return was_used };
            while spent.len() > 0 {
                let customers = spent.by_ref().take(CUSTOMERS_AN_ENTRY).collect();
                entries.push(Entry::Spent(Spent { domain: rule.domain().into(), rule: rule.name().into(), customers }));
            }
            true
        });
        for ((domain, rule), counts) in rules {
            let mut untracked = counts;
            untracked -= tracked.get(&(&*domain, &*rule)).copied().unwrap_or_default();
            entries.push(Entry::Rule { domain, rule, counts, untracked });
        }
        entries.extend(callers.into_iter().map(|caller| Entry::Caller(Box::new(caller))));
    }
}

impl Denials {
    fn add(&mut self, settings: &Settings, name: Option<&Attribute>) {
        if let Some((_, denied)) = name.and_then(|name| self.named.get_mut(name.value())) {
            *denied += 1;
        } else if let Some(name) = name.filter(|name| self.named.len() < NAMES && name.value().len() <= 256) {
            self.named.insert(name.value().into(), (recorded(name, &settings.policy), 1));
        } else {
            self.others += 1;
        }
    }

    fn drain(&mut self) -> impl Iterator<Item = (String, i64)> {
        let others = Some((String::new(), std::mem::take(&mut self.others))).filter(|(_, denied)| *denied > 0);
        self.named.drain().map(|(_, named)| named).chain(others)
    }
}

fn latency_bucket(took: Duration) -> usize {
    let micros = took.as_micros().min(1 << 30) as u32;
    let dropped_bits = (u32::BITS - micros.leading_zeros()).saturating_sub(LATENCY_BITS);
    ((dropped_bits << (LATENCY_BITS - 1)) + (micros >> dropped_bits)) as usize
}

/// The first whole microsecond past the bucket.
fn latency_bound(bucket: usize) -> u32 {
    let dropped_bits = (bucket as u32 >> (LATENCY_BITS - 1)).saturating_sub(1);
    (bucket as u32 - (dropped_bits << (LATENCY_BITS - 1)) + 1) << dropped_bits
}
