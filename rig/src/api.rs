//! Calls the HTTP API as any client would.

use std::time::Duration;

use reqwest::header::HeaderMap;
use reqwest::{Method, RequestBuilder};
use serde_json::{Value, json};

use crate::wait;

pub const ADMIN_KEY: &str = "rig-admin-key-0123456789abcdef";
pub const PASS_SECRET: &str = "rig-pass-secret-0123456789abcdef0123456789";
pub const JWT_SECRET: &str = "rig-jwt-secret-0123456789abcdef0123456789";

#[derive(Clone)]
pub struct Api {
    client: reqwest::Client,
    pub url: String,
    secret: Option<String>,
    headers: Vec<(&'static str, String)>,
}

#[derive(Debug, Default)]
pub struct Answer {
    /// 0 if there was no answer.
    pub status: u16,
    pub headers: HeaderMap,
    pub text: String,
    pub body: Value,
}

impl Answer {
    /// The status, and a problem's code or a claim's status: `202 accepted`, `409 sold_out`.
    pub fn gist(&self) -> String {
        let is_problem = self.status >= 400;
        format!("{} {}", self.status, self.body[if is_problem { "code" } else { "status" }].as_str().unwrap_or(""))
            .trim()
            .into()
    }

    #[track_caller]
    pub fn expect(self, gist: &str) -> Value {
        assert_eq!(self.gist(), gist, "{}", self.text);
        self.body
    }

    /// Also checks that it is a problem whose detail has `cause` in it.
    #[track_caller]
    pub fn expect_problem(self, gist: &str, cause: &str) {
        assert_eq!(self.headers["content-type"], "application/problem+json");
        let problem = self.expect(gist);
        assert!(problem["detail"].as_str().unwrap().contains(cause), "`{cause}` is not in {problem}");
    }

    pub fn says_repeat(&self) -> bool {
        self.status == 0 || self.headers.contains_key("retry-after")
    }
}

impl Api {
    pub fn new(port: u16) -> Self {
        Self::at(([127, 0, 0, 1], port).into())
    }

    pub fn at(address: std::net::SocketAddr) -> Self {
        // It would otherwise read all root certificates for each client.
        let client = reqwest::Client::builder()
            .tls_backend_rustls()
            .no_proxy()
            .timeout(Duration::from_secs(120))
            .build()
            .unwrap();
        Self { client, url: format!("http://{address}"), secret: Some(ADMIN_KEY.into()), headers: Vec::new() }
    }

    pub fn as_bearer(&self, secret: &str) -> Self {
        Self { secret: Some(secret.into()), ..self.clone() }
    }

    pub fn as_user(&self, user: &str) -> Self {
        self.as_bearer(&user_token(user))
    }

    pub fn as_nobody(&self) -> Self {
        Self { secret: None, ..self.clone() }
    }

    pub fn with(&self, header: &'static str, value: &str) -> Self {
        let mut api = self.clone();
        api.headers.push((header, value.into()));
        api
    }

    pub fn waiting(&self) -> Self {
        self.with("prefer", "wait=30")
    }

    pub fn request(&self, method: Method, path: &str) -> RequestBuilder {
        let request = self.client.request(method, format!("{}{path}", self.url));
        let request = self.headers.iter().fold(request, |request, (name, value)| request.header(*name, value));
        self.secret.iter().fold(request, RequestBuilder::bearer_auth)
    }

    pub async fn get(&self, path: &str) -> Answer {
        send(self.request(Method::GET, path)).await
    }

    pub async fn post(&self, path: &str, body: Value) -> Answer {
        send(self.request(Method::POST, path).json(&body)).await
    }

    pub async fn put(&self, path: &str, body: Value) -> Answer {
        send(self.request(Method::PUT, path).json(&body)).await
    }

    pub async fn patch(&self, path: &str, body: Value) -> Answer {
        send(self.request(Method::PATCH, path).json(&body)).await
    }

    pub async fn raw(&self, method: Method, path: &str, body: impl Into<reqwest::Body>) -> Answer {
        send(self.request(method, path).body(body)).await
    }

    /// Creates a campaign. `extra` adds to, or replaces, its fields.
    pub async fn campaign(&self, id: &str, quantity: usize, extra: Value) -> Value {
        self.post("/v1/campaigns", merged(json!({ "id": id, "name": id, "quantity": quantity }), extra))
            .await
            .expect("201")
    }

    pub async fn claim(&self, campaign: &str, user: &str) -> Answer {
        self.post(&format!("/v1/campaigns/{campaign}/claims"), json!({ "user_id": user })).await
    }

    /// Repeats a claim for as long as it is told to.
    pub async fn insist(&self, campaign: &str, user: &str) -> Answer {
        wait::for_some("a final answer", async || {
            Some(self.claim(campaign, user).await).filter(|answer| !answer.says_repeat())
        })
        .await
    }

    /// Every row of a list, a few at a time.
    pub async fn all(&self, path: &str, limit: usize) -> Vec<Value> {
        let (mut rows, mut cursor) = (Vec::new(), Some(String::new()));
        while let Some(after) = cursor {
            let joint = if path.contains('?') { '&' } else { '?' };
            let page = self.get(&format!("{path}{joint}limit={limit}&cursor={after}")).await.expect("200");
            rows.extend(page["data"].as_array().unwrap().iter().cloned());
            cursor = page["next_cursor"].as_str().map(Into::into);
        }
        rows
    }
}

pub async fn send(request: RequestBuilder) -> Answer {
    let Ok(response) = request.send().await else { return Answer::default() };
    let (status, headers) = (response.status().as_u16(), response.headers().clone());
    let Ok(text) = response.text().await else { return Answer::default() };
    Answer { status, headers, body: serde_json::from_str(&text).unwrap_or_default(), text }
}

pub fn token(claims: &Value) -> String {
    let key = jsonwebtoken::EncodingKey::from_secret(JWT_SECRET.as_bytes()).unwrap();
    jsonwebtoken::encode(&jsonwebtoken::Header::default(), claims, &key).unwrap()
}

pub fn user_token(user: &str) -> String {
    token(&json!({ "sub": user, "exp": 4_000_000_000_u64 }))
}

pub fn merged(mut base: Value, extra: Value) -> Value {
    base.as_object_mut().unwrap().extend(extra.as_object().cloned().unwrap_or_default());
    base
}
