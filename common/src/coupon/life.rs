//! A coupon's life at checkout, as a pure function of its history.
//!
//! Every step is keyed by an order, so any request can be repeated, and one that arrives late does no harm.

use chrono::TimeDelta;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::campaign::terms::{Currency, Terms};
use crate::ids::{OrderId, UserId};
use crate::text::words;
use crate::time::Time;

/// Past this many steps a coupon can still be redeemed, but not locked.
const MAX_STEPS_TO_LOCK: usize = 1000;

words!(CouponState { Issued = "issued", Locked = "locked", Redeemed = "redeemed", Expired = "expired", Revoked = "revoked" });
words!(StepKind {
    Issued = "issued",
    Locked = "locked",
    Released = "released",
    Redeemed = "redeemed",
    Refunded = "refunded",
    Revoked = "revoked",
    Reinstated = "reinstated",
    Extended = "extended",
    // By an import.
    Expired = "expired",
});
words!(
    /// Why a request changed nothing. Where several apply, the first one here is given.
    Denial {
        WrongUser = "wrong_user",
        OrderRefunded = "order_refunded",
        AlreadyRedeemed = "already_redeemed",
        Revoked = "revoked",
        Locked = "locked",
        Expired = "expired",
        WrongCurrency = "wrong_currency",
        BelowMinimum = "below_minimum",
        /// The order redeemed it for another amount.
        OtherAmount = "other_amount",
        NotRedeemed = "not_redeemed",
        /// It would not expire later than it does, or is over already.
        NotLater = "not_later",
        TooManyLocks = "too_many_locks",
        /// By a constraint or a trigger of the operator's.
        Refused = "refused",
    }
);

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Step {
    pub action: StepKind,
    pub at: Time,
    /// `admin`, a key's id, or `firstcome`. To a user's token, every key is `shop`.
    pub by: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub order_id: Option<OrderId>,
    #[serde(flatten)]
    pub price: Option<Price>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub locked_until: Option<Time>,
    /// The expiry that it set.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub expires_at: Option<Time>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
}

impl Step {
    pub fn new(action: StepKind, at: Time, by: &str) -> Self {
        Self {
            action,
            at,
            by: by.into(),
            order_id: None,
            price: None,
            locked_until: None,
            expires_at: None,
            reason: None,
        }
    }

    /// Without the operator's key and note.
    pub fn for_user(self) -> Self {
        Self { by: "shop".into(), reason: None, ..self }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Price {
    pub amount: i64,
    pub currency: Currency,
    pub discount: i64,
    pub payable: i64,
}

#[derive(Debug, Clone)]
pub struct Cart {
    pub user: UserId,
    pub amount: i64,
    pub currency: Currency,
}

#[derive(Debug, Clone)]
pub enum Action {
    Lock(Cart, OrderId, TimeDelta),
    Redeem(Cart, OrderId),
    Release(OrderId),
    Refund(OrderId),
    Revoke,
    Reinstate,
    Extend(Time),
    /// Ends an unused one as another system has: `Redeemed`, `Revoked` or `Expired`.
    EndElsewhere(StepKind),
}

pub struct Life<'a> {
    pub holder: &'a UserId,
    pub terms: &'a Terms,
    pub expires_at: Option<Time>,
    /// Whether its campaign was cancelled.
    pub cancelled: bool,
    /// The last is enough for [`Life::state`].
    pub steps: &'a [Step],
    pub now: Time,
}

impl<'a> Life<'a> {
    /// The last step but for extensions, which leave a lock as it is.
    pub fn last(&self) -> Option<&'a Step> {
        self.steps.iter().rfind(|step| step.action != StepKind::Extended)
    }

    pub fn state(&self) -> CouponState {
        match self.last() {
            Some(Step { action: StepKind::Redeemed, .. }) => CouponState::Redeemed,
            Some(Step { action: StepKind::Revoked, .. }) => CouponState::Revoked,
            _ if self.cancelled => CouponState::Revoked,
            Some(Step { locked_until: Some(until), .. }) if self.now < *until => CouponState::Locked,
            _ if self.is_past_expiry() => CouponState::Expired,
            _ => CouponState::Issued,
        }
    }

    fn is_past_expiry(&self) -> bool {
        self.expires_at.is_some_and(|expires_at| self.now >= expires_at)
    }

    /// The last step, if `order` took it and it is of this kind.
    fn own(&self, order: Option<&OrderId>, action: StepKind) -> Option<&Step> {
        self.last().filter(|step| step.action == action && step.order_id.as_ref() == order)
    }

    fn own_live_lock(&self, order: Option<&OrderId>) -> Option<&Step> {
        self.own(order, StepKind::Locked).filter(|_| self.state() == CouponState::Locked)
    }

    fn was_refunded(&self, order: Option<&OrderId>) -> bool {
        self.steps.iter().any(|step| step.action == StepKind::Refunded && step.order_id.as_ref() == order)
    }

    /// What redeeming it for this cart would come to. An order's own redemption stands, and its own lock is a
    /// ceiling: the shop may have charged the rest already.
    pub fn quote(&self, cart: &Cart, order: Option<&OrderId>) -> Result<Price, Denial> {
        if cart.user != *self.holder {
            return Err(Denial::WrongUser);
        }
        if self.was_refunded(order) {
            return Err(Denial::OrderRefunded);
        }
        if let Some(Step { price: Some(paid), .. }) = self.own(order, StepKind::Redeemed) {
            let same = (paid.amount, &paid.currency) == (cart.amount, &cart.currency);
            return if same { Ok(paid.clone()) } else { Err(Denial::OtherAmount) };
        }
        let locked = self.own_live_lock(order).and_then(|lock| lock.price.as_ref());
        match self.state() {
            CouponState::Redeemed => Err(Denial::AlreadyRedeemed),
            CouponState::Revoked => Err(Denial::Revoked),
            CouponState::Locked if locked.is_none() => Err(Denial::Locked),
            CouponState::Expired => Err(Denial::Expired),
            CouponState::Locked | CouponState::Issued => self.price(cart, locked),
        }
    }

    fn price(&self, Cart { amount, currency, .. }: &Cart, locked: Option<&Price>) -> Result<Price, Denial> {
        if locked.map(|locked| &locked.currency).or(self.terms.currency()).is_some_and(|wanted| wanted != currency) {
            return Err(Denial::WrongCurrency);
        }
        if *amount < self.terms.min_order.unwrap_or(0) {
            return Err(Denial::BelowMinimum);
        }
        let discount = self.terms.discount_on(*amount).min(locked.map_or(i64::MAX, |locked| locked.discount));
        Ok(Price { amount: *amount, currency: currency.clone(), discount, payable: amount - discount })
    }

    /// The step that `action` adds, or `None` if it has already had its effect.
    pub fn act(&self, action: &Action, by: &str) -> Result<Option<Step>, Denial> {
        let step = |kind, order: &OrderId| Step { order_id: Some(order.clone()), ..Step::new(kind, self.now, by) };
        match action {
            Action::Lock(cart, order, time) => Ok(self.lock(cart, order, *time)?.map(|price| Step {
                price: Some(price),
                locked_until: Some(self.now + *time),
                ..step(StepKind::Locked, order)
            })),
            Action::Redeem(cart, order) => {
                let price = Some(self.quote(cart, Some(order))?);
                Ok((self.state() != CouponState::Redeemed).then(|| Step { price, ..step(StepKind::Redeemed, order) }))
            }
            Action::Release(order) if self.own(Some(order), StepKind::Redeemed).is_some() => {
                Err(Denial::AlreadyRedeemed)
            }
            Action::Release(order) => {
                Ok(self.own(Some(order), StepKind::Locked).map(|_| step(StepKind::Released, order)))
            }
            Action::Refund(order) => match self.own(Some(order), StepKind::Redeemed) {
                Some(redeemed) => Ok(Some(Step { price: redeemed.price.clone(), ..step(StepKind::Refunded, order) })),
                None if self.was_refunded(Some(order)) => Ok(None),
                None => Err(Denial::NotRedeemed),
            },
            Action::Revoke => match self.state() {
                CouponState::Redeemed => Err(Denial::AlreadyRedeemed),
                CouponState::Revoked => Ok(None),
                _ => Ok(Some(Step::new(StepKind::Revoked, self.now, by))),
            },
            Action::Reinstate => match self.state() {
                CouponState::Redeemed => Err(Denial::AlreadyRedeemed),
                CouponState::Revoked if self.cancelled => Err(Denial::Revoked),
                state => Ok((state == CouponState::Revoked).then(|| Step::new(StepKind::Reinstated, self.now, by))),
            },
            Action::Extend(until) => self.extend(*until, by),
            Action::EndElsewhere(kind) => match self.state() {
                CouponState::Locked => Err(Denial::Locked),
                CouponState::Redeemed | CouponState::Revoked => Ok(None),
                CouponState::Expired if *kind == StepKind::Expired => Ok(None),
                CouponState::Issued | CouponState::Expired => {
                    let expires_at = (*kind == StepKind::Expired).then_some(self.now);
                    Ok(Some(Step { expires_at, ..Step::new(*kind, self.now, by) }))
                }
            },
        }
    }

    fn extend(&self, until: Time, by: &str) -> Result<Option<Step>, Denial> {
        match self.state() {
            _ if self.expires_at == Some(until) => Ok(None),
            CouponState::Redeemed => Err(Denial::AlreadyRedeemed),
            CouponState::Revoked => Err(Denial::Revoked),
            _ if self.expires_at.is_none_or(|expires_at| until <= expires_at.max(self.now)) => Err(Denial::NotLater),
            _ => Ok(Some(Step { expires_at: Some(until), ..Step::new(StepKind::Extended, self.now, by) })),
        }
    }

    /// An order may lock again: for a changed cart, or for more time once half has gone. Not after expiry.
    fn lock(&self, cart: &Cart, order: &OrderId, time: TimeDelta) -> Result<Option<Price>, Denial> {
        self.quote(cart, Some(order))?;
        let own = self.own_live_lock(Some(order));
        let same_cart = own.and_then(|lock| lock.price.as_ref()).is_some_and(|price| price.amount == cart.amount);
        let has_time = own.and_then(|lock| lock.locked_until).is_some_and(|until| until - self.now > time / 2);
        if self.state() == CouponState::Redeemed || (same_cart && (has_time || self.is_past_expiry())) {
            Ok(None)
        } else if self.is_past_expiry() {
            Err(Denial::Expired)
        } else if self.steps.len() >= MAX_STEPS_TO_LOCK {
            Err(Denial::TooManyLocks)
        } else {
            self.price(cart, None).map(Some)
        }
    }
}

#[cfg(test)]
#[path = "life_tests.rs"]
mod tests;
