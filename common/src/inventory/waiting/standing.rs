//! How a waiting list's entries stand, with their offers.

use std::collections::HashMap;

use schemars::JsonSchema;
use serde::Serialize;
use sqlx::PgConnection;
use uuid::Uuid;

use super::entries::Entry;
use crate::connect::postgres::sql;
use crate::ids::{InventoryId, UserId};
use crate::inventory::hold::{Hold, HoldOut, HoldState};
use crate::inventory::read;
use crate::inventory::request::Wish;
use crate::ledger::Ledger;
use crate::page::{Page, Paging};
use crate::text::words;
use crate::time::Time;
use crate::{Error, Result};

words!(
    /// `entered` is before a draw. From `confirmed` on, it is what became of the offer.
    WaitingState {
        Entered = "entered",
        Waiting = "waiting",
        Offered = "offered",
        Confirmed = "confirmed",
        Released = "released",
        Expired = "expired",
        Refunded = "refunded",
    }
);

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "WaitingEntry")]
pub struct Standing {
    inventory: InventoryId,
    user_id: UserId,
    state: WaitingState,
    /// It never changes. It is `null` until a draw.
    position: Option<i64>,
    joined_at: Time,
    #[serde(flatten)]
    wish: Wish,
    /// In the published list of a draw.
    #[serde(skip_serializing_if = "Option::is_none")]
    entry_id: Option<Uuid>,
    /// Its offer.
    hold: Option<HoldOut>,
}

/// With its offer.
#[derive(Clone)]
pub(super) struct Found(pub Entry, pub Option<Hold>);

impl Found {
    pub fn state(&self) -> WaitingState {
        match self.1.as_ref().map(|hold| hold.state) {
            None if self.0.position.is_none() => WaitingState::Entered,
            None => WaitingState::Waiting,
            Some(HoldState::Held) => WaitingState::Offered,
            Some(HoldState::Confirmed) => WaitingState::Confirmed,
            Some(HoldState::Released) => WaitingState::Released,
            Some(HoldState::Expired) => WaitingState::Expired,
            Some(HoldState::Refunded) => WaitingState::Refunded,
        }
    }

    pub fn standing(self, inventory: &InventoryId) -> Standing {
        let (state, Self(Entry { user_id, position, joined_at, wish, entry_id, .. }, hold)) = (self.state(), self);
        Standing {
            inventory: inventory.clone(),
            user_id,
            state,
            position,
            joined_at,
            wish,
            entry_id,
            hold: hold.map(Into::into),
        }
    }
}

pub(super) async fn of_users(
    connection: &mut PgConnection,
    inventory: &InventoryId,
    users: &[&UserId],
) -> Result<HashMap<UserId, Found>> {
    let entries = sqlx::query_as(sql!(
        "SELECT entry.* FROM unnest($2::text[]) asked,
             LATERAL (SELECT * FROM waiting WHERE inventory = $1 AND user_id = asked LIMIT 1) entry"
    ));
    let entries = entries.bind(inventory).bind(users).fetch_all(&mut *connection).await?;
    Ok(with_offers(connection, entries).await?.into_iter().map(|found| (found.0.user_id.clone(), found)).collect())
}

async fn with_offers(connection: &mut PgConnection, entries: Vec<Entry>) -> Result<Vec<Found>> {
    let (ids, mut holds) = (Vec::from_iter(entries.iter().filter_map(|entry| entry.hold_id.as_ref())), HashMap::new());
    if !ids.is_empty() {
        let rows = sqlx::query_as::<_, Hold>(sql!("SELECT * FROM holds WHERE id = ANY($1)")).bind(ids);
        holds.extend(rows.fetch_all(connection).await?.into_iter().map(|hold| (hold.id.clone(), hold)));
    }
    let with_offer = |entry: Entry| {
        let offer = entry.hold_id.as_ref().and_then(|id| holds.get(id).cloned());
        Found(entry, offer)
    };
    Ok(entries.into_iter().map(with_offer).collect())
}

pub async fn read(ledger: &Ledger, inventory: &InventoryId, user: &UserId) -> Result<Standing> {
    let (mut connection, ..) = read::up_to_date(ledger, inventory).await?;
    let found = of_users(&mut connection, inventory, &[user]).await?.remove(user);
    found
        .map(|found| found.standing(inventory))
        .ok_or_else(|| Error::NotFound("the user is not on the waiting list".into()))
}

/// By user.
pub async fn list(ledger: &Ledger, inventory: &InventoryId, paging: &Paging) -> Result<Page<Standing>> {
    let (mut connection, ..) = read::up_to_date(ledger, inventory).await?;
    let entries = sqlx::query_as(sql!(
        "SELECT * FROM waiting WHERE inventory = $1 AND user_id > coalesce($2, '') ORDER BY user_id LIMIT $3"
    ));
    let entries = entries.bind(inventory).bind(paging.after::<UserId>()?).bind(paging.fetch());
    let entries = entries.fetch_all(&mut *connection).await?;
    let found = with_offers(&mut connection, entries).await?;
    Ok(paging.page(found, |found| found.0.user_id.clone()).map(|found| found.standing(inventory)))
}
