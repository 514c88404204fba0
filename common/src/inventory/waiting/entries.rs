//! The rows of a waiting list.

use serde::{Deserialize, Serialize};
use sqlx::PgConnection;
use sqlx::types::Json;
use uuid::Uuid;

use super::List;
use crate::Result;
use crate::connect::postgres::sql;
use crate::ids::{HoldId, InventoryId, UserId};
use crate::inventory::hold::Hold;
use crate::inventory::request::Wish;
use crate::ledger::Fact;
use crate::text::json;
use crate::time::Time;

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
