//! What a coupon gives, until when, and what its history tells whom.

use chrono::TimeDelta;
use firstcome_common::time;
use firstcome_rig::wait;
use reqwest::Method;
use serde_json::{Value, json};

use crate::checkout::Held;
use crate::shop::{Shop, texts};

fn cart(amount: i64) -> Value {
    json!({ "order_id": "o1", "amount": amount })
}

async fn history(coupon: &Held) -> Vec<Value> {
    coupon.read().await.expect("200")["history"].as_array().unwrap().clone()
}

#[tokio::test]
async fn a_lock_never_gives_more_than_the_terms_do_for_the_cart_that_is_paid() {
    let shop = Shop::with(1, 1).await;
    for (campaign, locks) in [("shrunk", &[1_000_000][..]), ("retried", &[1_000_000, 100_000, 1_000_000])] {
        let coupon = Held::new(&shop, campaign, json!({ "discount": { "percent": 20 } })).await;
        for amount in locks {
            coupon.cart("lock", cart(*amount)).await.expect("200");
        }

        for verb in ["quote", "redeem", "redeem"] {
            let price = coupon.cart(verb, cart(100_000)).await.expect("200");
            assert_eq!([&price["discount"], &price["payable"]], [20_000, 80_000], "{verb}");
        }
    }
}

#[tokio::test]
async fn a_percentage_has_two_decimals() {
    let shop = Shop::with(1, 1).await;
    shop.run(&["campaign", "create", "typed", "--quantity", "1", "--percent", "0.07"]).await.expect(0);
    let coupon = Held::new(&shop, "spring", json!({ "discount": { "percent": 12.5 } })).await;

    assert_eq!(coupon.cart("quote", cart((1 << 53) - 1)).await.body["discount"], (1_i64 << 50) - 1);
    assert_eq!(coupon.read().await.body["offer"], json!({ "percent": 12.5 }));
    assert_eq!(shop.api(0).get("/v1/campaigns/typed").await.body["discount"], json!({ "percent": 0.07 }));
}

#[tokio::test]
async fn a_day_ends_by_the_zones_current_rules() {
    let shop = Shop::with(1, 1).await;

    let coupon = Held::new(&shop, "bc", json!({ "valid_until": "2098-01-15", "time_zone": "America/Vancouver" })).await;

    assert_eq!(coupon.read().await.body["expires_at"], "2098-01-16T07:00:00Z");
}

#[tokio::test]
async fn a_campaign_closes_when_its_coupons_would_be_born_expired() {
    let shop = Shop::with(1, 1).await;
    let api = shop.api(0);
    let coupon = Held::expired(&shop, "spring").await;

    api.claim("spring", "lee").await.expect("409 closed");
    api.claim("spring", "kim").await.expect("200 issued");
    let status = api.get("/v1/campaigns/spring/status").await.body;
    assert_eq!([&status["state"], &status["ends_at"]], [&json!("closed"), &coupon.read().await.body["expires_at"]]);
    api.raw(Method::PUT, "/v1/campaigns/spring/grants/late", "user_id\nlee")
        .await
        .expect_problem("409 conflict", "closed");
    let later = json!({ "opens_at": time::now() + TimeDelta::days(1) });
    api.patch("/v1/campaigns/spring", later).await.expect_problem("400 invalid_request", "valid_until");
    wait::until("archiving", async || api.get("/v1/campaigns/spring").await.body["gate"] == "archived").await;
    api.insist("spring", "lee").await.expect("409 closed");
    shop.holders("spring", 1).await;
}

#[tokio::test]
async fn wrong_codes_hold_up_only_further_guesses() {
    let shop = Shop::with(1, 1).await;
    let coupon = Held::new(&shop, "spring", json!({})).await;
    let lees = shop.api(0).waiting().claim("spring", "lee").await.body["coupon"]["code"].as_str().unwrap().to_owned();
    coupon.order("lock", "o1").await.expect("200");
    for number in 0..10 {
        Held(shop.api(0), format!("TYPO{number}")).order("lock", "o1").await.expect("404 not_found");
    }

    coupon.order("redeem", "o1").await.expect("200");

    for guess in ["TYPO".into(), lees] {
        Held(shop.api(0), guess).order("redeem", "o1").await.expect("429 rate_limited");
    }
}

#[tokio::test]
async fn a_user_sees_neither_the_operators_note_nor_key() {
    let shop = Shop::with(1, 1).await;
    let Held(api, code) = Held::new(&shop, "spring", json!({ "access": "users" })).await;
    let key = api.post("/v1/keys", json!({ "role": "admin" })).await.expect("201");
    let operator = Held(api.as_bearer(key["key"].as_str().unwrap()), code.clone());
    operator.order("redeem", "o1").await.expect("200");
    operator.post("refund", json!({ "order_id": "o1", "reason": "suspected fraud" })).await.expect("200");
    operator.post("revoke", json!({ "reason": "suspected fraud" })).await.expect("200");

    let (theirs, ours) = (Held(api.as_user("kim"), code).read().await.text, operator.read().await.text);

    for private in ["fraud", key["id"].as_str().unwrap()] {
        assert!(theirs.contains("refunded") && !theirs.contains(private) && ours.contains(private), "{theirs}");
    }
}

#[tokio::test]
async fn a_history_says_when_and_why_a_cancellation_revoked_the_coupon() {
    let shop = Shop::with(1, 1).await;
    let (locked, spent) = (Held::new(&shop, "one", json!({})).await, Held::new(&shop, "two", json!({})).await);
    locked.order("lock", "o1").await.expect("200");
    spent.order("redeem", "o1").await.expect("200");

    for campaign in ["one", "two"] {
        shop.api(0).post(&format!("/v1/campaigns/{campaign}/cancel"), json!({})).await.expect("200");
    }

    let cancelled = history(&locked).await;
    assert_eq!(texts(&cancelled, "action"), ["issued", "locked", "revoked"]);
    assert_eq!([&cancelled[2]["by"], &cancelled[2]["reason"]], ["admin", "the campaign was cancelled"]);
    shop.api(0).patch("/v1/campaigns/one", json!({ "name": "Withdrawn" })).await.expect("200");
    locked.order("release", "o1").await.expect("200");
    assert_eq!(history(&locked).await[..3], cancelled);

    assert_eq!(texts(&history(&spent).await, "action"), ["issued", "redeemed"]);
    spent.order("refund", "o1").await.expect("200");
    assert_eq!(texts(&history(&spent).await, "action"), ["issued", "redeemed", "refunded", "revoked"]);
}
