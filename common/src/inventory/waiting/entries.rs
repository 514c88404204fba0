//! The rows of a waiting list.

use std::collections::HashMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use sqlx::PgConnection;
use sqlx::types::Json;
use uuid::Uuid;

use super::List;
use crate::connect::postgres::sql;
use crate::ids::{HoldId, InventoryId, UserId};
use crate::inventory::hold::{Hold, HoldOut, HoldState, Wish};
use crate::inventory::read;
use crate::ledger::{Fact, Ledger};
use crate::page::{Page, Paging};
use crate::text::{json, words};
use crate::time::Time;
use crate::{Error, Result};

/// No item's id has a control character.
pub(super) const BEST_MARK: char = '\x01';

#[derive(Debug, Clone, Serialize, Deserialize, sqlx::FromRow)]
pub struct Entry {
    pub user_id: UserId,
    pub position: Option<i64>,
    pub(super) joined_at: Time,
    #[sqlx(json)]
    pub(super) wish: Wish,
    pub(super) entry_id: Option<Uuid>,
    #[serde(skip)]
    pub(super) hold_id: Option<HoldId>,
}

impl Entry {
    fn needs(&self) -> Vec<(String, i64)> {
        let of_best = self.wish.best().map(|best| (format!("{BEST_MARK}{}", json(best)), best.count));
        self.wish.lines().iter().map(|line| (line.id.to_string(), line.quantity)).chain(of_best).collect()
    }
}

#[derive(Serialize, Deserialize)]
pub struct Listed {
    pub inventory: InventoryId,
    pub at: Time,
    pub(super) list: List,
    pub left: Vec<UserId>,
    /// Each in place of any entry that its user had.
    pub joined: Vec<Entry>,
}

impl Fact for Listed {
    const KIND: &str = "listed";

    async fn apply(&self, connection: &mut PgConnection) -> Result<()> {
        let joining = Vec::from_iter(self.joined.iter().map(|entry| &entry.user_id));
        let gone = Vec::from_iter(self.left.iter().chain(joining.iter().copied()));
        forget_wishes(connection, &self.inventory, &gone).await?;
        let remove = sqlx::query(sql!(
            "WITH noted AS (UPDATE inventories SET list = $3 WHERE id = $1)
             DELETE FROM waiting WHERE inventory = $1 AND user_id = ANY($2)"
        ));
        remove.bind(&self.inventory).bind(gone).bind(Json(self.list)).execute(&mut *connection).await?;
        if joining.is_empty() {
            return Ok(());
        }
        let (positions, wishes, needs, ids): (Vec<_>, Vec<_>, Vec<_>, Vec<_>) =
            self.joined.iter().map(|new| (new.position, json(&new.wish), json(&new.needs()), new.entry_id)).collect();
        let add = sqlx::query(sql!(
            "INSERT INTO waiting SELECT $1, unnest($2::text[]), unnest($3::bigint[]), $4, unnest($5::text[])::json,
                 unnest($6::text[])::json, unnest($7::uuid[])"
        ));
        let add = add.bind(&self.inventory).bind(&joining).bind(positions).bind(self.at).bind(wishes).bind(needs);
        add.bind(ids).execute(&mut *connection).await?;
        note_wishes(connection, &self.inventory, &joining).await
    }
}

/// The unmet wishes in the inventory $1 of the users $2. A LIMIT keeps the subquery a probe of its index.
macro_rules! wishes_of_users {
    () => {
        "SELECT own.* FROM unnest($2::text[]) asked,
             LATERAL (SELECT * FROM unmet_wishes WHERE inventory = $1 AND user_id = asked LIMIT 1e9) own"
    };
}

pub(super) async fn note_wishes(
    connection: &mut PgConnection,
    inventory: &InventoryId,
    users: &[&UserId],
) -> Result<()> {
    let note = sqlx::query(sql!("INSERT INTO wishes ", wishes_of_users!()));
    Ok(note.bind(inventory).bind(users).execute(connection).await.map(drop)?)
}

async fn forget_wishes(connection: &mut PgConnection, inventory: &InventoryId, users: &[&UserId]) -> Result<()> {
    let forget = sqlx::query(sql!(
        "DELETE FROM wishes WHERE ctid = ANY(ARRAY(
             SELECT (SELECT ctid FROM wishes WHERE (inventory, need, position) = ($1, unmet.need, unmet.position)) FROM (",
        wishes_of_users!(),
        ") unmet))"
    ));
    Ok(forget.bind(inventory).bind(users).execute(connection).await.map(drop)?)
}

/// Part of the fact that makes the holds, so that no replay has one without the other.
pub(crate) async fn note_offers(
    connection: &mut PgConnection,
    inventory: &InventoryId,
    offers: Vec<&Hold>,
) -> Result<()> {
    let (users, holds): (Vec<_>, Vec<_>) = offers.into_iter().map(|hold| (&hold.user_id, &hold.id)).unzip();
    if users.is_empty() {
        return Ok(());
    }
    forget_wishes(connection, inventory, &users).await?;
    let note = sqlx::query(sql!(
        "WITH offered AS (
             UPDATE waiting SET hold_id = ($3::text[])[array_position($2, user_id)]
             WHERE inventory = $1 AND user_id = ANY($2::text[]) RETURNING entry_id
         )
         UPDATE draw_entries SET outcome = 'won'
         WHERE draw = (SELECT id FROM draws WHERE subject = 'inventories/' || $1) AND id = ANY(ARRAY(TABLE offered))"
    ));
    Ok(note.bind(inventory).bind(users).bind(holds).execute(connection).await.map(drop)?)
}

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
