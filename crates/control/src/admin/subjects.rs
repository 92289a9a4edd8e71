//! Naming and finding those who make requests: customers, users, addresses and API keys.

use std::cmp::Reverse;

use axum::Json;
use axum::extract::State;
use weir_api::admin::{CustomerMatch, CustomerMatches, CustomerSearch, DenialQuery, Subject};
use weir_bus::usage::{PLAN, recorded};
use weir_core::{Attribute, CLIENT_IP, Digest, parse_address};

use super::auth::Asker;
use super::error::{Error, Result};
use super::input::{Body, Query};
use super::{Admin, denials};

const MATCHES: usize = 20;
/// How many characters of a query Postgres is shown at first, and how many more each time.
const FIRST_SHOWN: usize = 6;
const MORE_SHOWN: usize = 3;

/// A subject as one piece of text.
pub fn term(attribute: &str, value: &str) -> String {
    // An attribute's name may hold `=`, but never a space.
    format!("{attribute} {value}")
}

pub fn parse_term(term: &str) -> Option<Subject> {
    term.split_once(' ').map(|(attribute, value)| subject(attribute, value))
}

pub fn subject(attribute: &str, value: &str) -> Subject {
    Subject { attribute: attribute.to_owned(), value: value.to_owned() }
}

impl Admin {
    /// A value as usage records it, whether it is given so already or as a caller would send it.
    pub(super) fn seal(&self, attribute: &str, value: &str) -> String {
        match Digest::parse(value) {
            Some(digest) => digest.to_string(),
            None => recorded(&Attribute::new(attribute, value.as_bytes()), &self.policy),
        }
    }

    pub(super) fn customer_name(&self, name: &str) -> String {
        self.seal(&self.policy.customer_attribute, name)
    }

    /// The subject that a URL names. URLs end up in logs, so one that holds a secret is refused.
    pub(super) fn subject_in_url(&self, field: &str, attribute: Option<&str>, value: &str) -> Result<Subject> {
        let attribute = attribute.unwrap_or(&self.policy.customer_attribute);
        if self.policy.is_secret(attribute) && Digest::parse(value).is_none() {
            let fix = "give its sha256:<hex> digest, as POST /api/v1/customers/search does";
            return Err(Error::field(field, format!("{attribute} is secret and must not be in a URL; {fix}")));
        }
        Ok(subject(attribute, &self.seal(attribute, value)))
    }

    /// The customer whose usage is asked for. A token of one customer gets that one, and no other.
    pub(super) fn readable_customer(&self, asker: &Asker, asked: Option<&str>) -> Result<Option<String>> {
        let asked = asked.map(|name| self.subject_in_url("customer", None, name)).transpose()?.map(|asked| asked.value);
        match (&asker.customer, asked) {
            (Some(own), Some(asked)) if *own != asked => Err(Error::forbidden("This token is for another customer.")),
            (own, asked) => Ok(own.clone().or(asked)),
        }
    }

    /// What was last seen of each subject, in the same order.
    pub(super) async fn describe_subjects(&self, subjects: Vec<Subject>) -> Result<Vec<CustomerMatch>> {
        let pairs: Vec<_> = subjects.iter().map(|subject| (&*subject.attribute, &*subject.value)).collect();
        let names: Vec<_> = pairs.iter().map(|pair| pair.1).collect();
        let (callers, customers) = tokio::try_join!(self.store.latest_callers(&pairs), self.store.customers(&names))?;
        let describe = |subject: Subject| {
            let is_customer = subject.attribute == self.policy.customer_attribute;
            let caller = callers.iter().find(|row| row.attribute == subject.attribute && row.value == subject.value);
            let customer = customers.iter().find(|row| is_customer && row.name == subject.value);
            let plan = customer.and_then(|row| row.plan.as_ref()).or_else(|| caller?.attributes.get(PLAN));
            CustomerMatch {
                customer: is_customer.then(|| subject.value.clone()).or_else(|| caller?.customer.clone()),
                plan: plan.cloned(),
                last_seen_at: caller.map(|row| row.seen_at).max(customer.map(|row| row.seen_at)),
                last_denied_at: caller.and_then(|row| row.denied_at),
                subject,
            }
        };
        Ok(subjects.into_iter().map(describe).collect())
    }

    /// The query may be an API key, and Postgres may log what it is asked. So it is shown only the first few
    /// characters, and more only while many stored values, which are no secrets, start the same way.
    async fn subjects_starting(&self, query: &str) -> Result<Vec<Subject>> {
        let (query, mut shown) =
            (query.to_lowercase(), if Digest::parse(query).is_some() { query.len() } else { FIRST_SHOWN });
        loop {
            let prefix: String = query.chars().take(shown).collect();
            let found = self.store.subjects_starting(&prefix, MATCHES as i64).await?;
            if found.len() < MATCHES || prefix == query {
                let found = found.into_iter().filter(|(_, value)| value.to_lowercase().starts_with(&query));
                let customer = || self.policy.customer_attribute.clone();
                return Ok(found
                    .map(|(name, value)| Subject { attribute: name.unwrap_or_else(customer), value })
                    .collect());
            }
            shown += MORE_SHOWN;
        }
    }
}

pub async fn search(State(admin): State<Admin>, Body(search): Body<CustomerSearch>) -> Result<Json<CustomerMatches>> {
    let query = search.query.trim();
    if query.is_empty() {
        let latest = DenialQuery { enforced: Some(true), limit: Some(200), ..DenialQuery::default() };
        let denials = denials::list(State(admin.clone()), Query(latest)).await?.0.items;
        let subjects = distinct(denials.into_iter().filter_map(|denial| denial.subject));
        return Ok(Json(CustomerMatches { items: admin.describe_subjects(subjects).await?, as_secret: Vec::new() }));
    }
    let secrets = admin.policy.secret_attributes.iter();
    let as_secret: Vec<_> = secrets.map(|attribute| subject(attribute, &admin.seal(attribute, query))).collect();
    // An address is recorded without its port, and an IPv6 one as its /64.
    let address = parse_address(query.as_bytes()).map(|_| admin.seal(CLIENT_IP, query));
    let mut found = admin.subjects_starting(address.as_deref().unwrap_or(query)).await?;
    if let Some(digest) = as_secret.first() {
        found.extend(admin.subjects_starting(&digest.value).await?);
    }
    let is_customer = |subject: &Subject| subject.attribute == admin.policy.customer_attribute;
    let is_whole = |subject: &Subject| subject.value.eq_ignore_ascii_case(query) || as_secret.contains(subject);
    found.sort_by_cached_key(|subject| (Reverse((is_whole(subject), is_customer(subject))), subject.value.clone()));
    Ok(Json(CustomerMatches { items: admin.describe_subjects(distinct(found)).await?, as_secret }))
}

fn distinct(subjects: impl IntoIterator<Item = Subject>) -> Vec<Subject> {
    let mut seen = std::collections::HashSet::new();
    subjects.into_iter().filter(|subject| seen.insert(subject.clone())).take(MATCHES).collect()
}
