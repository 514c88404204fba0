//! Where an inventory's items are.

use std::collections::HashMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use sqlx::{PgConnection, PgExecutor};

use super::hold::{Line, one};
use crate::campaign::MAX_QUANTITY;
use crate::connect::postgres::sql;
use crate::ids::{InventoryId, ItemId, Label};
use crate::ledger::{Change, Fact, Ledger};
use crate::text::check_range;
use crate::{Error, Result};

const MAX_NUMBER: i64 = 1_000_000_000;
/// Keeps the largest such fact well inside a Kafka record.
const SEATS_PER_FACT: usize = 1000;

/// Declares a type with a seat's fields after its own. Serde cannot flatten them into one that refuses unknown fields.
macro_rules! with_seat {
    ($(#[$attribute:meta])* $name:ident { $($own:tt)* }) => {
        #[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema, sqlx::FromRow)]
        $(#[$attribute])*
        pub struct $name {
            $($own)*
            #[serde(skip_serializing_if = "Option::is_none")]
            pub section: Option<Label>,
            #[serde(skip_serializing_if = "Option::is_none")]
            pub row: Option<Label>,
            /// In its row. A gap in the numbers is an aisle.
            #[serde(skip_serializing_if = "Option::is_none")]
            pub number: Option<i64>,
            #[serde(skip_serializing_if = "Option::is_none")]
            pub category: Option<Label>,
            /// Lower is better.
            #[serde(skip_serializing_if = "Option::is_none")]
            pub rank: Option<i64>,
        }
    };
}
with_seat!(
    #[derive(Default)]
    Seat {}
);
with_seat!(
    #[serde(deny_unknown_fields, expecting = r#"an item such as {"id":"A1","quantity":1}"#)]
    NewItem {
        pub id: ItemId,
        #[serde(default = "one")]
        #[schemars(range(min = 0, max = MAX_QUANTITY))]
        pub quantity: i64,
    }
);

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema, sqlx::FromRow)]
pub struct PlannedItem {
    pub id: ItemId,
    #[serde(flatten)]
    #[sqlx(flatten)]
    pub seat: Seat,
}

impl NewItem {
    pub(super) fn line(&self) -> Line {
        Line { id: self.id.clone(), quantity: self.quantity }
    }
}

/// Of the items that say where they are, in their order.
pub(super) fn of(items: &[NewItem]) -> Result<Vec<PlannedItem>> {
    let (mut plan, mut taken) = (Vec::new(), HashMap::new());
    for NewItem { id, quantity, section, row, number, category, rank } in items.iter().cloned() {
        let about = |problem| Error::Invalid(format!("the item `{id}`: {problem}"));
        check_range("number", number.unwrap_or(0), 0..=MAX_NUMBER).map_err(about)?;
        check_range("rank", rank.unwrap_or(0), -MAX_NUMBER..=MAX_NUMBER).map_err(about)?;
        check_quantity(number, quantity).map_err(about)?;
        if let Some(other) = number.and_then(|number| taken.insert((section.clone(), row.clone(), number), id.clone()))
        {
            return Err(Error::Invalid(format!("`{other}` and `{id}` have the same section, row and number")));
        }
        let seat = Seat { section, row, number, category, rank };
        plan.extend((seat != Seat::default()).then_some(PlannedItem { id, seat }));
    }
    Ok(plan)
}

#[derive(Serialize, Deserialize)]
pub struct Seated {
    inventory: InventoryId,
    /// How many of the plan come before these.
    before: i32,
    seats: Vec<PlannedItem>,
}

impl Fact for Seated {
    const KIND: &str = "seated";

    async fn apply(&self, connection: &mut PgConnection) -> Result<()> {
        let store = sqlx::query(sql!(
            r#"WITH earlier_try AS (DELETE FROM seats WHERE inventory = $1 AND $2 = 0 RETURNING 1)
               INSERT INTO seats SELECT $1, id, $2 + ordinality, section, "row", number, category, rank
               FROM ROWS FROM (jsonb_to_recordset($3) AS (id text, section text, "row" text, number bigint, category text, rank bigint))
                   WITH ORDINALITY
               WHERE (SELECT count(*) FROM earlier_try) >= 0"#
        ));
        Ok(store
            .bind(&self.inventory)
            .bind(self.before)
            .bind(sqlx::types::Json(&self.seats))
            .execute(connection)
            .await
            .map(drop)?)
    }
}

pub(super) async fn record(change: &mut Change, inventory: &InventoryId, plan: &[PlannedItem]) -> Result<()> {
    for (before, seats) in (0..).step_by(SEATS_PER_FACT).zip(plan.chunks(SEATS_PER_FACT)) {
        change.record(&Seated { inventory: inventory.clone(), before, seats: seats.to_vec() }).await?;
    }
    Ok(())
}

pub async fn read(ledger: &Ledger, inventory: &InventoryId) -> Result<Vec<PlannedItem>> {
    load(ledger.pool()?, inventory).await
}

pub(super) async fn load(executor: impl PgExecutor<'_>, inventory: &InventoryId) -> Result<Vec<PlannedItem>> {
    let plan = sqlx::query_as(sql!("SELECT * FROM seats WHERE inventory = $1 ORDER BY place"));
    Ok(plan.bind(inventory).fetch_all(executor).await?)
}

pub(super) async fn check_restock(connection: &mut PgConnection, inventory: &InventoryId, line: &Line) -> Result<()> {
    let number = sqlx::query_scalar(sql!("SELECT (SELECT number FROM seats WHERE (inventory, id) = ($1, $2))"));
    check_quantity(number.bind(inventory).bind(&line.id).fetch_one(connection).await?, line.quantity)
}

/// A seat with a number is for one person.
fn check_quantity(number: Option<i64>, quantity: i64) -> Result<()> {
    number.map_or(Ok(()), |_| check_range("the quantity of a seat with a number", quantity, 0..=1))
}
