//! Flags and values that several commands share.

use std::path::Path;

use clap::Args;
use jiff::Timestamp;
use weir_core::{AttributePolicy, Attributes, Digest, RuleSet};
use weir_engine::rule_files;
use weir_flags::PolicyFlags;

/// Give these the values that the limiter has.
#[derive(Args)]
#[command(about = None, next_help_heading = "Installation")]
pub struct Policy {
    #[command(flatten)]
    flags: PolicyFlags,
}

impl Policy {
    pub fn get(&self) -> AttributePolicy {
        self.flags.get()
    }

    pub fn load(&self, path: &Path) -> anyhow::Result<RuleSet> {
        Ok(rule_files::load(path, &self.get())?.set)
    }

    /// A secret may be given as its digest, so that no real key need be typed or committed.
    pub fn attributes<'a>(&self, pairs: impl IntoIterator<Item = (&'a String, &'a String)>) -> Attributes<'a> {
        let (policy, mut attributes) = (self.get(), Attributes::default());
        for (name, value) in pairs {
            match Digest::parse(value).filter(|_| policy.is_secret(name)) {
                Some(digest) => attributes.insert_digest(name.as_str(), digest),
                None => attributes.insert_text(name, value),
            }
        }
        attributes
    }
}

pub fn pair(text: &str) -> Result<(String, String), &'static str> {
    let (name, value) = text.split_once('=').filter(|(name, _)| !name.trim().is_empty()).ok_or(
        "write a name, \"=\" and a value, like plan=free; quote one that has a space, like 'route=POST /login'",
    )?;
    Ok((name.trim().to_owned(), value.to_owned()))
}

pub fn time(text: &str) -> Result<Timestamp, &'static str> {
    text.parse().map_err(|_| "use RFC 3339 with a zone, like 2030-06-02T00:00:00Z")
}
