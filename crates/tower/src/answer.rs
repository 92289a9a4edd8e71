//! What a limiter said, and the slots that it gave.

use std::fmt;
use std::pin::Pin;
use std::time::Duration;

use http::{HeaderMap, Response};
use tokio::runtime::Handle;
use weir_api::check::CheckResponse;
use weir_core::{Decision, HeaderStyles};

use crate::refusal::{self, Protocol};

/// The answer to a check. It holds the request's Concurrency slots, and dropping it frees them.
#[derive(Debug)]
#[must_use = "a denial stops nothing by itself"]
pub struct Answer {
    pub(crate) said: Said,
    pub(crate) slots: Option<Slots>,
}

#[derive(Debug)]
pub(crate) enum Said {
    Here(Decision, HeaderStyles),
    There(Box<weir_api::check::Answer>),
}

impl Answer {
    /// An answer that no limiter gave.
    pub(crate) fn degraded(allowed: bool) -> Self {
        let (wait, mut headers) = (u64::from(!allowed), HeaderMap::new());
        headers.extend((!allowed).then(|| (http::header::RETRY_AFTER, wait.into())));
        let decision = CheckResponse { allowed, degraded: true, retry_after_seconds: Some(wait), ..Default::default() };
        Self { said: Said::There(weir_api::check::Answer { decision, headers }.into()), slots: None }
    }

    pub fn allowed(&self) -> bool {
        match &self.said {
            Said::Here(decision, _) => decision.allowed(),
            Said::There(answer) => answer.decision.allowed,
        }
    }

    /// A fail mode decided, because Redis or the remote limiter did not answer.
    pub fn is_degraded(&self) -> bool {
        match &self.said {
            Said::Here(decision, _) => decision.degraded(),
            Said::There(answer) => answer.decision.degraded,
        }
    }

    /// The denying rule with the longest wait, or else the rule with the least left. `None` if no rule applies.
    pub fn rule(&self) -> Option<&str> {
        match &self.said {
            Said::Here(decision, _) => Some(decision.summary()?.0.rule.name()),
            Said::There(answer) => answer.decision.rule.as_deref(),
        }
    }

    /// What that rule has left.
    pub fn remaining(&self) -> Option<u64> {
        match &self.said {
            Said::Here(decision, _) => Some(decision.summary()?.1.remaining),
            Said::There(answer) => answer.decision.remaining,
        }
    }

    /// When the same check would pass. `None` if it did, or if it never can.
    pub fn retry_after(&self) -> Option<Duration> {
        let seconds = match &self.said {
            Said::Here(decision, _) => decision.summary()?.1.retry_after_seconds,
            Said::There(answer) => answer.decision.retry_after_seconds,
        };
        seconds.filter(|&seconds| seconds > 0).map(Duration::from_secs)
    }

    /// Adds the rate-limit headers. Those that are there stay, since they come from a check nearer to the work.
    pub fn add_headers(&self, headers: &mut HeaderMap) {
        match &self.said {
            Said::Here(decision, styles) => decision.add_headers(decision.summary(), *styles, headers),
            Said::There(answer) => {
                let is_ours =
                    |name: &str| name == "retry-after" || name.trim_start_matches("x-").starts_with("ratelimit");
                for (name, value) in answer.headers.iter().filter(|(name, _)| is_ours(name.as_str())) {
                    headers.entry(name).or_insert_with(|| value.clone());
                }
            }
        }
    }

    /// A 429 with the headers and an `application/problem+json` body, for a handler to return.
    pub fn denial(&self) -> Response<String> {
        refusal::denied(self, Protocol::Http)
    }
}

/// Frees Concurrency slots when it is dropped.
pub(crate) struct Slots(Option<Release>);

enum Release {
    Now(Box<dyn FnOnce() + Send + Sync>),
    /// The function makes the future, since a response body has to be `Sync`.
    Later(Handle, Box<dyn FnOnce() -> Pin<Box<dyn Future<Output = ()> + Send>> + Send + Sync>),
}

impl Slots {
    pub fn freed_now(release: impl FnOnce() + Send + Sync + 'static) -> Self {
        Self(Some(Release::Now(Box::new(release))))
    }

    /// Keeps the runtime, since the drop may come on any thread.
    pub fn freed_by_task<F>(release: impl FnOnce() -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = ()> + Send + 'static,
    {
        Self(Some(Release::Later(Handle::current(), Box::new(|| Box::pin(release())))))
    }
}

impl Drop for Slots {
    fn drop(&mut self) {
        match self.0.take() {
            Some(Release::Now(release)) => release(),
            Some(Release::Later(runtime, release)) => drop(runtime.spawn(release())),
            None => {}
        }
    }
}

impl fmt::Debug for Slots {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("Slots")
    }
}
