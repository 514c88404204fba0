//! The long runs. `scripts/soak`, `scripts/safeguards` and `scripts/bench` build this and the program, and call it.
#![allow(clippy::unwrap_used)]

mod bench;

use std::path::PathBuf;

use clap::Parser;
use clap::builder::PossibleValuesParser;
use firstcome_rig::faults::{Fault, Run, random_rounds, safeguards};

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
        /// Just these faults, one after the other
        #[arg(long, num_args = 1..)]
        only: Vec<Fault>,
        /// Another build of `firstcome`
        #[arg(long)]
        program: Option<PathBuf>,
    },
    /// Builds the program without one safeguard at a time, and fails unless the fault suite notices each
    Safeguards {
        /// [default: all]
        #[arg(value_parser = PossibleValuesParser::new(safeguards::ALL.iter().map(|safeguard| safeguard.name)))]
        names: Vec<String>,
        #[arg(long, default_value = "1")]
        seed: u64,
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
        Command::Soak { seed, faults, claims, rate, only, program: other } => {
            let seed = seed.unwrap_or_else(|| rand::random::<u32>().into());
            let rounds = match only.is_empty() {
                true => random_rounds(seed, faults),
                false => only.into_iter().map(|fault| vec![fault]).collect(),
            };
            let faults = rounds.concat().len();
            let run = Run { seed, rounds, brokers: 3, claims_per_second: rate, min_claims: claims };
            println!("{faults} faults, {}", run.judge(&other.unwrap_or(program)).await);
        }
        Command::Safeguards { names, seed } => {
            let (target, mut missed) = (program.parent().unwrap().with_file_name("safeguards"), 0);
            for safeguard in safeguards::ALL.iter().filter(|one| names.is_empty() || names.contains(&one.name.into())) {
                let said = safeguard.try_without(&target, seed);
                missed += i32::from(said.is_none());
                println!("{}: {}", safeguard.name, said.map_or("MISSED".into(), |said| format!("caught\n    {said}")));
            }
            std::process::exit(missed.min(1));
        }
        Command::Bench { url: Some(url), key: Some(key), .. } => bench::drive(&url, key).await,
        Command::Bench { suites, .. } => bench::run(&program, &suites).await,
        Command::RecordRelease { program, folder } => firstcome_rig::release::record(&program, &folder).await,
        Command::Ceiling => tokio::task::spawn_blocking(bench::ceiling::serve).await.unwrap(),
    }
}
