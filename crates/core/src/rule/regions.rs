//! What a rule's `regions` means, and when it makes sense.

use std::collections::BTreeMap;
use std::time::Duration;

use super::Rule;
use crate::Algorithm::{FixedWindow, SlidingWindowCounter, TokenBucket};
use crate::{Accuracy, MAX_ITEMS, Problems, RegionStrategy, Regions, RuleSpec};

/// Usage takes about a second to reach the other regions.
const MIN_SYNCED_WINDOW: Duration = Duration::from_secs(10);

impl Rule {
    /// The region whose Redis counts for all.
    pub fn home(&self) -> Option<&str> {
        self.spec.regions.as_ref()?.home.as_deref()
    }

    pub fn is_synced(&self) -> bool {
        self.spec.regions.as_ref().is_some_and(|regions| regions.strategy == RegionStrategy::Synced)
    }

    /// The part of the limit that a region has. One that is not listed gets the smallest, rather than an outage.
    pub(crate) fn share_of(&self, region: Option<&str>) -> f64 {
        let percent = |Regions { shares, .. }: &Regions| shares.get(region?).or(shares.values().min()).copied();
        self.spec.regions.as_ref().and_then(percent).map_or(1.0, |percent| percent as f64 / 100.0)
    }
}

/// `window` is zero for a calendar.
pub(super) fn check(spec: &RuleSpec, window: Duration, problems: &mut Problems) {
    let Some(Regions { strategy, shares, home }) = &spec.regions else { return };
    match (*strategy == RegionStrategy::Share, shares.is_empty()) {
        (true, true) => problems.add("spec.regions.shares", "is missing; give percentages, like {eu: 60, us: 40}"),
        (false, false) => problems.add("spec.regions.shares", "applies only to strategy: Share; remove it"),
        (true, false) => check_shares(shares, problems),
        (false, true) => {}
    }
    problems.count("spec.regions.shares", shares.len(), MAX_ITEMS);
    match (*strategy == RegionStrategy::Home, home) {
        (true, None) => problems.add("spec.regions.home", "is missing; name the region whose Redis counts for all"),
        (false, Some(_)) => problems.add("spec.regions.home", "applies only to strategy: Home; remove it"),
        (true, Some(home)) => problems.name("spec.regions.home", home),
        (false, None) => {}
    }
    match strategy {
        RegionStrategy::Home if spec.accuracy.is_some_and(|accuracy| accuracy != Accuracy::Exact) => {
            problems.add("spec.accuracy", "is always Exact with strategy: Home; remove it, or use strategy: Synced");
        }
        RegionStrategy::Synced if ![TokenBucket, FixedWindow, SlidingWindowCounter].contains(&spec.algorithm) => {
            let fix = "use Share or Home, or TokenBucket, FixedWindow or SlidingWindowCounter";
            problems.add("spec.regions.strategy", format!("Synced cannot merge a {} rule; {fix}", spec.algorithm));
        }
        RegionStrategy::Synced if !window.is_zero() && window < MIN_SYNCED_WINDOW => {
            problems.add("spec.regions.strategy", "Synced is too slow for a window under 10s; use Share or Home");
        }
        _ => {}
    }
}

fn check_shares(shares: &BTreeMap<String, i64>, problems: &mut Problems) {
    let mut total = 0i64;
    for (region, &percent) in shares.iter().take(MAX_ITEMS) {
        let field = format!("spec.regions.shares.{region:.64}");
        problems.name(&field, region);
        problems.range(&field, percent, 1..=100);
        total = total.saturating_add(percent);
    }
    if total != 100 {
        problems.add("spec.regions.shares", format!("add up to {total}; make them percentages that add up to 100"));
    }
}
