use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::rule::choices;

/// How regions share a rule's limit.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Regions {
    /// Independent counts alone. Share splits the limit. Home counts in one region's Redis. Synced decides locally
    /// and exchanges usage.
    pub strategy: RegionStrategy,
    /// With Share: each region's percentage of the limit. They add up to 100.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub shares: BTreeMap<String, i64>,
    /// With Home: the region whose Redis counts for all.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub home: Option<String>,
}

choices!(RegionStrategy: Independent, Share, Home, Synced);
