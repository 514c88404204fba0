//! What callers may ask of an inventory, or of a hold.

use chrono::TimeDelta;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Best;
use super::hold::{Hold, Line, MAX_LINES, Returned, check_lines, units};
use crate::ids::{HoldId, OrderId, RequestKey, UserId};
use crate::text::check_range;
use crate::{Error, Result};

/// Asks for units: to hold or, with an order, to sell at once.
#[derive(Debug, Clone)]
pub struct Take {
    pub user: UserId,
    pub order: Option<OrderId>,
    pub key: RequestKey,
    /// Such a user gets nothing new, but a repeat still finds what it got before.
    pub bar: Option<Bar>,
    pub(super) wish: Wish,
}

#[derive(Debug, Clone, Copy)]
pub enum Bar {
    Blocked,
    NoPass,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Wish {
    Items(Vec<Line>),
    Best(Best),
}

impl Wish {
    pub fn new(items: Option<Vec<Line>>, best: Option<Best>) -> Result<Self> {
        match (items, best) {
            (Some(mut lines), None) => check_lines(&mut lines, MAX_LINES, 1).map(|()| Self::Items(lines)),
            (None, Some(best)) => {
                check_range("best.count", best.count, 1..=MAX_LINES as i64).map(|()| Self::Best(best))
            }
            _ => Err(Error::Invalid("give either items or best".into())),
        }
    }

    /// Those that it names.
    pub(super) fn lines(&self) -> &[Line] {
        if let Self::Items(lines) = self { lines } else { &[] }
    }

    pub(super) fn best(&self) -> Option<&Best> {
        if let Self::Best(best) = self { Some(best) } else { None }
    }

    pub(super) fn units(&self) -> i64 {
        self.best().map_or_else(|| units(self.lines()), |best| best.count)
    }

    pub(super) fn is_met_by(&self, hold: &Hold) -> bool {
        self.best().map_or_else(|| hold.items == self.lines(), |best| hold.best.as_ref() == Some(best))
    }
}

impl Take {
    pub fn new(user: UserId, wish: Wish) -> Self {
        Self { user, order: None, key: RequestKey::default(), bar: None, wish }
    }
}

#[derive(Debug, Clone)]
pub enum Step {
    Confirm(OrderId),
    /// If the hold has expired, it is judged as this sale of its own items.
    ConfirmLate(Take),
    /// If a user asks, only that user's own hold is found.
    Release(Option<UserId>),
    /// Of some units, or of all. If an order is named, it must be the hold's.
    Refund(Option<OrderId>, Option<Returned>),
    Extend(TimeDelta, RequestKey),
}

#[derive(Debug, Clone)]
pub enum Request {
    Take(Take),
    Step(HoldId, Step),
}

impl Request {
    /// What it would take from the stock.
    pub(super) fn take(&self) -> Option<&Take> {
        match self {
            Self::Take(take) | Self::Step(_, Step::ConfirmLate(take)) => Some(take),
            Self::Step(..) => None,
        }
    }
}
