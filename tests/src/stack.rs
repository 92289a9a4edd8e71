//! The whole of Weir behind Envoy, from the API server to a demo API.

use crate::limiter::LimiterBuilder;
use crate::{Envoy, Limiter, Plane, Redis, free_port, http};

/// It starts with no rules.
pub struct Stack {
    pub gateway: Envoy,
    pub limiters: Vec<Limiter>,
    pub redis: Redis,
    pub plane: Plane,
}

impl Stack {
    pub async fn start() -> Self {
        Self::around(Plane::start().await, Limiter::builder()).await
    }

    /// Adds Redis, two limiters like `limiter`, the demo API and Envoy.
    pub async fn around(plane: Plane, limiter: LimiterBuilder) -> Self {
        let redis = Redis::start().await;
        let limiters = limiter.nats(&plane.nats.url()).redis(&redis.url()).start_many(2).await;
        let port = free_port();
        let config = include_str!("stack_envoy.yaml")
            .replace("GATEWAY_PORT", &port.to_string())
            .replace("API_PORT", &http::demo_api().await.to_string())
            .replace("FIRST_LIMITER_PORT", &limiters[0].grpc_port.to_string())
            .replace("SECOND_LIMITER_PORT", &limiters[1].grpc_port.to_string());
        Self { gateway: Envoy::start(&config, port).await, limiters, redis, plane }
    }
}
