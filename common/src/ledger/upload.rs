//! Puts a long list where SQL can sort and compare it.

use futures_util::{Stream, TryStreamExt};
use sqlx::postgres::{PgHasArrayType, PgRow};
use sqlx::{AssertSqlSafe, Decode, Encode, Executor, FromRow, Postgres, Type};

use super::Change;
use crate::Result;
use crate::connect::postgres::sql;

/// It goes with the transaction. A list has only `value`; the other columns are for coupons, whose code that is.
const TABLE: &str = r#"CREATE TEMPORARY TABLE upload (
    value text COLLATE "C", line bigint, user_id text COLLATE "C", issued_at timestamptz, expires_at timestamptz, state text
) ON COMMIT DROP"#;

/// Makes the table `upload`, and lifts the limits that are meant for short transactions.
pub(crate) async fn prepare(change: &mut Change) -> Result<()> {
    change
        .execute(
            "SET LOCAL statement_timeout = '10min'; SET LOCAL idle_in_transaction_session_timeout = '60s';
             SET LOCAL work_mem = '64MB'; SET LOCAL cursor_tuple_fraction = 1;
             SET LOCAL enable_seqscan = on; SET LOCAL enable_hashagg = off",
        )
        .await?;
    Ok(change.execute(TABLE).await.map(drop)?)
}

/// Fills `upload` with a list. Returns how many rows it has.
pub(crate) async fn stage<T>(change: &mut Change, batches: impl Stream<Item = Result<Vec<T>>>) -> Result<i64>
where
    T: for<'q> Encode<'q, Postgres> + Type<Postgres> + PgHasArrayType,
{
    prepare(change).await?;
    let (mut batches, mut rows) = (std::pin::pin!(batches), 0);
    while let Some(values) = batches.try_next().await? {
        rows += values.len() as i64;
        let insert = sqlx::query(sql!("INSERT INTO upload SELECT unnest($1::text[])")).bind(values);
        insert.execute(&mut **change).await?;
    }
    change.execute("ANALYZE upload").await?;
    Ok(rows)
}

/// The next rows of the cursor `uploaded`, until it has none.
pub(crate) async fn fetch<T>(change: &mut Change, most: i64) -> Result<Option<Vec<T>>>
where
    T: for<'r> Decode<'r, Postgres> + Type<Postgres> + Send + Unpin,
{
    Ok(fetch_rows::<(T,)>(change, most).await?.map(|rows| rows.into_iter().map(|(value,)| value).collect()))
}

pub(crate) async fn fetch_rows<T>(change: &mut Change, most: i64) -> Result<Option<Vec<T>>>
where
    T: for<'r> FromRow<'r, PgRow> + Send + Unpin,
{
    let fetch = sqlx::query_as(AssertSqlSafe(format!("FETCH {most} FROM uploaded"))).persistent(false);
    Ok(Some(fetch.fetch_all(&mut **change).await?).filter(|rows| !rows.is_empty()))
}
