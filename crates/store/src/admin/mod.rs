//! What only the admin API reads and writes: credentials, lists of overrides, and the audit log.

mod audit;
mod credentials;
mod overrides;

pub use audit::{AuditFilter, AuditRow};
pub use credentials::{Holder, TokenDraft, TokenRow};
pub use overrides::{OverrideFilter, OverrideRow, Stage};

use jiff::Timestamp;
use sqlx::postgres::PgRow;
use sqlx::{FromRow, Postgres, QueryBuilder};

use crate::{Error, Result, Store};

/// Decodes a nullable time, for `#[sqlx(try_from)]`.
#[derive(sqlx::Type)]
#[sqlx(transparent, no_pg_array)]
pub(crate) struct MaybeTime(Option<jiff_sqlx::Timestamp>);

impl From<MaybeTime> for Option<Timestamp> {
    fn from(time: MaybeTime) -> Self {
        time.0.map(Into::into)
    }
}

/// A `like` pattern for lower-case text that starts with `prefix`.
pub(crate) fn starting_with(prefix: &str) -> String {
    prefix.to_lowercase().replace('\\', r"\\").replace('%', r"\%").replace('_', r"\_") + "%"
}

/// Adds `and <test> <value>` for each value that is given.
pub(crate) fn narrow<const N: usize>(query: &mut QueryBuilder<Postgres>, tests: [(&str, Option<&str>); N]) {
    for (test, value) in tests {
        if let Some(value) = value {
            query.push(" and ").push(test).push(" ").push_bind(value.to_owned());
        }
    }
}

impl Store {
    /// Runs a query whose best plan depends on its values, so that Postgres plans it each time.
    pub(crate) async fn list<T>(&self, mut query: QueryBuilder<Postgres>) -> Result<Vec<T>>
    where
        T: for<'r> FromRow<'r, PgRow> + Send + Unpin,
    {
        Ok(query.build_query_as().persistent(false).fetch_all(&self.pool).await?)
    }
}

impl Error {
    /// Whether Postgres refused a value, such as text with a NUL or a time out of range. Trying again cannot help.
    pub fn is_bad_value(&self) -> bool {
        let Self::Sql(sqlx::Error::Database(error)) = self else { return false };
        error.code().is_some_and(|code| code.starts_with("22") || code.starts_with("54"))
    }
}
