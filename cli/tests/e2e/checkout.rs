use chrono::TimeDelta;
use firstcome_common::time;
use firstcome_rig::api::{Answer, Api, merged};
use firstcome_rig::wait;
use futures_util::future::join_all;
use serde_json::{Value, json};

use crate::shop::{Shop, counts, tally, texts};

/// A coupon of kim's, and the gateway that calls about it go through.
#[derive(Clone)]
pub struct Held(pub Api, pub String);

impl Held {
    pub async fn new(shop: &Shop, campaign: &str, terms: Value) -> Self {
        shop.api(0).campaign(campaign, 10, terms).await;
        let claim = shop.api(0).waiting().claim(campaign, "kim").await.expect("201 issued");
        Self(shop.api(0), claim["coupon"]["code"].as_str().unwrap().into())
    }

    /// One whose campaign's `valid_until` has just passed.
    pub async fn expired(shop: &Shop, campaign: &str) -> Self {
        let coupon = Self::new(shop, campaign, json!({ "valid_until": time::now() + TimeDelta::seconds(10) })).await;
        wait::until("the expiry", async || coupon.read().await.body["state"] == "expired").await;
        coupon
    }

    pub async fn post(&self, verb: &str, body: Value) -> Answer {
        self.0.post(&format!("/v1/coupons/{}/{verb}", self.1), body).await
    }

    pub async fn cart(&self, verb: &str, changes: Value) -> Answer {
        self.post(verb, merged(json!({ "user_id": "kim", "amount": 9990, "currency": "KRW" }), changes)).await
    }

    pub async fn order(&self, verb: &str, order: &str) -> Answer {
        let order = json!({ "order_id": order });
        if ["lock", "redeem"].contains(&verb) { self.cart(verb, order).await } else { self.post(verb, order).await }
    }

    pub async fn read(&self) -> Answer {
        self.0.get(&format!("/v1/coupons/{}", self.1)).await
    }
}

fn fifteen_percent() -> Value {
    json!({ "discount": { "percent": 15, "max_amount": 5000, "currency": "KRW" }, "min_order": 1000, "access": "users" })
}

#[tokio::test]
async fn of_twenty_orders_at_once_one_gets_the_coupon() {
    let shop = Shop::open().await;
    let coupon = Held::new(&shop, "spring", fifteen_percent()).await;

    let redeem = async |order| Held(shop.api(order), coupon.1.clone()).order("redeem", &format!("o{order}")).await;

    assert_eq!(tally(&join_all((0..20).map(redeem)).await), counts([("200", 1), ("409 already_redeemed", 19)]));
}

#[tokio::test]
async fn a_change_that_a_constraint_refuses_fails_alone() {
    let shop = Shop::with(1, 1).await;
    let coupon = async |number| Held::new(&shop, &format!("c{number}"), json!({})).await;
    let coupons = join_all((0..8).map(coupon)).await;
    shop.execute("ALTER TABLE coupons ADD CHECK (campaign <> 'c3' OR last_step IS NULL)").await;

    let answers = join_all(coupons.iter().map(|coupon| coupon.order("redeem", "o1"))).await;

    assert_eq!(tally(&answers), counts([("200", 7), ("409 refused", 1)]));
    assert_eq!(coupons[3].read().await.body["state"], "issued");
}

#[tokio::test]
async fn a_redemption_can_be_repeated_and_a_refund_is_final_for_its_order() {
    let shop = Shop::open().await;
    let coupon = Held::new(&shop, "spring", fifteen_percent()).await;
    let elsewhere = Held(shop.api(1), coupon.1.clone());

    let (first, second) = tokio::join!(coupon.order("redeem", "o1"), elsewhere.order("redeem", "o1"));
    let later = coupon.order("redeem", "o1").await.expect("200");
    assert!(first.body == later && second.body == later && later["payable"] == 8492, "{later}");
    coupon
        .cart("redeem", json!({ "order_id": "o1", "amount": 5000 }))
        .await
        .expect_problem("409 conflict", "another amount");
    coupon.order("release", "o1").await.expect("409 already_redeemed");
    coupon.order("refund", "o2").await.expect("409 conflict");

    assert_eq!(
        coupon.post("refund", json!({ "order_id": "o1", "reason": "반품" })).await.expect("200")["state"],
        "issued"
    );
    coupon.order("redeem", "o1").await.expect("409 order_refunded");
    coupon.order("redeem", "o2").await.expect("200");
    assert_eq!(coupon.order("refund", "o1").await.expect("200")["order_id"], "o2");

    let history = coupon.read().await.expect("200")["history"].as_array().unwrap().clone();
    assert_eq!(texts(&history, "action"), ["issued", "redeemed", "refunded", "redeemed"]);
    assert_eq!(json!([history[2]["by"], history[2]["reason"], history[2]["order_id"]]), json!(["admin", "반품", "o1"]));
}

#[tokio::test]
async fn a_failed_payment_never_burns_a_coupon() {
    let shop = Shop::with(1, 1).await;
    let coupon = Held::new(&shop, "spring", fifteen_percent()).await;

    let locked = coupon.order("lock", "o1").await.expect("200");
    assert_eq!(coupon.order("lock", "o1").await.expect("200"), locked);
    coupon.order("lock", "o2").await.expect("409 locked");
    coupon.order("redeem", "o2").await.expect("409 locked");
    coupon.order("release", "o1").await.expect("200");
    coupon.cart("lock", json!({ "order_id": "o2", "ttl_seconds": 1 })).await.expect("200");
    wait::until("the lock to lapse", async || coupon.order("lock", "o3").await.status == 200).await;
    assert_eq!(coupon.order("release", "o2").await.expect("200")["order_id"], "o3");

    let paid = coupon.cart("redeem", json!({ "order_id": "o3", "amount": 20_000 })).await.expect("200");
    assert_eq!(json!([paid["state"], paid["discount"], paid["payable"]]), json!(["redeemed", 1498, 18_502]));
}

#[tokio::test]
async fn money_is_whole_and_a_coupon_keeps_to_its_terms() {
    let shop = Shop::with(1, 1).await;
    let percent = Held::new(&shop, "percent", fifteen_percent()).await;
    let fixed = Held::new(&shop, "fixed", json!({ "discount": { "amount": 3000, "currency": "KRW" } })).await;
    let old = Held::expired(&shop, "old").await;

    assert_eq!(percent.cart("quote", json!({})).await.body, json!({ "discount": 1498, "payable": 8492 }));
    assert_eq!(percent.cart("quote", json!({ "amount": (1_i64 << 53) - 1 })).await.body["discount"], 5000);
    assert_eq!(fixed.cart("quote", json!({ "amount": 2500 })).await.body, json!({ "discount": 2500, "payable": 0 }));
    for amount in [json!(10.5), json!(-1), json!("10"), json!(i64::MAX)] {
        fixed.cart("quote", json!({ "amount": amount })).await.expect_problem("400 invalid_request", "amount");
    }
    fixed.cart("quote", json!({ "currency": "WON" })).await.expect_problem("400 invalid_request", "ISO 4217");
    fixed.cart("quote", json!({ "currency": "USD" })).await.expect("409 wrong_currency");
    fixed.cart("redeem", json!({ "order_id": "o1", "user_id": "lee" })).await.expect("409 wrong_user");
    percent.cart("quote", json!({ "amount": 999 })).await.expect("409 below_minimum");
    old.order("redeem", "o1").await.expect("409 expired");

    fixed.order("redeem", "o1").await.expect("200");
    shop.api(0).post("/v1/campaigns/fixed/cancel", json!({})).await.expect("200");
    fixed.post("revoke", json!({ "reason": "fraud" })).await.expect("409 already_redeemed");
    shop.run(&["coupon", "revoke", &percent.1, "--reason", "fraud", "--yes"]).await.expect(0);
    percent.order("lock", "o1").await.expect("409 revoked");
    assert_eq!(texts(&shop.api(0).all("/v1/users/kim/coupons", 2).await, "state"), ["redeemed", "expired", "revoked"]);
}

#[tokio::test]
async fn unsound_terms_are_refused_at_once() {
    let shop = Shop::with(1, 0).await;
    for (terms, cause) in [
        (json!({ "discount": { "amount": 1 } }), "currency"),
        (json!({ "discount": { "amount": 1, "percent": 1, "currency": "KRW" } }), "either"),
        (json!({ "discount": { "percent": 101 } }), "percent"),
        (json!({ "valid_until": "2030-03-31" }), "time_zone"),
        (json!({ "valid_until": "2030-03-31", "time_zone": "Seoul" }), "time_zone"),
        (json!({ "valid_until": "soon" }), "valid_until"),
        (json!({ "discount": { "percent": 12.345 } }), "two decimals"),
        (json!({ "valid_until": "2026-03-31", "time_zone": "Asia/Seoul" }), "valid_until has passed"),
        (json!({ "valid_until": "2098-01-01T00:00:00Z", "opens_at": "2099-01-01T00:00:00Z" }), "after opens_at"),
        (json!({ "valid_days": 0 }), "valid_days"),
        (json!({ "codes": { "pattern": "XXX" } }), "guess"),
        (json!({ "codes": { "prefix": "=" } }), "prefix"),
    ] {
        let body = merged(json!({ "id": "spring", "name": "Spring", "quantity": 1000 }), terms);
        shop.api(0).post("/v1/campaigns", body).await.expect_problem("400 invalid_request", cause);
    }
}

#[tokio::test]
async fn users_see_only_their_own_coupons_and_cannot_keep_guessing() {
    let mut shop = Shop::with(0, 1).await;
    let api = shop.add_gateway(&[("FIRSTCOME_USER_RATE_LIMIT", "1000")]);
    let Held(_, code) = Held::new(&shop, "spring", fifteen_percent()).await;
    let Held(_, private) = Held::new(&shop, "private", json!({})).await;
    let (kim, lee) = (Held(api.as_user("kim"), code.clone()), Held(api.as_user("lee"), code.clone()));

    assert_eq!(texts(&kim.0.all("/v1/users/me/coupons", 10).await, "code"), [code]);
    kim.cart("quote", json!({})).await.expect("200");
    for verb in ["lock", "redeem", "release", "refund"] {
        kim.order(verb, "o1").await.expect("403 forbidden");
    }
    Held(kim.0.clone(), private).read().await.expect("404 not_found");
    for _ in 0..10 {
        lee.read().await.expect("404 not_found");
    }
    lee.read().await.expect("429 rate_limited");
    kim.read().await.expect("200");
}
