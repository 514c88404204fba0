//! Reads a fixed range of one partition, outside the consumer group.

use std::ops::Range;
use std::time::{Duration, Instant};

use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::error::KafkaError;
use rdkafka::{ClientConfig, Message, Offset, TopicPartitionList};
use tokio::sync::mpsc;

use super::{Kafka, Topic};
use crate::{Error, Result, Server};

const BATCH_BYTES: usize = 256 << 10;
const SILENCE_LIMIT: Duration = Duration::from_secs(10);
const POLL: Duration = Duration::from_millis(100);

pub struct Record {
    pub offset: i64,
    pub payload: Vec<u8>,
}

/// Reads ahead by one batch on a thread of its own, which ends when this is dropped.
pub struct Reader(mpsc::Receiver<Result<Vec<Record>>>);

impl Reader {
    /// The next records in order, or `None` at the end of the range.
    pub async fn next(&mut self) -> Result<Option<Vec<Record>>> {
        self.0.recv().await.transpose()
    }
}

impl Kafka {
    pub fn read(&self, topic: Topic, partition: i32, offsets: Range<i64>) -> Reader {
        let (sender, receiver) = mpsc::channel(1);
        if !offsets.is_empty() {
            let (config, name) = (self.consumer_config(), self.name(topic));
            std::thread::spawn(move || {
                let consumer = assigned(config, &name, partition, offsets.start);
                let outcome = consumer.as_ref().map_err(|error| Error::from(error.clone()));
                if let Err(error) = outcome.and_then(|consumer| pump(consumer, (&name, partition), offsets, &sender)) {
                    let _ = sender.blocking_send(Err(error));
                }
                // Closing a consumer can take a while, and the caller need not wait for it.
                drop(sender);
            });
        }
        Reader(receiver)
    }
}

fn assigned(mut config: ClientConfig, name: &str, partition: i32, start: i64) -> Result<BaseConsumer, KafkaError> {
    config.set("enable.auto.commit", "false").set("enable.partition.eof", "true").set("fetch.wait.max.ms", "10");
    let consumer: BaseConsumer = config.create()?;
    let mut assignment = TopicPartitionList::new();
    assignment.add_partition_offset(name, partition, Offset::Offset(start))?;
    consumer.assign(&assignment)?;
    Ok(consumer)
}

/// A new leader's end can for a moment be short of the old one's, so "end of partition" proves nothing.
fn has_nothing_before(consumer: &BaseConsumer, (name, partition): (&str, i32), end: i64) -> bool {
    let position = consumer.position().ok().and_then(|all| all.find_partition(name, partition)?.offset().to_raw());
    position.is_some_and(|next| next >= end)
        || consumer.fetch_watermarks(name, partition, SILENCE_LIMIT).is_ok_and(|(oldest, _)| oldest >= end)
}

fn pump(
    consumer: &BaseConsumer,
    source: (&str, i32),
    Range { start, end }: Range<i64>,
    sender: &mpsc::Sender<Result<Vec<Record>>>,
) -> Result<()> {
    let (mut batch, mut bytes, mut heard) = (Vec::new(), 0, Instant::now());
    while !sender.is_closed() {
        let done = match consumer.poll(POLL) {
            Some(Ok(message)) if message.offset() >= end => true,
            Some(Ok(message)) if message.offset() < start => false,
            Some(Ok(message)) => {
                let payload = message.payload().unwrap_or_default().to_vec();
                bytes += payload.len() + size_of::<Record>();
                batch.push(Record { offset: message.offset(), payload });
                message.offset() + 1 == end
            }
            Some(Err(KafkaError::PartitionEOF(_))) if has_nothing_before(consumer, source, end) => true,
            // Silence and passing errors say nothing about where the range ends.
            _ if heard.elapsed() < SILENCE_LIMIT => continue,
            _ => return Err(Error::Timeout(Server::Kafka)),
        };
        if (done || bytes >= BATCH_BYTES) && !batch.is_empty() {
            let _ = sender.blocking_send(Ok(std::mem::take(&mut batch)));
            bytes = 0;
        }
        if done {
            break;
        }
        heard = Instant::now();
    }
    Ok(())
}
