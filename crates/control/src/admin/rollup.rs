//! Turns batches of usage into the store's rows.

use std::collections::HashMap;

use jiff::Timestamp;
use weir_bus::usage::{Batch, Caller, Counts, CustomerSpent, Entry, IDENTITIES, PLAN, Spent};
use weir_core::Digest;
use weir_store::usage::{CallerRow, CustomerRow, Facet, NewDenial, OVERFLOW, QuotaRow, Spending, Tally, UsageWrite};

use super::subjects::term;
use super::{Admin, caps};

pub struct Rollup<'a> {
    admin: &'a Admin,
    customers: HashMap<String, CustomerRow>,
    spending: Vec<Spending>,
    tallies: Vec<(Facet, Tally)>,
    quotas: Vec<QuotaRow>,
    callers: Vec<CallerRow>,
    denials: Vec<NewDenial>,
    override_uses: Vec<(String, Timestamp)>,
}

fn tally(start: Timestamp, domain: &str, rule: &str, name: &str, Counts(allowed, denied, would_deny): Counts) -> Tally {
    Tally {
        start,
        domain: domain.to_owned(),
        rule: rule.to_owned(),
        name: name.to_owned(),
        allowed,
        denied,
        would_deny,
    }
}

impl<'a> Rollup<'a> {
    pub fn new(admin: &'a Admin) -> Self {
        let (customers, spending, tallies, quotas, callers, denials, override_uses) = Default::default();
        Self { admin, customers, spending, tallies, quotas, callers, denials, override_uses }
    }

    pub fn add(&mut self, Batch { at, entries, .. }: Batch) {
        for entry in entries {
            let mut count = |facet, domain: &str, rule: &str, name: &str, counts: Counts| {
                if counts != Counts::default() {
                    self.tallies.push((facet, tally(at, domain, rule, name, counts)));
                }
            };
            match entry {
                Entry::Checks { counts, degraded } => {
                    count(Facet::Checks, "", "", "", counts);
                    count(Facet::Degraded, "", "", "", Counts(degraded, 0, 0));
                }
                Entry::Latency { micros, checks } => {
                    count(Facet::Latency, "", "", &micros.to_string(), Counts(checks, 0, 0))
                }
                Entry::Dropped(checks) => count(Facet::Dropped, "", "", "", Counts(checks, 0, 0)),
                Entry::Plan { name, denied } => count(Facet::Plan, "", "", &name, Counts(0, denied, 0)),
                Entry::Route { name, denied } => count(Facet::Route, "", "", &name, Counts(0, denied, 0)),
                Entry::Rule { domain, rule, counts, untracked } => {
                    count(Facet::Rule, &domain, &rule, "", counts);
                    count(Facet::Key, &domain, &rule, OVERFLOW, untracked);
                }
                Entry::Spent(Spent { domain, rule, customers }) => {
                    customers.into_iter().for_each(|spent| self.add_spent(at, &domain, &rule, spent));
                }
                Entry::Caller(caller) => self.add_caller(at, *caller),
                Entry::OverrideUsed(id) => self.override_uses.push((id, at)),
            }
        }
    }

    fn add_spent(&mut self, at: Timestamp, domain: &str, rule: &str, spent: CustomerSpent) {
        let CustomerSpent { customer, plan, counts, allowed_cost, denied_cost, quota } = spent;
        self.spending.push(Spending { tally: tally(at, domain, rule, &customer, counts), allowed_cost, denied_cost });
        if customer == OVERFLOW {
            return;
        }
        let paying = self.admin.config.pays(plan.as_deref());
        if paying && counts.1 > 0 {
            let name = term(&self.admin.policy.customer_attribute, &customer);
            self.tallies.push((Facet::Paying, tally(at, domain, rule, &name, Counts(0, counts.1, 0))));
        }
        self.quotas.extend(quota.map(|quota| QuotaRow {
            customer: customer.clone(),
            domain: domain.to_owned(),
            rule: rule.to_owned(),
            counter: quota.counter.to_string(),
            used: quota.used,
            quota: quota.limit,
            resets_at: quota.resets_at,
            seen_at: quota.read_at,
        }));
        if self
            .customers
            .get(&customer)
            .is_none_or(|known| plan.is_some() && (known.plan.is_none() || known.seen_at < at))
        {
            self.customers.insert(customer.clone(), CustomerRow { name: customer, plan, paying, seen_at: at });
        }
    }

    fn add_caller(&mut self, at: Timestamp, Caller { domain, rule, key, attributes, counts, denial }: Caller) {
        let customer_attribute = self.admin.policy.customer_attribute.as_str();
        let customer = attributes.get(customer_attribute);
        let keyed =
            key.iter().map(String::as_str).filter(|name| caps::names_a_caller(name) && *name != customer_attribute);
        let present = |name| attributes.get_key_value(name).filter(|(_, value)| !value.is_empty());

        // A ranking names the narrowest subject: the key that was counted, or else its customer.
        let ranked = keyed.clone().chain([customer_attribute]).chain(IDENTITIES).find_map(present);
        if counts != Counts::default() {
            let name = ranked.map_or(OVERFLOW.to_owned(), |(attribute, value)| term(attribute, value));
            self.tallies.push((Facet::Key, tally(at, &domain, &rule, &name, counts)));
        }

        let mut subjects = Vec::new();
        for subject in [customer_attribute].into_iter().chain(keyed).chain(IDENTITIES).filter_map(present) {
            if !subjects.contains(&subject) {
                subjects.push(subject);
            }
        }
        let values: Vec<_> = key.iter().map(|name| attributes.get(name)).collect();
        let counter = Digest::of(
            serde_json::json!([domain, rule, values, customer, attributes.get(PLAN)]).to_string().as_bytes(),
        );
        self.callers.extend(subjects.iter().map(|&(attribute, value)| CallerRow {
            attribute: attribute.clone(),
            value: value.clone(),
            counter: counter.to_string()[7..31].to_owned(),
            domain: domain.clone(),
            rule: rule.clone(),
            customer: customer.cloned(),
            attributes: attributes.clone(),
            seen_at: denial.as_ref().map_or(at, |denial| denial.at),
            denied_at: denial.as_ref().filter(|denial| denial.enforced).map(|denial| denial.at),
        }));
        let subjects = subjects.into_iter().map(|(attribute, value)| term(attribute, value)).collect();
        let customer = customer.cloned();
        self.denials.extend(denial.map(|denial| NewDenial {
            at: denial.at,
            domain,
            rule,
            enforced: denial.enforced,
            count: counts.limited(),
            customer,
            subjects,
            attributes,
            retry_after_seconds: denial.retry_after_seconds,
            degraded: denial.degraded,
            explanation: denial.explanation,
        }));
    }

    pub async fn write(mut self, write: &mut UsageWrite) -> weir_store::Result<()> {
        let customers: Vec<_> = self.customers.into_values().collect();
        let admitted = write.admit(&customers, self.admin.config.max_customers.into()).await?;
        // Summed here, so that a flood of names costs Postgres a few rows.
        let mut overflow = HashMap::<_, (Counts, i64, i64)>::new();
        for row in self.spending.extract_if(.., |row| !admitted.contains(&row.tally.name)) {
            let Tally { start, domain, rule, allowed, denied, would_deny, .. } = row.tally;
            let (counts, allowed_cost, denied_cost) = overflow.entry((start, domain, rule)).or_default();
            *counts += Counts(allowed, denied, would_deny);
            *allowed_cost = allowed_cost.saturating_add(row.allowed_cost);
            *denied_cost = denied_cost.saturating_add(row.denied_cost);
        }
        for ((at, domain, rule), (counts, allowed_cost, denied_cost)) in overflow {
            self.tallies.push((Facet::Overflow, tally(at, "", "", "", Counts(counts.0, counts.1, 0))));
            self.spending.push(Spending {
                tally: tally(at, &domain, &rule, OVERFLOW, counts),
                allowed_cost,
                denied_cost,
            });
        }
        self.quotas.retain(|quota| admitted.contains(&quota.customer));
        write.add_spending(&self.spending).await?;
        write.add_tallies(&self.tallies).await?;
        write.set_quotas(&self.quotas).await?;
        write.set_callers(&self.callers).await?;
        write.add_denials(&self.denials).await?;
        write.set_override_uses(&self.override_uses).await
    }
}
