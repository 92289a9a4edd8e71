//! One face for both kinds of limiter.

use std::path::Path;
use std::pin::Pin;
use std::sync::Arc;

use http::request::Parts;
use tokio::task::JoinError;
use weir_core::{CheckError, Phase};

use crate::in_process::Local;
use crate::remote::Connection;
use crate::{Answer, Check, InProcess, LoadErrors, RateLimitLayer, Remote};

/// A check that no limiter could answer. An outage is not one of these: the fail mode decides it.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// No rule has any of the check's domains.
    #[error("{0}")]
    UnknownDomain(String),
    /// Such as a value over 64 KiB, or a cost that is no number. It names the field and the fix.
    #[error("{0}")]
    Invalid(String),
}

impl From<CheckError> for Error {
    fn from(error: CheckError) -> Self {
        match error {
            CheckError::UnknownDomain(_) => Self::UnknownDomain(error.to_string()),
            _ => Self::Invalid(error.to_string()),
        }
    }
}

/// Cheap to clone. Clones share their counters or their connections.
#[derive(Clone)]
pub struct Limiter(Kind);

#[derive(Clone)]
enum Kind {
    Local(Arc<Local>),
    Remote(Arc<Connection>),
}

pub(crate) type Outcome = Result<Answer, Error>;
pub(crate) type Pending = Pin<Box<dyn Future<Output = Outcome> + Send>>;

/// Counters in memory answer at once, and then need no future.
pub(crate) enum Started {
    Done(Outcome),
    Pending(Pending),
}

impl Limiter {
    /// Enforces a rule file or folder, reloaded on change, with counters in this process's memory.
    pub fn in_process(rules: impl AsRef<Path>) -> Result<Self, LoadErrors> {
        Self::in_process_with(rules, InProcess::default())
    }

    /// Like [`Limiter::in_process`], with counters in Redis or other settings.
    pub fn in_process_with(rules: impl AsRef<Path>, settings: InProcess) -> Result<Self, LoadErrors> {
        Ok(Self(Kind::Local(Local::start(rules.as_ref(), settings)?.into())))
    }

    /// Asks a `weir serve`.
    pub fn remote(settings: Remote) -> Self {
        Self(Kind::Remote(Connection::new(settings).into()))
    }

    /// Checks every request. Its method and path are already set, and `describe` adds the rest.
    pub fn layer<F>(&self, describe: F) -> RateLimitLayer<F>
    where
        F: for<'a> Fn(&'a Parts, &mut Check<'a>) + Clone,
    {
        RateLimitLayer::new(self.clone(), describe)
    }

    /// Asks whether a request may go, and waits for its turn in a LeakyBucket. Keep the answer until the work is done.
    pub async fn check(&self, check: Check<'_>) -> Result<Answer, Error> {
        self.start(&check, Phase::Check).finish().await
    }

    /// Tells what happened after the work: charges `costFrom` rules, and charges or refunds named keys.
    pub async fn report(&self, report: Check<'_>) -> Result<(), Error> {
        self.start(&report, Phase::Report).finish().await.map(drop)
    }

    pub(crate) fn start(&self, check: &Check, phase: Phase) -> Started {
        match (check.check_size(), &self.0) {
            (Err(error), _) => Started::Done(Err(error)),
            (Ok(()), Kind::Local(local)) => local.decide(check, phase),
            (Ok(()), Kind::Remote(remote)) => Started::Pending(Box::pin(remote.clone().ask(check.to_request(), phase))),
        }
    }
}

impl Started {
    async fn finish(self) -> Outcome {
        match self {
            Self::Done(outcome) => outcome,
            Self::Pending(pending) => pending.await,
        }
    }
}

/// Checks that leave the process run as tasks, so that one whose caller has gone still frees the slot that it took.
pub(crate) fn joined<T>(result: Result<T, JoinError>) -> Option<T> {
    match result.map_err(JoinError::try_into_panic) {
        Err(Ok(panic)) => std::panic::resume_unwind(panic),
        finished => finished.ok(),
    }
}
