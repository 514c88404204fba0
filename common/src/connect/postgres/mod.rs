//! Connections to PostgreSQL.

mod bundle;
mod statements;

use std::str::FromStr;
use std::time::Duration;

use sqlx::postgres::{PgConnectOptions, PgPoolOptions};
use sqlx::{AssertSqlSafe, ConnectOptions, Connection, Executor, PgConnection, PgPool, Row};
use tokio::time::timeout;

#[cfg(test)]
pub(crate) use self::statements::STATEMENTS;
pub(crate) use self::statements::sql;
use super::ServerSettings;
use crate::{Error, Result, Server};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(3);
const STATEMENT_CACHE: usize = 200;
/// A connection that was in use this recently is trusted without a ping.
const PING_AFTER_IDLE: Duration = Duration::from_millis(500);
/// A drop makes a table large within seconds, long before the planner hears of it. Every query here has an
/// index to follow, so plans that only suit a small table are ruled out. Nothing but speed depends on this.
const PLANNER: &str = "SET enable_seqscan = off; SET enable_bitmapscan = off; SET jit = off";
/// A caller that gives up cannot cancel its statement, which would keep a server process for as long as it waits.
const LOCK_WAIT: &str = "SET lock_timeout = '2s'";

pub async fn connect_once(settings: &ServerSettings) -> Result<PgConnection> {
    let connect = async {
        let mut connection = options(settings).await?.connect().await?;
        refuse_mixed_statements(&mut connection).await.map(|()| connection)
    };
    Server::Postgres.within(CONNECT_TIMEOUT, connect).await.map_err(|error| match error {
        Error::Postgres(cause) => Server::Postgres.unusable(cause),
        unusable @ Error::Unusable { .. } => unusable,
        other => Server::Postgres.unusable(other),
    })
}

pub(crate) async fn options(settings: &ServerSettings) -> Result<PgConnectOptions> {
    let options =
        PgConnectOptions::from_str(&settings.database_url).map_err(|error| Server::Postgres.unusable(error))?;
    // Without a cache, statements have no names, and a pooler would run one client's for another.
    let options = options.statement_cache_capacity(STATEMENT_CACHE).application_name("firstcome");
    bundle::with_the_servers_root(options.extra_float_digits(None).disable_statement_logging()).await
}

/// For a connection that has prepared nothing yet.
pub(crate) async fn refuse_mixed_statements(connection: &mut PgConnection) -> Result<()> {
    match connection.fetch_optional("SELECT FROM pg_prepared_statements WHERE name LIKE 'sqlx%'").await? {
        None => Ok(()),
        Some(_) => Err(Server::Postgres.unusable(
            "a pooler mixes up its clients' prepared statements. Use PgBouncer 1.21 or later with \
             max_prepared_statements=200, its session mode, or PostgreSQL itself",
        )),
    }
}

pub(crate) fn pool(options: PgConnectOptions, connections: u32) -> PgPool {
    PgPoolOptions::new()
        .max_connections(connections)
        .acquire_timeout(CONNECT_TIMEOUT)
        .test_before_acquire(false)
        .after_connect(|connection, _| {
            Box::pin(async move { connection.execute(AssertSqlSafe([PLANNER, LOCK_WAIT].join(";"))).await.map(drop) })
        })
        .before_acquire(|connection, age| {
            Box::pin(async move { Ok(age.idle_for < PING_AFTER_IDLE || connection.ping().await.is_ok()) })
        })
        // The pool's own ping has no time-out, so a server that vanished would keep its places for ever. And a
        // connection that led to a standby during a failover must not be kept.
        .after_release(|connection, _| {
            Box::pin(async move {
                timeout(CONNECT_TIMEOUT, is_writable(connection)).await.map_err(|_| sqlx::Error::PoolTimedOut)?
            })
        })
        .connect_lazy_with(options)
}

pub(crate) async fn is_writable(connection: &mut PgConnection) -> sqlx::Result<bool> {
    Ok(connection.fetch_one("SHOW transaction_read_only").await?.try_get::<&str, _>(0)? == "off")
}

/// As `host:port/database`.
pub(crate) fn address(pool: &PgPool) -> String {
    let options = pool.connect_options();
    let host = options.get_socket().map_or(options.get_host().to_lowercase(), |folder| folder.display().to_string());
    format!("{host}:{}/{}", options.get_port(), options.get_database().unwrap_or(options.get_username()))
}
