//! Every route and the least role that it needs. The router, the client and the OpenAPI document all read this.

use reqwest::Method;
use weir_core::OverrideSpec;

use super::openapi::{Parameters, Shape, parameters, shape};
use super::*;

pub const PREFIX: &str = "/api/v1";

pub struct Route {
    /// The constant's name, such as `LIST_RULES`.
    pub name: &'static str,
    pub method: Method,
    /// Under [`PREFIX`].
    pub path: &'static str,
    /// `None` needs no credential.
    pub role: Option<Role>,
    pub status: u16,
    pub(super) summary: &'static str,
    pub(super) query: Option<Parameters>,
    pub(super) body: Option<Shape>,
    pub(super) reply: Option<Shape>,
}

macro_rules! optional {
    () => {
        None
    };
    ($value:expr) => {
        Some($value)
    };
}

macro_rules! routes {
    ($(
        #[doc = $summary:literal]
        $name:ident: $method:ident $path:literal $(as $role:ident)? $(, query $query:ident)? $(, body $body:ident)?
            => $status:literal $($reply:ident)?;
    )*) => {
        $(
            #[doc = $summary]
            pub static $name: Route = Route {
                name: stringify!($name),
                method: Method::$method,
                path: $path,
                role: optional!($(Role::$role)?),
                status: $status,
                summary: $summary,
                query: optional!($(parameters::<$query>)?),
                body: optional!($(shape::<$body>)?),
                reply: optional!($(shape::<$reply>)?),
            };
        )*
        pub static ALL: &[&Route] = &[$(&$name),*];
    };
}

routes! {
    /// The ways to sign in.
    GET_SIGN_IN_OPTIONS: GET "/sign-in" => 200 SignInOptions;
    /// Trades a token for a session cookie.
    SIGN_IN: POST "/session", body SignIn => 200 Session;
    /// Who is signed in.
    GET_SESSION: GET "/session" as Viewer => 200 Session;
    /// Ends the session.
    SIGN_OUT: DELETE "/session" as Viewer => 204;

    /// Finds a customer, user, address or API key.
    SEARCH_CUSTOMERS: POST "/customers/search" as Viewer, body CustomerSearch => 200 CustomerMatches;
    /// A subject's limits, what is left now, traffic, overrides and latest denials.
    GET_CUSTOMER: GET "/customers/detail" as Viewer, query CustomerQuery => 200 CustomerDetail;
    /// Resets a counter. One that all callers share needs an admin.
    RESET_COUNTER: POST "/customers/reset" as Support, body ResetCounter => 204;
    /// Which rules apply to a request, and why the others do not.
    EXPLAIN: POST "/explain" as Viewer, body ExplainRequest => 200 Explanation;
    /// Sampled denials.
    LIST_DENIALS: GET "/denials" as Viewer, query DenialQuery => 200 DenialPage;

    /// Overrides from both sources.
    LIST_OVERRIDES: GET "/overrides" as Viewer, query OverrideQuery => 200 OverridePage;
    /// Grants an override.
    CREATE_OVERRIDE: POST "/overrides" as Support, body OverrideSpec => 201 Override;
    /// The limits before and after an override. Its reason may still be empty.
    PREVIEW_OVERRIDE: POST "/overrides/preview" as Support, body OverrideSpec => 200 OverridePreview;
    /// One override. Poll it to follow the rollout.
    GET_OVERRIDE: GET "/overrides/{id}" as Viewer => 200 Override;
    /// Moves an override's end.
    EXTEND_OVERRIDE: POST "/overrides/{id}/extend" as Support, body ExtendOverride => 200 Override;
    /// Ends an override now.
    REVOKE_OVERRIDE: POST "/overrides/{id}/revoke" as Support, body RevokeOverride => 200 Override;

    /// Rules in plain words, with their traffic.
    LIST_RULES: GET "/rules" as Viewer, query RuleQuery => 200 RulePage;
    /// A rule's YAML, traffic, shadow results and history.
    GET_RULE: GET "/rules/{domain}/{name}" as Viewer, query RangeQuery => 200 RuleDetail;
    /// Puts a rule in Shadow for a time.
    SHADOW_RULE: POST "/rules/{domain}/{name}/shadow" as Admin, body ShadowRule => 200 RuleSummary;
    /// Gives a rule its own mode back now.
    UNSHADOW_RULE: POST "/rules/{domain}/{name}/unshadow" as Admin, body Reason => 200 RuleSummary;

    /// Traffic, latency and denials of the whole installation.
    GET_OVERVIEW: GET "/overview" as Viewer, query RangeQuery => 200 Overview;
    /// Each limiter pod's revision, and Redis's health and memory.
    GET_LIMITERS: GET "/limiters" as Viewer => 200 Limiters;

    /// Allowed and denied cost for each customer and rule.
    LIST_USAGE: GET "/usage" as Customer, query UsageQuery => 200 UsagePage;
    /// The same, whole, as CSV that is safe to open in a spreadsheet.
    EXPORT_USAGE: GET "/usage.csv" as Customer, query UsageQuery => 200;
    /// What a customer has left now.
    GET_REMAINING: GET "/usage/remaining" as Customer, query RemainingQuery => 200 RemainingQuota;
    /// Customers who are past 80% of a calendar quota.
    LIST_QUOTAS: GET "/usage/quotas" as Viewer, query QuotaQuery => 200 QuotaPage;

    /// Changes from both sources.
    LIST_AUDIT: GET "/audit" as Viewer, query AuditQuery => 200 AuditPage;
    /// Undoes a change that was made here. It needs the role that making the result directly would.
    REVERT_CHANGE: POST "/audit/{id}/revert" as Support, body Reason => 204;

    /// API tokens, newest first.
    LIST_TOKENS: GET "/tokens" as Admin, query TokenQuery => 200 TokenPage;
    /// Makes an API token.
    CREATE_TOKEN: POST "/tokens" as Admin, body NewToken => 201 CreatedToken;
    /// Revokes a token, and ends the sessions that were made with it.
    REVOKE_TOKEN: DELETE "/tokens/{id}" as Admin => 204;
}
