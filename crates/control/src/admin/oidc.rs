//! Single sign-on: OpenID Connect's authorization code flow, with PKCE.

use std::time::Duration;

use anyhow::Context;
use axum::extract::{Query, State};
use axum::http::HeaderMap;
use axum::response::{AppendHeaders, IntoResponse, Redirect, Response};
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use openidconnect::core::{
    CoreAuthenticationFlow, CoreClient, CoreGenderClaim, CoreJsonWebKey, CoreJweContentEncryptionAlgorithm,
    CoreJwsSigningAlgorithm, CoreProviderMetadata,
};
use openidconnect::{
    AdditionalClaims, AuthorizationCode, ClientId, ClientSecret, CsrfToken, EndpointMaybeSet, EndpointNotSet,
    EndpointSet, HttpRequest, HttpResponse, IdToken, IssuerUrl, Nonce, OAuth2TokenResponse, PkceCodeChallenge,
    PkceCodeVerifier, RedirectUrl, Scope, TokenResponse, UserInfoClaims,
};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use url::Url;
use weir_api::admin::Role;
use weir_store::admin::Holder;

use super::Admin;
use super::config::{AdminConfig, OidcConfig};

pub const LOGIN_PATH: &str = "/auth/login";
pub const CALLBACK_PATH: &str = "/auth/callback";
const ATTEMPT_COOKIE: &str = "weir_sign_in";
const ATTEMPT_SECONDS: u32 = 600;

type Client =
    CoreClient<EndpointSet, EndpointNotSet, EndpointNotSet, EndpointNotSet, EndpointMaybeSet, EndpointMaybeSet>;

/// The claims that the standard does not name, among them the groups.
#[derive(Clone, Debug, Serialize, Deserialize)]
struct OtherClaims {
    #[serde(flatten)]
    claims: Map<String, Value>,
}

impl AdditionalClaims for OtherClaims {}

/// A sign-in under way. The browser keeps it, so that those who never finish cost the server nothing.
#[derive(Serialize, Deserialize)]
struct Attempt {
    state: CsrfToken,
    nonce: Nonce,
    verifier: PkceCodeVerifier,
    next: String,
}

pub struct Oidc {
    config: OidcConfig,
    issuer: IssuerUrl,
    client_id: ClientId,
    public_url: Url,
    http: reqwest::Client,
}

impl Oidc {
    pub fn new(config: &AdminConfig) -> anyhow::Result<Option<Self>> {
        let (Some(issuer), Some(client_id), Some(public_url)) =
            (&config.oidc.oidc_issuer, &config.oidc.oidc_client_id, &config.public_url)
        else {
            return Ok(None);
        };
        let issuer = IssuerUrl::new(issuer.clone()).context("--oidc-issuer is not a URL")?;
        // A redirect could lead the client secret elsewhere.
        let http = weir_api::http_client().redirect(reqwest::redirect::Policy::none());
        Ok(Some(Self {
            config: config.oidc.clone(),
            issuer,
            client_id: ClientId::new(client_id.clone()),
            public_url: public_url.clone(),
            http: http.timeout(Duration::from_secs(10)).build()?,
        }))
    }

    /// Asks the provider each time, so that one that is down at start or changes its keys needs no restart.
    async fn client(&self) -> anyhow::Result<Client> {
        let provider = CoreProviderMetadata::discover_async(self.issuer.clone(), &self.sender()).await?;
        let secret = self.config.oidc_client_secret.clone().map(ClientSecret::new);
        let callback = RedirectUrl::from_url(self.public_url.join(CALLBACK_PATH)?);
        Ok(CoreClient::from_provider_metadata(provider, self.client_id.clone(), secret).set_redirect_uri(callback))
    }

    fn sender(
        &self,
    ) -> impl Fn(HttpRequest) -> futures::future::BoxFuture<'static, reqwest::Result<HttpResponse>> + use<> {
        let http = self.http.clone();
        move |request| {
            let http = http.clone();
            Box::pin(async move {
                let answer = http.execute(request.try_into()?).await?;
                let mut response = HttpResponse::default();
                (*response.status_mut(), *response.headers_mut()) = (answer.status(), answer.headers().clone());
                *response.body_mut() = answer.bytes().await?.into();
                Ok(response)
            })
        }
    }

    async fn begin(&self, next: &str) -> anyhow::Result<(Url, Attempt)> {
        let (challenge, verifier) = PkceCodeChallenge::new_random_sha256();
        let client = self.client().await?;
        let (url, state, nonce) = client
            .authorize_url(CoreAuthenticationFlow::AuthorizationCode, CsrfToken::new_random, Nonce::new_random)
            .add_scopes(self.config.oidc_scopes.iter().cloned().map(Scope::new))
            .set_pkce_challenge(challenge)
            .url();
        Ok((url, Attempt { state, nonce, verifier, next: next.to_owned() }))
    }

    /// The person's name, and their role if their groups give them one.
    async fn finish(&self, code: String, attempt: Attempt) -> anyhow::Result<(String, Option<Role>)> {
        let (client, send) = (self.client().await?, self.sender());
        let exchange = client.exchange_code(AuthorizationCode::new(code))?.set_pkce_verifier(attempt.verifier);
        let tokens = exchange.request_async(&send).await?;
        let token: IdToken<OtherClaims, CoreGenderClaim, CoreJweContentEncryptionAlgorithm, CoreJwsSigningAlgorithm> =
            tokens.id_token().context("the provider sent no ID token")?.to_string().parse()?;
        let verified = token.claims::<CoreJsonWebKey, _>(&client.id_token_verifier(), &attempt.nonce)?;
        let mut claims = serde_json::to_value(verified)?;
        if claims.get(&self.config.oidc_groups_claim).is_none() && client.user_info_url().is_some() {
            let request = client.user_info(tokens.access_token().clone(), Some(verified.subject().clone()))?;
            let info: UserInfoClaims<OtherClaims, CoreGenderClaim> = request.request_async(&send).await?;
            if let (Some(claims), Value::Object(info)) = (claims.as_object_mut(), serde_json::to_value(info)?) {
                claims.extend(info);
            }
        }
        // An address that the provider calls unverified could be anybody's, and the audit log would repeat it.
        let email = claims["email"].as_str().filter(|_| claims["email_verified"] != false);
        let name = email.or(claims["preferred_username"].as_str()).unwrap_or(verified.subject());
        Ok((name.to_owned(), self.role(&claims[&self.config.oidc_groups_claim])))
    }

    fn role(&self, claim: &Value) -> Option<Role> {
        // Some providers send a lone group as text.
        let groups = claim.as_array().map_or(std::slice::from_ref(claim), Vec::as_slice);
        let roles = [
            (Role::Admin, &self.config.oidc_admin_groups),
            (Role::Support, &self.config.oidc_support_groups),
            (Role::Viewer, &self.config.oidc_viewer_groups),
        ];
        let granted =
            |names: &[String]| names.iter().any(|name| !name.is_empty() && groups.iter().any(|group| group == name));
        roles.into_iter().find(|(_, names)| granted(names)).map(|(role, _)| role)
    }
}

/// A page of this site, whatever `next` says.
fn page(site: &Url, next: &str) -> String {
    site.join(next).ok().filter(|url| url.as_str().starts_with(site.as_str())).unwrap_or_else(|| site.clone()).into()
}

#[derive(Deserialize)]
pub struct Login {
    #[serde(default)]
    next: String,
}

#[derive(Deserialize)]
pub struct Callback {
    code: Option<String>,
    state: Option<String>,
}

fn failed(cause: &str) -> Response {
    Redirect::to(&format!("/?signInError={cause}")).into_response()
}

fn provider_failed(error: anyhow::Error) -> Response {
    tracing::warn!(error = format!("{error:#}"), "single sign-on failed");
    failed("provider")
}

pub async fn login(State(admin): State<Admin>, headers: HeaderMap, Query(login): Query<Login>) -> Response {
    let Some(oidc) = &admin.oidc else { return failed("provider") };
    // A browser drops a cookie that is longer than 4 KiB.
    let next = if login.next.len() > 2000 { "/" } else { &login.next };
    match oidc.begin(next).await {
        Ok((url, attempt)) => {
            let attempt = BASE64_URL_SAFE_NO_PAD.encode(serde_json::json!(attempt).to_string());
            let cookie = admin.set_cookie(&headers, ATTEMPT_COOKIE, &attempt, ATTEMPT_SECONDS);
            ([cookie], Redirect::to(url.as_str())).into_response()
        }
        Err(error) => provider_failed(error),
    }
}

pub async fn callback(State(admin): State<Admin>, headers: HeaderMap, Query(callback): Query<Callback>) -> Response {
    let Some(oidc) = &admin.oidc else { return failed("provider") };
    let attempt = admin
        .cookie(&headers, ATTEMPT_COOKIE)
        .and_then(|cookie| serde_json::from_slice::<Attempt>(&BASE64_URL_SAFE_NO_PAD.decode(cookie).ok()?).ok())
        .filter(|attempt| callback.state.as_ref() == Some(attempt.state.secret()));
    let Some(attempt) = attempt else { return failed("expired") };
    let Some(code) = callback.code else { return failed("denied") };
    let page = page(&oidc.public_url, &attempt.next);
    let (name, role) = match oidc.finish(code, attempt).await {
        Ok((name, Some(role))) => (name, role.as_str().to_owned()),
        Ok((name, None)) => {
            tracing::info!(name, claim = oidc.config.oidc_groups_claim, "refused a sign-in: no group has a role");
            return failed("noRole");
        }
        Err(error) => return provider_failed(error),
    };
    match admin.start_session(&headers, Holder { name, role, customer: None, token_id: None }).await {
        Ok((_, session)) => {
            let spent = admin.set_cookie(&headers, ATTEMPT_COOKIE, "", 0);
            (AppendHeaders([session, spent]), Redirect::to(&page)).into_response()
        }
        Err(error) => error.into_response(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sign_in_returns_to_no_other_site() {
        let site = Url::parse("https://weir.example/").unwrap();

        assert_eq!(page(&site, "/customer?value=acme"), "https://weir.example/customer?value=acme");
        for next in ["//other.example", r"/\other.example", "https://weir.example.other.example/", "javascript:x", ""] {
            assert_eq!(page(&site, next), "https://weir.example/", "{next}");
        }
    }
}
