//! The example shop that `firstcome dev` serves. This file plays a shop's own back end: it signs users in.

use axum::http::StatusCode;
use axum::routing::post;
use axum::{Json, Router};
use firstcome_common::{Stores, inventory, random_secret, steering};
use firstcome_gateway::embedded_page;
use serde_json::{Value, from_value, json};

use crate::commands::Signer;

const CAMPAIGN: &str = "example-coupon";
const INVENTORY: &str = "example-hall";
const TOKEN_SECONDS: u32 = 24 * 3600;

pub fn routes(stores: Stores, signer: Signer) -> Router {
    let sign_in = async move || {
        let session = new_guest(&stores, &signer).await;
        session.map(Json).map_err(|error| (StatusCode::SERVICE_UNAVAILABLE, error.to_string()))
    };
    embedded_page!("shop": "index.html", "style.css", "main.js", "page.js", "seats.js", "firstcome.js")
        .route("/shop/session", post(sign_in))
}

/// The goods are made on the first visit, so that `dev` starts empty.
async fn new_guest(stores: &Stores, signer: &Signer) -> anyhow::Result<Value> {
    let coupon = json!({
        "id": CAMPAIGN, "name": "Example coupon", "quantity": 100, "access": "users", "valid_days": 30,
        "discount": { "percent": 15, "max_amount": 5000, "currency": "KRW" },
    });
    steering::create(stores, from_value(coupon)?).await?;
    let seats = ('A'..='F').flat_map(|row| (1..=10).map(move |number| json!({ "id": format!("{row}{number}") })));
    let hall = json!({ "id": INVENTORY, "access": "users", "items": Value::from_iter(seats) });
    inventory::create(&stores.ledger, from_value(hall)?).await?;

    let user = format!("guest-{}", &random_secret()[..6]);
    Ok(
        json!({ "token": signer.sign(&user, TOKEN_SECONDS, json!({}))?, "user": user, "campaign": CAMPAIGN, "inventory": INVENTORY }),
    )
}
