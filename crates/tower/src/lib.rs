//! Weir in a Rust service: a [`Limiter`] to ask directly, and a layer for axum and tonic.
//!
//! ```no_run
//! use weir_tower::{Check, Limiter};
//!
//! # async fn run() -> Result<(), Box<dyn std::error::Error>> {
//! let limiter = Limiter::in_process("rules.yaml")?;
//!
//! // Every request, by its route and its API key.
//! let layer = limiter.layer(|request, check| {
//!     if let Some(key) = request.headers.get("x-api-key") {
//!         check.set("api_key", key);
//!     }
//! });
//! let app: axum::Router = axum::Router::new().layer(layer);
//!
//! // Or wherever the service knows more.
//! let answer = limiter.check(Check::new().with("phone", "+15550100")).await?;
//! if !answer.allowed() {
//!     println!("try again in {:?}", answer.retry_after());
//! }
//! # Ok(())
//! # }
//! ```

mod answer;
mod body;
mod check;
mod in_process;
mod layer;
mod limiter;
mod refusal;
mod remote;

pub use answer::Answer;
pub use body::ResponseBody;
pub use check::Check;
pub use in_process::InProcess;
pub use layer::{RateLimit, RateLimitLayer, ResponseFuture};
pub use limiter::{Error, Limiter};
pub use remote::{FailMode, Remote};
pub use weir_api::check::{LimiterClient, LimiterError};
pub use weir_core::{AttributePolicy, HeaderStyles};
pub use weir_engine::rule_files::LoadErrors;
pub use weir_engine::{EngineConfig, RedisUrl};
