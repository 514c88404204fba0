//! A hold, and what callers may ask of one.

use chrono::TimeDelta;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::campaign::MAX_QUANTITY;
use crate::ids::{HoldId, InventoryId, ItemId, OrderId, RequestKey, UserId};
use crate::text::{check_range, words};
use crate::time::Time;
use crate::{Error, Result};

pub const MAX_LINES: usize = 100;
const MAX_EXTENSION_KEYS: usize = 32;

words!(
    /// A hold ends exactly once: confirmed, released or expired. Only a confirmed one can be refunded, and
    /// only a late confirmation brings an expired one back.
    HoldState {
        Held = "held",
        Confirmed = "confirmed",
        Released = "released",
        Expired = "expired",
        Refunded = "refunded",
    }
);

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = r#"an item such as {"id":"A1","quantity":1}"#)]
pub struct Line {
    pub id: ItemId,
    #[serde(default = "one")]
    #[schemars(range(min = 0, max = MAX_QUANTITY))]
    pub quantity: i64,
}

fn one() -> i64 {
    1
}

/// Sorts `lines`, and checks that no item comes twice and that each has at least `least` units.
pub(super) fn check_lines(lines: &mut [Line], most: usize, least: i64) -> Result<()> {
    check_range("the number of items", lines.len() as i64, 1..=most as i64)?;
    lines.sort_unstable_by(|a, b| a.id.cmp(&b.id));
    if let Some(pair) = lines.windows(2).find(|pair| pair[0].id == pair[1].id) {
        return Err(Error::Invalid(format!("the item `{}` is listed twice", pair[0].id)));
    }
    let outside = lines.iter().find(|line| !(least..=MAX_QUANTITY).contains(&line.quantity));
    outside.map_or(Ok(()), |line| {
        check_range(&format!("the quantity of `{}`", line.id), line.quantity, least..=MAX_QUANTITY)
    })
}

pub(super) fn units(lines: &[Line]) -> i64 {
    lines.iter().map(|line| line.quantity).sum()
}

/// As it is stored, in its row and in facts.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, sqlx::FromRow)]
pub struct Hold {
    pub id: HoldId,
    pub inventory: InventoryId,
    pub user_id: UserId,
    pub state: HoldState,
    #[sqlx(json)]
    pub items: Vec<Line>,
    pub created_at: Time,
    pub expires_at: Option<Time>,
    pub order_id: Option<OrderId>,
    #[serde(rename = "idempotency_key", default, skip_serializing_if = "str::is_empty")]
    pub request_key: RequestKey,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[sqlx(json)]
    pub extension_keys: Vec<RequestKey>,
}

// As answers and events show it.
#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Hold")]
pub struct HoldOut {
    id: HoldId,
    inventory: InventoryId,
    user_id: UserId,
    state: HoldState,
    items: Vec<Line>,
    created_at: Time,
    /// The first instant at which it can no longer be confirmed. A sale has none.
    expires_at: Option<Time>,
    order_id: Option<OrderId>,
    #[serde(default, skip_serializing_if = "str::is_empty")]
    idempotency_key: RequestKey,
    /// The `Idempotency-Key`s of its last 32 extensions that had one.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    extension_keys: Vec<RequestKey>,
}

impl From<Hold> for HoldOut {
    fn from(hold: Hold) -> Self {
        let Hold { id, inventory, user_id, state, items, created_at, expires_at, order_id, extension_keys, .. } = hold;
        let idempotency_key = hold.request_key;
        Self { id, inventory, user_id, state, items, created_at, expires_at, order_id, idempotency_key, extension_keys }
    }
}

impl Hold {
    pub(super) fn note_extension(&mut self, key: &RequestKey) {
        self.extension_keys.extend((!key.is_empty()).then(|| key.clone()));
        self.extension_keys.drain(..self.extension_keys.len().saturating_sub(MAX_EXTENSION_KEYS));
    }

    /// It was sold in one step.
    pub(super) fn is_sale(&self) -> bool {
        self.expires_at.is_none()
    }

    pub(super) fn is_overdue(&self, now: Time) -> bool {
        self.state == HoldState::Held && self.expires_at.is_some_and(|expires_at| now >= expires_at)
    }
}

impl HoldId {
    /// It names its inventory, so a request about a hold joins the right batch without a look-up.
    pub(super) fn new(inventory: &InventoryId) -> Self {
        Self::unchecked(&format!("{inventory}.{}", uuid::Uuid::now_v7().simple()))
    }

    pub fn inventory(&self) -> Option<InventoryId> {
        self.rsplit_once('.')?.0.parse().ok()
    }

    pub fn not_found(&self) -> Error {
        Error::NotFound(format!("there is no hold `{self}`"))
    }
}

/// Asks for units: to hold or, with an order, to sell at once.
#[derive(Debug, Clone)]
pub struct Take {
    pub user: UserId,
    pub order: Option<OrderId>,
    pub key: RequestKey,
    /// A blocked user gets nothing new, but a repeat still finds what it got before.
    pub blocked: bool,
    pub(super) lines: Vec<Line>,
}

impl Take {
    pub fn new(user: UserId, mut lines: Vec<Line>) -> Result<Self> {
        check_lines(&mut lines, MAX_LINES, 1)?;
        Ok(Self { user, order: None, key: RequestKey::default(), blocked: false, lines })
    }
}

#[derive(Debug, Clone)]
pub enum Step {
    Confirm(OrderId),
    /// If the hold has expired, it is judged as this sale of its own items.
    ConfirmLate(Take),
    /// If a user asks, only that user's own hold is found.
    Release(Option<UserId>),
    /// If an order is named, it must be the hold's.
    Refund(Option<OrderId>),
    Extend(TimeDelta, RequestKey),
}

#[derive(Debug, Clone)]
pub enum Request {
    Take(Take),
    Step(HoldId, Step),
}
