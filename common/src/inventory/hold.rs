//! A hold, as it is stored and shown.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Best;
use crate::campaign::MAX_QUANTITY;
use crate::ids::{HoldId, InventoryId, ItemId, OrderId, RequestKey, UserId};
use crate::text::{check_range, words};
use crate::time::Time;
use crate::{Error, Result};

pub const MAX_LINES: usize = 100;
const MAX_EXTENSION_KEYS: usize = 32;
/// One that takes all the rest is always allowed.
const MAX_REFUNDS: usize = 100;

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

pub(super) fn one() -> i64 {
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
    /// What its seats were chosen for.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[sqlx(json(nullable))]
    pub best: Option<Best>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[sqlx(json(nullable))]
    pub refunds: Option<Vec<Returned>>,
}

/// Some of a sale's units.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Returned {
    key: RequestKey,
    items: Vec<Line>,
}

impl Returned {
    pub fn new(key: RequestKey, mut items: Vec<Line>) -> Result<Self> {
        if key.is_empty() {
            return Err(Error::Invalid(
                "Idempotency-Key is required with items, so that a repeat returns nothing more".into(),
            ));
        }
        check_lines(&mut items, MAX_LINES, 1).map(|()| Self { key, items })
    }
}

// As answers and events show it.
#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Hold")]
pub struct HoldOut {
    id: HoldId,
    inventory: InventoryId,
    user_id: UserId,
    state: HoldState,
    /// While it is confirmed, without those that were refunded.
    items: Vec<Line>,
    /// Those that came back by refunds of some items.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    refunded_items: Vec<Line>,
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
        let items = if hold.state == HoldState::Confirmed { hold.kept() } else { hold.items.clone() };
        let refunded_items = hold.with_quantities(|line| hold.returned(&line.id));
        let Hold { id, inventory, user_id, state, created_at, expires_at, order_id, extension_keys, .. } = hold;
        let idempotency_key = hold.request_key;
        Self {
            id,
            inventory,
            user_id,
            state,
            items,
            refunded_items,
            created_at,
            expires_at,
            order_id,
            idempotency_key,
            extension_keys,
        }
    }
}

impl Hold {
    fn returned(&self, item: &ItemId) -> i64 {
        let lines = self.refunds.iter().flatten().flat_map(|refund| &refund.items);
        lines.filter(|line| line.id == *item).map(|line| line.quantity).sum()
    }

    fn with_quantities(&self, quantity: impl Fn(&Line) -> i64) -> Vec<Line> {
        let lines = self.items.iter().map(|line| Line { id: line.id.clone(), quantity: quantity(line) });
        lines.filter(|line| line.quantity > 0).collect()
    }

    /// Its lines, less what has come back.
    pub(super) fn kept(&self) -> Vec<Line> {
        self.with_quantities(|line| line.quantity - self.returned(&line.id))
    }

    /// Whether `refund` is new, and not a repeat.
    pub(super) fn check_refund(&self, refund: &Returned) -> Result<bool> {
        let (earlier, kept) = (self.refunds.as_deref().unwrap_or_default(), self.kept());
        let is_kept = |line: &&Line| kept.iter().any(|own| own.id == line.id && own.quantity >= line.quantity);
        let problem = match (
            earlier.iter().find(|other| other.key == refund.key),
            refund.items.iter().find(|line| !is_kept(line)),
        ) {
            (Some(same), _) if same == refund => return Ok(false),
            (Some(_), _) => "this Idempotency-Key was used for a refund of other items".into(),
            _ if self.state == HoldState::Refunded => "all of the hold has been refunded".into(),
            (_, Some(Line { id, quantity })) => format!("the hold does not have {quantity} of `{id}` to refund"),
            _ if earlier.len() >= MAX_REFUNDS && refund.items != kept => {
                format!("a hold can have {MAX_REFUNDS} refunds; refund the rest at once")
            }
            _ => return Ok(true),
        };
        Err(Error::Conflict(problem))
    }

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
