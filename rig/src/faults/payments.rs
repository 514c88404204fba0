//! Orders that race for one coupon, and the check that it was never spent twice.

use std::collections::{HashMap, HashSet};
use std::time::Instant;

use futures_util::future::join_all;
use reqwest::Method;
use serde_json::json;

use super::crowd::PATIENCE;
use super::history::{Claim, History, Judgement, Row, Violation};
use crate::api::{self, Api};

/// One try to spend a coupon on an order.
pub struct Payment {
    pub code: Box<str>,
    pub order: u64,
    /// When it was given a lock that then did not redeem.
    pub locked_in_vain: Option<Instant>,
    /// When it was answered 200.
    pub confirmed: Option<Instant>,
    /// A refund was sent for it, whatever came of that.
    pub refund_sent: bool,
}

/// An order through each gateway at once, twice. Some lock first, and some are refunded.
pub async fn spend(gateways: &[Api], claim: Claim, code: &str) -> Vec<Payment> {
    let pay = async |gateway: &Api, refund_sent: bool| {
        let order = rand::random::<u64>();
        let call = |verb, body| {
            api::send(
                gateway.request(Method::POST, &format!("/v1/coupons/{code}/{verb}")).json(&body).timeout(PATIENCE),
            )
        };
        let cart = json!({ "user_id": claim.user_id(), "amount": 1000, "currency": "KRW", "order_id": order });
        let locked = (order.is_multiple_of(2) && call("lock", cart.clone()).await.status == 200).then(Instant::now);
        let status = call("redeem", cart).await.status;
        let (confirmed, locked_in_vain) = ((status == 200).then(Instant::now), locked.filter(|_| status == 409));
        if refund_sent {
            call("refund", json!({ "order_id": order })).await;
        }
        Payment { code: code.into(), order, locked_in_vain, confirmed, refund_sent }
    };
    let mut payments = Vec::new();
    for refunded in [claim.user.is_multiple_of(3), false] {
        payments.extend(join_all(gateways.iter().map(|gateway| pay(gateway, refunded))).await);
    }
    payments
}

impl History {
    /// P5.
    pub(super) fn judge_payments(&self, ledger: &[Row], judgement: &mut Judgement) {
        let spent: HashMap<_, _> =
            ledger.iter().filter_map(|row| Some((&*row.code, row.redeemed_by.as_ref()?))).collect();
        let stands =
            |payment: &&Payment| !payment.refund_sent && payment.confirmed.is_some_and(|at| !self.may_be_unrelayed(at));
        let mut codes = HashSet::new();
        for Payment { code, order, .. } in self.payments.iter().filter(stands) {
            judgement.forbid(!codes.insert(code), Violation::SpentTwice, code);
            judgement.forbid(spent.get(&**code) != Some(&&order.to_string()), Violation::RedemptionLost, (code, order));
        }
        for Payment { code, locked_in_vain, .. } in &self.payments {
            judgement.forbid(locked_in_vain.is_some_and(|at| !self.may_be_unrelayed(at)), Violation::LockBroken, code);
        }
        judgement.redemptions = spent.len();
    }
}
