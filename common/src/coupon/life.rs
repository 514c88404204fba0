//! A coupon's life at checkout, as a pure function of its history.
//!
//! Every step is keyed by an order, so any request can be repeated, and one that arrives late does no harm.

use chrono::TimeDelta;

use super::step::{Price, Step, StepKind};
use crate::campaign::budget::Used;
use crate::campaign::terms::{Currency, Terms};
use crate::ids::{OrderId, UserId};
use crate::text::words;
use crate::time::Time;

/// Past this many steps a coupon can still be redeemed, but not locked.
const MAX_STEPS_TO_LOCK: usize = 1000;

words!(CouponState { Issued = "issued", Locked = "locked", Redeemed = "redeemed", Expired = "expired", Revoked = "revoked" });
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
        NotApplicable = "not_applicable",
        BelowMinimum = "below_minimum",
        BudgetSpent = "budget_spent",
        /// The order redeemed it for another amount.
        OtherAmount = "other_amount",
        NotRedeemed = "not_redeemed",
        /// It would not expire later than it does, or is over already.
        NotLater = "not_later",
        TooManyLocks = "too_many_locks",
        /// The id is that of an order with lines.
        WholeOrder = "whole_order",
        /// By a constraint or a trigger of the operator's.
        Refused = "refused",
    }
);

#[derive(Debug, Clone)]
pub struct Cart {
    pub user: UserId,
    pub amount: i64,
    pub currency: Currency,
    pub lines: Lines,
}

/// What is known of the lines behind a cart's amount.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Lines {
    Unknown,
    NoneApplies,
    /// What those that the coupon applies to came to, before any discount.
    Applying(i64),
}

#[derive(Debug, Clone)]
pub enum Action {
    Lock(Cart, OrderId, TimeDelta),
    Redeem(Cart, OrderId),
    Release(OrderId),
    Refund(OrderId),
    /// Takes back a part of the discount and, with the last, the redemption.
    RefundPart {
        order: OrderId,
        discount: i64,
        is_last: bool,
    },
    Revoke,
    Reinstate,
    Extend(Time),
    /// Ends an unused one as another system has: `Redeemed`, `Revoked` or `Expired`.
    EndElsewhere(StepKind),
}

pub struct Life<'a> {
    pub user: &'a UserId,
    pub terms: &'a Terms,
    pub expires_at: Option<Time>,
    /// Whether its campaign was cancelled.
    pub cancelled: bool,
    /// Of its campaign's budget.
    pub used: Used,
    /// The last is enough for [`Life::state`].
    pub steps: &'a [Step],
    pub now: Time,
}

impl<'a> Life<'a> {
    pub fn last(&self) -> Option<&'a Step> {
        self.steps.iter().rfind(|step| step.sets_state())
    }

    pub fn state(&self) -> CouponState {
        match self.last() {
            Some(Step { action: StepKind::Redeemed, .. }) => CouponState::Redeemed,
            Some(Step { action: StepKind::Revoked, .. }) => CouponState::Revoked,
            // Its user was erased while it was redeemed.
            Some(Step { action: StepKind::Refunded, .. }) if self.user.is_alias() => CouponState::Revoked,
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
        if cart.user != *self.user {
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

    fn price(&self, Cart { amount, currency, lines, .. }: &Cart, locked: Option<&Price>) -> Result<Price, Denial> {
        if locked.map(|locked| &locked.currency).or(self.terms.currency()).is_some_and(|wanted| wanted != currency) {
            return Err(Denial::WrongCurrency);
        }
        let undiscounted = match *lines {
            Lines::Unknown if self.terms.applies_to.is_none() => *amount,
            Lines::Unknown | Lines::NoneApplies => return Err(Denial::NotApplicable),
            Lines::Applying(undiscounted) => undiscounted,
        };
        if undiscounted < self.terms.min_order.unwrap_or(0) {
            return Err(Denial::BelowMinimum);
        }
        let discount = self.terms.discount_on(*amount).min(locked.map_or(i64::MAX, |locked| locked.discount));
        if discount == 0 && self.terms.discount.is_some() && *lines != Lines::Unknown {
            return Err(Denial::NotApplicable);
        }
        if !self.fits_budget(discount, currency) {
            return Err(Denial::BudgetSpent);
        }
        Ok(Price { amount: *amount, currency: currency.clone(), discount, payable: amount - discount })
    }

    pub fn fits_budget(&self, discount: i64, currency: &Currency) -> bool {
        let more = || self.in_place_of_lock(Some((1, discount, currency)));
        self.terms.budget.as_ref().is_none_or(|budget| budget.has_room(self.used, more()))
    }

    /// What `step` adds to the used part of the budget.
    pub(super) fn cost(&self, step: &Step) -> Used {
        if step.sets_state() { self.in_place_of_lock(step.spends()) } else { self.in_budget(step.spends()) }
    }

    fn in_place_of_lock(&self, spent: Option<(i64, i64, &Currency)>) -> Used {
        let live_lock = self.last().filter(|step| step.locked_until.is_some_and(|until| self.now < until));
        let mut cost = self.in_budget(spent);
        cost.add(self.in_budget(live_lock.and_then(Step::spends)), -1);
        cost
    }

    fn in_budget(&self, spent: Option<(i64, i64, &Currency)>) -> Used {
        let Some((uses, amount, currency)) = spent else { return Used::default() };
        Used { uses, amount: if self.terms.budget_currency() == Some(currency) { amount } else { 0 } }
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
            Action::RefundPart { order, discount, is_last } => {
                let price = self.own(Some(order), StepKind::Redeemed).ok_or(Denial::NotRedeemed)?.price.clone();
                let kind = if *is_last { StepKind::Refunded } else { StepKind::PartlyRefunded };
                Ok((*is_last || *discount > 0).then(|| Step { price, returned: Some(*discount), ..step(kind, order) }))
            }
            Action::Revoke => match self.state() {
                CouponState::Redeemed => Err(Denial::AlreadyRedeemed),
                CouponState::Revoked => Ok(None),
                _ => Ok(Some(Step::new(StepKind::Revoked, self.now, by))),
            },
            Action::Reinstate => match self.state() {
                CouponState::Redeemed => Err(Denial::AlreadyRedeemed),
                CouponState::Revoked if self.cancelled || self.user.is_alias() => Err(Denial::Revoked),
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

    /// What a lock for this cart would come to. An order may lock again, but after the expiry only for the same.
    pub fn lock_price(&self, cart: &Cart, order: Option<&OrderId>) -> Result<Price, Denial> {
        let is_locked = self.state() == CouponState::Locked;
        match self.quote(cart, order) {
            Ok(_) | Err(Denial::WrongCurrency) if is_locked && !self.is_past_expiry() => self.price(cart, None),
            Ok(_) if is_locked && !self.is_locked_for(cart) => Err(Denial::Expired),
            standing => standing,
        }
    }

    fn is_locked_for(&self, cart: &Cart) -> bool {
        let price = self.last().and_then(|lock| lock.price.as_ref());
        self.state() == CouponState::Locked
            && price.is_some_and(|price| (price.amount, &price.currency) == (cart.amount, &cart.currency))
    }

    fn lock(&self, cart: &Cart, order: &OrderId, time: TimeDelta) -> Result<Option<Price>, Denial> {
        let price = self.lock_price(cart, Some(order))?;
        // A repeat gets more time once half has gone. An order with lines knows its repeats by their version.
        let has_time = self.last().and_then(|lock| lock.locked_until).is_some_and(|until| until - self.now > time / 2);
        let is_repeat = cart.lines == Lines::Unknown && has_time && self.is_locked_for(cart);
        if self.state() == CouponState::Redeemed || is_repeat || self.is_past_expiry() {
            Ok(None)
        } else if self.steps.len() >= MAX_STEPS_TO_LOCK {
            Err(Denial::TooManyLocks)
        } else {
            Ok(Some(price))
        }
    }
}

#[cfg(test)]
#[path = "life_tests.rs"]
mod tests;
