pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("the Postgres URL is not valid ({0}); write it like postgres://user:password@host:5432/weir")]
    Url(String),
    #[error("Postgres: {0}")]
    Sql(#[from] sqlx::Error),
    #[error("cannot migrate Postgres: {0}")]
    Migrate(#[from] sqlx::migrate::MigrateError),
    #[error("a stored spec cannot be read by this version of Weir: {0}")]
    Spec(#[from] serde_json::Error),
    #[error("spec: some text holds a NUL character; remove it")]
    Nul,
    #[error("spec: it is larger than 512 KiB; shorten its lists of values, or split it")]
    TooLarge,
    #[error("it does not exist, or has been removed")]
    NotFound,
    #[error(
        "another cluster already writes to this Postgres as {0:?}; give this one its own --cluster name, \
         or, if it replaces the other, run `weir-operator release-cluster {0}`"
    )]
    ClusterTaken(String),
}

impl Error {
    /// Whether the tables are gone, as after the database was wiped.
    pub fn is_missing_table(&self) -> bool {
        matches!(self, Self::Sql(sqlx::Error::Database(error)) if error.code().as_deref() == Some("42P01"))
    }
}
