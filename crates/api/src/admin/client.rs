//! A client of the admin API that signs in with a token.

use std::time::Duration;

use reqwest::{RequestBuilder, Response, Url};
use serde::de::DeserializeOwned;
use weir_core::OverrideSpec;

use super::routes::{self, PREFIX, Route};
use super::*;

const TIMEOUT: Duration = Duration::from_secs(30);

#[derive(Debug, thiserror::Error)]
pub enum AdminError {
    #[error("{0:?} is not a URL of weir-control; give one like http://127.0.0.1:8090")]
    Url(String),
    /// weir-control said no.
    #[error("{}", .0.detail)]
    Refused(ApiProblem),
    #[error("the answer ({0}) is not weir-control's; check the URL")]
    Unexpected(reqwest::StatusCode),
    #[error("cannot reach weir-control")]
    Transport(#[from] reqwest::Error),
}

type Result<T> = std::result::Result<T, AdminError>;

#[derive(Clone)]
pub struct AdminClient {
    http: reqwest::Client,
    base: Url,
    token: String,
}

impl AdminClient {
    /// `url` is where weir-control serves its UI.
    pub fn new(url: &str, token: &str) -> Result<Self> {
        let base = Url::parse(&format!("{}{PREFIX}", url.trim().trim_end_matches('/')))
            .ok()
            .filter(|base| matches!(base.scheme(), "http" | "https"))
            .ok_or_else(|| AdminError::Url(url.to_owned()))?;
        let http = crate::http_client().connect_timeout(TIMEOUT).read_timeout(TIMEOUT).build()?;
        Ok(Self { http, base, token: token.trim().to_owned() })
    }

    /// A request to any route. `values` fill the `{}` parts of its path, in order.
    pub fn request(&self, route: &Route, values: &[&str]) -> RequestBuilder {
        let mut values = values.iter().copied();
        let parts = route.path.split('/').skip(1);
        let mut url = self.base.clone();
        url.path_segments_mut()
            .expect("an HTTP URL has a path")
            .extend(parts.map(|part| if part.starts_with('{') { values.next().unwrap_or(part) } else { part }));
        self.http.request(route.method.clone(), url).bearer_auth(&self.token)
    }

    pub async fn session(&self) -> Result<Session> {
        read(self.request(&routes::GET_SESSION, &[])).await
    }

    pub async fn search_customers(&self, query: &str) -> Result<CustomerMatches> {
        read(self.request(&routes::SEARCH_CUSTOMERS, &[]).json(&CustomerSearch { query: query.to_owned() })).await
    }

    pub async fn customer(&self, query: &CustomerQuery) -> Result<CustomerDetail> {
        read(self.request(&routes::GET_CUSTOMER, &[]).query(query)).await
    }

    pub async fn reset_counter(&self, reset: &ResetCounter) -> Result<()> {
        send(self.request(&routes::RESET_COUNTER, &[]).json(reset)).await.map(drop)
    }

    pub async fn explain(&self, request: &ExplainRequest) -> Result<Explanation> {
        read(self.request(&routes::EXPLAIN, &[]).json(request)).await
    }

    pub async fn denials(&self, query: &DenialQuery) -> Result<DenialPage> {
        read(self.request(&routes::LIST_DENIALS, &[]).query(query)).await
    }

    pub async fn overrides(&self, query: &OverrideQuery) -> Result<OverridePage> {
        read(self.request(&routes::LIST_OVERRIDES, &[]).query(query)).await
    }

    pub async fn get_override(&self, id: &str) -> Result<Override> {
        read(self.request(&routes::GET_OVERRIDE, &[id])).await
    }

    pub async fn create_override(&self, spec: &OverrideSpec) -> Result<Override> {
        read(self.request(&routes::CREATE_OVERRIDE, &[]).json(spec)).await
    }

    pub async fn preview_override(&self, spec: &OverrideSpec) -> Result<OverridePreview> {
        read(self.request(&routes::PREVIEW_OVERRIDE, &[]).json(spec)).await
    }

    pub async fn extend_override(&self, id: &str, extend: &ExtendOverride) -> Result<Override> {
        read(self.request(&routes::EXTEND_OVERRIDE, &[id]).json(extend)).await
    }

    pub async fn revoke_override(&self, id: &str, revoke: &RevokeOverride) -> Result<Override> {
        read(self.request(&routes::REVOKE_OVERRIDE, &[id]).json(revoke)).await
    }

    pub async fn rules(&self, query: &RuleQuery) -> Result<RulePage> {
        read(self.request(&routes::LIST_RULES, &[]).query(query)).await
    }

    pub async fn rule(&self, domain: &str, name: &str) -> Result<RuleDetail> {
        read(self.request(&routes::GET_RULE, &[domain, name])).await
    }

    pub async fn shadow_rule(&self, domain: &str, name: &str, shadow: &ShadowRule) -> Result<RuleSummary> {
        read(self.request(&routes::SHADOW_RULE, &[domain, name]).json(shadow)).await
    }

    pub async fn overview(&self, range: Range) -> Result<Overview> {
        read(self.request(&routes::GET_OVERVIEW, &[]).query(&RangeQuery { range: Some(range) })).await
    }

    pub async fn limiters(&self) -> Result<Limiters> {
        read(self.request(&routes::GET_LIMITERS, &[])).await
    }

    pub async fn usage(&self, query: &UsageQuery) -> Result<UsagePage> {
        read(self.request(&routes::LIST_USAGE, &[]).query(query)).await
    }

    pub async fn usage_csv(&self, query: &UsageQuery) -> Result<String> {
        Ok(send(self.request(&routes::EXPORT_USAGE, &[]).query(query)).await?.text().await?)
    }

    pub async fn remaining(&self, query: &RemainingQuery) -> Result<RemainingQuota> {
        read(self.request(&routes::GET_REMAINING, &[]).query(query)).await
    }

    pub async fn quotas(&self, query: &QuotaQuery) -> Result<QuotaPage> {
        read(self.request(&routes::LIST_QUOTAS, &[]).query(query)).await
    }

    pub async fn audit(&self, query: &AuditQuery) -> Result<AuditPage> {
        read(self.request(&routes::LIST_AUDIT, &[]).query(query)).await
    }

    pub async fn revert(&self, entry: i64, reason: &str) -> Result<()> {
        let request = self.request(&routes::REVERT_CHANGE, &[&entry.to_string()]);
        send(request.json(&Reason { reason: reason.to_owned() })).await.map(drop)
    }

    pub async fn create_token(&self, token: &NewToken) -> Result<CreatedToken> {
        read(self.request(&routes::CREATE_TOKEN, &[]).json(token)).await
    }

    pub async fn revoke_token(&self, id: i64) -> Result<()> {
        send(self.request(&routes::REVOKE_TOKEN, &[&id.to_string()])).await.map(drop)
    }
}

async fn send(request: RequestBuilder) -> Result<Response> {
    let response = request.send().await?;
    if response.status().is_success() {
        return Ok(response);
    }
    Err(AdminError::Refused(parse(response).await?))
}

async fn read<T: DeserializeOwned>(request: RequestBuilder) -> Result<T> {
    parse(send(request).await?).await
}

async fn parse<T: DeserializeOwned>(response: Response) -> Result<T> {
    let status = response.status();
    serde_json::from_slice(&response.bytes().await?).map_err(|_| AdminError::Unexpected(status))
}
