//! What a campaign's coupons are worth, and for how long. Once there is a coupon only the end and the budget can change, so a coupon
//! stores none of them.

use std::sync::Arc;

use chrono::{NaiveDate, NaiveTime, TimeDelta};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::applies_to::AppliesTo;
use super::budget::Budget;
use super::percent::Percent;
use crate::ids::Stack;
use crate::text::check_range;
use crate::time::{self, Time, Zone};
use crate::{Error, Result};

/// The largest integer that every JSON reader keeps exactly.
pub const MAX_AMOUNT: i64 = (1 << 53) - 1;
const MAX_VALID_DAYS: i64 = 36_500;

/// An ISO 4217 code.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema, sqlx::Type)]
#[sqlx(transparent)]
#[serde(try_from = "String")]
#[schemars(extend("pattern" = "^[A-Za-z]{3}$", "examples" = ["KRW"]))]
pub struct Currency(String);

impl TryFrom<String> for Currency {
    type Error = String;

    fn try_from(code: String) -> Result<Self, String> {
        let known = iso_currency::Currency::from_code(&code.to_ascii_uppercase());
        known
            .map(|currency| Self(currency.code().into()))
            .ok_or(format!("`{code}` is not an ISO 4217 currency, such as KRW"))
    }
}

impl std::ops::Deref for Currency {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

/// Either `amount`, or `percent` with an optional `max_amount`.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Discount {
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1, max = MAX_AMOUNT))]
    pub amount: Option<i64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub percent: Option<Percent>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1, max = MAX_AMOUNT))]
    pub max_amount: Option<i64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub currency: Option<Currency>,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(
    untagged,
    expecting = "write a date such as 2030-03-31, or a time with its offset, as in 2030-03-31T12:00:00+09:00"
)]
pub enum Deadline {
    Instant(Time),
    /// To the end of that day.
    Day(NaiveDate),
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Terms {
    pub discount: Option<Discount>,
    pub min_order: Option<i64>,
    pub valid_until: Option<Deadline>,
    pub time_zone: Option<Zone>,
    /// Of 24 hours each, from when the coupon was issued.
    pub valid_days: Option<i64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub applies_to: Option<Arc<AppliesTo>>,
    #[serde(default, skip_serializing_if = "Stack::is_default")]
    pub stack: Stack,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub budget: Option<Budget>,
}

impl Terms {
    pub(crate) fn check(&self) -> Result<()> {
        let discount = self.discount.clone().unwrap_or_default();
        for (name, number, allowed) in [
            ("discount.amount", discount.amount, 1..=MAX_AMOUNT),
            ("discount.max_amount", discount.max_amount, 1..=MAX_AMOUNT),
            ("min_order", self.min_order, 0..=MAX_AMOUNT),
            ("valid_days", self.valid_days, 1..=MAX_VALID_DAYS),
        ] {
            number.map(|number| check_range(name, number, allowed)).transpose()?;
        }
        self.applies_to.as_deref().map(AppliesTo::check).transpose()?;
        self.budget.as_ref().map(|budget| budget.check(discount.currency.as_ref())).transpose()?;
        let counts_money = discount.amount.or(discount.max_amount).or(discount.percent.and(self.min_order)).is_some();
        let problem = match self.valid_until {
            _ if self.discount.is_some() && discount.amount.is_some() == discount.percent.is_some() => {
                "discount needs either amount or percent"
            }
            _ if discount.max_amount.is_some() && discount.percent.is_none() => "discount.max_amount goes with percent",
            _ if counts_money && discount.currency.is_none() => "discount.currency is required",
            Some(Deadline::Day(_)) if self.time_zone.is_none() => "time_zone is required when valid_until is a date",
            Some(Deadline::Day(day)) => {
                return time::check("valid_until", day.and_time(NaiveTime::MIN).and_utc());
            }
            Some(Deadline::Instant(instant)) => return time::check("valid_until", instant),
            None => return Ok(()),
        };
        Err(Error::Invalid(problem.into()))
    }

    /// For a deadline that is being set.
    pub(super) fn check_deadline(&self, now: Time, opens_at: Time) -> Result<()> {
        if let Some(past) = self.deadline().filter(|deadline| *deadline <= now) {
            return Err(Error::Invalid(format!("valid_until has passed ({})", time::rfc3339(past))));
        }
        time::check_window(opens_at, "valid_until", self.deadline())
    }

    pub fn currency(&self) -> Option<&Currency> {
        self.discount.as_ref().and_then(|discount| discount.currency.as_ref()).or(self.budget_currency())
    }

    pub fn budget_currency(&self) -> Option<&Currency> {
        self.budget.as_ref()?.currency.as_ref()
    }

    /// Rounds down, and is never more than the order.
    pub fn discount_on(&self, order_amount: i64) -> i64 {
        let Some(Discount { amount, percent, max_amount, .. }) = self.discount else { return 0 };
        let share = percent.map(|percent| percent.of(order_amount));
        [amount, share, max_amount].into_iter().flatten().fold(order_amount, i64::min)
    }

    /// The first instant at which no coupon is good any more.
    pub fn deadline(&self) -> Option<Time> {
        match self.valid_until? {
            Deadline::Instant(instant) => Some(instant),
            Deadline::Day(day) => Some(self.time_zone.as_ref()?.end_of(day).min(time::LATEST)),
        }
    }

    /// The first instant at which this coupon is no longer good.
    pub fn expiry(&self, issued_at: Time) -> Option<Time> {
        self.deadline().into_iter().chain(self.valid_days.map(|days| issued_at + TimeDelta::days(days))).min()
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::{Value, json};

    use super::*;

    fn terms(value: Value) -> Terms {
        let terms: Terms = serde_json::from_value(value).unwrap();
        terms.check().map(|()| terms).unwrap()
    }

    #[test]
    fn a_day_ends_in_its_own_zone() {
        for (day, zone, end) in [
            ("2026-03-31", "Asia/Seoul", "2026-03-31T15:00:00Z"),
            ("2026-03-08", "America/New_York", "2026-03-09T04:00:00Z"),
            ("2026-09-05", "America/Santiago", "2026-09-06T04:00:00Z"),
            ("2026-04-04", "America/Santiago", "2026-04-05T04:00:00Z"),
            ("2026-10-31", "America/Havana", "2026-11-01T04:00:00Z"),
            ("2026-03-28", "America/Nuuk", "2026-03-29T01:00:00Z"),
            ("2028-01-15", "America/Vancouver", "2028-01-16T07:00:00Z"),
            ("9999-12-31", "America/New_York", "9999-12-31T23:59:59.999Z"),
        ] {
            assert_eq!(
                terms(json!({ "valid_until": day, "time_zone": zone })).expiry(Time::default()),
                end.parse().ok()
            );
        }
    }

    #[test]
    fn the_earlier_of_two_limits_counts() {
        let both = terms(json!({ "valid_until": "2030-01-10T00:00:00Z", "valid_days": 3 }));
        assert_eq!(both.expiry("2030-01-01T12:00:00Z".parse().unwrap()), "2030-01-04T12:00:00Z".parse().ok());
        assert_eq!(both.expiry("2030-01-09T12:00:00Z".parse().unwrap()), "2030-01-10T00:00:00Z".parse().ok());
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn a_percentage_rounds_down_and_keeps_to_its_cap(order in 0..=i64::MAX, percent in 1..=100_i64, cap in 1..=MAX_AMOUNT) {
            let off = terms(json!({ "discount": { "percent": percent, "max_amount": cap, "currency": "KRW" } })).discount_on(order);
            prop_assert_eq!(off, cap.min(order / 100 * percent + order % 100 * percent / 100));
        }
    }
}
