//! librdkafka's in-process cluster, for a trial where Java or Kafka's jars cannot be had.
//! It forgets everything when it stops, and a partition's oldest records beyond 5 MiB.

use std::sync::mpsc;

use anyhow::{Context, Result};
use firstcome_common::connect::kafka::Topic;
use firstcome_common::ids::Namespace;
use rdkafka::error::KafkaResult;
use rdkafka::mocking::MockCluster;

type Request = (Namespace, mpsc::Sender<KafkaResult<()>>);

pub struct MemoryBroker {
    pub addresses: String,
    /// The cluster cannot leave its thread, which ends when this is dropped.
    requests: mpsc::Sender<Request>,
}

impl MemoryBroker {
    pub fn start() -> Result<Self> {
        let (started, addresses) = mpsc::channel();
        let (requests, received) = mpsc::channel::<Request>();
        std::thread::spawn(move || {
            let cluster = MockCluster::new(1);
            let _ = started.send(cluster.as_ref().map(MockCluster::bootstrap_servers).map_err(Clone::clone));
            let Ok(cluster) = cluster else { return };
            for (namespace, reply) in received {
                let _ = reply
                    .send(Topic::ALL.iter().try_for_each(|topic| cluster.create_topic(&topic.name(&namespace), 1, 1)));
            }
        });
        Ok(Self { addresses: addresses.recv()??, requests })
    }

    pub(crate) fn create_topics(&self, namespace: &Namespace) -> Result<()> {
        let (reply, created) = mpsc::channel();
        self.requests.send((namespace.clone(), reply)).ok().context("the in-process broker has stopped")?;
        Ok(created.recv()??)
    }
}
