//! Orders with lines: several coupons' steps, taken all or none under the rules of a single coupon.

mod cart;
mod present;
mod ranking;
mod refund;
mod rules;
pub(crate) mod store;
#[cfg(test)]
mod tests;

use serde::{Deserialize, Serialize};

pub use self::cart::{Cart, CartLine, MAX_LINES};
pub use self::present::{OrderOut, RefundOut};
pub use self::ranking::{Ranking, rank};
pub use self::refund::NewRefund;
pub use self::rules::{Action, Denial, MAX_CODES, Put, Request};
pub use self::store::{Outcome, act, read, try_out};
use crate::campaign::terms::Currency;
use crate::ids::{CampaignId, LineId, OrderId, RefundId, UserId};
use crate::text::words;
use crate::time::Time;

words!(
    /// `expired` means that its lock has lapsed. It is `redeemed` until its last unit is refunded.
    OrderState { Locked = "locked", Expired = "expired", Released = "released", Redeemed = "redeemed", Refunded = "refunded" }
);

/// As it is stored, and in facts.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Order {
    pub id: OrderId,
    user_id: UserId,
    currency: Currency,
    version: i64,
    /// Of the request that made this version. `None` if that is still to come, and has been released beforehand.
    digest: Option<String>,
    /// Never `expired`.
    state: OrderState,
    /// When it came to that.
    at: Time,
    locked_until: Time,
    lines: Vec<Line>,
    coupons: Vec<Applied>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    refunds: Vec<Refund>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
struct Line {
    id: LineId,
    amount: i64,
    quantity: i64,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
struct Applied {
    code: String,
    campaign: CampaignId,
    /// What its lines came to, before and after the earlier coupons.
    undiscounted: i64,
    amount: i64,
    /// Its discount, by line.
    shares: Vec<i64>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
struct Refund {
    id: RefundId,
    at: Time,
    /// The places of its lines, in order, and how many of each.
    units: Vec<(usize, i64)>,
}

impl Order {
    fn discount_of_line(&self, place: usize) -> i64 {
        self.coupons.iter().map(|coupon| coupon.shares[place]).sum()
    }
}
