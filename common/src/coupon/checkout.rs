//! Requests about single coupons, many in one transaction. Money follows these answers, so PostgreSQL alone
//! decides them.

use serde_json::json;

use super::histories::{Histories, Signature};
use super::life::{Action, Denial};
use super::steps::{STEPS_PER_FACT, Steps};
use super::{Coupon, order_ids, typed};
use crate::Result;
use crate::changes::{self, Difference};
use crate::event::EventType;
use crate::ids::{Code, OrderId};
use crate::ledger::{Ledger, apart_from_culprits};

pub struct Request {
    pub code: Code,
    pub action: Action,
    pub by: String,
    pub reason: Option<String>,
}

impl Request {
    /// If it is one that the log of changes has.
    fn correction(&self) -> Option<EventType> {
        match self.action {
            _ if self.by == changes::ITSELF => None,
            Action::Revoke => Some(EventType::CouponRevoked),
            Action::Reinstate => Some(EventType::CouponReinstated),
            Action::Extend(_) => Some(EventType::CouponExtended),
            _ => None,
        }
    }

    fn order(&self) -> Option<&OrderId> {
        match &self.action {
            Action::Lock(_, order, _) | Action::Redeem(_, order) | Action::Release(order) | Action::Refund(order) => {
                Some(order)
            }
            _ => None,
        }
    }
}

/// The coupon after a request, or why not, or `None` if there is no such code.
pub type Outcome = Option<Result<Coupon, Denial>>;

/// Decides the requests in turn, and then those whose codes were typed otherwise than they are stored.
pub async fn act(ledger: &Ledger, requests: &[Request]) -> Result<Vec<Outcome>> {
    let exact: Vec<_> = requests.iter().map(|request| (&*request.code, request)).collect();
    let mut outcomes = act_on_stored(ledger, &exact).await?;
    let (missed, requests): (Vec<_>, Vec<_>) =
        outcomes.iter_mut().zip(requests).filter(|(outcome, _)| outcome.is_none()).collect();
    if !missed.is_empty() {
        let codes = typed::resolve(ledger, &Vec::from_iter(requests.iter().map(|request| &request.code))).await?;
        let again: Vec<_> = codes.iter().map(|code| code.as_deref().unwrap_or_default()).zip(requests).collect();
        missed.into_iter().zip(act_on_stored(ledger, &again).await?).for_each(|(missed, outcome)| *missed = outcome);
    }
    Ok(outcomes)
}

async fn act_on_stored(ledger: &Ledger, requests: &[(&str, &Request)]) -> Result<Vec<Outcome>> {
    apart_from_culprits(requests, |group| act_together(ledger, group), || Some(Err(Denial::Refused))).await
}

async fn act_together(ledger: &Ledger, requests: &[(&str, &Request)]) -> Result<Vec<Outcome>> {
    let mut change = ledger.change().await?;
    let orders = Vec::from_iter(requests.iter().filter_map(|(_, request)| request.order()));
    order_ids::lock(&mut change, &orders).await?;
    let with_lines = order_ids::with_lines(&mut change, &orders).await?;
    let mut coupons = Histories::lock(&mut change, &Vec::from_iter(requests.iter().map(|(code, _)| *code))).await?;

    let mut corrections = Vec::new();
    let decide = |&(code, request @ Request { action, by, reason, .. }): &(&str, &Request)| {
        if request.order().is_some_and(|order| with_lines.contains(order)) {
            return Some(Err(Denial::WholeOrder));
        }
        let standing = |coupons: &Histories| {
            json!(coupons.life(code).map(|life| json!({ "state": life.state(), "expires_at": life.expires_at })))
        };
        let correction = request.correction().map(|kind| (kind, standing(&coupons)));
        let outcome = coupons.act(code, action, Signature { by, reason: reason.as_deref(), version: None });
        if let (Some((kind, before)), Some(Ok(coupon))) = (correction, &outcome) {
            let difference = Difference::between(kind.as_str(), &coupon.code, &before, &standing(&coupons));
            corrections.extend(difference.map(|difference| (by.clone(), difference)));
        }
        outcome
    };
    let answers = requests.iter().map(decide).collect();
    for steps in coupons.new_steps().chunks(STEPS_PER_FACT) {
        change.record(&Steps(steps.to_vec())).await?;
    }
    changes::log_all(&mut change, corrections).await?;
    change.commit().await.map(|()| answers)
}
