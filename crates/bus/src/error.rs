pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("the NATS URL is not valid ({0}); write it like nats://user:password@host:4222, or with tls://")]
    Url(String),
    #[error("cannot read the NATS certificates in {}: {cause}", path.display())]
    Certificates { path: std::path::PathBuf, cause: std::io::Error },
    #[error("NATS: {0}")]
    Nats(async_nats::Error),
    #[error("a message is not the JSON that Weir expects: {0}")]
    Json(#[from] serde_json::Error),
}

impl Error {
    pub fn nats(error: impl Into<async_nats::Error>) -> Self {
        Self::Nats(error.into())
    }
}

impl<K> From<async_nats::error::Error<K>> for Error
where
    K: Clone + std::fmt::Debug + std::fmt::Display + PartialEq + Send + Sync + 'static,
{
    fn from(error: async_nats::error::Error<K>) -> Self {
        Self::nats(error)
    }
}
