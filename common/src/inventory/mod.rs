//! Stock and seats, as one model: an inventory has items, and a seat is an item of quantity 1.
//!
//! Money follows these answers, so PostgreSQL alone decides them, under the inventory's row lock.
//! [`book`] has the rules, [`trade`] runs many requests through them in one transaction, and [`mirror`]
//! turns the hopeless ones away without that lock.

pub mod book;
mod create;
mod hall;
mod halls;
pub mod hold;
mod locked;
pub mod mirror;
pub mod plan;
pub mod read;
pub mod request;
mod rules;
pub(crate) mod store;
pub mod trade;
pub(crate) mod traded;
pub mod waiting;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use self::create::{NewInventory, create};
pub use self::hall::Best;
pub use self::rules::{Edit, HoldRules};
use self::waiting::List;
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
    #[sqlx(json(nullable))]
    #[serde(skip_serializing_if = "Option::is_none")]
    list: Option<List>,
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
        match self.state_of_window(now) {
            InventoryState::Open if self.is_undrawn() => InventoryState::Scheduled,
            state => state,
        }
    }

    fn is_undrawn(&self) -> bool {
        self.list.is_some_and(|list| list.is_undrawn)
    }

    fn state_of_window(&self, now: Time) -> InventoryState {
        match self.rules {
            HoldRules { closes_at: Some(closes_at), .. } if now >= closes_at => InventoryState::Closed,
            _ if self.paused => InventoryState::Paused,
            HoldRules { opens_at: Some(opens_at), .. } if now < opens_at => InventoryState::Scheduled,
            _ => InventoryState::Open,
        }
    }
}
