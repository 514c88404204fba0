//! Starts each newly assigned partition where the ledger ends, whatever the group remembers.

use std::collections::HashMap;
use std::time::Duration;

use firstcome_common::claim::offsets::Offsets;
use firstcome_common::ledger::Ledger;
use firstcome_common::{Error, Result, Server};
use parking_lot::Mutex;
use rdkafka::consumer::{BaseConsumer, Consumer, ConsumerContext};
use rdkafka::types::RDKafkaRespErr;
use rdkafka::{ClientContext, Offset, TopicPartitionList};
use tokio::runtime::Handle;
use uuid::Uuid;

const QUERY_TIMEOUT: Duration = Duration::from_secs(5);

pub(super) struct Assignment {
    pub ledger: Ledger,
    pub runtime: Handle,
    pub topic: Uuid,
    /// For each partition of ours, the first offset that is not settled.
    pub next: Mutex<HashMap<i32, i64>>,
    /// A callback cannot return it.
    pub failure: Mutex<Option<Error>>,
}

impl Assignment {
    pub fn ledger_offsets(&self) -> Result<Offsets> {
        self.runtime.block_on(Server::Postgres.within(QUERY_TIMEOUT, Offsets::read(&self.ledger, self.topic)))
    }

    fn assign(&self, consumer: &BaseConsumer<Self>, partitions: &TopicPartitionList) -> Result<()> {
        let positioned = self.ledger_offsets().and_then(|offsets| {
            for mut element in partitions.elements() {
                let next = offsets.next(element.partition());
                element.set_offset(Offset::Offset(next))?;
                self.next.lock().insert(element.partition(), next);
            }
            Ok(())
        });
        // The group waits for this call even if the session is about to end.
        consumer.incremental_assign(partitions)?;
        positioned
    }

    fn revoke(&self, consumer: &BaseConsumer<Self>, partitions: &TopicPartitionList) -> Result<()> {
        for element in partitions.elements() {
            self.next.lock().remove(&element.partition());
        }
        // A pause would outlive the assignment.
        let _ = consumer.resume(partitions);
        Ok(consumer.incremental_unassign(partitions)?)
    }
}

impl ClientContext for Assignment {}

impl ConsumerContext for Assignment {
    fn rebalance(&self, consumer: &BaseConsumer<Self>, event: RDKafkaRespErr, partitions: &mut TopicPartitionList) {
        let outcome = match event {
            RDKafkaRespErr::RD_KAFKA_RESP_ERR__ASSIGN_PARTITIONS => self.assign(consumer, partitions),
            _ => self.revoke(consumer, partitions),
        };
        match outcome {
            Ok(()) if partitions.count() > 0 => tracing::info!(partitions = self.next.lock().len(), "rebalanced"),
            Ok(()) => {}
            Err(error) => *self.failure.lock() = Some(error),
        }
    }
}
