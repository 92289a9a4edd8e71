//! Exact totals for each customer under one rule.

use foldhash::HashMap;
use jiff::Timestamp;
use smallvec::SmallVec;
use weir_bus::usage::{Counts, CustomerSpent, Entry, PLAN, Quota, Spent, is_storable, recorded};
use weir_core::{Attribute, Digest, Rule, Verdict};

use super::sample::Request;

/// The most rows in a ledger, over all its rules. Customers on paid plans may take as many again.
pub const ROWS: usize = 100_000;
/// The most requests that a ledger keeps as samples of a customer's counters.
const INTRODUCTIONS: usize = 500;
/// After this many of its ledger's intervals a row is sampled again, or forgotten if it was idle throughout.
const MEMORY: u8 = 60;
/// However long their names, this many rows fit in a batch.
const ROWS_AN_ENTRY: usize = 100;

/// What a ledger's rules have taken of the caps that they share.
#[derive(Default)]
pub struct Room {
    rows: usize,
    introductions: usize,
}

impl Room {
    pub fn with_rows(rows: usize) -> Self {
        Self { rows, introductions: 0 }
    }

    pub fn is_crowded(&self) -> bool {
        self.rows > ROWS / 2
    }
}

/// The customer's name, or the digest that stands for it. Inline, so that finding a row reads no other memory.
type Name = SmallVec<[u8; 32]>;

#[derive(Default)]
pub struct Customers {
    rows: HashMap<Name, Row>,
    overflow: Row,
}

#[derive(Default)]
struct Row {
    counts: Counts,
    allowed_cost: i64,
    denied_cost: i64,
    plan: Option<Box<str>>,
    quota: Option<Box<Quota>>,
    is_digest: bool,
    /// It has been added to in this interval.
    is_touched: bool,
    /// It was added to in an earlier interval.
    has_returned: bool,
    idle: u8,
    until_sample: u8,
}

impl Customers {
    /// Allocates only for a customer's first check. Returns whether this request should be kept as a sample.
    pub fn add(&mut self, request: &Request, customer: &Attribute, counts: Counts, cost: i64, room: &mut Room) -> bool {
        let settings = request.settings;
        let is_digest = settings.policy.is_secret(customer.name()) || !is_storable(customer.value());
        let name = if is_digest { &customer.digest().0 } else { customer.value() };
        let plan = || request.attribute(PLAN);
        let pays = || plan().is_some_and(|plan| settings.paid_plans.iter().any(|paid| paid.as_bytes() == plan.value()));
        let row = match self.rows.get_mut(name) {
            Some(row) => row,
            None if room.rows < ROWS || room.rows < 2 * ROWS && pays() => {
                room.rows += 1;
                self.rows.entry(name.into()).or_insert(Row { is_digest, ..Row::default() })
            }
            None => {
                self.overflow.add(counts, cost);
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
        let is_sample = row.until_sample == 0 && room.introductions < INTRODUCTIONS;
        if is_sample {
            room.introductions += 1;
            row.until_sample = MEMORY;
        }
        is_sample
    }

    /// Returns how many rows stay. Those of regular customers do, so that a flood of new names cannot take their place.
    pub fn drain(&mut self, rule: &Rule, is_crowded: bool, entries: &mut Vec<Entry>) -> usize {
        let mut spent = Vec::from_iter(self.overflow.is_touched.then(|| self.overflow.take(String::new())));
        self.rows.retain(|name, row| {
            let is_regular = row.is_touched && (row.has_returned || row.counts.checks() > 1);
            row.idle = if row.is_touched { 0 } else { row.idle + 1 };
            row.until_sample = row.until_sample.saturating_sub(1);
            if row.is_touched {
                let digest = name[..].try_into().ok().filter(|_| row.is_digest).map(Digest);
                spent.push(
                    row.take(digest.map_or_else(|| String::from_utf8_lossy(name).into(), |digest| digest.to_string())),
                );
            }
            if is_crowded { is_regular } else { row.idle < MEMORY }
        });
        if self.rows.capacity() > 8 * self.rows.len() {
            self.rows.shrink_to_fit();
        }
        let mut spent = spent.into_iter().peekable();
        while spent.peek().is_some() {
            let (domain, rule) = (rule.domain().to_owned(), rule.name().to_owned());
            entries.push(Entry::Spent(Spent { domain, rule, customers: spent.by_ref().take(ROWS_AN_ENTRY).collect() }));
        }
        self.rows.len()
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
