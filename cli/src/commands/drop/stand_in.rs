//! The campaign that stands in for a real one in a rehearsal, and the claims of its crowd.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use firstcome_common::{random_secret, time};
use reqwest::{Method, RequestBuilder};
use serde_json::{Value, json};

use crate::api::Api;
use crate::signer::Signer;
use crate::transfer;

/// Those that would keep it shut now, or use up what the real one needs.
const LEFT_OUT: [&str; 5] = ["opens_at", "closes_at", "valid_until", "queue", "codes"];
const TOKEN_SECONDS: u32 = 3600;

pub struct StandIn {
    pub id: String,
    /// As the gateway shows it.
    campaign: Value,
    signer: Option<Signer>,
}

impl StandIn {
    pub async fn create(api: &Api, file: Option<&Path>, quantity: Option<u64>, signer: Option<Signer>) -> Result<Self> {
        let mut definition = file.map_or(Ok(json!({ "quantity": 100 })), transfer::read_json)?;
        let fields = definition.as_object_mut().context("the file must have one campaign, as a JSON object")?;
        fields.retain(|name, _| !LEFT_OUT.contains(&name.as_str()));
        ensure!(definition["admission"] != "draw", "a draw has no race to rehearse");
        let id = format!("rehearsal-{}-{}", time::now().format("%Y%m%d"), &random_secret()[..12]);
        (definition["id"], definition["name"]) = (json!(id), json!("Rehearsal"));
        quantity.into_iter().for_each(|quantity| definition["quantity"] = quantity.into());
        if let Some(rounds) = definition.get_mut("rounds").and_then(Value::as_object_mut) {
            // One round, which is open now and for most of a day.
            rounds.extend([
                ("at".into(), json!([(time::now() - chrono::TimeDelta::hours(1)).format("%H:00").to_string()])),
                ("days".into(), Value::Null),
            ]);
            (definition["time_zone"], definition["opens_at"]) =
                (json!("UTC"), json!(time::now() - chrono::TimeDelta::hours(3)));
        }
        let signer = match definition["access"] == "users" {
            true => Some(
                signer
                    .context("its users claim with tokens, so FIRSTCOME_JWT_SECRET must be set as on the gateways")?,
            ),
            false => None,
        };
        Ok(Self { id, campaign: api.send(Method::POST, &["campaigns"], definition).await?, signer })
    }

    fn tiers(&self) -> &[Value] {
        self.campaign["tiers"].as_array().map_or(&[], Vec::as_slice)
    }

    /// Users choose the tiers in turn, and all are eligible.
    pub fn claim(&self, api: &Api, nth: u64, user: &str) -> Result<RequestBuilder> {
        let tier = (nth as usize).checked_rem(self.tiers().len()).map(|place| &self.tiers()[place]["id"]);
        let (path, body) =
            (["campaigns", &self.id, "claims"], crate::body::fields([json!({ "user_id": user, "tier": tier })]));
        let complete = |request: RequestBuilder| request.header("idempotency-key", "first").json(&body);
        let Some(signer) = &self.signer else { return Ok(complete(api.request(Method::POST, &path))) };
        let eligible = self.campaign["eligible"].as_object().into_iter().flatten();
        let token = signer.sign(
            user,
            TOKEN_SECONDS,
            eligible.map(|(name, values)| (name.clone(), values[0].clone())).collect(),
        )?;
        Ok(complete(api.request_without_key(Method::POST, &path).bearer_auth(token)))
    }

    /// How many of so many users must win.
    pub fn winners_among(&self, users: u64) -> u64 {
        let (quantity, count) = (|of: &Value| of["quantity"].as_u64().unwrap_or(u64::MAX), self.tiers().len() as u64);
        let of_tiers =
            (0..).zip(self.tiers()).map(|(place, tier)| quantity(tier).min((users + count - 1 - place) / count));
        let room = if count > 0 { of_tiers.sum() } else { quantity(&self.campaign["rounds"]) };
        room.min(quantity(&self.campaign)).min(users)
    }
}
