//! This window's count, and for a sliding window the count of the one before.

use super::{Quota, Shape, State};

/// A stored window runs to its own end, so neither a clock that steps back nor a new billing day resets it.
pub(super) fn advance(quota: &Quota, state: State, now: f64) -> State {
    let [count, end, _] = state;
    if now < end {
        return state;
    }
    let new_end = match quota.shape {
        Shape::Calendar { ends } => ends.into_iter().find(|&end| now < end).unwrap_or(now + quota.window),
        _ => now - now % quota.window + quota.window,
    };
    let follows = quota.shape == Shape::Sliding && new_end == end + quota.window;
    [0.0, new_end, if follows { count } else { 0.0 }]
}

pub(super) fn weighted(quota: &Quota, [count, end, previous]: State, now: f64) -> f64 {
    count + previous * (end - now).min(quota.window) / quota.window
}

pub(super) fn slides_to(quota: &Quota, target: f64, [count, end, previous]: State) -> f64 {
    if count <= target {
        end - (target - count) * quota.window / previous
    } else {
        end + quota.window - target * quota.window / count
    }
}
