//! Payments. Each can be sent again, as the page does when it gets no answer, and is taken once.

use std::collections::HashMap;

use axum::Json;
use axum::extract::{Path, State};
use axum::http::StatusCode;
use reqwest::Method;
use serde::Deserialize;
use serde_json::{Value, json};

use super::goods::{CURRENCY, PRODUCTS};
use super::{Answer, Failure, Guest, Shop};

#[derive(Deserialize)]
pub struct Purchase {
    quantities: HashMap<String, u16>,
    codes: Vec<String>,
    /// The total that the shopper has seen.
    payable: i64,
    /// Stands for what a payment provider would say.
    declined: bool,
}

/// Lock the coupons, charge, and then redeem them. If the charge fails, release them.
pub(super) async fn pay_order(
    State(shop): Shop,
    Guest(user): Guest,
    Path(attempt): Path<String>,
    Json(purchase): Json<Purchase>,
) -> Answer {
    // Prices come from here, and never from the page.
    let lines = PRODUCTS.iter().filter_map(|product| {
        let asked = purchase.quantities.get(product.id).copied().filter(|quantity| *quantity > 0);
        let quantity = if product.id == "shipping" { 1 } else { i64::from(asked?) };
        Some(
            json!({ "id": product.id, "amount": product.price * quantity, "quantity": quantity, "tags": [product.id] }),
        )
    });
    let (id, lines) = (format!("{user}-{attempt}"), Value::from_iter(lines));
    let cart = json!({ "user_id": user, "currency": CURRENCY, "lines": lines, "codes": purchase.codes, "version": 1 });
    let order = shop.call(Method::PUT, &["orders", &id], cart).await?;

    let refusal = match () {
        () if order["payable"] != purchase.payable => "price_changed",
        () if purchase.declined => "declined",
        () => return shop.post(&["orders", &id, "redeem"], json!({ "version": 1 })).await.map(Json),
    };
    shop.post(&["orders", &id, "release"], json!({ "version": 1 })).await?;
    Err(Failure::new(StatusCode::CONFLICT, refusal))
}

pub(super) async fn pay_hold(State(shop): Shop, Guest(user): Guest, Path(id): Path<String>) -> Answer {
    if shop.get(&["holds", &id]).await?["user_id"] != user {
        return Err(Failure::new(StatusCode::NOT_FOUND, "not_found"));
    }
    // A payment can outlast its hold. `late` takes the same seats again, if they are still free.
    shop.post(&["holds", &id, "confirm"], json!({ "order_id": format!("paid-{id}"), "late": true })).await.map(Json)
}
