//! A ceiling on what a campaign's coupons give away.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::terms::{Currency, MAX_AMOUNT};
use crate::text::check_range;
use crate::{Error, Result};

/// Either limit, or both. They count live locks and redemptions, less refunds.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Budget {
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1, max = MAX_AMOUNT))]
    pub(super) amount: Option<i64>,
    /// Of `amount`. The coupons are then good in no other.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub currency: Option<Currency>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1, max = MAX_AMOUNT))]
    pub(super) uses: Option<i64>,
}

/// A part of a budget, or a change to it.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Used {
    /// In the budget's currency, and 0 if it has none.
    pub amount: i64,
    pub uses: i64,
}

impl Used {
    pub fn add(&mut self, more: Self, times: i64) {
        self.amount = self.amount.saturating_add(more.amount * times);
        self.uses += more.uses * times;
    }
}

impl Budget {
    pub(super) fn check(&self, of_discount: Option<&Currency>) -> Result<()> {
        for (name, limit) in [("budget.amount", self.amount), ("budget.uses", self.uses)] {
            limit.map(|limit| check_range(name, limit, 1..=MAX_AMOUNT)).transpose()?;
        }
        let problem = match &self.currency {
            _ if self.amount.or(self.uses).is_none() => "budget needs amount, uses or both",
            None if self.amount.is_some() => "budget.currency is required with budget.amount",
            Some(own) if of_discount.is_some_and(|other| other != own) => "budget.currency must be the discount's",
            _ => return Ok(()),
        };
        Err(Error::Invalid(problem.into()))
    }

    /// What takes nothing more always fits.
    pub fn has_room(&self, used: Used, more: Used) -> bool {
        let fits =
            |limit: Option<i64>, used: i64, more: i64| more <= 0 || limit.is_none_or(|limit| more <= limit - used);
        fits(self.amount, used.amount, more.amount) && fits(self.uses, used.uses, more.uses)
    }
}
