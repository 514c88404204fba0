//! A payment that arrives after its hold has expired.

use reqwest::Method;
use serde_json::{Value, json};

use crate::holds::{Shelf, act};
use crate::shop::Shop;

fn late(order: &str) -> Value {
    json!({ "order_id": order, "late": true })
}

#[tokio::test]
async fn a_sale_repeats_only_a_sale_so_an_order_gets_all_that_it_paid_for() {
    let shop = Shop::with(1, 0).await;
    let hall = Shelf::stocked(&shop, &["ticket*5", "A1", "A2", "A3"], json!({ "hold_seconds": 4 })).await;
    let keyed = |key| Shelf(hall.0.with("idempotency-key", key));
    let first = keyed("1").hold("kim", &["ticket"]).await.expect("201");
    act(&hall.0, &first, "confirm", json!({ "order_id": "o1" })).await.expect("200");
    let second = keyed("2").hold("kim", &["ticket"]).await.expect("201");
    hall.hold("lee", &["A1"]).await.expect("201");
    hall.sees_expire(&hall.hold("lee", &["A2"]).await.expect("201")).await;

    let sale = hall.sell("kim", &["ticket"], "o1").await.expect("201");

    assert_eq!(hall.sell("kim", &["ticket"], "o1").await.expect("200"), sale);
    act(&hall.0, &second, "confirm", late("o1")).await.expect_problem("409 conflict", "in a sale");
    keyed("1").sell("kim", &["ticket"], "o1").await.expect("409 conflict");
    assert_eq!(hall.counts("ticket").await, [3, 0, 2]);
    for seat in ["A1", "A2"] {
        hall.sell("lee", &[seat], "o2").await.expect("201");
    }
    hall.sell("lee", &["A3"], "o2").await.expect("409 conflict");
}

#[tokio::test]
async fn a_late_confirmation_takes_each_holds_own_items_again_if_they_are_free() {
    let shop = Shop::with(1, 0).await;
    let hall = Shelf::stocked(&shop, &["ticket*2", "A1"], json!({ "hold_seconds": 1 })).await;
    let mut holds = Vec::new();
    for (key, item) in [("1", "ticket"), ("2", "ticket"), ("3", "A1")] {
        holds.push(Shelf(hall.0.with("idempotency-key", key)).hold("kim", &[item]).await.expect("201"));
    }
    hall.sees_expire(&holds[2]).await;
    hall.sell("lee", &["A1"], "o2").await.expect("201");

    for hold in [&holds[0], &holds[1], &holds[0]] {
        let sold = act(&hall.0, hold, "confirm", late("o1")).await.expect("200");
        assert_eq!([&sold["id"], &sold["state"]], [&hold["id"], &json!("confirmed")]);
    }

    assert_eq!(hall.counts("ticket").await, [0, 0, 2]);
    act(&hall.0, &holds[0], "confirm", late("o3")).await.expect("409 hold_ended");
    assert_eq!(act(&hall.0, &holds[2], "confirm", late("o1")).await.expect("409 insufficient_stock")["items"][0], "A1");
    act(&hall.0, &holds[0], "refund", json!({})).await.expect("200");
    act(&hall.0, &holds[0], "confirm", late("o1")).await.expect("409 hold_ended");
    assert_eq!(hall.counts("ticket").await, [1, 0, 1]);
    shop.at_rest().await;
}

#[tokio::test]
async fn a_late_confirmation_keeps_to_the_rules_of_a_sale() {
    let shop = Shop::with(1, 0).await;
    let hall = Shelf::seats(&shop, json!({ "hold_seconds": 1, "max_units_per_user": 1 })).await;
    let (kims, bots) = (hall.hold("kim", &["A1"]).await.expect("201"), hall.hold("bot", &["A2"]).await.expect("201"));
    hall.sees_expire(&bots).await;
    hall.sell("kim", &["A3"], "o0").await.expect("201");
    hall.0.raw(Method::PUT, "/v1/blocked-users/bot", "").await.expect("200");

    act(&hall.0, &kims, "confirm", late("o1")).await.expect("409 user_limit");
    act(&hall.0, &bots, "confirm", late("o2")).await.expect("403 blocked");
    hall.0.post("/v1/inventories/hall/pause", json!({})).await.expect("200");
    act(&hall.0, &kims, "confirm", late("o1")).await.expect("409 paused");
}
