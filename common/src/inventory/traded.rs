//! The fact that writes items and holds.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};
use sqlx::PgConnection;

use super::hold::{Hold, HoldState};
use super::{Item, waiting};
use crate::Result;
use crate::connect::postgres::sql;
use crate::ids::InventoryId;
use crate::ledger::Fact;
use crate::text::{json, words};
use crate::time::Time;

words!(Move {
    Held = "held",
    Offered = "offered",
    Sold = "sold",
    Extended = "extended",
    Confirmed = "confirmed",
    Released = "released",
    Expired = "expired",
    PartlyRefunded = "partly_refunded",
    Refunded = "refunded",
});

impl Move {
    pub(super) fn makes_hold(self) -> bool {
        matches!(self, Self::Held | Self::Offered | Self::Sold)
    }

    pub(super) fn state(self) -> HoldState {
        match self {
            Self::Held | Self::Offered | Self::Extended => HoldState::Held,
            Self::Sold | Self::Confirmed | Self::PartlyRefunded => HoldState::Confirmed,
            Self::Released => HoldState::Released,
            Self::Expired => HoldState::Expired,
            Self::Refunded => HoldState::Refunded,
        }
    }
}

/// Items and holds as they stand after some requests. One fact has both, so no replay can part them.
#[derive(Debug, Serialize, Deserialize)]
pub struct Traded {
    pub inventory: InventoryId,
    pub version: i64,
    pub item_count: i64,
    pub at: Time,
    pub items: Vec<Item>,
    pub moves: Vec<(Move, Hold)>,
}

macro_rules! insert_holds {
    ($on_conflict:literal) => {
        sql!(
            "INSERT INTO holds
                 (inventory, id, created_at, expires_at, user_id, request_key, order_id, state, items, extension_keys, best, refunds)
             SELECT $1, unnest($2::text[]), unnest($3::timestamptz[]), unnest($4::timestamptz[]), unnest($5::text[]),
                    unnest($6::text[]), unnest($7::text[]), unnest($8::text[]), unnest($9::text[])::json,
                    unnest($10::text[])::json, unnest($11::text[])::json, unnest($12::text[])::json ",
            $on_conflict
        )
    };
}

impl Fact for Traded {
    const KIND: &str = "traded";

    async fn apply(&self, connection: &mut PgConnection) -> Result<()> {
        let (ids, quantities, held, sold): (Vec<_>, Vec<_>, Vec<_>, Vec<_>) =
            self.items.iter().map(|item| (&item.id, item.quantity, item.held, item.sold)).collect();
        sqlx::query(sql!(
            "WITH stamped AS (UPDATE inventories SET version = $2, item_count = $3 WHERE id = $1)
             INSERT INTO items SELECT $1, *, $2 FROM unnest($4::text[], $5::bigint[], $6::bigint[], $7::bigint[])
             ON CONFLICT (inventory, id) DO UPDATE
             SET quantity = excluded.quantity, held = excluded.held, sold = excluded.sold, version = $2"
        ))
        .bind(&self.inventory)
        .bind(self.version)
        .bind(self.item_count)
        .bind(ids)
        .bind(quantities)
        .bind(held)
        .bind(sold)
        .execute(&mut *connection)
        .await?;

        let offers = self.moves.iter().filter(|(to, _)| *to == Move::Offered).map(|(_, hold)| hold);
        waiting::note_offers(connection, &self.inventory, Vec::from_iter(offers)).await?;

        let (new, old): (Vec<_>, Vec<_>) = self.moves.iter().partition(|(to, _)| to.makes_hold());
        self.write(connection, insert_holds!(""), new.into_iter().map(|(_, hold)| hold)).await?;
        let latest: HashMap<_, _> = old.into_iter().map(|(_, hold)| (&hold.id, hold)).collect();
        let update = insert_holds!(
            "ON CONFLICT (id) DO UPDATE
             SET state = excluded.state, expires_at = excluded.expires_at, order_id = excluded.order_id,
                 extension_keys = excluded.extension_keys, refunds = excluded.refunds"
        );
        self.write(connection, update, latest.into_values()).await
    }
}

impl Traded {
    fn write<'a>(
        &'a self,
        connection: &'a mut PgConnection,
        statement: &'static str,
        holds: impl Iterator<Item = &'a Hold>,
    ) -> futures_util::future::BoxFuture<'a, Result<()>> {
        let holds: Vec<_> = holds.collect();
        macro_rules! column {
            (|$hold:ident| $value:expr) => {
                holds.iter().map(|$hold| $value).collect::<Vec<_>>()
            };
        }
        let insert = sqlx::query(statement)
            .bind(&self.inventory)
            .bind(column!(|hold| &hold.id))
            .bind(column!(|hold| hold.created_at))
            .bind(column!(|hold| hold.expires_at))
            .bind(column!(|hold| &hold.user_id))
            .bind(column!(|hold| &hold.request_key))
            .bind(column!(|hold| hold.order_id.as_deref()))
            .bind(column!(|hold| hold.state.as_str()))
            .bind(column!(|hold| json(&hold.items)))
            .bind(column!(|hold| json(&hold.extension_keys)))
            .bind(column!(|hold| hold.best.as_ref().map(json)))
            .bind(column!(|hold| hold.refunds.as_ref().map(json)));
        Box::pin(async move {
            if !holds.is_empty() {
                insert.execute(connection).await?;
            }
            Ok(())
        })
    }
}
