//! Creates the schema and the topics, and checks that they fit this program.

use sqlx::migrate::Migrator;
use sqlx::{Connection, Executor, PgConnection};

use super::{Ledger, UNHURRIED};
use crate::connect::kafka::{Kafka, TopicWishes};
use crate::connect::postgres::{connect_once, sql};
use crate::ids::Namespace;
use crate::{Error, Fence, Result, Server, ServerSettings};

const UNDEFINED_TABLE: &str = "42P01";

fn migrator() -> Migrator {
    let mut migrator = sqlx::migrate!("./migrations");
    // A database that a newer release has migrated is no reason to stop during an upgrade.
    migrator.set_ignore_missing(true).set_locking(false);
    migrator
}

/// Safe to repeat, and to run twice at once. The first database of a namespace becomes its writer. Returns what
/// keeps this one from being used, if anything.
pub async fn migrate(settings: &ServerSettings, topics: TopicWishes) -> Result<Option<Fence>> {
    upgrade(settings).await?;
    let kafka = Kafka::new(settings)?;
    let ledger = Ledger::connect(settings, kafka.clone()).await?;
    kafka.create_topics(topics).await?;
    match ledger.check_patiently().await {
        Err(Error::Fenced(fence)) => Ok(Some(fence)),
        checked => checked.map(|()| None),
    }
}

/// The schema alone. Returns the namespace that the database belongs to.
pub(crate) async fn upgrade(settings: &ServerSettings) -> Result<Namespace> {
    // One transaction, with a lock that ends with it: an upgrade is all or nothing, also through a pooler.
    let mut connection = connect_once(settings).await?;
    let mut transaction = connection.begin_with("BEGIN ISOLATION LEVEL READ COMMITTED").await?;
    transaction.execute(UNHURRIED).await?;
    transaction.execute("SELECT pg_advisory_xact_lock(hashtext('firstcome migrate'))").await?;
    migrator().run(&mut *transaction).await.map_err(|error| Server::Postgres.unusable(error))?;
    let namespace = sqlx::query_scalar(sql!(
        "INSERT INTO ledger (namespace) VALUES ($1)
         ON CONFLICT (only_row) DO UPDATE SET namespace = ledger.namespace RETURNING namespace"
    ));
    let namespace = namespace.bind(&settings.namespace).fetch_one(&mut *transaction).await?;
    transaction.commit().await?;
    connection.close().await?;
    Ok(namespace)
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
