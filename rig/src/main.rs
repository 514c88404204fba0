//! The long runs. `scripts/soak` and `scripts/bench` build this and the program, and call it.
#![allow(clippy::unwrap_used)]

mod bench;

use std::path::PathBuf;

use clap::Parser;
use firstcome_rig::faults::{Run, random_rounds};

#[derive(Parser)]
enum Command {
    /// Random, overlapping faults under live load, judged against the promises
    Soak {
        /// [default: a new one]
        #[arg(long)]
        seed: Option<u64>,
        #[arg(long, default_value = "200")]
        faults: usize,
        /// The least number of claims
        #[arg(long, default_value = "2000000")]
        claims: usize,
        /// Claims a second
        #[arg(long, default_value = "2500")]
        rate: u32,
    },
    /// Starts a stack, measures, and checks that each result is exact
    Bench {
        /// [default: all]
        suites: Vec<bench::Suite>,
        /// Send rush, flood and calm to this server of yours instead, as http://host:port
        #[arg(long, requires = "key", conflicts_with = "suites")]
        url: Option<reqwest::Url>,
        /// Its admin key
        #[arg(long)]
        key: Option<String>,
    },
    /// Keeps what a release stores and answers, for the upgrade test
    RecordRelease {
        /// The released `firstcome`
        program: PathBuf,
        folder: PathBuf,
    },
    #[command(hide = true)]
    Ceiling,
}

#[tokio::main]
async fn main() {
    let program = std::env::current_exe().unwrap().with_file_name("firstcome");
    match Command::parse() {
        Command::Soak { seed, faults, claims, rate } => {
            let seed = seed.unwrap_or_else(|| rand::random::<u32>().into());
            let rounds = random_rounds(seed, faults);
            let run = Run { seed, rounds, brokers: 3, claims_per_second: rate, min_claims: claims };
            println!("{faults} faults, {}", run.judge(&program).await);
        }
        Command::Bench { url: Some(url), key: Some(key), .. } => bench::drive(&url, key).await,
        Command::Bench { suites, .. } => bench::run(&program, &suites).await,
        Command::RecordRelease { program, folder } => firstcome_rig::release::record(&program, &folder).await,
        Command::Ceiling => tokio::task::spawn_blocking(bench::ceiling::serve).await.unwrap(),
    }
}
