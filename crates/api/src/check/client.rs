//! A client for a limiter's JSON API.

use std::time::Duration;

use reqwest::header::HeaderMap;
use reqwest::{Client, Response, StatusCode, Url};
use serde::Serialize;

use super::{CheckRequest, CheckResponse, RequestProblem};

#[derive(Debug, thiserror::Error)]
pub enum LimiterError {
    #[error("{0:?} is not a limiter's address; write it like http://127.0.0.1:8080")]
    Address(String),
    /// The limiter was not reached, did not answer in time, or was not a limiter.
    #[error("no answer from the limiter: {0}")]
    Transport(#[from] reqwest::Error),
    #[error("the limiter refused the request: {}", .0.detail)]
    Refused(RequestProblem),
}

/// A decision, with the response headers that came with it.
#[derive(Clone, Debug)]
pub struct Answer {
    pub decision: CheckResponse,
    pub headers: HeaderMap,
}

/// Cheap to clone. Clones share their connections.
#[derive(Clone)]
pub struct LimiterClient {
    http: Client,
    check: Url,
    batch: Url,
    report: Url,
    token: Option<String>,
    timeout: Option<Duration>,
}

impl LimiterClient {
    /// A client for the limiter at `address`, such as `http://weir:8080`.
    pub fn new(address: &str) -> Result<Self, LimiterError> {
        let builder = crate::http_client().no_proxy();
        // Plain HTTP must work in an image that has no root certificates.
        let builder = if address.starts_with("http://") { builder.tls_certs_only([]) } else { builder };
        Self::with_client(address, builder.build()?)
    }

    /// Uses `http`, which may hold a private authority or a client certificate.
    pub fn with_client(address: &str, http: Client) -> Result<Self, LimiterError> {
        let url = |path| {
            Url::parse(&format!("{}/v1/{path}", address.trim_end_matches('/')))
                .ok()
                .filter(|url| matches!(url.scheme(), "http" | "https"))
                .ok_or_else(|| LimiterError::Address(address.to_owned()))
        };
        let (check, batch, report) = (url("check")?, url("check/batch")?, url("report")?);
        Ok(Self { http, check, batch, report, token: None, timeout: None })
    }

    /// Sends the limiter's `--token`. As there, the newline that ends a Secret's file is no part of it.
    pub fn token(self, token: impl AsRef<str>) -> Self {
        Self { token: Some(token.as_ref().trim().to_owned()), ..self }
    }

    /// Gives up on a call after `timeout`.
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout: Some(timeout), ..self }
    }

    /// A denial is an answer, not an error.
    pub async fn check(&self, request: &CheckRequest) -> Result<Answer, LimiterError> {
        let mut response = self.post(&self.check, request).await?;
        let headers = std::mem::take(response.headers_mut());
        Ok(Answer { decision: response.json().await?, headers })
    }

    /// Decides each check by itself, and returns the decisions in the same order.
    pub async fn check_batch(&self, requests: &[CheckRequest]) -> Result<Vec<CheckResponse>, LimiterError> {
        Ok(self.post(&self.batch, requests).await?.json().await?)
    }

    /// Charges or refunds finished work, and frees the Concurrency slot of the attribute `request_id`.
    pub async fn report(&self, request: &CheckRequest) -> Result<CheckResponse, LimiterError> {
        Ok(self.post(&self.report, request).await?.json().await?)
    }

    async fn post(&self, url: &Url, body: &(impl Serialize + ?Sized)) -> Result<Response, LimiterError> {
        let mut request = self.http.post(url.clone()).json(body);
        if let Some(token) = &self.token {
            request = request.bearer_auth(token);
        }
        if let Some(timeout) = self.timeout {
            request = request.timeout(timeout);
        }
        let response = request.send().await?;
        match response.error_for_status_ref() {
            Err(error) if response.status() != StatusCode::TOO_MANY_REQUESTS => {
                Err(response.json().await.map_or(LimiterError::Transport(error), LimiterError::Refused))
            }
            _ => Ok(response),
        }
    }
}
