//! Exact totals for each customer under each rule.

use foldhash::HashMap;
use jiff::Timestamp;
use smallvec::SmallVec;
use weir_bus::usage::{Counts, CustomerSpent, PLAN, Quota, is_storable, recorded};
use weir_core::{Attribute, Digest, Verdict};

use super::sample::{Request, RuleAddress};

/// The most rows in a ledger, over all its rules. Customers on paid plans may take as many again.
pub const ROWS: usize = 100_000;
/// The most requests that a ledger keeps as samples of a customer's counters.
const INTRODUCTIONS: usize = 500;
/// After this many of its ledger's intervals a row is sampled again, or forgotten if it was idle throughout.
const MEMORY: u8 = 60;

/// The customer's name, or the digest that stands for it. Inline, so that finding a customer reads no other memory.
type Name = SmallVec<[u8; 32]>;

/// One table for all rules, since a lookup misses the cache and a check reaches several rules.
#[derive(Default)]
pub struct Customers {
    named: HashMap<Name, Customer>,
    overflow: Customer,
    rows: usize,
    introductions: usize,
}

#[derive(Default)]
struct Customer {
    /// By `rule`.
    rows: SmallVec<[Row; 2]>,
    is_digest: bool,
}

#[derive(Default)]
struct Row {
    rule: RuleAddress,
    counts: Counts,
    allowed_cost: i64,
    denied_cost: i64,
    plan: Option<Box<str>>,
    quota: Option<Box<Quota>>,
    /// It has been added to in this interval.
    is_touched: bool,
    /// It was added to in an earlier interval.
    has_returned: bool,
    idle: u8,
    until_sample: u8,
}

impl Customers {
    /// Allocates only for a customer's first check. Returns whether this request should be kept as a sample.
    pub fn add(&mut self, request: &Request, customer: &Attribute, counts: Counts, cost: i64) -> bool {
        let (settings, rule) = (request.settings, request.rule_address());
        let is_digest = settings.policy.is_secret(customer.name()) || !is_storable(customer.value());
        let name = if is_digest { &customer.digest().0 } else { customer.value() };
        let plan = || request.attribute(PLAN);
        let pays = || plan().is_some_and(|plan| settings.paid_plans.iter().any(|paid| paid.as_bytes() == plan.value()));
        let row = match self.named.get_mut(name).and_then(|known| known.row(rule)) {
            Some(row) => row,
            None if self.rows < ROWS || self.rows < 2 * ROWS && pays() => {
                self.rows += 1;
                self.named.entry(name.into()).or_insert(Customer { is_digest, ..Customer::default() }).make_row(rule)
            }
            None => {
                self.overflow.make_row(rule).add(counts, cost);
                return false;
            }
        };
        if !row.is_touched
            && let Some(plan) = plan()
            && row.plan.as_deref().is_none_or(|known| known.as_bytes() != plan.value())
        {
            row.plan = Some(recorded(plan, &settings.policy).into());
            row.until_sample = 0;
        }
        row.add(counts, cost);
        if request.outcome.rule.spec().calendar.is_some() {
            row.note_quota(request);
        }
        let is_sample = row.until_sample == 0 && self.introductions < INTRODUCTIONS;
        if is_sample {
            self.introductions += 1;
            row.until_sample = MEMORY;
        }
        is_sample
    }

    /// Returns what was spent under each rule, with an entry for every rule that has or had a row. The rows of regular
    /// customers stay, so that a flood of new names cannot take their place.
    pub fn drain(&mut self) -> HashMap<RuleAddress, Vec<CustomerSpent>> {
        let overflow = self.overflow.rows.drain(..);
        let mut spent: HashMap<_, _> = overflow.map(|mut row| (row.rule, vec![row.take(String::new())])).collect();
        let is_crowded = self.rows > ROWS / 2;
        (self.rows, self.introductions) = (0, 0);
        self.named.retain(|name, Customer { rows, is_digest }| {
            let digest = name[..].try_into().ok().filter(|_| *is_digest).map(Digest);
            let text = || digest.map_or_else(|| String::from_utf8_lossy(name).into(), |digest| digest.to_string());
            rows.retain(|row| {
                let is_regular = row.is_touched && (row.has_returned || row.counts.checks() > 1);
                row.idle = if row.is_touched { 0 } else { row.idle + 1 };
                row.until_sample = row.until_sample.saturating_sub(1);
                spent.entry(row.rule).or_default().extend(row.is_touched.then(|| row.take(text())));
                if is_crowded { is_regular } else { row.idle < MEMORY }
            });
            self.rows += rows.len();
            !rows.is_empty()
        });
        if self.named.capacity() > 8 * self.named.len() {
            self.named.shrink_to_fit();
        }
        spent
    }
}

impl Customer {
    fn row(&mut self, rule: RuleAddress) -> Option<&mut Row> {
        let at = self.rows.binary_search_by_key(&rule, |row| row.rule).ok()?;
        Some(&mut self.rows[at])
    }

    fn make_row(&mut self, rule: RuleAddress) -> &mut Row {
        let at = self.rows.binary_search_by_key(&rule, |row| row.rule).unwrap_or_else(|at| {
            self.rows.insert(at, Row { rule, ..Row::default() });
            at
        });
        &mut self.rows[at]
    }
}

impl Row {
    fn add(&mut self, counts: Counts, cost: i64) {
        self.is_touched = true;
        self.counts += counts;
        let total = if counts.1 > 0 { &mut self.denied_cost } else { &mut self.allowed_cost };
        *total = total.saturating_add(cost);
    }

    /// Keeps the latest state of the customer's fullest counter.
    fn note_quota(&mut self, request: &Request) {
        let (outcome, counter) = (request.outcome, request.counter());
        if outcome.degraded.is_some() || outcome.key_is_missing || outcome.rule.key_attributes().is_empty() {
            return;
        }
        let time = |micros: f64| Timestamp::from_microsecond(micros as i64).unwrap_or_default();
        let (used, resets_at, read_at) = match outcome.verdict {
            Verdict::Counted(reading) => (reading.used(&outcome.op), time(reading.state[1]), time(reading.now)),
            // A quota that has long reset, to take the place of one that no longer binds.
            Verdict::Exempt => (0.0, Timestamp::UNIX_EPOCH, Timestamp::now()),
            _ => return,
        };
        let quota = Quota { counter, used: used as i64, limit: outcome.op.capacity() as i64, resets_at, read_at };
        match &mut self.quota {
            Some(known) if quota.replaces(known) => **known = quota,
            Some(_) => {}
            None => self.quota = Some(Box::new(quota)),
        }
    }

    fn take(&mut self, customer: String) -> CustomerSpent {
        (self.is_touched, self.has_returned) = (false, true);
        CustomerSpent {
            customer,
            plan: self.plan.as_deref().map(str::to_owned),
            counts: std::mem::take(&mut self.counts),
            allowed_cost: std::mem::take(&mut self.allowed_cost),
            denied_cost: std::mem::take(&mut self.denied_cost),
            quota: self.quota.take().map(|noted| *noted),
        }
    }
}
