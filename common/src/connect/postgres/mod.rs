//! Connections to PostgreSQL.

mod statements;

use std::str::FromStr;
use std::time::Duration;

use sqlx::postgres::{PgConnectOptions, PgPoolOptions};
use sqlx::{ConnectOptions, Connection, Executor, PgConnection, PgPool};

#[cfg(test)]
pub(crate) use self::statements::STATEMENTS;
pub(crate) use self::statements::sql;
use super::ServerSettings;
use crate::{Error, Result, Server};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(3);
/// A connection that was in use this recently is trusted without a ping.
const PING_AFTER_IDLE: Duration = Duration::from_millis(500);
/// A drop makes a table large within seconds, long before the planner hears of it. Every query here has an
/// index to follow, so plans that only suit a small table are ruled out. Nothing but speed depends on this.
const PLANNER: &str = "SET enable_seqscan = off; SET enable_bitmapscan = off; SET jit = off";

pub async fn connect_once(settings: &ServerSettings) -> Result<PgConnection> {
    Server::Postgres.within(CONNECT_TIMEOUT, options(settings)?.connect()).await.map_err(|error| match error {
        Error::Postgres(cause) => Server::Postgres.unusable(cause),
        other => Server::Postgres.unusable(other),
    })
}

pub(crate) fn options(settings: &ServerSettings) -> Result<PgConnectOptions> {
    let options =
        PgConnectOptions::from_str(&settings.database_url).map_err(|error| Server::Postgres.unusable(error))?;
    Ok(options.application_name("firstcome").extra_float_digits(None).disable_statement_logging())
}

pub(crate) fn pool(options: PgConnectOptions, connections: u32) -> PgPool {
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
