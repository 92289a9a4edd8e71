//! Who is asking: bearer tokens, session cookies, CSRF, and the role that each route needs.

use axum::extract::{Request, State};
use axum::http::header::{AUTHORIZATION, COOKIE, HOST, ORIGIN, SET_COOKIE};
use axum::http::{HeaderMap, HeaderName, Method, StatusCode};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use axum::{Extension, Json};
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;
use weir_api::admin::{CSRF_HEADER, Role, Session, SignIn, SignInOptions};
use weir_store::Actor;
use weir_store::admin::Holder;

use super::error::{Error, Result};
use super::input::Body;
use super::{Admin, oidc};

const SESSION_COOKIE: &str = "weir_session";

/// Whoever made the request.
#[derive(Clone)]
pub struct Asker {
    pub name: String,
    pub role: Role,
    /// The one customer that it may read.
    pub customer: Option<String>,
    session: Option<String>,
}

pub type Who = Extension<Asker>;

impl Asker {
    fn new(holder: Holder, session: Option<String>) -> Result<Self> {
        Ok(Self { role: role(&holder.role)?, name: holder.name, customer: holder.customer, session })
    }

    pub fn actor(&self) -> Actor {
        Actor::Admin { name: self.name.clone() }
    }

    /// Derived from the cookie, which no script can read, so it needs no storage and fits no other session.
    fn csrf_token(&self) -> Option<String> {
        self.session.as_ref().map(|secret| BASE64_URL_SAFE_NO_PAD.encode(hash(&format!("csrf {secret}"))))
    }
}

pub fn role(name: &str) -> Result<Role> {
    serde_json::from_value(name.into()).map_err(|_| Error::forbidden("This version of Weir does not know your role."))
}

pub fn new_secret() -> String {
    BASE64_URL_SAFE_NO_PAD.encode(rand::random::<[u8; 32]>())
}

pub fn hash(secret: &str) -> [u8; 32] {
    Sha256::digest(secret).into()
}

fn unknown(detail: &str) -> Error {
    Error::new(StatusCode::UNAUTHORIZED, detail)
}

/// Lets a request through only with the role `least` or a stronger one.
pub async fn guard(State((admin, least)): State<(Admin, Role)>, mut request: Request, next: Next) -> Result<Response> {
    let asker = identify(&admin, request.headers()).await?;
    if let Some(expected) = asker.csrf_token().filter(|_| !matches!(*request.method(), Method::GET | Method::HEAD)) {
        let sent = request.headers().get(CSRF_HEADER).map(|sent| sent.as_bytes()).unwrap_or_default();
        if !bool::from(sent.ct_eq(expected.as_bytes())) {
            return Err(Error::forbidden("The X-CSRF-Token header is missing or out of date. Reload the page."));
        }
    }
    if asker.role < least {
        return Err(Error::forbidden(format!(
            "This needs the role {}; yours is {}.",
            least.as_str(),
            asker.role.as_str()
        )));
    }
    request.extensions_mut().insert(asker);
    Ok(next.run(request).await)
}

async fn identify(admin: &Admin, headers: &HeaderMap) -> Result<Asker> {
    let authorization = headers.get(AUTHORIZATION).and_then(|value| value.to_str().ok()?.split_once(' '));
    let bearer = authorization.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"));
    // The cookie comes first, since a proxy in front may add an Authorization header of its own.
    if let Some(secret) = admin.cookie(headers, SESSION_COOKIE)
        && let Some(holder) = admin.store.session_holder(&hash(secret)).await?
    {
        return Asker::new(holder, Some(secret.to_owned()));
    }
    let (_, token) = bearer.ok_or_else(|| unknown("Sign in, or send Authorization: Bearer with an API token."))?;
    Asker::new(token_holder(admin, token).await?, None)
}

async fn token_holder(admin: &Admin, token: &str) -> Result<Holder> {
    let hash = hash(token.trim());
    if admin.first_token_hash() == Some(hash) {
        // Here as well as at the start, so that it still opens a database that was wiped or restored since.
        admin.store.restore_first_token(&hash).await?;
    }
    admin.store.token_holder(&hash).await?.ok_or_else(|| unknown("That token is unknown, expired or revoked."))
}

impl Admin {
    /// Whether the request came by the public address, and that is HTTPS.
    fn came_by_public_https(&self, request: &HeaderMap) -> bool {
        let public = self.config.public_url.as_ref().filter(|url| url.scheme() == "https");
        public.zip(request.get(HOST)).is_some_and(|(url, host)| host == url.authority())
    }

    pub(super) fn cookie<'a>(&self, request: &'a HeaderMap, name: &str) -> Option<&'a str> {
        let pairs = request.get_all(COOKIE).iter().flat_map(|line| line.as_bytes().split(|&byte| byte == b';'));
        let pairs: Vec<_> = pairs.filter_map(|pair| str::from_utf8(pair).ok()?.trim().split_once('=')).collect();
        // Over HTTPS the name has this prefix, which keeps a neighbouring host from planting the cookie.
        let prefixed = pairs.iter().find(|(found, _)| found.strip_prefix("__Host-") == Some(name));
        let plain = pairs.iter().find(|(found, _)| *found == name).filter(|_| !self.came_by_public_https(request));
        prefixed.or(plain).map(|(_, value)| *value)
    }

    /// A cookie that is `Secure` unless the browser speaks plain HTTP, as through `kubectl port-forward`.
    pub(super) fn set_cookie(
        &self,
        request: &HeaderMap,
        name: &str,
        value: &str,
        seconds: u32,
    ) -> (HeaderName, String) {
        let https = match request.get(ORIGIN).filter(|origin| origin.as_bytes().starts_with(b"http")) {
            Some(origin) => origin.as_bytes().starts_with(b"https:"),
            None => self.config.public_url.as_ref().is_some_and(|url| url.scheme() == "https"),
        };
        let (prefix, secure) = if https { ("__Host-", "; Secure") } else { ("", "") };
        (SET_COOKIE, format!("{prefix}{name}={value}; Path=/; Max-Age={seconds}; HttpOnly; SameSite=Lax{secure}"))
    }

    /// Returns the new session's holder, and the header that gives the browser its cookie.
    pub(super) async fn start_session(
        &self,
        request: &HeaderMap,
        holder: Holder,
    ) -> Result<(Asker, (HeaderName, String))> {
        let (secret, hours) = (new_secret(), self.config.session_hours);
        self.store.start_session(&hash(&secret), &holder, hours.into()).await?;
        tracing::info!(name = holder.name, role = holder.role, "signed in");
        let cookie = self.set_cookie(request, SESSION_COOKIE, &secret, u32::from(hours) * 3600);
        Ok((Asker::new(holder, Some(secret))?, cookie))
    }
}

pub async fn options(State(admin): State<Admin>) -> Json<SignInOptions> {
    // On the public address, since that is where the provider sends the browser back to, with this step's cookie.
    let base = admin.config.public_url.as_ref().filter(|_| admin.oidc.is_some());
    Json(SignInOptions { oidc_url: base.and_then(|base| base.join(oidc::LOGIN_PATH).ok()).map(String::from) })
}

pub async fn sign_in(State(admin): State<Admin>, headers: HeaderMap, Body(body): Body<SignIn>) -> Result<Response> {
    let holder = token_holder(&admin, &body.token).await?;
    if role(&holder.role)? < Role::Viewer {
        return Err(Error::forbidden("A token for one customer reads usage through the API, and cannot sign in."));
    }
    let (asker, cookie) = admin.start_session(&headers, holder).await?;
    Ok(([cookie], session(State(admin), Extension(asker)).await).into_response())
}

pub async fn session(State(admin): State<Admin>, Extension(asker): Who) -> Json<Session> {
    Json(Session {
        csrf_token: asker.csrf_token(),
        name: asker.name,
        role: asker.role,
        caps: (asker.role < Role::Admin).then(|| admin.caps()),
        customer_attribute: admin.policy.customer_attribute.clone(),
        secret_attributes: admin.policy.secret_attributes.clone(),
        paid_plans: admin.config.paid_plans.clone(),
        version: env!("CARGO_PKG_VERSION").to_owned(),
    })
}

pub async fn sign_out(State(admin): State<Admin>, Extension(asker): Who, headers: HeaderMap) -> Result<Response> {
    if let Some(secret) = &asker.session {
        admin.store.end_session(&hash(secret)).await?;
    }
    Ok((StatusCode::NO_CONTENT, [admin.set_cookie(&headers, SESSION_COOKIE, "", 0)]).into_response())
}
