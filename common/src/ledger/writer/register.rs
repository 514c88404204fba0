//! The writers topic, as one value that can be compared and swapped.
//!
//! A record names the offset that its author expected for it, and counts only if it got that one.

use std::time::Instant;

use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::Result;
use crate::connect::kafka::{Kafka, Topic};
use crate::text::json;

/// Records that are read before any older ones. Only those that lost a race come after the last that counts.
const TAIL: i64 = 100;

/// The database that may write the namespace.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Writer {
    pub identity: String,
    /// Rises with each takeover.
    pub term: i64,
    /// Under which processes have reached it, oldest first.
    pub addresses: Vec<String>,
    pub challenge: Option<Challenge>,
}

#[derive(Clone, Copy, PartialEq, PartialOrd, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Challenge {
    /// A writer that is alive clears it.
    Answer,
    Stop,
}

#[derive(Serialize, Deserialize)]
struct Record {
    v: u64,
    offset: i64,
    writer: Writer,
}

pub(super) struct Register {
    kafka: Kafka,
    /// The topic's id and end when it was read.
    read_to: (Uuid, i64),
    /// The last record that counts, and when this process first saw it.
    last: Option<(Record, Instant)>,
}

impl Register {
    pub fn new(kafka: Kafka) -> Self {
        Self { kafka, read_to: Default::default(), last: None }
    }

    /// The writer, and since when it is known to have stood exactly so.
    pub async fn read(&mut self) -> Result<Option<(Writer, Instant)>> {
        let extent = self.kafka.extent(Topic::Writers).await?;
        let held = &extent.partitions[0];
        if self.read_to != (extent.id, held.end) {
            let mut found = None;
            for start in [held.start.max(held.end - TAIL), held.start] {
                let mut reader = self.kafka.read(Topic::Writers, 0, start..held.end);
                while let Some(records) = reader.next().await? {
                    let counts = |record: &crate::connect::kafka::Record| {
                        serde_json::from_slice(&record.payload)
                            .ok()
                            .filter(|read: &Record| read.offset == record.offset)
                    };
                    found = records.iter().rev().find_map(counts).or(found);
                }
                if found.is_some() {
                    break;
                }
            }
            let same = |(last, _): &(Record, _)| {
                self.read_to.0 == extent.id && found.as_ref().is_some_and(|found| found.offset == last.offset)
            };
            self.last = self.last.take().filter(same).or(found.map(|found| (found, Instant::now())));
            self.read_to = (extent.id, held.end);
        }
        Ok(self.last.as_ref().map(|(record, since)| (record.writer.clone(), *since)))
    }

    /// Has no effect if anybody has written since the last read.
    pub async fn swap(&mut self, writer: Writer) -> Result<()> {
        let record = Record { v: 1, offset: self.read_to.1, writer };
        if self.kafka.publish(Topic::Writers, "", json(&record).as_bytes()).await? == record.offset {
            (self.read_to.1, self.last) = (record.offset + 1, Some((record, Instant::now())));
        }
        Ok(())
    }
}
