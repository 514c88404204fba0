//! Settles some campaigns' claims ahead of the workers, so that a rebuild waits for no other campaign's.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use uuid::Uuid;

use super::step;
use crate::claim::offsets::Offsets;
use crate::claim::record::{ClaimRecord, Decoded};
use crate::claim::settle;
use crate::connect::kafka::{Reader, Topic};
use crate::ids::CampaignId;
use crate::{Error, Result, Stores};

/// What the claims topic had at one moment, and the workers had not reached.
pub(super) struct Backlog<'a> {
    stores: &'a Stores,
    topic: Uuid,
    /// A campaign's records can be on any partition, because partitions can be added.
    ranges: Vec<(i32, Range<i64>)>,
}

impl<'a> Backlog<'a> {
    pub async fn now(stores: &'a Stores) -> Result<Self> {
        let extent = stores.kafka.extent(Topic::Claims).await?;
        let ranges = step(|| Offsets::read(&stores.ledger, extent.id)).await?.readable(&extent);
        Ok(Self { stores, topic: extent.id, ranges })
    }

    /// The claims of each campaign that has any.
    pub async fn count(&self) -> Result<HashMap<CampaignId, usize>> {
        let mut counts = HashMap::new();
        for mut reader in self.readers() {
            while let Some(batches) = self.next(&mut reader).await? {
                batches.into_iter().for_each(|batch| *counts.entry(batch.campaign).or_default() += batch.tickets.len());
            }
        }
        Ok(counts)
    }

    /// The offsets stay, so the workers will meet these claims as redeliveries.
    pub async fn settle(&self, campaigns: &HashSet<&CampaignId>) -> Result<()> {
        for mut reader in self.readers() {
            while let Some(mut batches) = self.next(&mut reader).await? {
                batches.retain(|batch| campaigns.contains(&batch.campaign));
                if !batches.is_empty() {
                    step(|| settle::ahead(&self.stores.ledger, batches.clone())).await?;
                }
            }
        }
        Ok(())
    }

    fn readers(&self) -> Vec<Reader> {
        let read = |(partition, offsets): &(i32, Range<i64>)| {
            self.stores.kafka.read(Topic::Claims, *partition, offsets.clone())
        };
        self.ranges.iter().map(read).collect()
    }

    /// Garbage is left to the workers.
    async fn next(&self, reader: &mut Reader) -> Result<Option<Vec<ClaimRecord>>> {
        let Some(records) = reader.next().await? else {
            let is_same_topic = self.stores.kafka.describe(Topic::Claims).await?.id == self.topic;
            return is_same_topic
                .then_some(None)
                .ok_or_else(|| Error::NotReady("the claims topic was recreated".into()));
        };
        let batches = records.iter().filter_map(|record| match ClaimRecord::decode(&record.payload) {
            Decoded::Claims(batch) => Some(Ok(batch)),
            Decoded::Garbage(_) => None,
            Decoded::Newer(version) => {
                Some(Err(Error::Unreadable(format!("the claims topic has a version {version} record: upgrade"))))
            }
        });
        batches.collect::<Result<_>>().map(Some)
    }
}
