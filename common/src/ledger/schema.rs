//! Creates the schema and the topics, and checks that they fit this program.

use sqlx::migrate::{MigrateError, Migrator};
use sqlx::{Connection, Executor, PgConnection};

use super::writer::first_release;
use super::{Ledger, UNHURRIED};
use crate::connect::kafka::{Kafka, TopicWishes};
use crate::connect::postgres::{connect_once, sql};
use crate::ids::Namespace;
use crate::{Error, Fence, Result, Server, ServerSettings};

const UNDEFINED_TABLE: &str = "42P01";
const DEADLOCK: &str = "40P01";
const UPGRADE_TRIES: usize = 10;

fn migrator() -> Migrator {
    let mut migrator = sqlx::migrate!("./migrations");
    // A database that a newer release has migrated is no reason to stop during an upgrade.
    migrator.set_ignore_missing(true).set_locking(false);
    migrator
}

/// Safe to repeat, and to run twice at once. The first database of a namespace becomes its writer. Returns what
/// keeps this one from being used, if anything.
pub async fn migrate(settings: &ServerSettings, topics: TopicWishes) -> Result<Option<Fence>> {
    let (mut connection, kafka) = (connect_once(settings).await?, Kafka::new(settings)?);
    first_release::refuse_copy(&mut connection, &kafka).await?;
    connection.close().await?;
    upgrade(settings).await?;
    let ledger = Ledger::connect(settings, kafka.clone()).await?;
    kafka.create_topics(topics).await?;
    match ledger.check_patiently().await {
        Err(Error::Fenced(fence)) => Ok(Some(fence)),
        checked => checked.map(|()| None),
    }
}

/// The schema alone. Processes that were left running can deadlock with it, which only rolls it back.
pub(crate) async fn upgrade(settings: &ServerSettings) -> Result<()> {
    let mut connection = connect_once(settings).await?;
    for _ in 0..UPGRADE_TRIES {
        match try_upgrade(&mut connection, &settings.namespace).await {
            Err(MigrateError::ExecuteMigration(sqlx::Error::Database(error), _))
                if error.code().as_deref() == Some(DEADLOCK) => {}
            upgraded => {
                upgraded.map_err(|error| Server::Postgres.unusable(error))?;
                return Ok(connection.close().await?);
            }
        }
    }
    Err(Error::NotReady("the database is too busy to be upgraded; stop the old gateways and workers first".into()))
}

/// One transaction, with a lock that ends with it: an upgrade is all or nothing, also through a pooler.
async fn try_upgrade(connection: &mut PgConnection, namespace: &Namespace) -> Result<(), MigrateError> {
    let mut transaction = connection.begin_with("BEGIN ISOLATION LEVEL READ COMMITTED").await?;
    transaction.execute(UNHURRIED).await?;
    transaction.execute("SELECT pg_advisory_xact_lock(hashtext('firstcome migrate'))").await?;
    migrator().run(&mut *transaction).await?;
    let first = sqlx::query(sql!("INSERT INTO ledger (namespace) VALUES ($1) ON CONFLICT DO NOTHING"));
    first.bind(namespace).execute(&mut *transaction).await?;
    Ok(transaction.commit().await?)
}

/// The schema's version, if this program can use it under `namespace`.
pub async fn check(connection: &mut PgConnection, namespace: &Namespace) -> Result<i64> {
    let needed = migrator().iter().map(|migration| migration.version).max().unwrap_or(0);
    let found: Option<(Option<i64>, Namespace)> = match sqlx::query_as(sql!(
        "SELECT (SELECT max(version) FROM _sqlx_migrations WHERE success), namespace FROM ledger"
    ))
    .fetch_optional(connection)
    .await
    {
        Err(sqlx::Error::Database(error)) if error.code().as_deref() == Some(UNDEFINED_TABLE) => None,
        found => found?,
    };
    match found {
        // Two namespaces would mean two gates for each campaign.
        Some((_, owner)) if owner != *namespace => Err(Error::NotReady(format!(
            "this database belongs to the namespace `{owner}`, but FIRSTCOME_NAMESPACE is `{namespace}`; to give a \
             copy its own, run `firstcome fork`"
        ))),
        Some((Some(version), _)) if version >= needed => Ok(version),
        _ => Err(Error::NotReady("the schema in PostgreSQL is missing or old: run `firstcome migrate`".into())),
    }
}
