//! A waiting list whose first order is drawn.

use serde::{Deserialize, Serialize};
use sqlx::PgConnection;

use super::{List, entries};
use crate::Result;
use crate::connect::postgres::sql;
use crate::draw::RANKS_PER_PAGE;
use crate::ids::{InventoryId, UserId};
use crate::inventory::locked::LockedInventory;
use crate::ledger::{Fact, Ledger, relay};

/// One page of the ranking becomes positions.
#[derive(Serialize, Deserialize)]
pub struct Placed {
    inventory: InventoryId,
    draw: i64,
    page: i64,
}

impl Fact for Placed {
    const KIND: &str = "placed";

    async fn apply(&self, connection: &mut PgConnection) -> Result<()> {
        let place = sqlx::query_scalar(sql!(
            "WITH moved AS (UPDATE draws SET reached = least(entries, ($3 + 1) * $4) WHERE id = $2),
             ranks AS (
                 SELECT $3 * $4 + place AS rank, (
                     SELECT ctid FROM waiting
                     WHERE inventory = $1 AND user_id = (SELECT user_id FROM draw_entries WHERE draw = $2 AND id = ranked)
                 ) AS entry
                 FROM draw_ranks, unnest(entries) WITH ORDINALITY listed(ranked, place) WHERE draw = $2 AND page = $3
             )
             UPDATE waiting SET position = rank FROM ranks WHERE waiting.ctid = entry RETURNING user_id"
        ));
        let place = place.bind(&self.inventory).bind(self.draw).bind(self.page).bind(RANKS_PER_PAGE);
        let users: Vec<UserId> = place.fetch_all(&mut *connection).await?;
        entries::note_wishes(connection, &self.inventory, &Vec::from_iter(&users)).await
    }
}

/// Those that [`advance`] has work in.
pub async fn due(ledger: &Ledger) -> Result<Vec<InventoryId>> {
    let due = sqlx::query_scalar(sql!(
        "SELECT inventories.id FROM draws JOIN inventories ON subject LIKE 'inventories/%' AND inventories.id = substr(subject, 13)
         WHERE state IN ('open', 'drawing') AND (rules -> 'draw' ->> 'closes_at')::timestamptz <= now()"
    ));
    Ok(due.fetch_all(ledger.pool()?).await?)
}

/// Takes a draw as far as it can go now.
pub async fn advance(ledger: &Ledger, id: &InventoryId) -> Result<()> {
    loop {
        relay::flush(ledger).await?;
        let mut locked = LockedInventory::open(ledger, id).await?;
        let (mut draw, now) = (locked.draw().await?, locked.moment.now);
        let terms = locked.moment.inventory.rules.draw.clone().filter(|_| locked.moment.inventory.is_undrawn());
        let goes_on = match terms.filter(|terms| now >= terms.closes_at) {
            None => false,
            Some(terms) if !draw.has_ranking() => {
                draw.step_toward_ranking(&mut locked.change, terms.awaits.is_some()).await?
            }
            Some(_) if draw.reached < draw.entries => {
                let placed = Placed { inventory: id.clone(), draw: draw.id, page: draw.reached / RANKS_PER_PAGE };
                locked.change.record(&placed).await.map(|()| true)?
            }
            Some(_) => {
                locked.set_list(List { last_position: draw.entries, is_undrawn: false, is_unserved: true }).await?;
                draw.finish(&mut locked.change).await.map(|()| false)?
            }
        };
        locked.served(ledger).await?.commit().await?;
        if !goes_on {
            return Ok(());
        }
    }
}

pub async fn take_public_number(ledger: &Ledger, id: &InventoryId, number: &str) -> Result<()> {
    advance(ledger, id).await?;
    let mut locked = LockedInventory::open(ledger, id).await?;
    locked.draw().await?.take_public_number(&mut locked.change, number).await?;
    locked.commit().await?;
    advance(ledger, id).await
}
