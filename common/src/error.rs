use std::fmt;
use std::time::Duration;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{0}")]
    Invalid(String),
    #[error("{0}")]
    NotFound(String),
    #[error("{0}")]
    Conflict(String),

    #[error("PostgreSQL: {0}")]
    Postgres(sqlx::Error),
    #[error("Redis: {0}")]
    Redis(redis::RedisError),
    #[error("Kafka: {0}")]
    Kafka(String),
    #[error("{0} did not answer in time")]
    Timeout(Server),
    #[error("cannot use {server} (check {}): {cause}", server.setting())]
    Unusable { server: Server, cause: String },

    #[error(transparent)]
    Fenced(Fence),
    /// Passes by itself, or with the step that the message names.
    #[error("{0}")]
    NotReady(String),
    /// Stored data that this version cannot go on from.
    #[error("{0}")]
    Unreadable(String),
}

/// Why a database may not be used.
#[derive(Debug, Clone, thiserror::Error)]
pub enum Fence {
    #[error("the ledger is behind the facts in Kafka, as after a restore: run `firstcome replay`")]
    Behind,
    #[error(
        "the namespace `{namespace}` is written by another database{}. If this one is a copy, give it its own with \
         `firstcome fork`; if it replaces that one, run `firstcome replay`",
        address.as_ref().map(|address| format!(", at {address}")).unwrap_or_default()
    )]
    OtherWriter { namespace: String, address: Option<String> },
    #[error("PostgreSQL has restarted or failed over, and waits a few seconds for signs of the earlier server")]
    TakingOver,
}

impl Error {
    /// The server that failed, if one did.
    pub fn server(&self) -> Option<Server> {
        match self {
            Self::Postgres(_) => Some(Server::Postgres),
            Self::Redis(_) => Some(Server::Redis),
            Self::Kafka(_) => Some(Server::Kafka),
            Self::Timeout(server) | Self::Unusable { server, .. } => Some(*server),
            _ => None,
        }
    }

    pub(crate) fn is_lock_timeout(&self) -> bool {
        matches!(self, Self::Postgres(sqlx::Error::Database(error)) if error.code().is_some_and(|code| code == "55P03"))
    }

    /// Without what a server said, which can name hosts and accounts.
    pub fn in_public(&self) -> String {
        if let Self::Fenced(Fence::OtherWriter { namespace, .. }) = self {
            return Fence::OtherWriter { namespace: namespace.clone(), address: None }.to_string();
        }
        self.server().map_or_else(|| self.to_string(), |server| format!("{server} is unavailable"))
    }
}

// Written out because `#[from]` would also print the cause a second time in an error chain.
impl From<sqlx::Error> for Error {
    fn from(error: sqlx::Error) -> Self {
        Self::Postgres(error)
    }
}

impl From<redis::RedisError> for Error {
    fn from(error: redis::RedisError) -> Self {
        Self::Redis(error)
    }
}

impl From<rdkafka::error::KafkaError> for Error {
    fn from(error: rdkafka::error::KafkaError) -> Self {
        Self::Kafka(error.to_string())
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Server {
    Postgres,
    Redis,
    Kafka,
}

impl Server {
    pub fn setting(self) -> &'static str {
        match self {
            Self::Postgres => "DATABASE_URL",
            Self::Redis => "REDIS_URL",
            Self::Kafka => "KAFKA_BROKERS and KAFKA_PROPERTIES",
        }
    }

    /// Gives up on `work` after `limit`. The server may still carry it out.
    pub async fn within<T, E: Into<Error>>(
        self,
        limit: Duration,
        work: impl Future<Output = Result<T, E>>,
    ) -> Result<T> {
        tokio::time::timeout(limit, work).await.map_err(|_| Error::Timeout(self))?.map_err(Into::into)
    }

    pub(crate) fn unusable(self, cause: impl fmt::Display) -> Error {
        Error::Unusable { server: self, cause: cause.to_string() }
    }
}

impl fmt::Display for Server {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::Postgres => "PostgreSQL",
            Self::Redis => "Redis",
            Self::Kafka => "Kafka",
        })
    }
}

/// Does every job, so that one which fails holds up no other, and returns the first failure.
pub(crate) async fn despite_failures<T>(jobs: Vec<impl Future<Output = Result<T>>>) -> Result<()> {
    let mut outcome = Ok(());
    for job in jobs {
        outcome = outcome.and(job.await.map(drop));
    }
    outcome
}
