//! Orders that compete for a few coupons and one tight budget, and the check of what they were told.

use std::collections::HashMap;
use std::time::Instant;

use futures_util::future::join_all;
use reqwest::Method;
use serde_json::{Value, json};

use super::crowd::PATIENCE;
use super::history::{History, Judgement, Violation};
use crate::api::{self, Answer, Api};
use crate::deployment::Deployment;
use crate::wait;

const SHOPPERS: u32 = 400;
/// Of those who come by. An order takes five requests.
const ONE_IN: u32 = 8;
const STACKS: [&str; 2] = ["order", "brand"];
/// Of three orders, so that the locks which are left to lapse keep it spent much of the time.
const BUDGET: i64 = 3200;

pub async fn open(api: &Api) {
    for (stack, budget) in STACKS.into_iter().zip([json!({ "amount": BUDGET, "currency": "KRW" }), Value::Null]) {
        let terms =
            json!({ "codes": { "source": "import" }, "discount": { "percent": 10 }, "stack": stack, "budget": budget });
        api.campaign(stack, SHOPPERS as usize, terms).await;
        let rows = String::from_iter((0..SHOPPERS).map(|shopper| format!("{stack}{shopper},shopper-{shopper}x\n")));
        let path = format!("/v1/campaigns/{stack}/imports/all");
        api.raw(Method::PUT, &path, format!("code,user_id\n{rows}")).await.expect("202");
    }
    wait::until("the facts", async || api.get("/v1/vitals").await.body["unrelayed_entries"] == 0).await;
}

/// What one order was told, each with when.
#[derive(Default)]
pub struct Purchase {
    id: String,
    /// What it had to pay.
    paid: Option<(i64, Instant)>,
    /// What each refund paid back.
    refunds: Vec<(i64, Instant)>,
}

/// Two orders of one shopper, each through a gateway of its own.
pub async fn buy(number: u32, gateways: &[Api]) -> Vec<Purchase> {
    let orders = if number.is_multiple_of(ONE_IN) { gateways.len() } else { 0 };
    join_all((0..orders).map(|first| purchase(number / ONE_IN, first, gateways))).await
}

async fn purchase(number: u32, first: usize, gateways: &[Api]) -> Purchase {
    let (id, shopper) = (format!("whole-{number}-{first}"), number % SHOPPERS);
    let call = async |method: Method, verb: &str, body: Value| {
        let mut answer = Answer::default();
        for gateway in gateways.iter().cycle().skip(first).take(2) {
            let request = gateway.request(method.clone(), &format!("/v1/orders/{id}{verb}"));
            answer = api::send(request.json(&body).timeout(PATIENCE)).await;
            if !answer.says_repeat() {
                break;
            }
        }
        matches!(answer.status, 200 | 201).then_some(answer.body)
    };
    let put = |version: usize| {
        let lines = json!([{ "id": "a", "amount": 7001 + version, "quantity": 3 }, { "id": "b", "amount": 2999 }]);
        let codes = Vec::from_iter(STACKS[..version].iter().map(|stack| format!("{stack}{shopper}")));
        let user = format!("shopper-{shopper}x");
        let body = json!({ "user_id": user, "currency": "KRW", "lines": lines, "codes": codes, "version": version, "ttl_seconds": 2 });
        call(Method::PUT, "", body)
    };
    let mut purchase = Purchase { id: id.clone(), ..Purchase::default() };
    // One in five leaves its lock to lapse.
    if tokio::join!(put(2), put(1)).0.is_none() || number.is_multiple_of(5) {
        return purchase;
    }
    let told = |answer: Value, field| (answer[field].as_i64().unwrap(), Instant::now());
    purchase.paid = call(Method::POST, "/redeem", json!({ "version": 2 })).await.map(|order| told(order, "payable"));
    for refund in refunds() {
        match call(Method::POST, "/refunds", refund).await {
            Some(refund) => purchase.refunds.push(told(refund, "amount")),
            None => break,
        }
    }
    purchase
}

/// An order that a fault left half way would keep its part of the budget for good.
pub async fn refund_the_rest(deployment: &Deployment) {
    for id in deployment.texts("SELECT id FROM orders WHERE body ->> 'state' = 'redeemed'").await {
        for refund in refunds() {
            let answer = deployment.api(0).post(&format!("/v1/orders/{id}/refunds"), refund).await;
            assert!(answer.status < 300 || answer.says_repeat(), "{}", answer.text);
        }
    }
}

fn refunds() -> [Value; 2] {
    let line = |id, quantity| json!({ "id": id, "quantity": quantity });
    [json!({ "id": 1, "lines": [line("a", 1)] }), json!({ "id": 2, "lines": [line("a", 2), line("b", 1)] })]
}

/// Each order that was redeemed as a gateway shows it at the end, and the used part of the budget at its peak.
pub async fn ledger(deployment: &Deployment) -> (HashMap<String, Value>, i64) {
    let (api, mut orders) = (deployment.api(0), HashMap::new());
    for id in deployment.texts("SELECT id FROM orders WHERE body ->> 'state' IN ('redeemed', 'refunded')").await {
        orders.insert(id.clone(), api.get(&format!("/v1/orders/{id}")).await.expect("200"));
    }
    // The most that it ever was, by the coupons' histories alone. Steps of one instant count together.
    let peak = deployment.number(
        "WITH steps AS (
             SELECT step ->> 'action' AS action, (step ->> 'at')::timestamptz AS at, (step ->> 'discount')::bigint AS discount,
                    (step ->> 'returned')::bigint AS returned, least((step ->> 'locked_until')::timestamptz,
                        lead((step ->> 'at')::timestamptz) OVER (PARTITION BY code ORDER BY number)) AS ended_at
             FROM coupon_steps WHERE code LIKE 'order%'
         ), changes AS (
             SELECT at, coalesce(-returned, discount) AS change FROM steps
             UNION ALL SELECT ended_at, -discount FROM steps WHERE action = 'locked'
         )
         SELECT coalesce(max(used), 0)::bigint FROM (SELECT sum(change) OVER (ORDER BY at) AS used FROM changes) running",
    );
    (orders, peak.await)
}

impl History {
    /// P1 for the budget, and P5.
    pub fn judge_orders(&self, (orders, peak): &(HashMap<String, Value>, i64), judgement: &mut Judgement) {
        judgement.forbid(*peak > BUDGET, Violation::OverBudget, peak);
        for Purchase { id, paid, refunds } in &self.purchases {
            let order = orders.get(id).unwrap_or(&Value::Null);
            let stored = (0..).map(|nth| &order["refunds"][nth]["amount"]);
            for ((told, at), stored) in paid.iter().zip([&order["payable"]]).chain(refunds.iter().zip(stored)) {
                judgement.forbid(stored != told && !self.may_be_unrelayed(*at), Violation::RedemptionLost, id);
            }
        }
        let mut spent_on = HashMap::new();
        for (id, order) in orders {
            let is_refunded = order["state"] == "refunded";
            judgement.forbid(is_refunded && order["refunded"] != order["payable"], Violation::RefundedWrongly, id);
            for code in order["codes"].as_array().into_iter().flatten().filter(|_| !is_refunded) {
                judgement.forbid(spent_on.insert(code, id).is_some(), Violation::SpentTwice, code);
            }
        }
        judgement.orders = orders.len();
    }
}

#[test]
fn each_broken_order_is_caught() {
    let violations = |paid: Option<i64>, stored: &[Value], peak| {
        let purchase = Purchase { id: "0".into(), paid: paid.map(|paid| (paid, Instant::now())), refunds: Vec::new() };
        let orders = stored.iter().enumerate().map(|(id, order)| (id.to_string(), order.clone())).collect();
        let mut judgement = Judgement::default();
        History { purchases: vec![purchase], ..History::default() }.judge_orders(&(orders, peak), &mut judgement);
        Vec::from_iter(judgement.violations.into_keys())
    };
    let order = |state| json!({ "state": state, "payable": 9, "refunded": 8, "codes": ["A"] });
    assert_eq!(violations(Some(9), &[order("redeemed")], BUDGET), []);
    assert_eq!(violations(None, &[], BUDGET + 1), [Violation::OverBudget]);
    assert_eq!(violations(Some(9), &[], 0), [Violation::RedemptionLost]);
    assert_eq!(violations(None, &[order("refunded")], 0), [Violation::RefundedWrongly]);
    assert_eq!(violations(None, &[order("redeemed"), order("redeemed")], 0), [Violation::SpentTwice]);
}
