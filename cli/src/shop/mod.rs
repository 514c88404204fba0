//! The back end of the example shop that `firstcome dev` serves. Like a real one, it signs users in, takes their
//! payments, and calls Firstcome's API with a key. The crowd's claims and holds never pass through it.

mod checkout;
mod goods;
mod pretend;

use std::sync::Arc;

use axum::extract::{FromRequestParts, State};
use axum::http::StatusCode;
use axum::http::header::AUTHORIZATION;
use axum::http::request::Parts;
use axum::response::{IntoResponse, Response};
use axum::routing::{post, put};
use axum::{Json, Router};
use firstcome_common::random_secret;
use firstcome_gateway::embedded_page;
use reqwest::Method;
use serde_json::{Value, json};

use crate::api::Api;
use crate::signer::Signer;

const TOKEN_SECONDS: u32 = 24 * 3600;

struct BackEnd {
    firstcome: Api,
    signer: Signer,
    stocking: tokio::sync::Mutex<()>,
}

type Shop = State<Arc<BackEnd>>;
type Answer<T = Json<Value>> = Result<T, Failure>;

pub fn routes(firstcome: Api, signer: Signer) -> Router {
    Router::new()
        .route("/shop/session", post(sign_in))
        .route("/shop/orders/{id}", put(checkout::pay_order))
        .route("/shop/holds/{id}/payment", put(checkout::pay_hold))
        .route("/shop/pretend/crowd", post(pretend::crowd))
        .route("/shop/pretend/draw", post(pretend::draw))
        .route("/shop/pretend/return", post(pretend::return_a_record))
        .with_state(Arc::new(BackEnd { firstcome, signer, stocking: Default::default() }))
        .merge(embedded_page!("shop"))
}

/// Anybody is a guest, and stays the same one while the last token is good.
async fn sign_in(State(shop): Shop, known: Answer<Guest>) -> Answer {
    goods::stock(&shop).await?;
    let user = known.map_or_else(|_| format!("guest-{}", &random_secret()[..8]), |Guest(user)| user);
    let token = shop.signer.sign(&user, TOKEN_SECONDS, json!({}))?;
    Ok(Json(json!({ "user": user, "token": token, "catalog": goods::catalog() })))
}

struct Guest(String);

impl FromRequestParts<Arc<BackEnd>> for Guest {
    type Rejection = Failure;

    async fn from_request_parts(parts: &mut Parts, shop: &Arc<BackEnd>) -> Answer<Self> {
        let token = parts.headers.get(AUTHORIZATION).and_then(|value| value.to_str().ok()?.strip_prefix("Bearer "));
        let user = token.and_then(|token| shop.signer.user_of(token));
        user.map(Self).ok_or_else(|| Failure::new(StatusCode::UNAUTHORIZED, "unauthorized"))
    }
}

impl BackEnd {
    /// Firstcome's refusals go to the page as they are, which has words for their codes.
    async fn call(&self, method: Method, path: &[&str], body: Value) -> Answer<Value> {
        let request = self.firstcome.request(method, path);
        let response = self.firstcome.answer(if body.is_null() { request } else { request.json(&body) }).await?;
        let (status, body) = (response.status(), response.json().await.map_err(anyhow::Error::new)?);
        if status.is_success() { Ok(body) } else { Err(Failure(status, body)) }
    }

    async fn get(&self, path: &[&str]) -> Answer<Value> {
        self.call(Method::GET, path, Value::Null).await
    }

    async fn post(&self, path: &[&str], body: Value) -> Answer<Value> {
        self.call(Method::POST, path, body).await
    }
}

struct Failure(StatusCode, Value);

impl Failure {
    fn new(status: StatusCode, code: &str) -> Self {
        Self(status, json!({ "status": status.as_u16(), "code": code }))
    }
}

impl From<anyhow::Error> for Failure {
    fn from(error: anyhow::Error) -> Self {
        tracing::warn!("the example shop failed: {error:#}");
        Self::new(StatusCode::SERVICE_UNAVAILABLE, "unavailable")
    }
}

impl IntoResponse for Failure {
    fn into_response(self) -> Response {
        (self.0, Json(self.1)).into_response()
    }
}
