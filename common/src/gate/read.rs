//! Looks at a gate without changing it.

use super::fields::Reply;
use super::holder::bucket_named;
use super::{Closed, Gates, script};
use crate::Result;
use crate::campaign::Bucket;
use crate::gate::{Holder, Ticket};
use crate::ids::{CampaignId, UserId};
use crate::time::{self, Time};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Health {
    Open(OpenGate),
    Closed(Closed),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct OpenGate {
    pub epoch: i64,
    pub sequence: i64,
    pub admitted: i64,
    pub revision: i64,
    pub quantity: i64,
    /// Batches in the outbox.
    pub unpublished: i64,
    /// Places in blocks that gateways have yet to return. Their winners are not among the admitted.
    pub leased: i64,
    /// Claims that it denied since it was armed.
    pub turned_away: i64,
    /// By its clock, which alone opens and closes a campaign.
    pub now: Time,
}

impl OpenGate {
    /// Nothing is on its way to the ledger.
    pub fn is_level_with(&self, issued: i64) -> bool {
        self.is_drained() && self.admitted == issued
    }

    /// Kafka has every claim that it admitted.
    pub fn is_drained(&self) -> bool {
        self.unpublished == 0 && self.leased == 0
    }

    /// Whether no place was given or taken back since `earlier`.
    pub fn is_unmoved_since(&self, earlier: &Self) -> bool {
        Self { turned_away: earlier.turned_away, now: earlier.now, ..*self } == *earlier
    }
}

/// The time to judge a campaign's window by. The ledger answers for one that has no gate.
pub fn time_at(gate: Option<OpenGate>) -> Time {
    gate.map_or_else(time::now, |gate| gate.now)
}

pub(super) fn from_millis(millis: i64) -> Time {
    Time::from_timestamp_millis(millis).unwrap_or_default()
}

pub struct Place {
    pub holder: Holder,
    /// Its sequence, while Kafka may not have the claim.
    pub unpublished: Option<i64>,
    pub bucket: Bucket,
}

impl Gates {
    pub async fn inspect(&self, campaign: &CampaignId) -> Result<Health> {
        Ok(match self.run::<Reply>(script!("inspect.lua", "no-writes"), campaign, |_| ()).await? {
            Ok(mut reply) => Health::Open(OpenGate {
                epoch: reply.take("epoch")?,
                sequence: reply.take("sequence")?,
                admitted: reply.take("admitted")?,
                revision: reply.take("revision")?,
                quantity: reply.take("quantity")?,
                unpublished: reply.take("unpublished")?,
                leased: reply.take("leased")?,
                turned_away: reply.take("turned_away")?,
                now: from_millis(reply.take("now")?),
            }),
            Err(closed) => Health::Closed(closed),
        })
    }

    /// The gate's clock, also before there is a gate.
    pub async fn now(&self, campaign: &CampaignId) -> Result<Time> {
        self.run_open(script!("clock.lua", "no-writes"), campaign, |_| ()).await.map(from_millis)
    }

    /// The gate, if it can be reached, is open and is not older than `epoch`.
    pub async fn current(&self, campaign: &CampaignId, epoch: i64) -> Option<OpenGate> {
        match self.inspect(campaign).await {
            Ok(Health::Open(gate)) if gate.epoch >= epoch => Some(gate),
            _ => None,
        }
    }

    /// Some batches of the outbox, with their epoch. `cursor` starts at 0, and is 0 again after the last part.
    pub async fn scan_unpublished(&self, campaign: &CampaignId, cursor: &mut u64) -> Result<(i64, Vec<Vec<Ticket>>)> {
        let scan = self.run_open(script!("outbox.lua", "no-writes"), campaign, |command| {
            command.arg(*cursor);
        });
        let (epoch, next, entries): (_, _, Vec<(String, String)>) = scan.await?;
        *cursor = next;
        let batch = |(first, winners): &(String, String)| {
            let ticket = |(sequence, line): (i64, &str)| {
                let (member, bucket) = line.split_once('\x1e').unwrap_or((line, ""));
                Some(Ticket { sequence, holder: Holder::from_member(member)?, bucket: bucket_named(bucket) })
            };
            (first.parse().ok()?..).zip(winners.split('\n')).map(ticket).collect()
        };
        Ok((epoch, entries.iter().filter_map(batch).collect()))
    }

    /// Part of the holders, with a cursor like the outbox's. One may come twice.
    pub async fn scan_holders(&self, campaign: &CampaignId, cursor: &mut u64) -> Result<Vec<Holder>> {
        let [_, _, holders_key, ..] = self.keys(campaign);
        let mut scan = redis::cmd("SSCAN");
        let (next, members): (_, Vec<String>) =
            self.redis.query(scan.arg(holders_key).arg(*cursor).arg("COUNT").arg(2000)).await?;
        *cursor = next;
        Ok(members.iter().filter_map(|member| Holder::from_member(member)).collect())
    }

    pub async fn have_places(&self, campaign: &CampaignId, holders: &[&Holder]) -> Result<Vec<bool>> {
        self.run_open(script!("have_places.lua", "no-writes"), campaign, |command| {
            command.arg(holders);
        })
        .await
    }

    /// Whether each is in the keys, even those of a gate that is closed.
    pub(crate) async fn are_holders(&self, campaign: &CampaignId, holders: &[Holder]) -> Result<Vec<bool>> {
        if holders.is_empty() {
            return Ok(Vec::new());
        }
        let [_, _, holders_key, ..] = self.keys(campaign);
        self.redis.query(redis::cmd("SMISMEMBER").arg(holders_key).arg(holders)).await
    }

    /// The gate's epoch, and the user's places in the order of their request keys.
    pub async fn places(
        &self,
        campaign: &CampaignId,
        user: &UserId,
        after: Option<&Holder>,
        most: i64,
    ) -> Result<(i64, Vec<Place>)> {
        let listing = self.run_open(script!("places.lua", "no-writes"), campaign, |command| {
            command.arg(&**user).arg(after.map(Holder::member).unwrap_or_default().as_ref()).arg(most);
        });
        let (epoch, places): (_, Vec<redis::Value>) = listing.await?;
        let places = places
            .into_iter()
            .map(super::parse::<(String, Option<i64>, Option<String>)>)
            .collect::<Result<Vec<_>>>()?;
        let place = |(member, unpublished, bucket): (String, _, Option<String>)| {
            Some(Place {
                holder: Holder::from_member(&member)?,
                unpublished,
                bucket: bucket_named(&bucket.unwrap_or_default()),
            })
        };
        Ok((epoch, places.into_iter().filter_map(place).collect()))
    }
}
