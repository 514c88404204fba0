//! Queues, draws, waiting lists and plans come back from Kafka.

use serde_json::json;

use crate::draws::{soon, until_state};
use crate::queues::{enter, open};
use crate::seats::{open_hall, step};
use crate::shop::Shop;
use crate::waiting_lists::join;

#[tokio::test]
async fn from_the_facts_and_from_a_snapshot() {
    let mut shop = Shop::with(1, 1).await;
    let (api, closes_at) = (shop.api(0), soon());
    open(&api, "concert", json!({ "shuffle": true, "opens_at": closes_at, "max_active": 3 })).await;
    api.campaign("shoes", 3, json!({ "admission": "draw", "closes_at": closes_at })).await;
    open_hall(&api, 2, 4, json!({ "draw": { "closes_at": closes_at } })).await;
    let users = Vec::from_iter((0..9).map(|nth| format!("u{nth}")));
    for user in &users {
        enter(&api, "concert", user).await;
        api.claim("shoes", user).await.expect("202 entered");
        join(&api, user, json!({ "best": { "count": 2 } })).await.expect("201");
    }
    for subject in ["campaigns/shoes", "inventories/hall"] {
        until_state(&api, subject, "done").await;
    }
    for user in &users {
        enter(&api, "concert", user).await;
    }
    api.post("/v1/queues/concert/pause", json!({})).await.expect("200");
    let offer = api.all("/v1/inventories/hall/holds", 9).await.remove(0);
    step(&api, &offer, "confirm", json!({ "order_id": "o1" })).await.expect("200");
    step(&api.with("idempotency-key", "r1"), &offer, "refund", json!({ "items": [offer["items"][0]] }))
        .await
        .expect("200");

    shop.replayed(0).await;
    shop.add_worker(&[]);
    shop.run(&["compact", "--yes"]).await.expect(0);
    assert!(shop.replayed(0).await.contains("Loaded a snapshot"));
    shop.at_rest().await;
}
