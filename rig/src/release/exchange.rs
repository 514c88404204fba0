//! A request that can be sent again to another release, and its answer.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::api::{self, Api};

#[derive(Clone, Serialize, Deserialize)]
pub struct Request {
    /// A method and a path.
    pub route: String,
    /// A key or a token, if not the admin key.
    pub bearer: Option<String>,
    headers: BTreeMap<String, String>,
    body: Value,
}

#[derive(Serialize, Deserialize)]
pub struct Exchange {
    pub request: Request,
    pub status: u16,
    /// JSON, or else the text.
    pub answer: Value,
}

impl Request {
    pub fn new(route: impl Into<String>, body: Value) -> Self {
        Self { route: route.into(), bearer: None, headers: BTreeMap::new(), body }
    }

    pub fn with(mut self, header: &str, value: &str) -> Self {
        self.headers.insert(header.into(), value.into());
        self
    }

    pub fn by(self, bearer: &str) -> Self {
        Self { bearer: Some(bearer.into()), ..self }
    }

    pub async fn send(&self, api: &Api) -> Exchange {
        let (method, path) = self.route.split_once(' ').unwrap();
        let api = self.bearer.as_ref().map_or_else(|| api.clone(), |bearer| api.as_bearer(bearer));
        let request = api.request(method.parse().unwrap(), path);
        let request = self.headers.iter().fold(request, |request, (name, value)| request.header(name, value));
        let answer = api::send(if self.body.is_null() { request } else { request.json(&self.body) }).await;
        let body = if answer.body.is_null() { answer.text.into() } else { answer.body };
        Exchange { request: self.clone(), status: answer.status, answer: body }
    }
}
