//! Benchmarks. Each suite has a stack of its own, on default settings.

mod baselines;
mod breadth;
mod calls;
pub mod ceiling;
mod checkout;
mod claims;
mod cpu;
mod crowds;
mod fair_start;
mod gates;
mod grants;
mod orders;
mod promotions;
mod race;
mod recovery;
mod scale;
mod stock;
mod storing;
mod target;
mod threads;

use std::path::Path;
use std::time::{Duration, Instant};

use clap::ValueEnum;
use firstcome_rig::api::ADMIN_KEY;
use firstcome_rig::deployment::{Deployment, peak_megabytes};
use firstcome_rig::load::{self, Load};
use firstcome_rig::servers::Servers;
use firstcome_rig::wait;
use firstcome_stack::KafkaOptions;

use self::target::{Crowd, Outcome, Target};

const CONNECTIONS: usize = 256;

#[derive(Clone, Copy, Debug, ValueEnum)]
pub enum Suite {
    /// Against a tuned Go pipeline and the usual Spring recipe, which it builds
    Race,
    /// rush, flood and calm, on Firstcome alone
    Claims,
    /// Many campaigns, many connections, overload and leased admission
    Crowds,
    /// rush with more threads and more gateways
    Threads,
    /// A rush on rounds and tiers, typed codes, and an import of a million coupons
    Promotions,
    /// A flushed Redis and a lost database
    Recovery,
    /// 2,000 lost gates, and a rebuild beside another campaign's backlog
    Gates,
    /// Redemptions, look-ups, import and export
    Checkout,
    /// Orders beside single redemptions, ranking a wallet, and the report
    Orders,
    /// A hot item against six kinds of lock, and a race for seats
    Stock,
    /// Joining and polling a queue, and draws of a million
    FairStart,
    /// A million users, and a drop meanwhile
    Grants,
    /// Calls of every kind with 10 million coupons and 10,000 campaigns
    Scale,
    /// flood on an empty ledger and on 10 million coupons, with PostgreSQL's default buffers; then erasure and compact
    Storing,
}

pub async fn run(program: &Path, suites: &[Suite]) {
    for suite in if suites.is_empty() { Suite::value_variants() } else { suites } {
        println!("\n{suite:?}");
        let servers = Servers::start(Some(&KafkaOptions::default()));
        let deployment = Deployment::new(program, servers.new_installation().await).start(1, 1).await;
        let bench = Bench { deployment, servers };

        match suite {
            Suite::Race => race::run(bench).await,
            Suite::Claims => {
                claims::run(async |id, crowd| bench.drop(id, crowd).await).await;
                bench.report_memory();
            }
            Suite::Crowds => crowds::run(bench).await,
            Suite::Threads => threads::run(bench).await,
            Suite::Promotions => promotions::run(bench).await,
            Suite::Recovery => recovery::run(bench).await,
            Suite::Gates => gates::run(bench).await,
            Suite::Checkout => checkout::run(bench).await,
            Suite::Orders => orders::run(bench).await,
            Suite::Stock => stock::run(bench).await,
            Suite::FairStart => fair_start::run(bench).await,
            Suite::Grants => grants::run(bench).await,
            Suite::Scale => scale::run(bench).await,
            Suite::Storing => storing::run(bench).await,
        }
    }
}

/// Drives a server that somebody else started. It gets campaigns of its own, and nothing is removed.
pub async fn drive(url: &reqwest::Url, key: String) {
    assert_eq!(url.scheme(), "http", "the load is plain HTTP");
    let (target, run) = (Target { address: url.socket_addrs(|| None).unwrap()[0], key }, rand::random::<u32>());
    claims::run(async |id, crowd| target.drop(&format!("bench-{run:x}-{id}"), crowd).await).await;
}

struct Bench {
    deployment: Deployment,
    servers: Servers,
}

fn report(what: &str, figures: impl std::fmt::Display) {
    println!("  {what:<57} {figures}");
}

fn median(figures: &mut [f64]) -> f64 {
    *figures.select_nth_unstable_by(figures.len() / 2, f64::total_cmp).1
}

fn peak_of(process: &firstcome_stack::Process) -> f64 {
    process.id().and_then(peak_megabytes).unwrap_or(f64::NAN)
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

    fn target(&self) -> Target {
        Target { address: self.load(1).addresses[0], key: ADMIN_KEY.into() }
    }

    /// A drop from rest, and then an audit.
    async fn drop(&self, id: &str, crowd: Crowd<'_>) -> Outcome {
        self.quiet().await;
        let outcome = self.target().drop(id, crowd).await;
        self.deployment.run(&["audit", "--campaign", &Crowd::campaign(id, 0)]).await.expect(0);
        outcome
    }

    /// Waits for the events of what came before.
    async fn quiet(&self) {
        let api = self.deployment.api(0);
        wait::within(Duration::from_secs(600), "the events", async || {
            let vitals = api.get("/v1/vitals").await.body;
            (vitals["unrelayed_entries"] == 0 && vitals["unannounced_records"] == 0).then_some(())
        })
        .await;
        self.servers.as_superuser("CHECKPOINT").await;
    }

    /// Answers a second, all of which must have that status.
    async fn rate(&self, requests: Vec<Vec<u8>>, status: u16) -> f64 {
        self.quiet().await;
        let count = requests.len();
        let results = self.load(CONNECTIONS).send(requests).await;
        assert_eq!(results.statuses(), [(status, count)].into());
        results.per_second()
    }

    async fn time_psql(&self, command: &str) -> Duration {
        self.quiet().await;
        let began = Instant::now();
        self.servers.run_tool("psql", &self.deployment.settings, &["-Xqc", command]);
        began.elapsed()
    }

    async fn time_command(&self, arguments: &[&str]) -> Duration {
        self.quiet().await;
        let began = Instant::now();
        self.deployment.run(arguments).await.expect(0);
        began.elapsed()
    }

    /// So that the next peaks of memory are those of what follows.
    fn restart_services(&mut self) {
        let Deployment { gateways, workers, .. } = &mut self.deployment;
        for process in [&mut gateways[0].process, &mut workers[0]] {
            process.stop(firstcome_stack::Signal::SIGTERM);
            process.start().unwrap();
        }
    }

    fn report_memory(&self) {
        let (gateway, worker) = (peak_of(&self.deployment.gateways[0].process), peak_of(&self.deployment.workers[0]));
        report("peak memory", format!("gateway {gateway:.0} MB, worker {worker:.0} MB"));
    }
}
