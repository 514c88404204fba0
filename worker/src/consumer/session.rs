//! One stay in the consumer group: gather records, settle them, repeat.

use std::collections::{BTreeMap, HashMap};
use std::time::{Duration, Instant};

use firstcome_common::claim::offsets::{self, Offsets};
use firstcome_common::claim::settle::{LONGEST_BATCH, Span, Tally, settle};
use firstcome_common::connect::kafka::{Record, Topic};
use firstcome_common::{Error, Result, Server, Stores};
use opentelemetry::KeyValue;
use opentelemetry::trace::{SpanBuilder, SpanKind};
use parking_lot::Mutex;
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::error::KafkaError;
use rdkafka::{Message, TopicPartitionList};
use tokio::runtime::Handle;
use tokio_util::sync::CancellationToken;

use super::assignment::Assignment;
use crate::metrics::{count_settled, note_failure};

const POLL: Duration = Duration::from_millis(100);
/// About 5,000 claims. More would hold the campaign's lock longer and gain nothing.
const BATCH_BYTES: usize = 256 << 10;
pub(super) const BATCH_RECORDS: usize = 5000;
const CHECK_EVERY: Duration = Duration::from_secs(1);

pub(super) struct Session<'a> {
    stores: &'a Stores,
    runtime: &'a Handle,
    consumer: BaseConsumer<Assignment>,
    topic_name: String,
    /// Partitions that stand before a record from a newer release, with its version.
    paused: HashMap<i32, u64>,
}

impl<'a> Session<'a> {
    pub fn start(stores: &'a Stores, runtime: &'a Handle) -> Result<Self> {
        let topic = runtime.block_on(Server::Postgres.within(LONGEST_BATCH, async {
            stores.ledger.check().await?;
            let topic = stores.kafka.describe(Topic::Claims).await?.id;
            let settled = Offsets::read(&stores.ledger, topic).await?;
            // A partition without a leader must not keep the others from being settled.
            if let Ok(extent) = stores.kafka.extent(Topic::Claims).await {
                offsets::rewind_truncated(&stores.ledger, &settled, &extent).await?;
            }
            Ok::<_, Error>(topic)
        }))?;
        // Its own connection: nothing else can hold it up, and one PostgreSQL process keeps a drop's pages mapped.
        let (ledger, next, failure) = (stores.ledger.with_own_connection(), Mutex::default(), Mutex::default());
        let consumer: BaseConsumer<_> = (stores.kafka.consumer_config())
            .set("partition.assignment.strategy", "cooperative-sticky")
            // The shortest that brokers allow by default: a killed worker's partitions wait this long.
            .set("session.timeout.ms", "6000")
            .set("heartbeat.interval.ms", "500")
            // Records gather at the broker, so that PostgreSQL gets few and large batches.
            .set("fetch.min.bytes", "200000")
            .set("fetch.wait.max.ms", "50")
            .set("auto.commit.interval.ms", "1000")
            .create_with_context(Assignment { ledger, runtime: runtime.clone(), topic, next, failure })?;
        let topic_name = stores.kafka.name(Topic::Claims);
        consumer.subscribe(&[&topic_name])?;
        Ok(Self { stores, runtime, consumer, topic_name, paused: HashMap::new() })
    }

    /// `batch_limit` is the most records in a batch.
    pub fn run(mut self, batch_limit: &mut usize, stopping: &CancellationToken) -> Result<()> {
        let mut checked_at = Instant::now();
        while !stopping.is_cancelled() {
            let batch = self.gather(*batch_limit)?;
            if !batch.is_empty() {
                self.require_same_topic()?;
            }
            for (partition, records) in batch {
                let usual = std::mem::replace(batch_limit, 1);
                let tally @ Tally { refused, dead_letters, .. } = self.settle(partition, records)?;
                *batch_limit = (usual * 2).min(BATCH_RECORDS);
                count_settled(tally);
                if refused + dead_letters > 0 {
                    tracing::warn!(partition, refused, dead_letters, "not every claim became a coupon");
                }
            }
            if checked_at.elapsed() >= CHECK_EVERY {
                self.check_topic_and_offsets()?;
                checked_at = Instant::now();
            }
        }
        Ok(())
    }

    /// What has arrived, by partition.
    fn gather(&mut self, most: usize) -> Result<BTreeMap<i32, Vec<Record>>> {
        let mut batch: BTreeMap<i32, Vec<Record>> = BTreeMap::new();
        let (mut bytes, mut count) = (0, 0);
        while bytes < BATCH_BYTES && count < most {
            let polled = self.consumer.poll(if count == 0 { POLL } else { Duration::ZERO });
            if let Some(failure) = self.consumer.context().failure.lock().take() {
                return Err(failure);
            }
            match polled {
                Some(Ok(message)) => {
                    let payload = message.payload().unwrap_or_default().to_vec();
                    (bytes, count) = (bytes + payload.len(), count + 1);
                    batch.entry(message.partition()).or_default().push(Record { offset: message.offset(), payload });
                }
                Some(Err(fatal @ KafkaError::MessageConsumptionFatal(_))) => return Err(fatal.into()),
                Some(Err(passing)) => {
                    note_failure("consuming claims", &passing);
                    break;
                }
                None => break,
            }
        }
        let ours = self.consumer.context().next.lock();
        self.paused.retain(|partition, _| ours.contains_key(partition));
        batch.retain(|partition, _| ours.contains_key(partition) && !self.paused.contains_key(partition));
        Ok(batch)
    }

    fn settle(&mut self, partition: i32, records: Vec<Record>) -> Result<Tally> {
        let assignment = self.consumer.context();
        let start = assignment.next.lock()[&partition];
        let (first, last) = (records[0].offset, records[records.len() - 1].offset);
        if first < start || !records.is_sorted_by(|a, b| a.offset < b.offset) {
            return Err(Error::NotReady(format!("partition {partition} went back to offset {first}")));
        }
        if first > start {
            tracing::error!(partition, from = start, to = first, "Kafka deleted claims before they were settled");
        }

        let span = Span { topic: assignment.topic, partition, offsets: start..last + 1, records };
        let began = Instant::now();
        let mut settlement =
            self.runtime.block_on(Server::Postgres.within(LONGEST_BATCH, settle(&assignment.ledger, &span)))?;
        for (campaign, trace) in &mut settlement.traces {
            trace.begin(began.elapsed(), || {
                let campaign = KeyValue::new("firstcome.campaign", campaign.to_string());
                SpanBuilder::from_name("settle a claim").with_kind(SpanKind::Consumer).with_attributes([campaign])
            });
            tracing::info!(request_id = trace.request_id, trace_id = trace.trace_id(), %campaign, "settled a claim");
        }
        if let Some(version) = settlement.stopped_at_version {
            let mut only = TopicPartitionList::new();
            only.add_partition(&self.topic_name, partition);
            self.paused.insert(partition, version);
            self.consumer.pause(&only)?;
            return Ok(settlement.tally);
        }
        assignment.next.lock().insert(partition, last + 1);
        // Only for tools that watch a group's lag. It fails, harmlessly, if the partition has just gone.
        let _ = self.consumer.store_offset(&self.topic_name, partition, last);
        Ok(settlement.tally)
    }

    fn require_same_topic(&self) -> Result<()> {
        self.runtime.block_on(offsets::require_same_topic(&self.stores.kafka, self.consumer.context().topic))
    }

    /// Finds what no arriving record would reveal.
    fn check_topic_and_offsets(&self) -> Result<()> {
        for (partition, version) in &self.paused {
            tracing::error!(partition, version, "paused at a record from a newer release: upgrade the workers");
        }
        self.require_same_topic()?;
        let assignment = self.consumer.context();
        let settled = assignment.ledger_offsets()?;
        if assignment.next.lock().iter().any(|(partition, next)| settled.next(*partition) < *next) {
            return Err(Error::NotReady("the ledger's offsets went back".into()));
        }
        Ok(())
    }
}
