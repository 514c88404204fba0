//! An order as callers and events see it.

use schemars::JsonSchema;
use serde::Serialize;

use super::refund::{Returns, Worth};
use super::{Applied, Line, Order, OrderState, Refund};
use crate::campaign::terms::Currency;
use crate::event::EventType;
use crate::ids::{CampaignId, LineId, OrderId, RefundId, UserId};
use crate::time::Time;

#[derive(Debug, Serialize, JsonSchema)]
#[schemars(rename = "Order")]
pub struct OrderOut {
    #[serde(flatten)]
    pub(super) totals: Totals,
    pub(super) lines: Vec<LineOut>,
    pub refunds: Vec<RefundOut>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub(super) struct Totals {
    id: OrderId,
    user_id: UserId,
    version: i64,
    pub state: OrderState,
    currency: Currency,
    pub amount: i64,
    pub discount: i64,
    pub payable: i64,
    /// What its refunds have paid back.
    pub refunded: i64,
    codes: Vec<String>,
    pub coupons: Vec<CouponOut>,
    locked_until: Option<Time>,
    redeemed_at: Option<Time>,
}

#[derive(Debug, Serialize, JsonSchema)]
#[schemars(rename = "OrderLine")]
pub(super) struct LineOut {
    id: LineId,
    amount: i64,
    quantity: i64,
    pub discount: i64,
    pub payable: i64,
    refunded_quantity: i64,
}

#[derive(Debug, Serialize, JsonSchema)]
#[schemars(rename = "OrderCoupon")]
pub(super) struct CouponOut {
    code: String,
    campaign: CampaignId,
    pub discount: i64,
}

#[derive(Debug, Serialize, JsonSchema)]
#[schemars(rename = "Refund")]
pub struct RefundOut {
    pub id: RefundId,
    at: Time,
    /// To pay back.
    pub(super) amount: i64,
    /// That its units had.
    pub(super) discount: i64,
    lines: Vec<RefundedLine>,
}

#[derive(Debug, Serialize, JsonSchema)]
struct RefundedLine {
    id: LineId,
    quantity: i64,
    amount: i64,
}

impl Order {
    pub(super) fn present(&self, now: Time) -> OrderOut {
        let mut returns = Returns::before_any(self);
        let refunds =
            Vec::from_iter(self.refunds.iter().map(|refund| self.present_refund(refund, returns.add(refund))));
        let line = |(place, &Line { ref id, amount, quantity }): (usize, &Line)| {
            let (discount, refunded_quantity) = (self.discount_of_line(place), returns.units[place]);
            LineOut { id: id.clone(), amount, quantity, discount, payable: amount - discount, refunded_quantity }
        };
        let coupon = |Applied { code, campaign, shares, .. }: &Applied| CouponOut {
            code: code.clone(),
            campaign: campaign.clone(),
            discount: shares.iter().sum(),
        };
        let lines = Vec::from_iter(self.lines.iter().enumerate().map(line));
        let (amount, discount) = lines.iter().fold((0, 0), |sums, line| (sums.0 + line.amount, sums.1 + line.discount));
        let is_locked = self.state == OrderState::Locked;
        let totals = Totals {
            id: self.id.clone(),
            user_id: self.user_id.clone(),
            version: self.version,
            state: if is_locked && now >= self.locked_until { OrderState::Expired } else { self.state },
            currency: self.currency.clone(),
            amount,
            discount,
            payable: amount - discount,
            refunded: refunds.iter().map(|refund| refund.amount).sum(),
            codes: self.coupons.iter().map(|coupon| coupon.code.clone()).collect(),
            coupons: self.coupons.iter().map(coupon).collect(),
            locked_until: is_locked.then_some(self.locked_until),
            redeemed_at: matches!(self.state, OrderState::Redeemed | OrderState::Refunded).then_some(self.at),
        };
        OrderOut { totals, lines, refunds }
    }

    fn present_refund(&self, Refund { id, at, units }: &Refund, Worth { paid, discounts }: Worth) -> RefundOut {
        let line = |(&(place, quantity), &amount): (&(usize, i64), &i64)| RefundedLine {
            id: self.lines[place].id.clone(),
            quantity,
            amount,
        };
        let lines = units.iter().zip(&paid).map(line).collect();
        RefundOut { id: id.clone(), at: *at, amount: paid.iter().sum(), discount: discounts.iter().sum(), lines }
    }

    /// Of its last change.
    pub(crate) fn event(&self) -> (EventType, Time, impl Serialize) {
        #[derive(Serialize)]
        struct Data {
            #[serde(flatten)]
            totals: Totals,
            #[serde(skip_serializing_if = "Option::is_none")]
            refund: Option<RefundOut>,
        }
        let OrderOut { totals, mut refunds, .. } = self.present(self.at);
        let refund = refunds.pop();
        let (kind, at) = match self.state {
            _ if refund.is_some() => (EventType::OrderRefunded, refund.as_ref().map(|refund| refund.at)),
            OrderState::Redeemed => (EventType::OrderRedeemed, None),
            OrderState::Released => (EventType::OrderReleased, None),
            _ => (EventType::OrderLocked, None),
        };
        (kind, at.unwrap_or(self.at), Data { totals, refund })
    }
}
