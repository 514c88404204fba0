//! Starts real PostgreSQL, Redis and Apache Kafka as child processes on free loopback ports.
//!
//! It is the one launcher behind `firstcome dev`, the tests and the benchmarks. Each server stops when
//! its value is dropped, and on Linux also when this process is killed. Every call blocks.

mod jars;
mod kafka;
mod memory_broker;
mod port;
mod postgres;
mod process;
mod redis;

use std::path::Path;

use anyhow::Result;
use firstcome_common::ids::Namespace;
pub use nix::sys::signal::Signal;

pub use crate::jars::check_kafka;
pub use crate::kafka::{Kafka, KafkaOptions};
pub use crate::memory_broker::MemoryBroker;
pub use crate::port::free_port;
pub use crate::postgres::Postgres;
pub use crate::process::Process;
pub use crate::redis::Redis;

pub enum Broker {
    Kafka(Kafka),
    Memory(MemoryBroker),
}

impl Broker {
    pub fn addresses(&self) -> String {
        match self {
            Self::Kafka(kafka) => kafka.addresses(),
            Self::Memory(memory) => memory.addresses.clone(),
        }
    }

    /// Call it before `migrate`, which cannot create topics in the in-process broker.
    pub fn prepare(&self, namespace: &Namespace) -> Result<()> {
        match self {
            Self::Kafka(_) => Ok(()),
            Self::Memory(memory) => memory.create_topics(namespace),
        }
    }
}

pub struct Stack {
    pub postgres: Postgres,
    pub redis: Redis,
    pub broker: Broker,
}

impl Stack {
    /// Starts all three side by side, with their data and logs in `folder`. Without `kafka` the broker
    /// is the in-process one.
    pub fn start(folder: &Path, kafka: Option<&KafkaOptions>) -> Result<Self> {
        std::thread::scope(|scope| {
            let postgres = scope.spawn(|| Postgres::start(folder, None));
            let redis = scope.spawn(|| Redis::start(&folder.join("redis"), None, ""));
            let broker = match kafka {
                Some(options) => Kafka::start(folder, options).map(Broker::Kafka),
                None => MemoryBroker::start().map(Broker::Memory),
            };
            let panicked = "starting a server does not panic";
            Ok(Self {
                postgres: postgres.join().expect(panicked)?,
                redis: redis.join().expect(panicked)?,
                broker: broker?,
            })
        })
    }
}
