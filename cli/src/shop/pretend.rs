//! The other shoppers, without whom a queue, a draw and a waiting list would show nothing. A real shop has no such file.

use axum::Json;
use axum::extract::State;
use firstcome_common::{random_secret, time};
use futures_util::future::try_join_all;
use reqwest::Method;
use serde_json::json;

use super::goods::{self, CURRENCY, QUEUE, RECORD, RECORDS};
use super::{Answer, BackEnd, Guest, Shop};

const AHEAD_IN_QUEUE: usize = 20;
const RIVALS_IN_DRAW: usize = 3;
const DRAW_EVERY_SECONDS: i64 = 15;

async fn send_others(shop: &BackEnd, count: usize, path: &[&str]) -> Answer<()> {
    let others =
        (0..count).map(|_| shop.post(path, json!({ "user_id": format!("pretend-{}", &random_secret()[..8]) })));
    try_join_all(others).await.map(drop)
}

pub(super) async fn crowd(State(shop): Shop, _: Guest) -> Answer {
    send_others(&shop, AHEAD_IN_QUEUE, &["queues", QUEUE, "entries"]).await.map(|()| Json(json!({})))
}

/// A draw that is about to close, so that nobody waits a day to see its end.
pub(super) async fn draw(State(shop): Shop, _: Guest) -> Answer {
    let closes = (time::now().timestamp() / DRAW_EVERY_SECONDS + 2) * DRAW_EVERY_SECONDS;
    let id = format!("example-draw-{closes}");
    let definition = json!({
        "id": id, "name": "Lucky draw", "quantity": 3, "admission": "draw", "valid_days": 30,
        "closes_at": time::Time::from_timestamp(closes, 0), "discount": { "amount": 1500, "currency": CURRENCY },
    });
    if goods::ensure(&shop, "campaigns", definition).await? {
        send_others(&shop, RIVALS_IN_DRAW, &["campaigns", &id, "claims"]).await?;
    }
    Ok(Json(json!({ "campaign": id })))
}

pub(super) async fn return_a_record(State(shop): Shop, _: Guest) -> Answer {
    let item = ["inventories", RECORDS, "items", RECORD];
    let quantity = shop.get(&item).await?["quantity"].as_i64().unwrap_or_default();
    shop.call(Method::PUT, &item, json!({ "quantity": quantity + 1 })).await.map(|_| Json(json!({})))
}
