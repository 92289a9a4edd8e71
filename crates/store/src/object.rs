use jiff::Timestamp;
use serde::Serialize;
use serde_json::Value;
use serde_json::value::RawValue;
use sha2::{Digest, Sha256};
use sqlx::postgres::PgRow;
use sqlx::types::Json;
use sqlx::{FromRow, Row};
use weir_core::{AttributePolicy, Override, OverrideMeta, OverrideSource, OverrideSpec, Rule, RuleSpec};

use crate::{Error, Result, Store};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    Rule,
    Override,
}

impl Kind {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Rule => "rule",
            Self::Override => "override",
        }
    }

    /// The id of a Kubernetes resource. It is the same in any database, so it outlives a restore.
    pub fn id_of(self, cluster: &str, namespace: &str, name: &str) -> String {
        hex::encode(&Sha256::digest([self.as_str(), cluster, namespace, name].join("\0"))[..16])
    }
}

/// The Kubernetes resource that an object came from.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Resource {
    pub cluster: String,
    pub namespace: String,
    pub uid: String,
    pub generation: i64,
}

/// A stored rule or override. `select * from objects` decodes into it.
#[derive(Clone, Debug)]
pub struct Object {
    pub id: String,
    pub kind: Kind,
    pub domain: String,
    pub name: String,
    /// Left as JSON, so that a field from a newer version of Weir passes through an older one.
    pub spec: Box<RawValue>,
    /// `None` for what the admin API made.
    pub resource: Option<Resource>,
    pub shadow_until: Option<Timestamp>,
    /// Whether an older rule has this name in this domain.
    pub outranked: bool,
    /// Whether limiters get it: false for an outranked rule and for an override that has ended.
    pub published: bool,
    /// Goes up with each edit.
    pub version: i64,
    /// A limiter at this revision or later enforces this version.
    pub revision: i64,
    pub created_at: Timestamp,
    pub created_by: String,
    pub updated_at: Timestamp,
    pub updated_by: String,
}

impl Object {
    pub fn rule_spec(&self) -> Result<RuleSpec> {
        Ok(serde_json::from_str(self.spec.get())?)
    }

    pub fn override_spec(&self) -> Result<OverrideSpec> {
        Ok(serde_json::from_str(self.spec.get())?)
    }

    /// The rule as limiters enforce it. `None` for an override, and for a spec that this version cannot use.
    pub fn to_rule(&self, policy: &AttributePolicy) -> Option<Rule> {
        let rule = Rule::new(&self.name, self.rule_spec().ok()?, policy).ok()?;
        Some(match self.shadow_until {
            Some(until) => rule.with_shadow_until(until),
            None => rule,
        })
    }

    /// The override as limiters enforce it. `None` for a rule, and for a spec that this version cannot use.
    pub fn to_override(&self, policy: &AttributePolicy) -> Option<Override> {
        Override::new(self.override_meta(), self.override_spec().ok()?, policy).ok()
    }

    pub fn override_meta(&self) -> OverrideMeta {
        let source = if self.resource.is_some() { OverrideSource::Kubernetes } else { OverrideSource::Admin };
        OverrideMeta { id: self.id.clone(), name: self.name.clone(), source, created_at: self.created_at }
    }
}

impl FromRow<'_, PgRow> for Object {
    fn from_row(row: &PgRow) -> sqlx::Result<Self> {
        let time = |column| row.try_get(column).map(jiff_sqlx::Timestamp::to_jiff);
        let resource = match row.try_get("cluster")? {
            Some(cluster) => Some(Resource {
                cluster,
                namespace: row.try_get("namespace")?,
                uid: row.try_get("uid")?,
                generation: row.try_get("generation")?,
            }),
            None => None,
        };
        Ok(Self {
            id: row.try_get("id")?,
            kind: if row.try_get::<&str, _>("kind")? == "rule" { Kind::Rule } else { Kind::Override },
            domain: row.try_get("domain")?,
            name: row.try_get("name")?,
            spec: row.try_get::<Json<_>, _>("spec")?.0,
            resource,
            shadow_until: row.try_get::<Option<jiff_sqlx::Timestamp>, _>("shadow_until")?.map(Into::into),
            outranked: row.try_get("outranked")?,
            published: row.try_get("published")?,
            version: row.try_get("version")?,
            revision: row.try_get("revision")?,
            created_at: time("created_at")?,
            created_by: row.try_get("created_by")?,
            updated_at: time("updated_at")?,
            updated_by: row.try_get("updated_by")?,
        })
    }
}

/// An object to create, or to put in place of the one with its id.
#[derive(Clone, Debug)]
pub struct Draft {
    /// Letters, digits and dashes, since it becomes part of a NATS key.
    pub id: String,
    pub kind: Kind,
    pub name: String,
    pub resource: Option<Resource>,
    /// Ignored when the draft edits an object that the admin API made.
    pub created_at: Timestamp,
    /// For the audit log, in place of the change's own actor and reason.
    pub actor: Option<String>,
    pub reason: Option<String>,
    pub(crate) spec: Box<RawValue>,
    pub(crate) starts_at: Option<Timestamp>,
    pub(crate) expires_at: Option<Timestamp>,
}

impl Draft {
    /// `spec` is the `.spec()` of a validated rule or override, in which secret values are digests.
    pub fn new(kind: Kind, id: &str, name: &str, spec: &(impl Serialize + ?Sized)) -> Result<Self> {
        #[derive(serde::Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Period {
            starts_at: Option<Timestamp>,
            expires_at: Option<Timestamp>,
        }

        let spec = serde_json::value::to_raw_value(spec)?;
        // Postgres would refuse it, and with it every other object of the same change.
        if spec.get().replace(r"\\", "").contains(r"\u0000") {
            return Err(Error::Nul);
        }
        // Each object travels as one NATS message, of at most 1 MiB.
        if spec.get().len() > 512 * 1024 {
            return Err(Error::TooLarge);
        }
        let period: Period = serde_json::from_str(spec.get())?;
        let storable = |time: Timestamp| time.max(Timestamp::UNIX_EPOCH);
        Ok(Self {
            id: id.to_owned(),
            kind,
            name: name.to_owned(),
            resource: None,
            created_at: Timestamp::now(),
            actor: None,
            reason: None,
            spec,
            starts_at: period.starts_at.map(storable),
            expires_at: period.expires_at.map(storable),
        })
    }

    /// Whether writing this draft would change nothing.
    pub fn is_stored_as(&self, stored: &Object) -> bool {
        // Postgres writes numbers in its own way: 1e-7 comes back as 0.0000001, which may parse a hair differently.
        fn same(a: &Value, b: &Value) -> bool {
            match (a, b, a.as_f64().zip(b.as_f64())) {
                (Value::Object(a), Value::Object(b), _) => {
                    a.len() == b.len() && a.iter().all(|(key, a)| b.get(key).is_some_and(|b| same(a, b)))
                }
                (.., Some((x, y))) if a.is_f64() || b.is_f64() => (x - y).abs() <= x.abs() * 1e-12,
                _ => a == b,
            }
        }
        let parse = |spec: &RawValue| serde_json::from_str(spec.get()).unwrap_or(Value::Null);
        self.resource == stored.resource && self.name == stored.name && same(&parse(&self.spec), &parse(&stored.spec))
    }
}

impl Store {
    /// The oldest of the published rules that have `adaptive`.
    pub async fn adaptive_rules(&self, most: i64) -> Result<Vec<Object>> {
        let query = "select * from objects where kind = 'rule' and published and not expired and spec ? 'adaptive'
                     order by created_at, id limit $1";
        Ok(sqlx::query_as(query).bind(most).fetch_all(&self.pool).await?)
    }
}
