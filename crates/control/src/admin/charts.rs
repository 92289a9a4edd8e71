//! The periods of a chart, and filling them.

use jiff::{SignedDuration, Timestamp};
use weir_api::admin::{Counts, Range, TrafficPoint};
use weir_store::usage::{Facet, Grain, Tally, TallyFilter};

/// The periods of a range, the last of which is under way.
pub struct Periods {
    pub grain: Grain,
    pub step: SignedDuration,
    pub starts: Vec<Timestamp>,
}

impl Periods {
    pub fn new(range: Option<Range>, now: Timestamp) -> Self {
        let (grain, seconds, count) = match range.unwrap_or_default() {
            Range::Hour => (Grain::Minute, 60, 60),
            Range::Day => (Grain::Hour, 3600, 24),
            Range::Week => (Grain::Hour, 3600, 7 * 24),
            Range::Month => (Grain::Day, 86_400, 30),
        };
        let step = SignedDuration::from_secs(seconds);
        let last = Timestamp::UNIX_EPOCH + SignedDuration::from_secs(now.as_second() / seconds * seconds);
        Self { grain, step, starts: (0..count).rev().map(|back| last - step * back).collect() }
    }

    pub fn of(&self, facet: Facet) -> TallyFilter<'_> {
        TallyFilter { facet, grain: self.grain, starts: &self.starts, rules: None, name: None }
    }

    pub fn index(&self, start: Timestamp) -> Option<usize> {
        self.starts.binary_search(&start).ok()
    }

    /// A point for every period, and their sum.
    pub fn series<'a>(&self, tallies: impl IntoIterator<Item = &'a Tally>) -> (Vec<TrafficPoint>, Counts) {
        let empty = |&at| TrafficPoint { at, allowed: 0, denied: 0, would_deny: 0 };
        let (mut points, mut totals): (Vec<_>, Counts) = (self.starts.iter().map(empty).collect(), Counts::default());
        for tally in tallies {
            let Some(index) = self.index(tally.start) else { continue };
            points[index].allowed += tally.allowed;
            points[index].denied += tally.denied;
            points[index].would_deny += tally.would_deny;
            totals.allowed += tally.allowed;
            totals.denied += tally.denied;
            totals.would_deny += tally.would_deny;
        }
        (points, totals)
    }
}
