//! What the bucket holds: an entry for each object under its id, and `head`.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use sha2::{Digest, Sha256};

pub(crate) const STREAM: &str = "KV_weir-rules";
pub(crate) const SUBJECT_PREFIX: &str = "$KV.weir-rules.";
pub(crate) const HEAD: &str = "head";

/// A rule or an override.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Entry {
    pub kind: Kind,
    pub name: String,
    pub created_at: Timestamp,
    /// Absent for what the admin API made.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub resource: Option<Resource>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub shadow_until: Option<Timestamp>,
    pub spec: Box<RawValue>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Kind {
    Rule,
    Override,
}

/// The Kubernetes resource behind an entry: enough to put it back into a wiped database.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Resource {
    pub cluster: String,
    pub namespace: String,
    pub uid: String,
    pub generation: i64,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Revision {
    pub epoch: String,
    pub number: i64,
}

/// Written after the entries of a revision. It says which set is complete.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Head {
    pub revision: Revision,
    /// Tells this revision from one of the same number in a restored database.
    pub stamp: String,
    pub digest: String,
}

/// The hash of one entry, or of a set of them in any order.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Fingerprint([u8; 16]);

impl Fingerprint {
    pub fn of(id: &str, value: &[u8]) -> Self {
        let hash = Sha256::new().chain_update(id).chain_update([0]).chain_update(value).finalize();
        Self(std::array::from_fn(|index| hash[index]))
    }

    /// Adds an entry to a set, or takes it out again.
    pub fn toggle(&mut self, entry: Option<Self>) {
        if let Some(entry) = entry {
            self.0 = std::array::from_fn(|index| self.0[index] ^ entry.0[index]);
        }
    }

    pub fn to_hex(self) -> String {
        format!("{:032x}", u128::from_be_bytes(self.0))
    }
}
