//! Stock and seats, as one model: an inventory has items, and a seat is an item of quantity 1.
//!
//! Money follows these answers, so PostgreSQL alone decides them, under the inventory's row lock.
//! [`book`] has the rules, [`trade`] runs many requests through them in one transaction, and [`mirror`]
//! turns the hopeless ones away without that lock.

pub mod book;
mod create;
pub mod hold;
pub mod mirror;
pub mod read;
mod store;
pub mod trade;
pub(crate) mod traded;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use self::create::{NewInventory, create};
use crate::access::Access;
use crate::ids::{InventoryId, ItemId};
use crate::text::words;
use crate::time::Time;

pub const MAX_ITEMS: i64 = 500_000;
pub const MAX_HOLD_SECONDS: i64 = 7 * 24 * 3600;

words!(
    /// What a new hold would meet. The earliest that applies wins.
    InventoryState { Closed = "closed", Paused = "paused", Scheduled = "scheduled", Open = "open" }
);

#[derive(Debug, Clone, Serialize, Deserialize, sqlx::FromRow)]
pub struct Inventory {
    pub id: InventoryId,
    #[sqlx(json)]
    pub rules: HoldRules,
    pub paused: bool,
    pub item_count: i64,
    fingerprint: String,
    pub created_at: Time,
    revision: i64,
    version: i64,
}

/// They never change. `null` means no limit.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct HoldRules {
    pub access: Access,
    pub opens_at: Option<Time>,
    pub closes_at: Option<Time>,
    pub hold_seconds: i64,
    /// From a hold's creation, with all its extensions.
    pub max_hold_seconds: i64,
    pub max_units_per_hold: Option<i64>,
    /// Live holds.
    pub max_holds_per_user: Option<i64>,
    /// Held plus sold.
    pub max_units_per_user: Option<i64>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema, sqlx::FromRow)]
pub struct Item {
    pub id: ItemId,
    pub quantity: i64,
    pub held: i64,
    pub sold: i64,
}

impl Item {
    fn new(id: ItemId, quantity: i64) -> Self {
        Self { id, quantity, held: 0, sold: 0 }
    }

    pub fn available(&self) -> i64 {
        self.quantity - self.held - self.sold
    }
}

impl Inventory {
    pub fn state(&self, now: Time) -> InventoryState {
        match self.rules {
            HoldRules { closes_at: Some(closes_at), .. } if now >= closes_at => InventoryState::Closed,
            _ if self.paused => InventoryState::Paused,
            HoldRules { opens_at: Some(opens_at), .. } if now < opens_at => InventoryState::Scheduled,
            _ => InventoryState::Open,
        }
    }
}
