//! What the shop sells and gives away.

use axum::http::StatusCode;
use chrono::TimeDelta;
use firstcome_common::time;
use serde::Serialize;
use serde_json::{Value, json};

use super::{Answer, BackEnd, Failure};

pub const CURRENCY: &str = "USD";
pub const QUEUE: &str = "example-queue";
pub const RECORDS: &str = "example-records";
pub const RECORD: &str = "first-pressing";
const ROUNDS: &str = "example-rounds";
const QUEUED: &str = "example-kettle";
const HALL: &str = "example-concert";
const SHARED_CODE: &str = "EXAMPLE";
const ROUND_MINUTES: i64 = 5;

#[derive(Serialize)]
pub struct Product {
    pub id: &'static str,
    name: &'static str,
    /// In cents.
    pub price: i64,
}

pub const PRODUCTS: [Product; 4] = [
    Product { id: "beans", name: "House blend, 250 g", price: 1450 },
    Product { id: "mug", name: "Stoneware mug", price: 1800 },
    Product { id: "kettle", name: "Pour-over kettle", price: 6400 },
    Product { id: "shipping", name: "Shipping", price: 500 },
];

pub fn catalog() -> Value {
    json!({
        "currency": CURRENCY, "products": PRODUCTS, "seatPrices": { "Stalls": 4500, "Circle": 3000 }, "recordPrice": 3200,
        "rounds": ROUNDS, "sharedCode": SHARED_CODE, "queue": QUEUE, "queued": QUEUED, "hall": HALL,
        "records": RECORDS, "record": RECORD,
    })
}

/// They are made on a visit, so that `dev` starts empty.
pub(super) async fn stock(shop: &BackEnd) -> Answer<()> {
    let shipping = json!({
        "id": "example-shipping", "name": "Free shipping", "quantity": 10_000, "discount": { "percent": 100 },
        "applies_to": { "tags": ["shipping"] }, "stack": "shipping", "codes": { "source": "shared", "code": SHARED_CODE },
    });
    let kettle = json!({
        "id": QUEUED, "name": "Kettle launch", "quantity": 500, "queue": QUEUE, "valid_days": 3,
        "discount": { "amount": 2000, "currency": CURRENCY }, "applies_to": { "tags": ["kettle"] },
    });
    let records = json!({ "id": RECORDS, "items": [{ "id": RECORD, "quantity": 0 }], "offer_seconds": 600 });
    ensure(shop, "queues", json!({ "id": QUEUE, "rate": 2 })).await?;
    for campaign in [rounds(), shipping, kettle] {
        ensure(shop, "campaigns", campaign).await?;
    }
    ensure(shop, "inventories", hall()).await?;
    ensure(shop, "inventories", records).await.map(drop)
}

/// Returns whether it was missing. What has been changed in the console stays so.
pub(super) async fn ensure(shop: &BackEnd, kind: &str, mut definition: Value) -> Answer<bool> {
    let _alone = shop.stocking.lock().await;
    definition["access"] = "users".into();
    match shop.get(&[kind, definition["id"].as_str().unwrap_or_default()]).await {
        Err(Failure(StatusCode::NOT_FOUND, _)) => shop.post(&[kind], definition).await.map(|_| true),
        found => found.map(|_| false),
    }
}

fn rounds() -> Value {
    let times =
        (0..24 * 60).step_by(ROUND_MINUTES as usize).map(|minute| format!("{:02}:{:02}", minute / 60, minute % 60));
    let tier = |percent: i64, quantity: i64, min_order: i64| {
        let discount = json!({ "percent": percent, "max_amount": percent * 60, "currency": CURRENCY });
        json!({ "id": format!("off-{percent}"), "quantity": quantity, "discount": discount, "min_order": min_order })
    };
    json!({
        "id": ROUNDS, "name": "Happy hour", "quantity": 100_000, "valid_days": 7, "time_zone": "UTC",
        "opens_at": time::now() - TimeDelta::minutes(ROUND_MINUTES), "rounds": { "at": Value::from_iter(times) },
        "tiers": [tier(10, 100, 0), tier(20, 20, 3000), tier(50, 1, 5000)],
    })
}

/// The front and the middle are best.
fn hall() -> Value {
    let seats = (0_i64..).zip("ABCDEFGH".chars()).flat_map(|(depth, row)| {
        let section = if depth < 5 { "Stalls" } else { "Circle" };
        (1_i64..=6).map(move |number| {
            let rank = depth * 10 + (2 * number - 7).abs();
            json!({ "id": format!("{row}{number}"), "section": section, "row": row, "number": number, "rank": rank })
        })
    });
    json!({ "id": HALL, "items": Value::from_iter(seats) })
}
