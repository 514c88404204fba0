//! Creates the schema and the topics, and checks that they fit this program.

use sqlx::migrate::Migrator;
use sqlx::{Connection, PgConnection};

use crate::connect::kafka::{Kafka, TopicWishes};
use crate::connect::postgres::{connect_once, sql};
use crate::ids::Namespace;
use crate::{Error, Result, Server, ServerSettings};

const UNDEFINED_TABLE: &str = "42P01";

fn migrator() -> Migrator {
    let mut migrator = sqlx::migrate!("./migrations");
    // A database that a newer release has migrated is no reason to stop during an upgrade.
    migrator.set_ignore_missing(true);
    migrator
}

/// Safe to repeat, and to run twice at once.
pub async fn migrate(settings: &ServerSettings, topics: TopicWishes) -> Result<()> {
    // Its own connection, because the migrator keeps its lock after an error.
    let mut connection = connect_once(settings).await?;
    migrator().run(&mut connection).await.map_err(|error| Server::Postgres.unusable(error))?;
    sqlx::query(sql!("INSERT INTO ledger (namespace) VALUES ($1) ON CONFLICT DO NOTHING"))
        .bind(&settings.namespace)
        .execute(&mut connection)
        .await?;
    check(&mut connection, &settings.namespace).await?;
    connection.close().await?;
    Kafka::new(settings)?.create_topics(topics).await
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
            "this database belongs to the namespace `{owner}`, but FIRSTCOME_NAMESPACE is `{namespace}`"
        ))),
        Some((Some(version), _)) if version >= needed => Ok(version),
        _ => Err(Error::NotReady("the schema in PostgreSQL is missing or old: run `firstcome migrate`".into())),
    }
}
