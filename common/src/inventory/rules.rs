//! An inventory's window and limits, and edits of them.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Inventory, MAX_HOLD_SECONDS};
use crate::access::Access;
use crate::campaign::MAX_QUANTITY;
use crate::ids::QueueId;
use crate::text::{check_range, present, set};
use crate::time::{self, GivenTime, Time};
use crate::{Error, Result, draw};

const DEFAULT_OFFER_SECONDS: i64 = 24 * 3600;

/// `null` means no limit.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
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
    /// For an offer to somebody on the waiting list.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub offer_seconds: Option<i64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub queue: Option<QueueId>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub draw: Option<StockDraw>,
}

/// The waiting list takes entries until `closes_at`, and is then drawn. Nothing can be held before.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct StockDraw {
    pub closes_at: Time,
    /// The public number that the draw waits for, in words.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub awaits: Option<String>,
}

impl HoldRules {
    pub fn offer_seconds(&self) -> i64 {
        self.offer_seconds.unwrap_or(DEFAULT_OFFER_SECONDS)
    }

    /// `start` is for one without `opens_at`.
    pub(super) fn checked(self, start: Time) -> Result<Self> {
        for (name, number, most) in [
            ("max_hold_seconds", Some(self.max_hold_seconds), MAX_HOLD_SECONDS),
            ("hold_seconds", Some(self.hold_seconds), self.max_hold_seconds),
            ("offer_seconds", self.offer_seconds, MAX_HOLD_SECONDS),
            ("max_units_per_hold", self.max_units_per_hold, MAX_QUANTITY),
            ("max_holds_per_user", self.max_holds_per_user, MAX_QUANTITY),
            ("max_units_per_user", self.max_units_per_user, MAX_QUANTITY),
        ] {
            number.map(|number| check_range(name, number, 1..=most)).transpose()?;
        }
        let start = self.opens_at.unwrap_or(start);
        if let Some(StockDraw { closes_at, awaits }) = &self.draw {
            time::check("draw.closes_at", *closes_at).and(draw::check_awaited(awaits.as_ref()))?;
            time::check_window(start, "draw.closes_at", Some(*closes_at))?;
            if self.closes_at.is_some_and(|end| end <= *closes_at) {
                return Err(Error::Invalid(
                    "closes_at must be after draw.closes_at, as nothing is offered later".into(),
                ));
            }
        }
        time::check_window(start, "closes_at", self.closes_at).map(|()| self)
    }
}

/// Fields that are left out stay as they are, and `null` takes a setting away. Holds that exist stay as they are.
#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
#[schemars(rename = "InventoryEdit")]
pub struct Edit {
    access: Option<Access>,
    hold_seconds: Option<i64>,
    max_hold_seconds: Option<i64>,
    /// Until its first entry.
    draw: Option<StockDraw>,
    #[serde(deserialize_with = "present")]
    opens_at: Option<Option<GivenTime>>,
    #[serde(deserialize_with = "present")]
    closes_at: Option<Option<GivenTime>>,
    #[serde(deserialize_with = "present")]
    max_units_per_hold: Option<Option<i64>>,
    #[serde(deserialize_with = "present")]
    max_holds_per_user: Option<Option<i64>>,
    #[serde(deserialize_with = "present")]
    max_units_per_user: Option<Option<i64>>,
    #[serde(deserialize_with = "present")]
    offer_seconds: Option<Option<i64>>,
    #[serde(deserialize_with = "present")]
    pub queue: Option<Option<QueueId>>,
}

impl Edit {
    pub(super) fn applied_to(&self, inventory: &Inventory, may_redraw: bool) -> Result<HoldRules> {
        let mut rules = inventory.rules.clone();
        set(&mut rules.access, &self.access);
        set(&mut rules.hold_seconds, &self.hold_seconds);
        set(&mut rules.max_hold_seconds, &self.max_hold_seconds);
        set(&mut rules.draw, &self.draw.clone().map(Some));
        set(&mut rules.opens_at, &self.opens_at.map(|time| time.map(GivenTime::get)));
        set(&mut rules.closes_at, &self.closes_at.map(|time| time.map(GivenTime::get)));
        set(&mut rules.max_units_per_hold, &self.max_units_per_hold);
        set(&mut rules.max_holds_per_user, &self.max_holds_per_user);
        set(&mut rules.max_units_per_user, &self.max_units_per_user);
        set(&mut rules.offer_seconds, &self.offer_seconds);
        set(&mut rules.queue, &self.queue);
        if rules.draw != inventory.rules.draw && !may_redraw {
            return Err(Error::Conflict(
                "only a draw that is open and has no entry can change, and none can be added".into(),
            ));
        }
        rules.checked(inventory.created_at)
    }
}
