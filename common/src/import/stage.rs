//! Puts a file's rows in the temporary table `upload`.

use aws_lc_rs::digest::{Context, SHA256};
use futures_util::{Stream, TryStreamExt};
use sqlx::Executor;

use super::Row;
use crate::connect::postgres::sql;
use crate::ledger::{Change, upload};
use crate::text::json;
use crate::{Error, Result};

/// Returns a digest of the rows.
pub(super) async fn stage(change: &mut Change, batches: impl Stream<Item = Result<Vec<Row>>>) -> Result<String> {
    upload::prepare(change).await?;
    let (mut batches, mut digest) = (std::pin::pin!(batches), Context::new(&SHA256));
    while let Some(rows) = batches.try_next().await? {
        let (codes, users, issued, expiries, states): (Vec<_>, Vec<_>, Vec<_>, Vec<_>, Vec<_>) = rows
            .iter()
            .map(|row| (&row.code, &row.user_id, row.issued_at, row.expires_at, row.state.as_str()))
            .collect();
        digest.update(json(&(&codes, &users, &issued, &expiries, &states)).as_bytes());
        let insert = sqlx::query(sql!(
            "INSERT INTO upload SELECT unnest($1::text[]), unnest($2::bigint[]), unnest($3::text[]),
                 unnest($4::timestamptz[]), unnest($5::timestamptz[]), unnest($6::text[])"
        ));
        let insert = insert.bind(codes).bind(Vec::from_iter(rows.iter().map(|row| row.line))).bind(users);
        insert.bind(issued).bind(expiries).bind(states).execute(&mut **change).await?;
    }
    change.execute("ANALYZE upload").await?;
    Ok(hex::encode(digest.finish()))
}

pub(super) async fn refuse_contradictions(change: &mut Change) -> Result<()> {
    let first = sqlx::query_as(sql!(
        "SELECT line, value, earlier FROM (
             SELECT line, value, lag(line) OVER same AS earlier,
                    ROW(user_id, issued_at, expires_at, state) AS own, lag(ROW(user_id, issued_at, expires_at, state)) OVER same AS other
             FROM upload WHERE upper(value) IN (SELECT upper(value) FROM upload GROUP BY 1 HAVING count(*) > 1)
             WINDOW same AS (PARTITION BY upper(value) ORDER BY line)
         ) twins WHERE earlier IS NOT NULL AND own::text <> other::text ORDER BY line LIMIT 1"
    ));
    match first.persistent(false).fetch_optional(&mut **change).await? {
        Some::<(i64, String, i64)>((line, code, earlier)) => {
            Err(Error::Invalid(format!("line {line}: the code `{code}` is also on line {earlier}, with other values")))
        }
        None => Ok(()),
    }
}
