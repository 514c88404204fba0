//! Version 0.1.0 does not say which database writes a namespace, and cannot be stopped through Kafka. So the
//! original is told from a copy by where that version's processes are connected.

use std::time::{Duration, Instant};

use sqlx::PgConnection;

use super::Election;
use crate::connect::kafka::{Kafka, Topic};
use crate::connect::postgres::sql;
use crate::{Error, Result};

/// Above the time for which a worker that was killed stays in its group.
const WORKERS_LEAVE: Duration = Duration::from_secs(10);
const POLL: Duration = Duration::from_millis(250);

/// No later release can run on such a database, so whatever Firstcome is connected to it is 0.1.0.
async fn is_not_upgraded(connection: &mut PgConnection) -> Result<bool> {
    let upgraded =
        sqlx::query(sql!("SELECT FROM pg_attribute WHERE attrelid = to_regclass('ledger') AND attname = 'facts_term'"));
    Ok(upgraded.fetch_optional(connection).await?.is_none())
}

/// Whether processes of that version are using this database.
pub async fn uses(connection: &mut PgConnection) -> Result<bool> {
    let others = sqlx::query(sql!(
        "SELECT FROM pg_stat_activity
         WHERE datname = current_database() AND application_name = 'firstcome' AND pid <> pg_backend_pid() LIMIT 1"
    ));
    Ok(is_not_upgraded(connection).await? && others.fetch_optional(connection).await?.is_some())
}

/// Refuses to upgrade a database while that version's workers serve the namespace from another.
pub async fn refuse_copy(connection: &mut PgConnection, kafka: &Kafka) -> Result<()> {
    let is_in_use = kafka.extent(Topic::Facts).await.is_ok_and(|facts| facts.partitions[0].end > 0);
    if !is_in_use || matches!(Election::new(kafka.clone()).writer().await, Ok(Some(_))) {
        return Ok(());
    }
    let began = Instant::now();
    while is_not_upgraded(connection).await? && !uses(connection).await? && kafka.has_workers().await? {
        if began.elapsed() >= WORKERS_LEAVE {
            return Err(Error::Conflict(format!(
                "workers of version 0.1.0 serve the namespace `{}` from another database. If this one is a copy, give it \
                 its own with `firstcome fork`; if it replaces that one, stop them first",
                kafka.namespace()
            )));
        }
        tokio::time::sleep(POLL).await;
    }
    Ok(())
}
