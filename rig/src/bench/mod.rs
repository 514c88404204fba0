//! Benchmarks. Each suite has a stack of its own, on default settings.

mod checkout;
mod claims;
mod recovery;

use std::path::Path;
use std::time::Duration;

use clap::ValueEnum;
use firstcome_rig::api::ADMIN_KEY;
use firstcome_rig::deployment::{Deployment, peak_megabytes};
use firstcome_rig::load::{self, Load, Results};
use firstcome_rig::servers::Servers;
use firstcome_rig::wait;
use firstcome_stack::KafkaOptions;
use serde_json::json;

const CONNECTIONS: usize = 256;

#[derive(Clone, Copy, Debug, ValueEnum)]
pub enum Suite {
    Claims,
    Recovery,
    Checkout,
}

pub async fn run(program: &Path, suites: &[Suite]) {
    for suite in if suites.is_empty() { Suite::value_variants() } else { suites } {
        println!("\n{suite:?}");
        let servers = Servers::start(Some(&KafkaOptions::default()));
        let deployment = Deployment::new(program, servers.new_installation().await).start(1, 1).await;
        let bench = Bench { deployment, servers };

        match suite {
            Suite::Checkout => checkout::run(bench).await,
            Suite::Claims => claims::run(&bench).await,
            Suite::Recovery => recovery::run(bench).await,
        }
    }
}

struct Bench {
    deployment: Deployment,
    servers: Servers,
}

fn report(what: &str, figures: impl std::fmt::Display) {
    println!("  {what:<52}{figures}");
}

/// 36 characters, in no order.
fn user_id(number: usize) -> String {
    uuid::Uuid::from_u128((number as u128 + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15_f39c_c060_5ced_c835)).to_string()
}

fn post(path: &str, body: &serde_json::Value) -> Vec<u8> {
    load::request("POST", path, ADMIN_KEY, "", &body.to_string())
}

impl Bench {
    fn load(&self, connections: usize) -> Load {
        Load::on(self.deployment.gateways.iter().map(|gateway| gateway.port), connections)
    }

    /// Returns the answers, and the time from the first request to the last row.
    async fn drop(&self, id: &str, quantity: usize, users: usize, rate: Option<f64>) -> (Results, Duration) {
        self.deployment.api(0).campaign(id, quantity, json!({})).await;
        self.claim(id, users, quantity.min(users), rate).await
    }

    async fn claim(&self, id: &str, users: usize, winners: usize, rate: Option<f64>) -> (Results, Duration) {
        let path = format!("/v1/campaigns/{id}/claims");
        let requests = (0..users).map(|number| post(&path, &json!({ "user_id": user_id(number) }))).collect();
        self.servers.as_superuser("CHECKPOINT").await;
        let results = Load { rate, ..self.load(CONNECTIONS) }.send(requests).await;

        let (api, path) = (self.deployment.api(0), format!("/v1/campaigns/{id}"));
        wait::until("the last coupon", async || api.get(&path).await.body["issued"] == winners).await;
        let stored_after = results.began.elapsed();
        let count = |status| results.statuses().get(&status).copied().unwrap_or(0);
        assert_eq!((count(202), count(409)), (winners, users - winners), "{:?}", results.statuses());
        self.deployment.run(&["audit", "--campaign", id]).await.expect(0);
        (results, stored_after)
    }

    fn report_memory(&self) {
        let peak = |process: &firstcome_stack::Process| process.id().and_then(peak_megabytes).unwrap_or(f64::NAN);
        let (gateway, worker) = (peak(&self.deployment.gateways[0].process), peak(&self.deployment.workers[0]));
        report("peak memory", format!("gateway {gateway:.0} MB, worker {worker:.0} MB"));
    }
}
