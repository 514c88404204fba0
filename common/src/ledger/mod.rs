//! PostgreSQL, which has the last word.

mod change;
mod guard;
mod rejection;
pub mod schema;
pub(crate) mod upload;

use std::str::FromStr;
use std::sync::Arc;
use std::time::Duration;

use sqlx::pool::PoolConnection;
use sqlx::postgres::{PgConnectOptions, PgPoolOptions};
use sqlx::{ConnectOptions, Connection, Executor, PgConnection, PgPool, Postgres, Transaction};

pub use self::change::Change;
use self::guard::Guard;
pub use self::guard::Incarnation;
pub(crate) use self::guard::require_whole;
pub use self::rejection::Rejection;
use crate::connect::kafka::Kafka;
use crate::{Error, Result, Server, ServerSettings};

const MAX_CONNECTIONS: u32 = 10;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(3);
/// A connection that was in use this recently is trusted without a ping.
const PING_AFTER_IDLE: Duration = Duration::from_millis(500);

/// The limits are local so that a pooler may share the connection. A frozen process loses its locks
/// after the idle limit. An operator's deferred constraint must fail at its row, not at the commit.
const BEGIN: &str = "BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL statement_timeout = '60s'; \
    SET LOCAL lock_timeout = '10s'; SET LOCAL idle_in_transaction_session_timeout = '5s'; \
    SET CONSTRAINTS ALL IMMEDIATE";

/// A drop makes a table large within seconds, long before the planner hears of it. Every query here has an
/// index to follow, so plans that only suit a small table are ruled out. Nothing but speed depends on this.
const PLANNER: &str = "SET enable_seqscan = off; SET enable_bitmapscan = off; SET jit = off";

#[derive(Clone)]
pub struct Ledger {
    pool: PgPool,
    guard: Arc<Guard>,
}

impl Ledger {
    pub async fn connect(settings: &ServerSettings, kafka: Kafka) -> Result<Self> {
        let mut connection = connect_once(settings).await?;
        schema::check(&mut connection, &settings.namespace).await?;
        connection.close().await?;
        Ok(Self { pool: pool(options(settings)?, MAX_CONNECTIONS), guard: Arc::new(Guard::new(kafka)) })
    }

    /// The same ledger through a connection that nothing else can keep busy.
    pub fn with_own_connection(&self) -> Self {
        Self { pool: pool(PgConnectOptions::clone(&self.pool.connect_options()), 1), guard: self.guard.clone() }
    }

    /// Starts a transaction, unless the ledger is behind the facts in Kafka.
    pub async fn change(&self) -> Result<Change> {
        let mut transaction = self.begin_unguarded().await?;
        self.guard.check(&mut transaction).await?;
        Ok(Change::new(transaction))
    }

    /// For reads, and bookkeeping that is no fact. Refuses if the last check found the ledger behind, as its
    /// answers would be old.
    pub fn reader(&self) -> Result<&PgPool> {
        if self.is_behind() { Err(Error::Behind) } else { Ok(&self.pool) }
    }

    pub fn is_behind(&self) -> bool {
        self.guard.is_behind()
    }

    /// Checks now that this is the primary and that it is not behind.
    pub async fn check(&self) -> Result<Incarnation> {
        Ok(self.checked_connection().await?.1)
    }

    pub(crate) async fn checked_connection(&self) -> Result<(PoolConnection<Postgres>, Incarnation)> {
        let mut connection = self.pool.acquire().await?;
        let incarnation = self.guard.check(&mut connection).await?;
        Ok((connection, incarnation))
    }

    /// The newest revision of any campaign, inventory, key or block.
    pub async fn revision(&self) -> Result<i64> {
        Ok(sqlx::query_scalar("SELECT latest FROM revision").fetch_one(self.reader()?).await?)
    }

    /// Only replay may write to a ledger that is behind.
    pub(crate) async fn begin_unguarded(&self) -> Result<Transaction<'static, Postgres>> {
        Ok(self.pool.begin_with(BEGIN).await?)
    }
}

pub(crate) async fn connect_once(settings: &ServerSettings) -> Result<PgConnection> {
    Server::Postgres.within(CONNECT_TIMEOUT, options(settings)?.connect()).await.map_err(|error| match error {
        Error::Postgres(cause) => Server::Postgres.unusable(cause),
        other => Server::Postgres.unusable(other),
    })
}

fn options(settings: &ServerSettings) -> Result<PgConnectOptions> {
    let options =
        PgConnectOptions::from_str(&settings.database_url).map_err(|error| Server::Postgres.unusable(error))?;
    Ok(options.application_name("firstcome").extra_float_digits(None).disable_statement_logging())
}

fn pool(options: PgConnectOptions, connections: u32) -> PgPool {
    PgPoolOptions::new()
        .max_connections(connections)
        .acquire_timeout(CONNECT_TIMEOUT)
        .test_before_acquire(false)
        .after_connect(|connection, _| Box::pin(async move { connection.execute(PLANNER).await.map(drop) }))
        .before_acquire(|connection, age| {
            Box::pin(async move { Ok(age.idle_for < PING_AFTER_IDLE || connection.ping().await.is_ok()) })
        })
        // The pool's own ping has no time-out, so a server that vanished would keep its places for ever.
        .after_release(|connection, _| {
            Box::pin(async move {
                let ping = tokio::time::timeout(CONNECT_TIMEOUT, connection.ping()).await;
                ping.map_err(|_| sqlx::Error::PoolTimedOut)?.map(|()| true)
            })
        })
        .connect_lazy_with(options)
}
