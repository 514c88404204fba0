//! Rounds, tiers, codes, imports, corrections and orders come back from Kafka.

use reqwest::Method;
use serde_json::json;

use crate::checkout::Held;
use crate::codes::import;
use crate::imports::{open_legacy, send};
use crate::orders::{Order, three_coupons};
use crate::rounds::SaleWeek;
use crate::shop::counts;
use crate::typed_codes::type_code;

#[tokio::test]
async fn from_the_facts_and_from_a_snapshot() {
    let mut week = SaleWeek::open(1).await;
    let api = week.shop.api(0);
    week.set(4, "10:00");
    week.race(0..6).await;
    api.campaign("flyers", 9, json!({ "codes": { "source": "bearer" } })).await;
    import(&api, "flyers", "F1\nF2\nF3\n").await.expect("200");
    type_code(&api, "F2", "kim").await.expect("201 issued");
    api.raw(Method::DELETE, "/v1/campaigns/flyers/codes", "").await.expect("204");
    api.campaign("typo", 9, json!({ "codes": { "source": "bearer" } })).await;
    api.raw(Method::DELETE, "/v1/campaigns/typo", "").await.expect("204");
    open_legacy(&api, 9).await;
    send(&api, "one", "code,user_id,expires_at,state\nA1,kim,2058-01-01,\nA2,kim,,used\nA3,kim,,\n")
        .await
        .expect("202");
    send(&api, "two", "code,user_id,state\nA3,kim,expired\n").await.expect("202");
    Held(api.clone(), "A1".into()).post("extend", json!({ "expires_at": "2059-01-01T00:00:00Z" })).await.expect("200");
    let coupons = three_coupons(&week.shop).await;
    let (order, codes) = (Order::new(&api, "o1"), coupons.each_ref().map(|coupon| &*coupon.1));
    order.lock(1, &codes).await.expect("201");
    order.lock(2, &codes[..2]).await.expect("200");
    order.post("redeem", 2).await.expect("200");
    order.refund("r1", &[("shirt", 1)]).await.expect("201");
    Order::new(&api, "o2").lock(1, &codes[2..]).await.expect("201");
    week.shop.holders("sale-week", 5).await;

    week.shop.replayed(0).await;
    week.shop.add_worker(&[]);
    week.shop.run(&["compact", "--yes"]).await.expect(0);
    assert!(week.shop.replayed(0).await.contains("Loaded a snapshot"));

    week.shop.lose_gates().await;
    week.shop.add_worker(&[]);
    assert_eq!(week.race(6..60).await, counts([("202 accepted", 5), ("409 sold_out", 49)]));
}
