//! An operator who opens drops, and edits, pauses and restocks them while they run.

use std::time::Duration;

use rand::RngExt;
use rand::rngs::StdRng;
use reqwest::Method;
use serde_json::{Value, json};

use super::history::CampaignPlan;
use crate::api::{self, Api};

/// Above the time of a rebuild, which lowering a quantity is.
const PATIENCE: Duration = Duration::from_secs(10);
/// Stands for no limit, and so for leased admission.
const LEASED: u8 = u8::MAX;

/// One drop, through any of the gateways.
pub struct Operator<'a> {
    pub gateways: &'a [Api],
    pub index: usize,
    pub offer: CampaignPlan,
}

impl CampaignPlan {
    /// The kinds take turns.
    pub fn numbered(index: usize, quantity: u32) -> Self {
        let (limit, is_pooled) = [(1, false), (1, true), (LEASED, false), (2, false), (1, false)][index % 5];
        Self { quantity, limit, is_pooled, denials: 0 }
    }
}

impl Operator<'_> {
    /// With only `stock` of its coupons.
    pub async fn open(&self, stock: u32) {
        let CampaignPlan { quantity, limit, is_pooled, .. } = self.offer;
        let mut body = json!({ "id": CampaignPlan::name(self.index), "name": "Faults", "quantity": stock, "per_user_limit": limit });
        if limit == LEASED {
            (body["per_user_limit"], body["admission"]) = (json!(null), json!("leased"));
        }
        if is_pooled {
            (body["quantity"], body["codes"]) = (json!(quantity), json!({ "source": "pool" }));
        }
        self.insist(Method::POST, "/v1/campaigns", &body).await;
        if is_pooled {
            self.import(stock).await;
        }
    }

    pub async fn meddle(&self, random: &mut StdRng) {
        match random.random_range(0..12) {
            0 => self.call(Method::PATCH, "", json!({ "quantity": self.offer.quantity * 2 / 3 })).await,
            1..4 => self.call(Method::POST, "/pause", json!({})).await,
            4..8 => return self.offer_all().await,
            _ => self.call(Method::PATCH, "", json!({ "name": random.random::<u16>().to_string() })).await,
        }
        self.call(Method::POST, "/resume", json!({})).await;
    }

    pub async fn offer_all(&self) {
        self.call(Method::PATCH, "", json!({ "quantity": self.offer.quantity })).await;
        if self.offer.is_pooled {
            self.import(self.offer.quantity).await;
        }
        self.call(Method::POST, "/resume", json!({})).await;
    }

    async fn import(&self, codes: u32) {
        let codes =
            Vec::from_iter((0..codes).map(|number| format!("{}{number}", CampaignPlan::pool_prefix(self.index))));
        self.call(Method::POST, "/codes", json!({ "codes": codes })).await;
    }

    async fn call(&self, method: Method, rest: &str, body: Value) {
        self.insist(method, &format!("/v1/campaigns/{}{rest}", CampaignPlan::name(self.index)), &body).await;
    }

    async fn insist(&self, method: Method, path: &str, body: &Value) {
        for gateway in self.gateways.iter().cycle().skip(rand::random_range(0..self.gateways.len())) {
            let answer = api::send(gateway.request(method.clone(), path).json(body).timeout(PATIENCE)).await;
            if !answer.says_repeat() {
                let is_too_low = answer.text.contains("that are already out");
                return assert!(answer.status < 300 || is_too_low, "{method} {path}: {}", answer.text);
            }
            tokio::time::sleep(Duration::from_millis(200)).await;
        }
    }
}
