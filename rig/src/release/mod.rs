//! What a released program stored and answered, kept so that every later one is tested against it.

mod exchange;
mod scenario;
mod stored;

use std::fs::File;
use std::io::{BufReader, BufWriter};
use std::path::Path;

use flate2::Compression;
use flate2::read::GzDecoder;
use flate2::write::GzEncoder;
use serde::{Deserialize, Serialize};

pub use self::exchange::{Exchange, Request};
pub use self::stored::Stored;
use crate::deployment::Deployment;
use crate::servers::{Servers, quick_kafka};

const FILE: &str = "installation.json.gz";

#[derive(Serialize, Deserialize)]
pub struct Recording {
    pub stored: Stored,
    /// What it answered just before it was stopped.
    pub reads: Vec<Exchange>,
    /// Requests that it had had before, and what it answered the second time.
    pub repeats: Vec<Exchange>,
}

impl Recording {
    pub fn load(folder: &Path) -> Self {
        serde_json::from_reader(BufReader::new(GzDecoder::new(File::open(folder.join(FILE)).unwrap()))).unwrap()
    }
}

/// Runs a small shop on `program`, and keeps its stores, its answers and its OpenAPI document in `folder`.
pub async fn record(program: &Path, folder: &Path) {
    let servers = Servers::start(Some(&quick_kafka()));
    let mut deployment = Deployment::new(program, servers.new_installation().await);
    deployment.environment.push(("FIRSTCOME_WEBHOOK_ALLOW", "127.0.0.1/32".into()));
    let mut deployment = deployment.start(1, 1).await;

    let (reads, repeats) = scenario::play(&mut deployment).await;
    let document = deployment.api(0).get("/openapi.json").await.expect("200");
    deployment.gateways.clear();
    let recording = Recording { stored: Stored::read(&servers, &deployment).await, reads, repeats };

    std::fs::create_dir_all(folder).unwrap();
    std::fs::write(folder.join("openapi.json"), format!("{document:#}\n")).unwrap();
    let file = GzEncoder::new(File::create(folder.join(FILE)).unwrap(), Compression::best());
    serde_json::to_writer_pretty(BufWriter::new(file), &recording).unwrap();
}
