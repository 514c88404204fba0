//! A cart with lines, and how discounts spread over them.

use std::collections::HashSet;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::campaign::terms::{Currency, MAX_AMOUNT, Terms};
use crate::coupon::life::{self, Lines};
use crate::ids::{LineId, Tag, UserId};
use crate::text::check_range;
use crate::{Error, Result};

pub const MAX_LINES: usize = 500;
pub const MAX_UNITS: i64 = 1_000_000;
const MAX_TAGS: usize = 50;

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct CartLine {
    pub id: LineId,
    /// For all its units, in the currency's minor unit.
    #[schemars(range(min = 0, max = MAX_AMOUNT))]
    pub amount: i64,
    #[serde(default = "one")]
    #[schemars(range(min = 1, max = MAX_UNITS))]
    pub quantity: i64,
    #[serde(default)]
    #[schemars(length(max = MAX_TAGS))]
    tags: Vec<Tag>,
}

fn one() -> i64 {
    1
}

#[derive(Debug, Clone, Serialize)]
pub struct Cart {
    pub user: UserId,
    pub(super) currency: Currency,
    pub(super) lines: Vec<CartLine>,
}

impl Cart {
    pub fn new(user: UserId, currency: Currency, lines: Vec<CartLine>) -> Result<Self> {
        check_ids(lines.iter().map(|line| &line.id))?;
        for CartLine { id, amount, quantity, tags } in &lines {
            check_range("amount", *amount, 0..=MAX_AMOUNT)
                .and(check_range("quantity", *quantity, 1..=MAX_UNITS))
                .and(check_range("the number of tags", tags.len() as i64, 0..=MAX_TAGS as i64))
                .map_err(|problem| Error::Invalid(format!("the line `{id}`: {problem}")))?;
        }
        check_range("the sum of the lines", lines.iter().map(|line| line.amount).sum(), 0..=MAX_AMOUNT)?;
        Ok(Self { user, currency, lines })
    }

    pub(super) fn amounts(&self) -> Vec<i64> {
        self.lines.iter().map(|line| line.amount).collect()
    }

    /// The places of the lines that such a coupon applies to.
    pub(super) fn lines_for(&self, terms: &Terms) -> Vec<usize> {
        let applies = |place: &usize| terms.applies_to.as_ref().is_none_or(|only| only.takes(&self.lines[*place].tags));
        (0..self.lines.len()).filter(applies).collect()
    }

    pub(super) fn undiscounted(&self, places: &[usize]) -> i64 {
        places.iter().map(|place| self.lines[*place].amount).sum()
    }

    /// As a coupon for those `places` sees it, when `left` is still to pay of each line.
    pub(super) fn part(&self, places: &[usize], left: &[i64]) -> life::Cart {
        let undiscounted = self.undiscounted(places);
        life::Cart {
            user: self.user.clone(),
            amount: sum_at(places, left),
            currency: self.currency.clone(),
            lines: if places.is_empty() { Lines::NoneApplies } else { Lines::Applying(undiscounted) },
        }
    }
}

pub(super) fn check_ids<'a>(mut ids: impl ExactSizeIterator<Item = &'a LineId>) -> Result<()> {
    check_range("the number of lines", ids.len() as i64, 1..=MAX_LINES as i64)?;
    let mut seen = HashSet::new();
    ids.find(|id| !seen.insert(*id))
        .map_or(Ok(()), |id| Err(Error::Invalid(format!("the line `{id}` is listed twice"))))
}

pub(super) fn sum_at(places: &[usize], amounts: &[i64]) -> i64 {
    places.iter().map(|place| amounts[*place]).sum()
}

/// Takes `discount` off what is `left` at those `places`, in proportion, and returns every line's share. The units
/// that rounding leaves go to the largest remainders, and between equal ones to the earlier line.
pub(super) fn spread(discount: i64, places: &[usize], left: &mut [i64]) -> Vec<i64> {
    let (whole, mut shares) = (i128::from(sum_at(places, left).max(1)), vec![0; left.len()]);
    let mut remainders = Vec::from_iter(places.iter().map(|&place| {
        let exact = i128::from(discount) * i128::from(left[place]);
        shares[place] = (exact / whole) as i64;
        (std::cmp::Reverse((exact % whole) as i64), place)
    }));
    remainders.sort_unstable();
    let odd_units = discount - shares.iter().sum::<i64>();
    remainders.iter().take(odd_units as usize).for_each(|(_, place)| shares[*place] += 1);
    left.iter_mut().zip(&shares).for_each(|(left, share)| *left -= share);
    shares
}
