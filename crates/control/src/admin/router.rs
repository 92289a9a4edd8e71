//! Which handler serves each route, and the headers that every response gets.

use std::time::Duration;

use axum::Router;
use axum::extract::{DefaultBodyLimit, Request};
use axum::handler::Handler;
use axum::http::{HeaderValue, StatusCode, header};
use axum::middleware::{Next, from_fn, from_fn_with_state};
use axum::response::Response;
use axum::routing::{MethodFilter, get, on};
use weir_api::admin::routes::{self, Route};

use super::error::{Error, Result};
use super::*;

const MAX_BODY_BYTES: usize = 256 << 10;
const DEADLINE: Duration = Duration::from_secs(20);

/// Everything comes from this site's own files: nothing inline, and nothing from another host.
const CONTENT_SECURITY_POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; \
    img-src 'self'; font-src 'self'; connect-src 'self'; base-uri 'none'; form-action 'self'; \
    frame-ancestors 'none'";

struct Api<'a> {
    admin: &'a Admin,
    router: Router<Admin>,
}

impl Api<'_> {
    /// The only way to add a handler, so none can lack the guard of its route's role.
    fn serve<T: 'static>(self, route: &Route, handler: impl Handler<T, Admin>) -> Self {
        let method = MethodFilter::try_from(route.method.clone()).expect("routes use the usual methods");
        let served = match route.role {
            Some(role) => on(method, handler).route_layer(from_fn_with_state((self.admin.clone(), role), auth::guard)),
            None => on(method, handler),
        };
        Self { router: self.router.route(route.path, served), ..self }
    }
}

impl Admin {
    pub fn router(&self) -> Router {
        let api = Api { admin: self, router: Router::new() }
            .serve(&routes::GET_SIGN_IN_OPTIONS, auth::options)
            .serve(&routes::SIGN_IN, auth::sign_in)
            .serve(&routes::GET_SESSION, auth::session)
            .serve(&routes::SIGN_OUT, auth::sign_out)
            .serve(&routes::SEARCH_CUSTOMERS, subjects::search)
            .serve(&routes::GET_CUSTOMER, customers::detail)
            .serve(&routes::RESET_COUNTER, counters::reset)
            .serve(&routes::EXPLAIN, explain::explain)
            .serve(&routes::LIST_DENIALS, denials::list)
            .serve(&routes::LIST_OVERRIDES, overrides::list)
            .serve(&routes::CREATE_OVERRIDE, overrides::create)
            .serve(&routes::PREVIEW_OVERRIDE, preview::preview)
            .serve(&routes::GET_OVERRIDE, overrides::get)
            .serve(&routes::EXTEND_OVERRIDE, overrides::extend)
            .serve(&routes::REVOKE_OVERRIDE, overrides::revoke)
            .serve(&routes::LIST_RULES, rules::list)
            .serve(&routes::GET_RULE, rules::detail)
            .serve(&routes::SHADOW_RULE, rules::shadow)
            .serve(&routes::UNSHADOW_RULE, rules::unshadow)
            .serve(&routes::GET_OVERVIEW, overview::overview)
            .serve(&routes::GET_LIMITERS, overview::limiters)
            .serve(&routes::LIST_USAGE, usage::list)
            .serve(&routes::EXPORT_USAGE, usage::export)
            .serve(&routes::GET_REMAINING, customers::remaining)
            .serve(&routes::LIST_QUOTAS, usage::quotas)
            .serve(&routes::LIST_AUDIT, audit::list)
            .serve(&routes::REVERT_CHANGE, audit::revert)
            .serve(&routes::LIST_TOKENS, tokens::list)
            .serve(&routes::CREATE_TOKEN, tokens::create)
            .serve(&routes::REVOKE_TOKEN, tokens::revoke)
            .router
            .fallback(async || Error::not_found("The admin API has no such route. See /api/v1/openapi.json."))
            .method_not_allowed_fallback(async || {
                Error::new(StatusCode::METHOD_NOT_ALLOWED, "This route takes another method.")
            });
        Router::new()
            .route("/api/v1/openapi.json", get(async || axum::Json(weir_api::admin::openapi())))
            .route(oidc::LOGIN_PATH, get(oidc::login))
            .route(oidc::CALLBACK_PATH, get(oidc::callback))
            .nest(routes::PREFIX, api)
            .layer(DefaultBodyLimit::max(MAX_BODY_BYTES))
            .layer(from_fn(within_deadline))
            .with_state(self.clone())
    }
}

async fn within_deadline(request: Request, next: Next) -> Result<Response> {
    let late = "The request took too long. If it was a change, see the audit log for whether it was made.";
    tokio::time::timeout(DEADLINE, next.run(request)).await.map_err(|_| Error::unavailable(late))
}

/// Adds the security headers. Only a response that says so itself may be cached.
pub async fn secure(mut response: Response) -> Response {
    for (name, value) in [
        (header::CONTENT_SECURITY_POLICY, CONTENT_SECURITY_POLICY),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::REFERRER_POLICY, "same-origin"),
        (header::CACHE_CONTROL, "no-store"),
    ] {
        response.headers_mut().entry(name).or_insert(HeaderValue::from_static(value));
    }
    response
}
