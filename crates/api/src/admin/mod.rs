//! The admin API of `weir-control`: its routes, its types and a client.

/// Declares types that travel as JSON, in camelCase and with a schema.
macro_rules! wire {
    ($($item:item)*) => {$(
        #[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize, utoipa::ToSchema)]
        #[serde(rename_all = "camelCase")]
        $item
    )*};
}

/// Declares request bodies. A misspelt field is an error, since ignoring it would do something else than was asked.
macro_rules! requests {
    ($($item:item)*) => {wire! {$(#[serde(deny_unknown_fields)] $item)*}};
}

/// Declares the query parameters of a route.
macro_rules! queries {
    ($($item:item)*) => {$(
        #[derive(Clone, Debug, Default, PartialEq, serde::Serialize, serde::Deserialize, utoipa::IntoParams)]
        #[serde(rename_all = "camelCase", deny_unknown_fields)]
        #[into_params(parameter_in = Query)]
        $item
    )*};
}

mod access;
mod audit;
mod client;
mod common;
mod customers;
mod openapi;
mod overrides;
mod overview;
pub mod routes;
mod rules;
mod usage;

pub use access::*;
pub use audit::*;
pub use client::{AdminClient, AdminError};
pub use common::*;
pub use customers::*;
pub use openapi::openapi;
pub use overrides::*;
pub use overview::*;
pub use rules::*;
pub use usage::*;
