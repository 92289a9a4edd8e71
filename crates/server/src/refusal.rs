//! Why a request got no decision. Each face says it in its own way.

use std::borrow::Cow;
use std::fmt::Display;

use http::StatusCode;
use weir_api::check::RequestProblem;
use weir_core::{CheckError, MAX_ATTRIBUTES, MAX_MESSAGE_BYTES, MAX_VALUE_BYTES};

use crate::net::body::Unread;

/// A metric's label.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reason {
    Malformed,
    TooLarge,
    Unauthorized,
    UnknownDomain,
    UnknownRule,
    NotReady,
}

impl Reason {
    pub const NAMES: [&str; 6] =
        ["malformed", "too_large", "unauthorized", "unknown_domain", "unknown_rule", "not_ready"];
}

#[derive(Debug)]
pub struct Refusal {
    pub reason: Reason,
    pub status: StatusCode,
    pub field: Option<String>,
    /// May quote the request, so it goes to the caller and never to the log.
    pub detail: Cow<'static, str>,
}

impl Refusal {
    pub fn new(reason: Reason, status: StatusCode, detail: impl Into<Cow<'static, str>>) -> Self {
        Self { reason, status, field: None, detail: detail.into() }
    }

    pub fn malformed(detail: impl Into<Cow<'static, str>>) -> Self {
        Self::new(Reason::Malformed, StatusCode::BAD_REQUEST, detail)
    }

    pub fn of_field(reason: Reason, field: impl Display, fix: impl Display) -> Self {
        let field = format!("{field:.200}");
        let detail = format!("{field}: {:.500}", fix.to_string()).into();
        Self { reason, status: StatusCode::UNPROCESSABLE_ENTITY, field: Some(field), detail }
    }

    pub fn too_many(field: &str) -> Self {
        Self::of_field(Reason::TooLarge, field, format_args!("there are too many; send at most {MAX_ATTRIBUTES}"))
    }

    /// Refuses a value that is longer than the limit. `field` is worked out only then.
    pub fn if_too_long<F: Display>(value: &[u8], field: impl FnOnce() -> F) -> Result<(), Self> {
        if value.len() <= MAX_VALUE_BYTES {
            return Ok(());
        }
        let fix = format_args!("is too long; send at most {} KiB", MAX_VALUE_BYTES >> 10);
        Err(Self::of_field(Reason::TooLarge, field(), fix))
    }

    pub fn unauthorized() -> Self {
        let detail = "the token is missing or wrong; send the limiter's --token as `Authorization: Bearer <token>`";
        Self::new(Reason::Unauthorized, StatusCode::UNAUTHORIZED, detail)
    }

    pub fn not_ready() -> Self {
        Self::new(Reason::NotReady, StatusCode::SERVICE_UNAVAILABLE, "this limiter has no rule set yet; try another")
    }

    /// Names the check of a batch that is at fault.
    pub fn in_batch(self, index: usize) -> Self {
        let field = Some(format!("[{index}].{}", self.field.as_deref().unwrap_or_default()));
        Self { field, detail: format!("[{index}].{}", self.detail).into(), ..self }
    }

    /// Whether the fault lies with the gateway or with Weir, so that no client can bring it about. Only then may a
    /// gateway be given an error, which it may take as leave to pass.
    pub fn is_outage(&self) -> bool {
        matches!(self.reason, Reason::Unauthorized | Reason::NotReady)
    }

    pub fn to_json(&self) -> Vec<u8> {
        crate::to_json(&RequestProblem {
            status: self.status.as_u16(),
            title: self.status.canonical_reason().unwrap_or_default().to_owned(),
            detail: self.detail.to_string(),
            field: self.field.clone(),
        })
    }
}

impl From<CheckError> for Refusal {
    fn from(error: CheckError) -> Self {
        let reason = match error {
            CheckError::UnknownDomain(_) => Reason::UnknownDomain,
            CheckError::UnknownRule { .. } => Reason::UnknownRule,
            CheckError::TooMany { .. } => Reason::TooLarge,
            CheckError::KeyValues { .. } | CheckError::Cost { .. } => Reason::Malformed,
        };
        Self { field: Some(error.field()), ..Self::new(reason, StatusCode::UNPROCESSABLE_ENTITY, error.to_string()) }
    }
}

impl From<Unread> for Refusal {
    fn from(unread: Unread) -> Self {
        match unread {
            Unread::TooLarge => {
                let detail = format!("the message is too large; send at most {} MiB", MAX_MESSAGE_BYTES >> 20);
                Self::new(Reason::TooLarge, StatusCode::PAYLOAD_TOO_LARGE, detail)
            }
            Unread::NoRoom => {
                let detail = "too many large messages are arriving at once; send this one again";
                Self::new(Reason::TooLarge, StatusCode::PAYLOAD_TOO_LARGE, detail)
            }
            Unread::TooSlow => {
                Self::new(Reason::Malformed, StatusCode::REQUEST_TIMEOUT, "the message did not arrive in time")
            }
            Unread::Broken => Self::malformed("the message was cut off"),
        }
    }
}
