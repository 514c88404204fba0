//! PostgreSQL, which has the last word: its transactions, and the way of their facts to Kafka.

mod change;
pub mod compacted;
mod fact;
mod guard;
pub mod heartbeat;
pub mod job_lease;
pub(crate) mod outbox;
pub(crate) mod record;
mod rejection;
pub mod relay;
pub mod schema;
pub(crate) mod upload;
pub(crate) mod writer;

use std::sync::Arc;

use sqlx::pool::PoolConnection;
use sqlx::postgres::PgConnectOptions;
use sqlx::{Connection, PgPool, Postgres, Transaction};

pub use self::change::Change;
pub(crate) use self::fact::Fact;
use self::guard::Guard;
pub use self::guard::Incarnation;
pub(crate) use self::guard::require_whole;
pub use self::rejection::Rejection;
pub(crate) use self::rejection::{Groups, apart_from_culprits};
pub use self::writer::Takeover;
use crate::connect::kafka::Kafka;
use crate::connect::postgres::{address, connect_once, is_writable, options, pool, refuse_mixed_statements, sql};
use crate::{Error, Fence, Result, ServerSettings};

/// Apart, so that reads which wait for a lock never keep a hold or a pause from its connection.
const READ_CONNECTIONS: u32 = 4;
const CHANGE_CONNECTIONS: u32 = 8;

/// The limits are local so that a pooler may share the connection. A frozen process loses its locks
/// after the idle limit. An operator's deferred constraint must fail at its row, not at the commit.
const BEGIN: &str = "BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL statement_timeout = '60s'; \
    SET LOCAL lock_timeout = '10s'; SET LOCAL idle_in_transaction_session_timeout = '5s'; \
    SET CONSTRAINTS ALL IMMEDIATE";

/// For a transaction as long as the ledger is large. Its text is the same whatever the server's settings.
pub(crate) const UNHURRIED: &str = "SET LOCAL statement_timeout = 0; SET LOCAL lock_timeout = 0; \
    SET LOCAL idle_in_transaction_session_timeout = '60s'; SET LOCAL enable_seqscan = on; \
    SET LOCAL DateStyle = ISO; SET LOCAL TimeZone = UTC";

#[derive(Clone)]
pub struct Ledger {
    pool: PgPool,
    changes: PgPool,
    guard: Arc<Guard>,
    actor: Option<Arc<str>>,
}

impl Ledger {
    pub async fn connect(settings: &ServerSettings, kafka: Kafka) -> Result<Self> {
        let mut connection = connect_once(settings).await?;
        schema::check(&mut connection, &settings.namespace).await?;
        connection.close().await?;
        Self::open(settings, kafka).await
    }

    /// Whatever its schema and namespace.
    pub(crate) async fn open(settings: &ServerSettings, kafka: Kafka) -> Result<Self> {
        let options = options(settings).await?;
        let (pool, changes) = (pool(options.clone(), READ_CONNECTIONS), pool(options, CHANGE_CONNECTIONS));
        refuse_mixed_statements(&mut *changes.acquire().await?).await?;
        Ok(Self { guard: Arc::new(Guard::new(kafka, pool.clone())), pool, changes, actor: None })
    }

    /// The same ledger through a connection that nothing else can keep busy.
    pub fn with_own_connection(&self) -> Self {
        let pool = pool(PgConnectOptions::clone(&self.pool.connect_options()), 1);
        Self { changes: pool.clone(), pool, ..self.clone() }
    }

    /// The same ledger, whose changes are logged as `actor`'s.
    pub fn acting_for(&self, actor: &str) -> Self {
        Self { actor: Some(actor.into()), ..self.clone() }
    }

    /// Starts a transaction, unless the database is fenced.
    pub async fn change(&self) -> Result<Change> {
        let mut change = Change::new(self.begin_unguarded().await?);
        change.actor = self.actor.clone();
        change.incarnation = Some(self.guard.check(&mut change).await?);
        Ok(change)
    }

    /// For reads, and bookkeeping that is no fact. Refuses if the last check found the database fenced, as its
    /// answers may be old.
    pub fn pool(&self) -> Result<&PgPool> {
        self.guard.fence().map_or(Ok(&self.pool), |fence| Err(Error::Fenced(fence)))
    }

    /// Like [`Ledger::pool`], for a short read that is part of a change's answer.
    pub(crate) fn pool_of_changes(&self) -> Result<&PgPool> {
        self.pool().map(|_| &self.changes)
    }

    /// As `host:port/database`.
    pub(crate) fn address(&self) -> String {
        address(&self.pool)
    }

    /// Like [`Ledger::pool`]. A writer that is being stopped still sends what it has, while its lease lasts.
    fn pool_for_relay(&self) -> Result<&PgPool> {
        if self.guard.last_term().is_some() { Ok(&self.pool) } else { self.pool() }
    }

    async fn change_for_relay(&self) -> Result<Change> {
        if self.guard.last_term().is_some() {
            self.begin_unguarded().await.map(Change::new)
        } else {
            self.change().await
        }
    }

    /// Whether no other database can have taken over, nor will within a moment.
    pub fn holds_writer_lease(&self) -> bool {
        self.guard.leased_term().is_some()
    }

    /// The writer's term, under a lease that lasts.
    pub(crate) async fn term(&self) -> Result<i64> {
        self.check().await?;
        self.guard.term().await
    }

    /// Makes this database the writer of its namespace.
    pub async fn take_over(&self, how: Takeover) -> Result<()> {
        self.guard.take_over(how).await
    }

    /// Who writes `kafka`'s namespace: nobody, this database, or another.
    pub async fn writer_of(&self, kafka: &Kafka) -> Result<Option<Result<(), Fence>>> {
        self.guard.writer_of(kafka.clone()).await
    }

    /// Like [`Ledger::check`], and waits out the takeover that follows a restart.
    pub async fn check_patiently(&self) -> Result<()> {
        loop {
            match self.check().await {
                Err(Error::Fenced(Fence::TakingOver)) => tokio::time::sleep(writer::POLL).await,
                outcome => return outcome.map(drop),
            }
        }
    }

    /// Checks now that this is the primary and that it is not fenced.
    pub async fn check(&self) -> Result<Incarnation> {
        Ok(self.checked_connection().await?.1)
    }

    /// Like [`Ledger::check`], and that it takes writes.
    pub async fn check_writable(&self) -> Result<()> {
        let (mut connection, _) = self.checked_connection().await?;
        let read_only = || Error::NotReady("PostgreSQL is read-only".into());
        is_writable(&mut connection).await?.then_some(()).ok_or_else(read_only)
    }

    pub(crate) async fn checked_connection(&self) -> Result<(PoolConnection<Postgres>, Incarnation)> {
        let mut connection = self.changes.acquire().await?;
        let incarnation = self.guard.check(&mut connection).await?;
        Ok((connection, incarnation))
    }

    /// The newest revision of any campaign, inventory, queue, key or blocked user.
    pub async fn revision(&self) -> Result<i64> {
        Ok(sqlx::query_scalar(sql!("SELECT latest FROM revision")).fetch_one(self.pool()?).await?)
    }

    /// Skips the fence: for replay, fork, and the relay of a writer that is being stopped.
    pub(crate) async fn begin_unguarded(&self) -> Result<Transaction<'static, Postgres>> {
        Ok(self.changes.begin_with(BEGIN).await?)
    }
}
