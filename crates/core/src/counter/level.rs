//! A level that drains at `limit` a `window`.

use super::{Quota, State};

pub(super) fn advance(quota: &Quota, [used, at, old_size]: State, now: f64) -> State {
    // A bucket that shrank keeps no more than it can hold, so the end of an override is no long lockout.
    let used = if old_size > quota.size { used.min(quota.size) } else { used };
    // A clock that steps back drains nothing until it has caught up.
    let now = now.max(at);
    [(used - (now - at) * quota.limit / quota.window).max(0.0), now, quota.size]
}

pub(super) fn falls_to(quota: &Quota, target: f64, [used, at, _]: State) -> f64 {
    at + (used - target) * quota.window / quota.limit
}
