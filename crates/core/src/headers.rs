//! The response headers of a decision, the same on every interface.

use std::str::FromStr;

use http::header::{HeaderMap, HeaderName, HeaderValue, RETRY_AFTER};

use crate::{Decision, Figures, Outcome, Shape, Verdict};

/// The largest integer of a Structured Field.
const MAX_FIELD_INTEGER: u64 = 999_999_999_999_999;

static FIGURES: [HeaderName; 3] = [name("ratelimit-limit"), name("ratelimit-remaining"), name("ratelimit-reset")];
static X_FIGURES: [HeaderName; 3] =
    [name("x-ratelimit-limit"), name("x-ratelimit-remaining"), name("x-ratelimit-reset")];
static POLICY: HeaderName = name("ratelimit-policy");
static SERVICE_LIMIT: HeaderName = name("ratelimit");
static WAIT: HeaderName = RETRY_AFTER;
static WARNING: HeaderName = name("ratelimit-warning");

const fn name(text: &'static str) -> HeaderName {
    HeaderName::from_static(text)
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct HeaderStyles {
    /// `RateLimit-Limit`, `-Remaining` and `-Reset`.
    pub ratelimit: bool,
    /// The same with `X-` in front. Reset is in seconds from now.
    pub x_ratelimit: bool,
    /// `RateLimit` and `RateLimit-Policy`.
    pub ietf: bool,
}

impl Default for HeaderStyles {
    fn default() -> Self {
        Self { ratelimit: true, x_ratelimit: false, ietf: false }
    }
}

impl FromStr for HeaderStyles {
    type Err = String;

    fn from_str(list: &str) -> Result<Self, String> {
        let mut styles = Self { ratelimit: false, x_ratelimit: false, ietf: false };
        for name in list.split(',').map(str::trim) {
            match name {
                "ratelimit" => styles.ratelimit = true,
                "x-ratelimit" => styles.x_ratelimit = true,
                "ietf" => styles.ietf = true,
                "none" if !list.contains(',') => {}
                _ => {
                    return Err(format!(
                        "{name:?} is not a header style; list ratelimit, x-ratelimit or ietf, or say none"
                    ));
                }
            }
        }
        Ok(styles)
    }
}

impl Decision {
    /// Calls `emit` with each header's name and its value, which is always printable ASCII.
    /// `summary` is this decision's, which callers need anyway. `Retry-After` and `RateLimit-Warning` are in
    /// every style.
    pub fn headers(
        &self,
        summary: Option<(&Outcome, Figures)>,
        styles: HeaderStyles,
        mut emit: impl FnMut(&'static HeaderName, &str),
    ) {
        let Some((outcome, figures)) = summary else { return };
        let mut digits = itoa::Buffer::new();
        for names in [styles.ratelimit.then_some(&FIGURES), styles.x_ratelimit.then_some(&X_FIGURES)].iter().flatten() {
            for (name, value) in names.iter().zip([figures.limit, figures.remaining, figures.reset_seconds]) {
                emit(name, digits.format(value));
            }
        }
        if styles.ietf {
            emit(&POLICY, &policy(outcome, figures));
            emit(&SERVICE_LIMIT, &service_limit(outcome, figures));
        }
        if let Some(seconds) = figures.retry_after_seconds.filter(|&seconds| seconds > 0) {
            emit(&WAIT, digits.format(seconds));
        }
        let warned: Vec<&str> = self.warnings().map(|outcome| outcome.rule.name()).collect();
        if !warned.is_empty() {
            emit(&WARNING, &warned.join(", "));
        }
    }

    /// Adds those of `headers` that a response does not have yet.
    pub fn add_headers(&self, summary: Option<(&Outcome, Figures)>, styles: HeaderStyles, response: &mut HeaderMap) {
        self.headers(summary, styles, |name, value| {
            if let Ok(value) = HeaderValue::from_str(value) {
                response.entry(name).or_insert(value);
            }
        });
    }
}

fn policy(outcome: &Outcome, figures: Figures) -> String {
    let (name, quota) = (outcome.rule.name(), &outcome.op.quota);
    if quota.shape == Shape::Slots {
        return format!("\"{name}\";q={};qu=\"concurrent-requests\"", figures.limit.min(MAX_FIELD_INTEGER));
    }
    // `w` is a whole number of seconds, so the quota is scaled to match.
    let seconds = (quota.window / 1e6).ceil();
    let scaled = if figures.limit == 0 { 0 } else { (quota.limit * (seconds * 1e6 / quota.window)) as u64 };
    format!("\"{name}\";q={};w={seconds}", scaled.min(MAX_FIELD_INTEGER))
}

fn service_limit(outcome: &Outcome, figures: Figures) -> String {
    let until_more = match outcome.verdict {
        Verdict::Counted(reading) => reading.seconds_until_more(&outcome.op).min(figures.reset_seconds),
        _ => figures.reset_seconds,
    };
    let (remaining, until_more) = (figures.remaining.min(MAX_FIELD_INTEGER), until_more.min(MAX_FIELD_INTEGER));
    format!("\"{}\";r={remaining};t={until_more}", outcome.rule.name())
}
