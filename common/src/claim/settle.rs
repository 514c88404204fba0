//! Turns a stretch of the claims topic into coupons, refusals and dead letters, in one transaction.

use std::collections::{BTreeMap, HashMap};
use std::ops::{AddAssign, Range};

use uuid::Uuid;

use super::dead_letter::DeadLetter;
use super::offsets::{self, Settled};
use super::record::{ClaimRecord, Decoded, Trace};
use super::refusal::{self, Reason, Refusal};
use super::{issue, outcome, repeats};
use crate::access::block;
use crate::campaign::{AdmissionMode, Campaign, Switch, store};
use crate::connect::kafka::Record;
use crate::gate::Ticket;
use crate::ids::CampaignId;
use crate::ledger::{Change, Ledger};
use crate::{Error, Result};

/// All the records of one partition within `offsets`.
pub struct Span {
    pub topic: Uuid,
    pub partition: i32,
    pub offsets: Range<i64>,
    pub records: Vec<Record>,
}

#[derive(Debug, Default, Clone, Copy)]
pub struct Tally {
    pub issued: usize,
    pub refused: usize,
    pub dead_letters: usize,
}

impl AddAssign for Tally {
    fn add_assign(&mut self, other: Self) {
        self.issued += other.issued;
        self.refused += other.refused;
        self.dead_letters += other.dead_letters;
    }
}

pub struct Settlement {
    pub tally: Tally,
    /// The version of a record that this release cannot read. All before it is settled, nothing after.
    pub stopped_at_version: Option<u64>,
    /// Of the requests behind these claims.
    pub traces: Vec<(CampaignId, Trace)>,
}

/// Safe to repeat, and to race with another consumer of the same records.
pub async fn settle(ledger: &Ledger, span: &Span) -> Result<Settlement> {
    let Span { topic, partition, .. } = *span;
    let mut change = ledger.change().await?;
    let next = offsets::lock(&mut change, topic, partition).await?;
    if next < span.offsets.start {
        return Err(Error::NotReady(format!("the ledger went back to offset {next} of partition {partition}")));
    }

    let (mut end, mut stopped_at_version) = (span.offsets.end, None);
    let (mut claims, mut garbage) = (Vec::new(), Vec::new());
    for record in span.records.iter().filter(|record| record.offset >= next) {
        match ClaimRecord::decode(&record.payload) {
            Decoded::Claims(batch) => claims.push((record, batch)),
            Decoded::Garbage(reason) => garbage.push((record, reason)),
            Decoded::Newer(version) => {
                (end, stopped_at_version) = (record.offset, Some(version));
                break;
            }
        }
    }

    let ids: Vec<_> = claims.iter().map(|(_, batch)| &batch.campaign).collect();
    let locked = store::lock_all(&mut change, &ids).await?;
    let campaigns: HashMap<_, _> = locked.iter().map(|campaign| (&campaign.id, campaign)).collect();
    let mut batches: BTreeMap<_, Vec<Ticket>> = BTreeMap::new();
    let mut traces = Vec::new();
    for (record, batch) in claims {
        traces.extend(batch.traces.into_iter().map(|trace| (batch.campaign.clone(), trace)));
        match campaigns.get(&batch.campaign) {
            Some(campaign) => batches.entry((&campaign.id, batch.epoch)).or_default().extend(batch.tickets),
            None => garbage.push((record, format!("there is no campaign `{}`", batch.campaign))),
        }
    }

    let mut tally = Tally { dead_letters: garbage.len(), ..Tally::default() };
    for ((id, epoch), tickets) in batches {
        tally += settle_tickets(&mut change, campaigns[id], epoch, tickets).await?;
    }
    for (record, reason) in garbage {
        change.record(&DeadLetter::new((topic, partition), record, &reason)).await?;
    }
    if end > next {
        change.record(&Settled { topic, partition, next: end }).await?;
    }
    change.commit().await?;
    Ok(Settlement { tally, stopped_at_version, traces })
}

async fn settle_tickets(change: &mut Change, campaign: &Campaign, epoch: i64, tickets: Vec<Ticket>) -> Result<Tally> {
    let mut tickets = outcome::without_one(change, epoch, tickets).await?;
    let twins = match campaign.rules.admission {
        AdmissionMode::Leased => repeats::sift(change, &campaign.id, &mut tickets).await?,
        AdmissionMode::Central => repeats::Twins::default(),
    };
    let total = tickets.len();

    let mut refusals = if !(campaign.oldest_open_epoch..=campaign.rules.epoch).contains(&epoch) {
        Refusal::all(tickets, Reason::Superseded)
    } else if campaign.rules.switch == Switch::Cancelled {
        Refusal::all(tickets, Reason::Cancelled)
    } else {
        let blocked = block::among(change, tickets.iter().map(|ticket| &ticket.holder.user_id).collect()).await?;
        let (barred, welcome) = tickets.into_iter().partition(|ticket| blocked.contains(&ticket.holder.user_id));
        let mut refusals = Refusal::all(barred, Reason::Blocked);
        refusals.extend(issue::issue(change, campaign, epoch, welcome).await?);
        refusals
    };

    let issued = total - refusals.len();
    refusals.extend(twins.refusals(&refusals));
    let refused = refusals.len();
    if refusals.iter().any(|refusal| refusal.reason == Reason::OverLimit) {
        store::doubt_gate(change, &campaign.id).await?;
    }
    refusal::record(change, &campaign.id, epoch, refusals).await?;
    Ok(Tally { issued, refused, dead_letters: 0 })
}
