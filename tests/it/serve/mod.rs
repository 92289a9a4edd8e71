//! `weir serve`, through the real binary.

mod bad_input;
pub mod clients;
mod connections;
mod ext_authz;
mod forward_auth;
mod json_api;
mod observability;
mod ratelimit_service;
mod security;
pub mod wire;

use weir_tests::Limiter;
use weir_tests::limiter::LimiterBuilder;

/// A manifest. `spec` is the inside of a YAML flow mapping.
pub fn rule(name: &str, spec: &str) -> String {
    format!("---\napiVersion: weir.dev/v1alpha1\nkind: RateLimitRule\nmetadata: {{name: {name}}}\nspec: {{{spec}}}\n")
}

/// A bucket that refills too slowly for a test to notice.
pub fn daily(name: &str, limit: u64, spec: &str) -> String {
    rule(name, &format!("algorithm: TokenBucket, limit: {limit}, window: 1d, {spec}"))
}

pub fn limiter(rules: &[String]) -> LimiterBuilder {
    Limiter::builder().rules(&rules.concat())
}

/// Two a day for each key on the free plan.
pub fn free_plan() -> String {
    daily("free", 2, "match: {plan: free}, key: [api_key]")
}
