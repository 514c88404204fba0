//! What returned units are worth, by the shares that their order was redeemed with. Nothing is priced again.

use schemars::JsonSchema;
use serde::Deserialize;

use super::cart::{MAX_LINES, MAX_UNITS, check_ids};
use super::{Denial, Order, Refund};
use crate::Result;
use crate::ids::{LineId, RefundId};
use crate::text::check_range;

/// In all of an order's refunds. One that takes all the rest is always allowed.
const MAX_REFUNDED_LINES: usize = 1000;

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct NewRefund {
    /// Yours, and unique within the order.
    pub id: RefundId,
    #[schemars(length(min = 1, max = MAX_LINES))]
    lines: Vec<Returned>,
}

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "ReturnedLine")]
struct Returned {
    id: LineId,
    #[schemars(range(min = 1, max = MAX_UNITS))]
    quantity: i64,
}

impl NewRefund {
    pub fn check(&self) -> Result<()> {
        check_ids(self.lines.iter().map(|line| &line.id))?;
        self.lines.iter().try_for_each(|line| check_range("quantity", line.quantity, 1..=MAX_UNITS))
    }

    pub(super) fn units_in(&self, order: &Order) -> Result<Vec<(usize, i64)>, Denial> {
        let placed = |Returned { id, quantity }: &Returned| {
            let place = order.lines.iter().position(|line| line.id == *id);
            Ok((place.ok_or_else(|| Denial::Conflict(format!("the order has no line `{id}`")))?, *quantity))
        };
        let mut units = self.lines.iter().map(placed).collect::<Result<Vec<_>, _>>()?;
        units.sort_unstable();
        Ok(units)
    }
}

/// How many units of each line have come back.
pub(super) struct Returns<'a> {
    order: &'a Order,
    pub units: Vec<i64>,
}

pub(super) struct Worth {
    /// For each of the refund's lines.
    pub paid: Vec<i64>,
    /// For each of the order's coupons.
    pub discounts: Vec<i64>,
}

impl<'a> Returns<'a> {
    pub fn before_any(order: &'a Order) -> Self {
        Self { order, units: vec![0; order.lines.len()] }
    }

    pub fn so_far(order: &'a Order) -> Self {
        let mut returns = Self::before_any(order);
        order.refunds.iter().flat_map(|refund| &refund.units).for_each(|(place, count)| returns.units[*place] += count);
        returns
    }

    /// The first `n` units of a line are worth `n / quantity` of it, rounded down. So however the units come back,
    /// they add up to the line.
    pub fn add(&mut self, refund: &Refund) -> Worth {
        let Order { lines, coupons, .. } = self.order;
        let mut worth = Worth { paid: Vec::new(), discounts: vec![0; coupons.len()] };
        for &(place, count) in &refund.units {
            let (line, before) = (&lines[place], self.units[place]);
            let first = |units: i64, of: i64| (i128::from(of) * i128::from(units) / i128::from(line.quantity)) as i64;
            let these = |of: i64| first(before + count, of) - first(before, of);
            worth.paid.push(these(line.amount - self.order.discount_of_line(place)));
            worth.discounts.iter_mut().zip(coupons).for_each(|(sum, coupon)| *sum += these(coupon.shares[place]));
            self.units[place] += count;
        }
        worth
    }

    /// Like [`Returns::add`], for a refund that the order does not have yet.
    pub fn add_new(&mut self, refund: &Refund) -> Result<Worth, Denial> {
        for &(place, count) in &refund.units {
            let (id, left) = (&self.order.lines[place].id, self.order.lines[place].quantity - self.units[place]);
            if count > left {
                return Err(Denial::Conflict(format!("the line `{id}` has {left} units left to refund, not {count}")));
            }
        }
        let worth = self.add(refund);
        let named: usize = self.order.refunds.iter().chain([refund]).map(|refund| refund.units.len()).sum();
        if named > MAX_REFUNDED_LINES && !self.are_all() {
            let limit =
                format!("an order's refunds may name {MAX_REFUNDED_LINES} lines in all; refund the rest at once");
            return Err(Denial::Conflict(limit));
        }
        Ok(worth)
    }

    pub fn are_all(&self) -> bool {
        self.order.lines.iter().zip(&self.units).all(|(line, units)| line.quantity == *units)
    }
}
