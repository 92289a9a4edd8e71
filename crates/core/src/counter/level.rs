//! A level that drains at `limit` a `window`.
//!
//! A bucket that shrinks keeps no more than it can hold, so the end of an override is no long lockout. What it cannot
//! hold is set aside, and comes back if the bucket grows. Otherwise a key whose checks meet two sizes in turn, with
//! and without an override, would be refilled at each turn.

use super::{Quota, State};

/// Sizes that differ by less are the same one, rounded to a float.
const ROUNDING: f64 = 1e-6;

pub(super) fn advance(quota: &Quota, [used, at, past]: State, now: f64) -> State {
    let (old_size, aside) = unpack(past);
    let has_shrunk = old_size > quota.size * (1.0 + ROUNDING);
    let has_grown = old_size < quota.size * (1.0 - ROUNDING);
    let held = match () {
        () if has_shrunk => used.min(quota.size),
        // Debt from a report may be more than the bucket holds, and stays.
        () if has_grown => used.max((used + aside).min(quota.size)),
        () => used,
    };
    // A clock that steps back drains nothing until it has caught up.
    let now = now.max(at);
    let drained = (now - at) * quota.limit / quota.window;
    // The larger bucket's rate is not known. This is never more than a multiplier adds to the smaller one's.
    let aside = used - held + aside;
    let aside = aside - drained * (aside / quota.size).min(1.0);
    [(held - drained).max(0.0), now, pack(quota.size, aside.max(0.0))]
}

pub(super) fn refund_aside(past: f64, amount: f64) -> f64 {
    let (size, aside) = unpack(past);
    pack(size, (aside - amount).max(0.0))
}

pub(super) fn falls_to(quota: &Quota, target: f64, [used, at, _]: State) -> f64 {
    at + (used - target) * quota.window / quota.limit
}

/// Two floats in the place of one double, since four more bytes would cost Redis sixteen for each counter.
fn pack(size: f64, aside: f64) -> f64 {
    f64::from_bits(u64::from((size as f32).to_bits()) << 32 | u64::from((aside as f32).to_bits()))
}

fn unpack(past: f64) -> (f64, f64) {
    let [size, aside] = [past.to_bits() >> 32, past.to_bits()].map(|bits| f32::from_bits(bits as u32).into());
    (size, aside)
}
