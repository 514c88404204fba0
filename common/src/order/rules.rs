//! What a request does to an order and its coupons, as a pure function of both.

use chrono::TimeDelta;

use super::cart::{Cart, spread};
use super::refund::{NewRefund, Returns};
use super::{Applied, Line, Order, OrderState, Refund};
use crate::coupon::Coupon;
use crate::coupon::histories::{Histories, Signature};
use crate::coupon::life::{self, Lines};
use crate::digest::fingerprint;
use crate::ids::{Code, OrderId, Stack};

pub const MAX_CODES: usize = 10;

#[derive(Debug, Clone)]
pub struct Request {
    pub id: OrderId,
    pub action: Action,
    pub by: String,
}

#[derive(Debug, Clone)]
pub enum Action {
    Put(Put),
    /// With the version that was paid.
    Redeem(i64),
    Release(Option<i64>),
    Refund(NewRefund),
}

#[derive(Debug, Clone)]
pub struct Put {
    cart: Cart,
    pub(super) codes: Vec<Code>,
    version: i64,
    time: TimeDelta,
    digest: String,
}

impl Put {
    pub fn new(cart: Cart, codes: Vec<Code>, version: i64, time: TimeDelta) -> Self {
        Self { digest: fingerprint(&(&cart, &codes, time.num_seconds())), cart, codes, version, time }
    }
}

#[derive(Debug, Clone, PartialEq)]
pub enum Denial {
    NoOrder,
    NoCoupon(String),
    Coupon(String, life::Denial),
    /// The order has an earlier coupon of this one's stack.
    NotStackable(String, Stack),
    /// With the version that the order has.
    Stale(i64),
    AlreadyRedeemed,
    Refunded,
    Conflict(String),
    /// By a constraint or a trigger of the operator's.
    Refused,
}

/// The order as the request changes it, or `None` if that has already had its effect.
type Decision = Result<Option<Order>, Denial>;

pub(super) fn decide(order: Option<&Order>, request: &Request, coupons: &mut Histories) -> Decision {
    coupons.all_or_none(|coupons| {
        let version = order.map(|order| order.version);
        let mut turn =
            Turn { id: &request.id, coupons, signature: Signature { by: &request.by, reason: None, version } };
        match (&request.action, order) {
            (Action::Put(put), order) => turn.put(order, put),
            (_, None) => Err(Denial::NoOrder),
            (Action::Redeem(version), Some(order)) => turn.redeem(order, *version),
            (Action::Release(version), Some(order)) => turn.release(order, version.unwrap_or(order.version)),
            (Action::Refund(new), Some(order)) => turn.refund(order, new),
        }
    })
}

impl Order {
    fn require_unpaid(&self) -> Result<(), Denial> {
        match self.state {
            OrderState::Redeemed => Err(Denial::AlreadyRedeemed),
            OrderState::Refunded => Err(Denial::Refunded),
            _ => Ok(()),
        }
    }

    fn require_not_past(&self, version: i64) -> Result<(), Denial> {
        if version < self.version { Err(Denial::Stale(self.version)) } else { Ok(()) }
    }
}

/// One request, with the coupons that it may touch.
struct Turn<'a> {
    id: &'a OrderId,
    coupons: &'a mut Histories,
    signature: Signature<'a>,
}

impl Turn<'_> {
    fn act(&mut self, code: &str, action: life::Action) -> Result<Coupon, Denial> {
        let outcome = self.coupons.act(code, &action, self.signature).ok_or_else(|| Denial::NoCoupon(code.into()))?;
        outcome.map_err(|denial| Denial::Coupon(code.into(), denial))
    }

    fn put(&mut self, old: Option<&Order>, put: &Put) -> Decision {
        let Put { cart, codes, version, time, digest } = put;
        self.signature.version = Some(*version);
        if let Some(old) = old {
            old.require_not_past(*version)?;
            match &old.digest {
                _ if old.user_id != cart.user => return Err(Denial::Conflict("the order is another user's".into())),
                _ if *version > old.version => old.require_unpaid()?,
                None => return Err(Denial::Stale(old.version)),
                Some(same) if same == digest => return Ok(None),
                Some(_) => return Err(Denial::Conflict(format!("version {version} of the order had another body"))),
            }
            // First, so that what they held of a budget is there for the others.
            for Applied { code, .. } in &old.coupons {
                if !codes.iter().any(|kept| kept.eq_ignore_ascii_case(code)) {
                    self.act(code, life::Action::Release(self.id.clone()))?;
                }
            }
        }
        let now = self.coupons.now();
        let mut order = Order {
            id: self.id.clone(),
            user_id: cart.user.clone(),
            currency: cart.currency.clone(),
            version: *version,
            digest: Some(digest.clone()),
            state: OrderState::Locked,
            at: now,
            locked_until: now + *time,
            lines: (cart.lines.iter())
                .map(|line| Line { id: line.id.clone(), amount: line.amount, quantity: line.quantity })
                .collect(),
            coupons: Vec::new(),
            refunds: Vec::new(),
        };
        self.lock_coupons(put, &mut order).map(|()| Some(order))
    }

    /// Each applies to what the earlier ones left.
    fn lock_coupons(&mut self, Put { cart, codes, time, .. }: &Put, order: &mut Order) -> Result<(), Denial> {
        let (mut left, mut stacks) = (cart.amounts(), Vec::new());
        for code in codes {
            let life = self.coupons.life(code).ok_or_else(|| Denial::NoCoupon(code.to_string()))?;
            // Of somebody else's coupon, nothing is told but that.
            if stacks.contains(&life.terms.stack) && *life.user == cart.user {
                return Err(Denial::NotStackable(code.to_string(), life.terms.stack.clone()));
            }
            let places = cart.lines_for(life.terms);
            let part = cart.part(&places, &left);
            let (undiscounted, amount) = (cart.undiscounted(&places), part.amount);
            let Coupon { code, campaign, stack, price, locked_until, .. } =
                self.act(code, life::Action::Lock(part, self.id.clone(), *time))?;
            let shares = spread(price.map_or(0, |price| price.discount), &places, &mut left);
            order.coupons.push(Applied { code, campaign, undiscounted, amount, shares });
            // A coupon that has expired keeps the lock that it had.
            order.locked_until = order.locked_until.min(locked_until.unwrap_or(order.locked_until));
            stacks.push(stack);
        }
        Ok(())
    }

    /// After its lock has lapsed, an order still redeems if all its coupons can.
    fn redeem(&mut self, order: &Order, version: i64) -> Decision {
        order.require_not_past(version)?;
        let problem = match order.state {
            _ if version > order.version => format!("the order is at version {}, not {version}", order.version),
            OrderState::Released => "the order was released; put it again with a higher version".into(),
            OrderState::Refunded => return Err(Denial::Refunded),
            OrderState::Redeemed => return Ok(None),
            OrderState::Locked | OrderState::Expired => {
                for &Applied { ref code, undiscounted, amount, .. } in &order.coupons {
                    let (user, currency) = (order.user_id.clone(), order.currency.clone());
                    let part = life::Cart { user, amount, currency, lines: Lines::Applying(undiscounted) };
                    self.act(code, life::Action::Redeem(part, self.id.clone()))?;
                }
                return Ok(Some(Order { state: OrderState::Redeemed, at: self.coupons.now(), ..order.clone() }));
            }
        };
        Err(Denial::Conflict(problem))
    }

    /// A release that overtakes its version makes that stale.
    fn release(&mut self, order: &Order, version: i64) -> Decision {
        order.require_not_past(version).and(order.require_unpaid())?;
        if order.state == OrderState::Released && version == order.version {
            return Ok(None);
        }
        for Applied { code, .. } in &order.coupons {
            self.act(code, life::Action::Release(self.id.clone()))?;
        }
        let digest = order.digest.clone().filter(|_| version == order.version);
        Ok(Some(Order { state: OrderState::Released, at: self.coupons.now(), version, digest, ..order.clone() }))
    }

    fn refund(&mut self, order: &Order, new: &NewRefund) -> Decision {
        if order.require_unpaid().is_ok() {
            return Err(Denial::Conflict("the order has not been redeemed, so there is nothing to refund".into()));
        }
        let refund = Refund { id: new.id.clone(), at: self.coupons.now(), units: new.units_in(order)? };
        match order.refunds.iter().find(|earlier| earlier.id == new.id) {
            Some(earlier) if earlier.units == refund.units => return Ok(None),
            Some(_) => return Err(Denial::Conflict(format!("the refund `{}` had other lines", new.id))),
            None => {}
        }
        let mut returns = Returns::so_far(order);
        let (discounts, is_last) = (returns.add_new(&refund)?.discounts, returns.are_all());
        for (Applied { code, .. }, discount) in order.coupons.iter().zip(discounts) {
            self.act(code, life::Action::RefundPart { order: self.id.clone(), discount, is_last })?;
        }
        let mut order = Order { state: if is_last { OrderState::Refunded } else { order.state }, ..order.clone() };
        order.refunds.push(refund);
        Ok(Some(order))
    }
}
