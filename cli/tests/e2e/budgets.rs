use firstcome_rig::api::Api;
use futures_util::future::join_all;
use serde_json::{Value, json};

use crate::checkout::Held;
use crate::orders::Order;
use crate::shop::{Shop, counts, tally};

/// Kim's coupons of 3,000 off, in the campaign `sale`.
pub async fn coupons(shop: &Shop, count: usize, budget: Value) -> Vec<Held> {
    let discount = json!({ "amount": 3000, "currency": "KRW" });
    let terms = json!({ "discount": discount, "budget": budget, "per_user_limit": null, "access": "users" });
    shop.api(0).campaign("sale", count, terms).await;
    let claim = async |nth: usize| {
        let claim = shop.api(nth).waiting().with("idempotency-key", &nth.to_string()).claim("sale", "kim").await;
        Held(shop.api(nth), claim.expect("201 issued")["coupon"]["code"].as_str().unwrap().into())
    };
    join_all((0..count).map(claim)).await
}

async fn used(api: &Api) -> Value {
    let used = api.get("/v1/campaigns/sale").await.body["budget_used"].take();
    json!([used["amount"], used["uses"]])
}

#[tokio::test]
async fn a_budget_is_exact_through_both_ways_and_both_gateways() {
    let shop = Shop::with(2, 1).await;
    let coupons = coupons(&shop, 120, json!({ "amount": 100_000, "currency": "KRW" })).await;
    let spend = async |(nth, coupon): (usize, &Held)| match nth % 3 {
        0 => coupon.order("redeem", &nth.to_string()).await,
        1 => coupon.order("lock", &nth.to_string()).await,
        _ => Order::new(&coupon.0, nth).lock(1, &[&coupon.1]).await,
    };
    let mut answers = join_all(coupons.iter().enumerate().map(spend)).await;
    answers.iter_mut().for_each(|answer| answer.status -= u16::from(answer.status == 201));
    assert_eq!(tally(&answers), counts([("200", 33), ("409 budget_spent", 87)]));
    assert_eq!(used(&shop.api(0)).await, json!([99_000, 33]));
    assert_eq!(shop.api(0).as_nobody().get("/v1/campaigns/sale/status").await.expect("200").get("budget"), None);
    shop.at_rest().await;

    shop.execute("UPDATE balances SET discount = discount + 1").await;
    assert!(shop.run(&["audit"]).await.expect(1).contains("sale: its counts"));
    shop.execute("SELECT recount_spending('sale')").await;
    shop.at_rest().await;
    assert_eq!(used(&shop.api(0)).await, json!([99_000, 33]));
}

#[tokio::test]
async fn what_a_lapse_a_release_or_a_refund_frees_can_be_used_again() {
    let shop = Shop::with(1, 1).await;
    let (api, coupons) = (shop.api(0), coupons(&shop, 3, json!({ "uses": 1 })).await);
    let [first, second, third] = [0, 1, 2].map(|nth| Order::new(&api, nth));
    let code = |nth: usize| [&*coupons[nth].1];
    let set = async |budget| api.patch("/v1/campaigns/sale", json!({ "budget": budget })).await;

    first.put(1, &code(0), json!({ "ttl_seconds": 1 })).await.expect("201");
    first.until_lapsed().await;
    second.lock(1, &code(2)).await.expect("201");
    first.post("redeem", 1).await.expect("409 budget_spent");
    coupons[0].cart("quote", json!({})).await.expect("409 budget_spent");
    second.lock(2, &code(1)).await.expect("200");
    second.post("release", 2).await.expect("200");
    first.post("redeem", 1).await.expect("200");

    set(json!({ "amount": 2999, "currency": "KRW" })).await.expect_problem("409 conflict", "3000 KRW");
    set(json!({ "amount": 5000, "currency": "KRW" })).await.expect("200");
    third.lock(1, &code(2)).await.expect("409 budget_spent");
    first.refund("r1", &[("shirt", 2)]).await.expect("201");
    third.lock(1, &code(2)).await.expect("201");
    assert_eq!(used(&api).await, json!([4605, 2]));
    set(json!({ "amount": 4605, "currency": "KRW", "uses": 2 })).await.expect("200");
    third.post("redeem", 1).await.expect("200");
    first.refund("r2", &[("shirt", 1), ("socks", 1), ("post", 1)]).await.expect("201");

    let sale = api.get("/v1/campaigns/sale").await.body;
    assert_eq!((&sale["redeemed"], &sale["given_away"]), (&json!(1), &json!({ "KRW": 3000 })));
    shop.at_rest().await;
    shop.execute("DELETE FROM orders WHERE id = '2'").await;
    assert!(shop.run(&["audit"]).await.expect(1).contains("the order `2`"));
}
