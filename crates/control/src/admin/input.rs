//! Reads bodies, queries and cursors, with errors that name the field.

use axum::body::Bytes;
use axum::extract::{FromRequest, FromRequestParts, Request};
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::http::request::Parts;
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use serde::Serialize;
use serde::de::DeserializeOwned;
use weir_api::admin::{DEFAULT_PAGE, MAX_PAGE};
use weir_core::MAX_TEXT_BYTES;

use super::error::{Error, Result};

pub struct Body<T>(pub T);

impl<S: Send + Sync, T: DeserializeOwned> FromRequest<S> for Body<T> {
    type Rejection = Error;

    async fn from_request(request: Request, state: &S) -> Result<Self> {
        // A page on another site cannot send this type unasked, which keeps it from signing a visitor in.
        let kind = request.headers().get(CONTENT_TYPE).and_then(|kind| kind.to_str().ok()).unwrap_or_default();
        if !kind.to_ascii_lowercase().starts_with("application/json") {
            let detail = "Send the body with the header Content-Type: application/json.";
            return Err(Error::new(StatusCode::UNSUPPORTED_MEDIA_TYPE, detail));
        }
        let bytes =
            Bytes::from_request(request, state).await.map_err(|error| Error::new(error.status(), error.body_text()))?;
        let mut json =
            serde_json::Deserializer::from_slice(bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes));
        let value = serde_path_to_error::deserialize(&mut json).map_err(|error| misread("body", error))?;
        json.end().map_err(|error| Error::field("body", error.to_string()))?;
        Ok(Self(value))
    }
}

pub struct Query<T>(pub T);

impl<S: Send + Sync, T: DeserializeOwned> FromRequestParts<S> for Query<T> {
    type Rejection = Error;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self> {
        // A form sends the filters that were left empty, too.
        let pairs = url::form_urlencoded::parse(parts.uri.query().unwrap_or_default().as_bytes());
        let given = pairs.filter(|(_, value)| !value.is_empty());
        let query = url::form_urlencoded::Serializer::new(String::new()).extend_pairs(given).finish();
        let query = serde_urlencoded::Deserializer::new(url::form_urlencoded::parse(query.as_bytes()));
        serde_path_to_error::deserialize(query).map(Self).map_err(|error| misread("query", error))
    }
}

fn misread<E: std::fmt::Display>(whole: &str, error: serde_path_to_error::Error<E>) -> Error {
    let path = error.path().to_string();
    Error::field(if matches!(&*path, "." | "?") { whole } else { &path }, error.inner().to_string())
}

/// A number from a path. Anything else names nothing.
pub fn id(text: &str) -> Result<i64> {
    text.parse().map_err(|_| weir_store::Error::NotFound.into())
}

/// Required text, such as a reason.
pub fn text<'a>(field: &str, text: &'a str) -> Result<&'a str> {
    match text.trim() {
        "" => Err(Error::field(field, "it is empty; write a few words")),
        text if text.len() > MAX_TEXT_BYTES => {
            Err(Error::field(field, format!("keep it under {MAX_TEXT_BYTES} bytes")))
        }
        text if text.contains('\0') => Err(Error::field(field, "it holds a NUL character; remove it")),
        text => Ok(text),
    }
}

/// Where a page starts, and how long it is. The cursor is a `C` that tells the last row of the page before.
pub struct Paging<C> {
    pub after: Option<C>,
    size: usize,
}

impl<C: Serialize + DeserializeOwned> Paging<C> {
    pub fn new(cursor: Option<&str>, limit: Option<u32>) -> Result<Self> {
        let size = limit.unwrap_or(DEFAULT_PAGE);
        if !(1..=MAX_PAGE).contains(&size) {
            return Err(Error::field("limit", format!("give a number from 1 to {MAX_PAGE}")));
        }
        let read = |cursor| serde_json::from_slice(&BASE64_URL_SAFE_NO_PAD.decode(cursor).ok()?).ok();
        let wrong = || Error::field("cursor", "give the nextCursor of the page before, unchanged");
        Ok(Self { after: cursor.map(|cursor| read(cursor).ok_or_else(wrong)).transpose()?, size: size as usize })
    }

    /// One more than the page holds, to learn whether another follows.
    pub fn to_fetch(&self) -> i64 {
        self.size as i64 + 1
    }

    /// Cuts the rows to the page, and returns the cursor of the next.
    pub fn cut<T>(&self, rows: &mut Vec<T>, cursor: impl Fn(&T) -> C) -> Option<String> {
        let more = rows.len() > self.size;
        rows.truncate(self.size);
        let last = rows.last().filter(|_| more)?;
        Some(BASE64_URL_SAFE_NO_PAD.encode(serde_json::to_vec(&cursor(last)).ok()?))
    }
}
