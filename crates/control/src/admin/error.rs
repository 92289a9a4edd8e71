//! Errors, as `application/problem+json`.

use axum::Json;
use axum::http::header::{CONTENT_TYPE, WWW_AUTHENTICATE};
use axum::http::{HeaderValue, StatusCode};
use axum::response::{IntoResponse, Response};
use weir_api::admin::{ApiProblem, FieldError};

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Debug)]
pub struct Error {
    status: StatusCode,
    pub detail: String,
    errors: Vec<FieldError>,
}

impl Error {
    pub fn new(status: StatusCode, detail: impl Into<String>) -> Self {
        Self { status, detail: detail.into(), errors: Vec::new() }
    }

    pub fn forbidden(detail: impl Into<String>) -> Self {
        Self::new(StatusCode::FORBIDDEN, detail)
    }

    pub fn not_found(detail: impl Into<String>) -> Self {
        Self::new(StatusCode::NOT_FOUND, detail)
    }

    pub fn conflict(detail: impl Into<String>) -> Self {
        Self::new(StatusCode::CONFLICT, detail)
    }

    pub fn unavailable(detail: impl Into<String>) -> Self {
        Self::new(StatusCode::SERVICE_UNAVAILABLE, detail)
    }

    pub fn field(field: &str, message: impl Into<String>) -> Self {
        Self::fields(vec![FieldError { field: field.to_owned(), message: message.into() }])
    }

    pub fn fields(errors: Vec<FieldError>) -> Self {
        let lines: Vec<_> = errors.iter().map(|error| format!("{}: {}", error.field, error.message)).collect();
        Self { status: StatusCode::UNPROCESSABLE_ENTITY, detail: lines.join("\n"), errors }
    }
}

impl From<weir_store::Error> for Error {
    fn from(error: weir_store::Error) -> Self {
        use weir_store::Error as Store;
        match error {
            Store::NotFound => Self::not_found("It does not exist, or has been removed."),
            Store::Nul | Store::TooLarge => Self::new(StatusCode::UNPROCESSABLE_ENTITY, error.to_string()),
            _ if error.is_bad_value() => Self::new(
                StatusCode::UNPROCESSABLE_ENTITY,
                "A value cannot be stored or searched for: it holds a NUL character, is too long, or is out of range.",
            ),
            _ => {
                tracing::warn!(%error, "an admin request failed");
                Self::unavailable("Postgres did not answer. Limits are still enforced; try again in a moment.")
            }
        }
    }
}

impl From<weir_bus::Error> for Error {
    fn from(error: weir_bus::Error) -> Self {
        Self::unavailable(format!("No limiter answered ({error})."))
    }
}

impl IntoResponse for Error {
    fn into_response(self) -> Response {
        let Self { status, detail, errors } = self;
        let title = status.canonical_reason().unwrap_or_default().to_owned();
        let problem = ApiProblem { status: status.as_u16(), title, detail, errors };
        let mut response = (status, [(CONTENT_TYPE, "application/problem+json")], Json(problem)).into_response();
        if status == StatusCode::UNAUTHORIZED {
            response.headers_mut().insert(WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
        }
        response
    }
}
