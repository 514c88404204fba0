//! Checks every statement against the schema in a test, so that building needs no database.

/// `concat!` for a whole statement, which the test below then knows of.
macro_rules! sql {
    ($($part:expr),+ $(,)?) => {{
        const TEXT: &str = concat!($($part),+);
        #[cfg(test)]
        #[allow(unsafe_code)]
        #[linkme::distributed_slice($crate::connect::postgres::STATEMENTS)]
        static STATEMENT: (&str, u32, &str) = (file!(), line!(), TEXT);
        TEXT
    }};
}
pub(crate) use sql;

#[cfg(test)]
#[allow(unsafe_code)]
#[linkme::distributed_slice]
pub(crate) static STATEMENTS: [(&str, u32, &str)];

#[cfg(test)]
mod tests {
    use sqlx::{Connection, Executor, PgConnection, SqlSafeStr};

    #[tokio::test]
    async fn postgres_can_prepare_every_statement() {
        let folder = tempfile::tempdir().unwrap();
        let postgres = firstcome_stack::Postgres::start(folder.path(), None).unwrap();
        let mut connection = PgConnection::connect(&postgres.url("postgres")).await.unwrap();
        sqlx::migrate!("./migrations").run(&mut connection).await.unwrap();
        let upload = "CREATE TEMPORARY TABLE upload
            (value text, line bigint, user_id text, issued_at timestamptz, expires_at timestamptz, state text)";
        connection.execute(upload).await.unwrap();

        let mut faults = Vec::new();
        for (file, line, text) in super::STATEMENTS {
            let prepared = connection.prepare(text.into_sql_str()).await;
            faults.extend(prepared.err().map(|error| format!("{file}:{line}: {error}")));
        }

        assert!(super::STATEMENTS.len() > 100 && faults.is_empty(), "{faults:#?}");
    }
}
