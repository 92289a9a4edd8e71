//! A limiter in another process, behind a timeout and a fail mode.

use std::fmt::Display;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use tokio::sync::Semaphore;
use tracing::{info, warn};
use weir_api::check::{self as api, CheckRequest, LimiterClient, LimiterError};
use weir_core::{Phase, REQUEST_ID};

use crate::answer::{Said, Slots};
use crate::limiter::{Outcome, joined};
use crate::{Answer, Error};

/// How long a call that nobody waits for goes on: a report, or a late check whose slot has to be freed.
const GRACE: Duration = Duration::from_secs(5);
/// Each holds a connection, so a limiter that hangs must not collect them.
const MAX_LATE_CHECKS: usize = 64;

/// What a check gets when the limiter does not answer in time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FailMode {
    Open,
    /// Denied, with a Retry-After of one second.
    Closed,
}

/// The settings of a limiter that runs elsewhere.
#[derive(Clone)]
pub struct Remote {
    /// It has the address, and any token or certificates.
    pub client: LimiterClient,
    /// How long a check waits. It is also the longest wait for a turn in a LeakyBucket.
    pub timeout: Duration,
    pub fail_mode: FailMode,
}

pub(crate) struct Connection {
    settings: Remote,
    late_checks: Arc<Semaphore>,
    is_failing: AtomicBool,
}

impl Connection {
    pub fn new(mut settings: Remote) -> Self {
        settings.client = settings.client.timeout(settings.timeout.saturating_add(GRACE));
        Self { settings, late_checks: Semaphore::new(MAX_LATE_CHECKS).into(), is_failing: AtomicBool::new(false) }
    }

    pub async fn ask(self: Arc<Self>, mut request: CheckRequest, phase: Phase) -> Outcome {
        request.timeout_ms = self.settings.timeout.as_millis().try_into().ok();
        let mut asking = tokio::spawn(self.clone().call(request, phase));
        let Ok(finished) = tokio::time::timeout(self.settings.timeout, &mut asking).await else {
            match self.late_checks.clone().try_acquire_owned() {
                Ok(permit) => drop(tokio::spawn(async move { drop((asking.await, permit)) })),
                Err(_) => asking.abort(),
            }
            return Ok(self.fail("it did not answer in time"));
        };
        match joined(finished) {
            Some(Ok(answer)) => {
                if self.is_failing.load(Relaxed) && self.is_failing.swap(false, Relaxed) {
                    info!("the rate limiter answers again");
                }
                Ok(answer)
            }
            // A client can bring these about, so they must not open the way as an outage may.
            Some(Err(LimiterError::Refused(problem))) if matches!(problem.status, 413 | 422) => {
                let is_domain = problem.field.as_deref() == Some("domain");
                Err(if is_domain { Error::UnknownDomain(problem.detail) } else { Error::Invalid(problem.detail) })
            }
            Some(Err(error)) => Ok(self.fail(error)),
            None => Ok(self.fail("the runtime is shutting down")),
        }
    }

    async fn call(self: Arc<Self>, mut request: CheckRequest, phase: Phase) -> Result<Answer, LimiterError> {
        let client = &self.settings.client;
        if phase != Phase::Check {
            let answer = api::Answer { decision: client.report(&request).await?, headers: Default::default() };
            return Ok(Answer { said: Said::There(answer.into()), slots: None });
        }
        let answer = client.check(&request).await?;
        request.attributes.extend(answer.decision.request_id.clone().map(|id| (REQUEST_ID.to_owned(), id)));
        // With an id of the caller's own, the answer does not say whether a slot was taken.
        let may_hold =
            answer.decision.allowed && request.cost != Some(0) && request.attributes.contains_key(REQUEST_ID);
        let slots = may_hold.then(|| {
            // If this is lost, the slot frees itself after its window.
            Slots::freed_by_task(move || async move {
                drop(self.settings.client.report(&CheckRequest { slots_only: true, ..request }).await);
            })
        });
        Ok(Answer { said: Said::There(answer.into()), slots })
    }

    /// Logs once for each outage.
    fn fail(&self, cause: impl Display) -> Answer {
        let fail_mode = self.settings.fail_mode;
        if !self.is_failing.swap(true, Relaxed) {
            warn!(%cause, ?fail_mode, "the rate limiter fails, so the fail mode decides");
        }
        Answer::degraded(fail_mode == FailMode::Open)
    }
}
