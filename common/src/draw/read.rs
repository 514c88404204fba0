//! What is published of a draw.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::{Draw, RANKS_PER_PAGE, Subject};
use crate::Result;
use crate::connect::postgres::sql;
use crate::ledger::Ledger;
use crate::page::{Page, Paging};

#[derive(Debug, Serialize, Deserialize, JsonSchema, sqlx::FromRow)]
#[schemars(rename = "DrawEntry")]
pub struct Entry {
    pub entry_id: Uuid,
    /// From 1, and `null` until the draw.
    pub rank: Option<i64>,
    /// It got a coupon, or an offer of stock.
    pub won: bool,
    /// Its turn for a coupon came, and the ledger refused it.
    pub passed_over: bool,
}

pub async fn draw(ledger: &Ledger, subject: &Subject) -> Result<Draw> {
    Draw::of(ledger.pool()?, subject).await
}

/// By rank or, until there are ranks, by id. A list that began by id goes on so.
pub async fn entries(ledger: &Ledger, subject: &Subject, paging: &Paging) -> Result<Page<Entry>> {
    let (draw, after) = (Draw::of(ledger.pool()?, subject).await?, paging.after::<(Option<i64>, Uuid)>()?);
    let entries = match after {
        None if draw.is_ranked => ranked(ledger, &draw, 0, paging.fetch()).await?,
        Some((Some(rank), _)) => ranked(ledger, &draw, rank.clamp(0, draw.entries), paging.fetch()).await?,
        _ => {
            let by_id = sqlx::query_as(sql!(
                "SELECT id AS entry_id, NULL::bigint AS rank, false AS won, false AS passed_over FROM draw_entries
                 WHERE draw = $1 AND id > $2 ORDER BY id LIMIT $3"
            ));
            by_id.bind(draw.id).bind(after.unwrap_or_default().1).bind(paging.fetch()).fetch_all(ledger.pool()?).await?
        }
    };
    Ok(paging.page(entries, |entry| (entry.rank, entry.entry_id)))
}

async fn ranked(ledger: &Ledger, draw: &Draw, after: i64, most: i64) -> Result<Vec<Entry>> {
    let entries = sqlx::query_as(sql!(
        "SELECT entry_id, rank, outcome IS NOT DISTINCT FROM 'won' AS won, outcome IS NOT DISTINCT FROM 'passed_over' AS passed_over
         FROM (
             SELECT entry_id, page * $4 + place AS rank FROM draw_ranks, unnest(entries) WITH ORDINALITY listed(entry_id, place)
             WHERE draw = $1 AND page BETWEEN $2 / $4 AND ($2 + $3) / $4 AND page * $4 + place BETWEEN $2 + 1 AND $2 + $3
         ) ranks LEFT JOIN LATERAL (
             SELECT outcome FROM draw_entries WHERE rank <= $5 AND draw = $1 AND id = entry_id LIMIT 1
         ) entry ON true ORDER BY rank"
    ));
    let entries = entries.bind(draw.id).bind(after).bind(most).bind(RANKS_PER_PAGE).bind(draw.reached);
    Ok(entries.fetch_all(ledger.pool()?).await?)
}
