//! One drop against any server that speaks the API, checked for exactness.

use std::net::SocketAddr;
use std::time::Duration;

use firstcome_rig::api::Api;
use firstcome_rig::load::{self, Load, Results};
use firstcome_rig::wait;
use serde_json::{Value, json};

use super::{CONNECTIONS, user_id};

pub struct Target {
    pub address: SocketAddr,
    pub key: String,
}

pub struct Crowd<'a> {
    pub users: usize,
    /// In all. They and the users are shared evenly among the campaigns.
    pub quantity: usize,
    pub campaigns: usize,
    pub connections: usize,
    /// Requests a second, if they are not sent as fast as they are answered.
    pub rate: Option<f64>,
    /// Gives a user's key or token, if that is not the admin key.
    pub bearer: Option<&'a dyn Fn(&str) -> String>,
    /// Whole lines.
    pub more_headers: &'a str,
    /// More fields for each campaign.
    pub settings: Value,
    /// Whether 503 is a fair answer.
    pub may_be_shed: bool,
}

impl Crowd<'_> {
    pub fn of(users: usize, quantity: usize) -> Self {
        let (connections, settings) = (CONNECTIONS, json!({}));
        Self {
            users,
            quantity,
            campaigns: 1,
            connections,
            rate: None,
            bearer: None,
            more_headers: "",
            settings,
            may_be_shed: false,
        }
    }

    pub fn rush() -> Self {
        Self::of(400_000, 20_000)
    }

    pub fn calm() -> Self {
        Self { rate: Some(2000.0), ..Self::of(10_000, 10_000) }
    }

    pub fn campaign(id: &str, number: usize) -> String {
        if number == 0 { id.into() } else { format!("{id}-{number}") }
    }
}

pub struct Outcome {
    pub answers: Results,
    /// From the first request to the last row.
    pub stored_after: Duration,
}

impl Target {
    pub async fn drop(&self, id: &str, crowd: Crowd<'_>) -> Outcome {
        let Crowd { users, quantity, campaigns, connections, rate, bearer, more_headers, settings, may_be_shed } =
            crowd;
        let api = Api::at(self.address).as_bearer(&self.key);
        let ids: Vec<_> = (0..campaigns).map(|number| Crowd::campaign(id, number)).collect();
        for id in &ids {
            api.campaign(id, quantity / campaigns, settings.clone()).await;
        }
        let request = |number| {
            let (path, user) = (format!("/v1/campaigns/{}/claims", ids[number % campaigns]), user_id(number));
            let secret = bearer.map_or_else(|| self.key.clone(), |bearer| bearer(&user));
            load::request("POST", &path, &secret, more_headers, &json!({ "user_id": user }).to_string())
        };
        let answers =
            Load { addresses: vec![self.address], connections, rate }.send((0..users).map(request).collect()).await;

        let (statuses, winners) = (answers.statuses(), quantity.min(users));
        for id in &ids {
            let path = format!("/v1/campaigns/{id}");
            wait::until("the last coupon", async || api.get(&path).await.body["issued"] == winners / campaigns).await;
        }
        let count = |status| statuses.get(&status).copied().unwrap_or(0);
        let shed = if may_be_shed { count(503) } else { 0 };
        assert_eq!((count(202), count(409) + shed), (winners, users - winners), "{statuses:?}");
        Outcome { stored_after: answers.began.elapsed(), answers }
    }
}
