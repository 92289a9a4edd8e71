//! The bearer token.

use anyhow::ensure;
use http::HeaderMap;
use http::header::AUTHORIZATION;
use subtle::ConstantTimeEq;

/// Where a forward-auth gateway puts the token, since `Authorization` there belongs to its client.
pub const GATEWAY_HEADER: &str = "weir-token";

pub struct Tokens(Vec<String>);

impl Tokens {
    pub fn new(tokens: &[String]) -> anyhow::Result<Self> {
        // An empty Secret must not leave the limiter open, or open it to an empty token.
        ensure!(tokens.iter().all(|token| !token.is_empty()), "--token is empty; give a token, or leave the flag out");
        ensure!(
            tokens.iter().all(|token| token.bytes().all(|byte| byte.is_ascii_graphic())),
            "--token cannot be sent in a header; use ASCII letters, digits and punctuation, with no space"
        );
        Ok(Self(tokens.to_vec()))
    }

    pub fn admit(&self, headers: &HeaderMap) -> bool {
        if self.0.is_empty() {
            return true;
        }
        let bearer = headers.get(AUTHORIZATION).and_then(|value| {
            let (scheme, token) = value.as_bytes().split_at_checked("Bearer ".len())?;
            scheme.eq_ignore_ascii_case(b"Bearer ").then_some(token.trim_ascii())
        });
        let known = |offered: &[u8]| self.0.iter().any(|token| token.as_bytes().ct_eq(offered).into());
        bearer.is_some_and(known) || headers.get(GATEWAY_HEADER).is_some_and(|value| known(value.as_bytes()))
    }
}
