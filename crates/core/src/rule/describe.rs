//! A rule in plain words, for people who do not read YAML.

use super::{Limits, Rule};
use crate::Algorithm;

impl Rule {
    /// "100 a minute for each api_key, when plan is free".
    pub fn describe(&self) -> String {
        let counted = match self.key_attributes() {
            [] => "for all callers together".to_owned(),
            attributes => format!("for each {}", attributes.join(" and ")),
        };
        let conditions = self.conditions.iter().map(ToString::to_string).collect::<Vec<_>>().join(" and ");
        let when = if conditions.is_empty() { "on every request".to_owned() } else { format!("when {conditions}") };
        format!("{} {counted}, {when}", self.describe_limits(self.limits()))
    }

    /// "200 a second (500 at once)".
    pub fn describe_limits(&self, limits: Limits) -> String {
        let amount = match &self.spec.cost_from {
            Some(unit) => format!("{} {unit}", grouped(limits.limit)),
            None => grouped(limits.limit),
        };
        let period = match (self.spec.algorithm, self.spec.calendar, self.window.as_millis()) {
            (Algorithm::Concurrency, ..) => "at once".to_owned(),
            (_, Some(calendar), _) => format!("a calendar {}", calendar.as_str().to_lowercase()),
            (.., 1_000) => "a second".to_owned(),
            (.., 60_000) => "a minute".to_owned(),
            (.., 3_600_000) => "an hour".to_owned(),
            (.., 86_400_000) => "a day".to_owned(),
            _ => format!("every {}", self.spec.window.as_deref().unwrap_or_default()),
        };
        if limits.burst == limits.limit {
            format!("{amount} {period}")
        } else {
            format!("{amount} {period} ({} at once)", grouped(limits.burst))
        }
    }
}

fn grouped(number: i64) -> String {
    if number < 1000 { number.to_string() } else { format!("{},{:03}", grouped(number / 1000), number % 1000) }
}
