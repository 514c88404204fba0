//! Reads an audience from the shop's own PostgreSQL. That happens here, so the gateway never runs a caller's SQL.

use std::fs::File;
use std::io::{BufWriter, Seek, Write};

use anyhow::{Context, Result, anyhow, ensure};
use sqlx::{AssertSqlSafe, Connection, PgConnection};

use crate::output::progress_bar;

const PAGE_ROWS: usize = 20_000;

#[derive(clap::Args)]
pub struct Table {
    /// A table of the shop's, not a view, as SQL would name it: members, or shop."Users"
    #[arg(long, requires = "source_url")]
    table: Option<String>,
    /// The shop's database, as postgres://user:password@host/database; it is only read
    #[arg(long, env = "FIRSTCOME_SOURCE_URL", hide_env_values = true)]
    source_url: Option<String>,
    /// A unique column to walk the table by [default: --column]
    #[arg(long, conflicts_with_all = ["file", "users"])]
    key: Option<String>,
    /// Only the rows for which this SQL condition holds
    #[arg(long = "where", conflicts_with_all = ["file", "users"])]
    filter: Option<String>,
}

#[derive(sqlx::FromRow)]
struct Column {
    table: String,
    quoted: String,
    kind: String,
    is_unique: bool,
}

impl Table {
    /// The users as a JSON file, if a table was named.
    pub async fn read(&self, column: &str) -> Result<Option<File>> {
        let (Some(table), Some(url)) = (&self.table, &self.source_url) else { return Ok(None) };
        ensure!(
            url.starts_with("postgres"),
            "--source-url must be PostgreSQL's; from another database, export a CSV file"
        );
        // sqlx repeats its message in its source.
        let connected = PgConnection::connect(url).await;
        let mut connection =
            connected.map_err(|error| anyhow!("cannot reach the shop's database (check --source-url): {error}"))?;
        // One snapshot for all pages, so that rows which come and go meanwhile change nothing.
        let mut snapshot = connection.begin_with("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY").await?;
        self.walk(&mut snapshot, table, column).await.map(Some).map_err(|error| {
            // sqlx adds a line number of PostgreSQL's own source.
            let said =
                error.downcast_ref().and_then(sqlx::Error::as_database_error).map(|error| error.message().to_owned());
            anyhow!("cannot read `{table}`: {}", said.unwrap_or_else(|| error.to_string()))
        })
    }

    async fn walk(&self, connection: &mut PgConnection, table: &str, column: &str) -> Result<File> {
        let key_name = self.key.as_deref().unwrap_or(column);
        let user = describe(connection, table, column).await?.quoted;
        let Column { table, quoted: key, kind, is_unique } = describe(connection, table, key_name).await?;
        ensure!(
            is_unique,
            "`{key_name}` has no unique index of its own, so pages could skip rows; name such a column with --key"
        );
        let rows = format!("FROM {table} WHERE ({}\n)", self.filter.as_deref().unwrap_or("true"));
        let unnamed = format!("SELECT {rows} AND ({key} IS NULL OR {user} IS NULL) LIMIT 1");
        let unnamed = sqlx::query(AssertSqlSafe(unnamed)).fetch_optional(&mut *connection).await?;
        ensure!(unnamed.is_none(), "some rows have NULL in `{column}` or `{key_name}`; leave them out with --where");

        let (mut file, bar) = (BufWriter::new(tempfile::tempfile()?), progress_bar("Rows", 0));
        let (mut last, mut separator) = (None::<String>, r#"{"user_ids":["#);
        loop {
            let after = if last.is_some() { format!("{key} > $1::{kind}") } else { "$1::text IS NULL".into() };
            let page = format!(
                r#"SELECT {key}::text AS " key", {user}::text AS " user" {rows} AND {after} ORDER BY {key} LIMIT {PAGE_ROWS}"#
            );
            let page: Vec<(String, String)> =
                sqlx::query_as(AssertSqlSafe(page)).bind(&last).fetch_all(&mut *connection).await?;
            let Some((last_key, _)) = page.last() else { break };
            last = Some(last_key.clone());
            for (_, user) in &page {
                file.write_all(std::mem::replace(&mut separator, ",\n").as_bytes())?;
                serde_json::to_writer(&mut file, user)?;
            }
            bar.inc_length(page.len() as u64);
            bar.inc(page.len() as u64);
        }
        bar.finish_and_clear();
        ensure!(last.is_some(), "no row matches");
        file.write_all(b"]}")?;
        file.rewind()?;
        Ok(file.into_inner()?)
    }
}

async fn describe(connection: &mut PgConnection, table: &str, column: &str) -> Result<Column> {
    let described = sqlx::query_as(
        r#"SELECT attrelid::regclass::text AS "table", quote_ident(attname) AS quoted, format_type(atttypid, atttypmod) AS kind,
                  EXISTS (SELECT FROM pg_index WHERE indrelid = attrelid AND indisunique AND indisvalid
                          AND indnkeyatts = 1 AND indkey[0] = attnum AND indpred IS NULL) AS is_unique
           FROM pg_attribute WHERE attrelid = $1::regclass AND attname = $2 AND NOT attisdropped"#,
    );
    described
        .bind(table)
        .bind(column)
        .fetch_optional(connection)
        .await?
        .with_context(|| format!("it has no column `{column}`"))
}
