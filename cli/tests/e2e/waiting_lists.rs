use firstcome_rig::api::{Answer, Api, merged};
use firstcome_rig::wait;
use futures_util::future::join_all;
use reqwest::Method;
use serde_json::{Value, json};

use crate::seats::{hold, open_hall, seats_of, step};
use crate::shop::Shop;

pub async fn join(api: &Api, user: &str, wish: Value) -> Answer {
    api.post("/v1/inventories/hall/waiting-list", merged(json!({ "user_id": user }), wish)).await
}

pub async fn entry(api: &Api, user: &str) -> Value {
    api.get(&format!("/v1/inventories/hall/waiting-list/{user}")).await.expect("200")
}

async fn states(api: &Api, users: &[&str]) -> String {
    let entries = join_all(users.iter().map(|user| entry(api, user))).await;
    Vec::from_iter(entries.iter().map(|entry| entry["state"].as_str().unwrap())).join(" ")
}

fn shoes(quantity: i64) -> Value {
    json!({ "items": [{ "id": "shoe", "quantity": quantity }] })
}

#[tokio::test]
async fn returned_stock_goes_to_the_first_that_it_fits_and_never_to_the_crowd() {
    let shop = Shop::with(2, 1).await;
    let (api, users) = (shop.api(0), ["group", "kim", "lee", "park"]);
    api.post("/v1/inventories", merged(json!({ "id": "hall" }), shoes(1))).await.expect("201");
    let first = hold(&api, "first", shoes(1)).await.expect("201");
    for (position, user) in (1..).zip(users) {
        assert_eq!(
            join(&api, user, shoes(if user == "group" { 2 } else { 1 })).await.expect("201")["position"],
            position
        );
    }
    assert_eq!(join(&shop.api(1), "kim", shoes(1)).await.expect("200")["position"], 2);
    join(&api, "kim", shoes(2)).await.expect("409 conflict");
    join(&api, "choi", json!({ "items": [{ "id": "hat" }] })).await.expect_problem("400 invalid_request", "hat");

    let grab = async |nth: usize| hold(&shop.api(nth), &format!("u{nth}"), shoes(1)).await.gist();
    let (before, _, after) = tokio::join!(
        join_all((0..30).map(grab)),
        step(&api, &first, "release", json!({})),
        join_all((30..60).map(grab))
    );
    assert!([before, after].concat().iter().all(|gist| gist == "409 insufficient_stock"));
    assert_eq!(states(&api, &users).await, "waiting offered waiting waiting");

    api.patch("/v1/inventories/hall", json!({ "offer_seconds": 1 })).await.expect("200");
    api.raw(Method::DELETE, "/v1/inventories/hall/waiting-list/kim", "").await.expect("204");
    let by_worker = "SELECT count(*) FROM holds WHERE user_id IN ('lee', 'park') AND state = 'expired'";
    wait::until("both offers to lapse", async || shop.number(by_worker).await == 2).await;
    api.patch("/v1/inventories/hall", json!({ "offer_seconds": null })).await.expect("200");

    api.post("/v1/inventories/hall/pause", json!({})).await.expect("200");
    api.put("/v1/inventories/hall/items/shoe", json!({ "quantity": 3 })).await.expect("200");
    assert_eq!(states(&api, &["group", "lee"]).await, "waiting expired");
    api.post("/v1/inventories/hall/resume", json!({})).await.expect("200");
    step(&api, &entry(&api, "group").await["hold"], "confirm", json!({ "order_id": "o1" })).await.expect("200");
    assert_eq!(join(&api, "group", shoes(2)).await.expect("200")["state"], "confirmed");
    let again = join(&api, "lee", shoes(1)).await.expect("201");
    assert_eq!((&again["position"], &again["state"]), (&json!(5), &json!("offered")));
    let lasts = "SELECT extract(epoch FROM expires_at - created_at)::bigint FROM holds WHERE state = 'held'";
    assert_eq!(shop.number(lasts).await, 420, "free stock is kept no longer than by a hold");
    shop.at_rest().await;
}

#[tokio::test]
async fn a_group_waits_for_seats_side_by_side_and_for_its_own_limit() {
    let shop = Shop::with(1, 0).await;
    let (api, best) = (shop.api(0), |count: usize| json!({ "best": { "count": count } }));
    open_hall(&api, 1, 6, json!({ "max_holds_per_user": 1 })).await;
    let sale = merged(json!({ "user_id": "first", "order_id": "o1" }), best(5));
    let sale = api.post("/v1/inventories/hall/sales", sale).await.expect("201");
    let own = hold(&api, "kim", best(1)).await.expect("201");
    for (user, count) in [("pair", 2), ("kim", 1)] {
        join(&api, user, best(count)).await.expect("201");
    }
    let refund = async |seat: &str| {
        step(&api.with("idempotency-key", seat), &sale, "refund", json!({ "items": [{ "id": seat }] }))
            .await
            .expect("200");
    };

    refund("1-1").await;
    refund("1-3").await;
    assert_eq!(states(&api, &["pair", "kim"]).await, "waiting waiting");
    refund("1-4").await;
    assert_eq!(seats_of(&entry(&api, "pair").await["hold"]), "1-3 1-4");
    step(&api, &own, "confirm", json!({ "order_id": "o2" })).await.expect("200");
    assert_eq!(seats_of(&entry(&api, "kim").await["hold"]), "1-1");
    shop.at_rest().await;
}

#[tokio::test]
async fn more_offers_than_one_transaction_makes_still_go_out_in_order() {
    let shop = Shop::with(1, 0).await;
    let api = shop.api(0);
    api.post("/v1/inventories", merged(json!({ "id": "hall" }), shoes(0))).await.expect("201");
    join(&api, "u1", shoes(1)).await.expect("201");
    shop.execute(
        "INSERT INTO waiting SELECT inventory, 'u' || nth, nth, joined_at, wish, needs FROM waiting, generate_series(2, 6000) nth;
         INSERT INTO wishes SELECT * FROM unmet_wishes WHERE position > 1",
    )
    .await;

    assert_eq!(
        api.put("/v1/inventories/hall/items/shoe", json!({ "quantity": 5600 })).await.expect("200")["held"],
        5600
    );
    assert_eq!(shop.number("SELECT max(position) FROM waiting WHERE hold_id IS NOT NULL").await, 5600);
    shop.run(&["audit", "--inventory", "hall"]).await.expect(0);
}
