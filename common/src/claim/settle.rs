//! Turns a stretch of the claims topic into coupons, refusals and dead letters, in one transaction.

use std::collections::{BTreeMap, HashMap};
use std::ops::{AddAssign, Range};
use std::time::Duration;

use uuid::Uuid;

use super::dead_letter::DeadLetter;
use super::offsets::{self, Settled};
use super::record::{ClaimRecord, Decoded};
use super::refusal::{self, Reason, Refusal};
use super::trace::Trace;
use super::{issue, redelivery, repeats};
use crate::access::block;
use crate::campaign::{AdmissionMode, Campaign, Switch, store};
use crate::connect::kafka::Record;
use crate::gate::Ticket;
use crate::ids::CampaignId;
use crate::ledger::{Change, Ledger};
use crate::{Error, Result};

/// A worker gives up on one after this.
pub const LONGEST_BATCH: Duration = Duration::from_secs(120);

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

    let (records, mut batches): (Vec<_>, Vec<_>) = claims.into_iter().unzip();
    let traced =
        |batch: &mut ClaimRecord| Vec::from_iter(batch.traces.drain(..).map(|trace| (batch.campaign.clone(), trace)));
    let traces = batches.iter_mut().flat_map(traced).collect();
    let (mut tally, unknown) = settle_batches(&mut change, batches).await?;
    garbage.extend(unknown.into_iter().map(|(place, id)| (records[place], format!("there is no campaign `{id}`"))));

    tally.dead_letters = garbage.len();
    for (record, reason) in garbage {
        change.record(&DeadLetter::new((topic, partition), record, &reason)).await?;
    }
    if end > next {
        change.record(&Settled { topic, partition, next: end }).await?;
    }
    change.commit().await?;
    Ok(Settlement { tally, stopped_at_version, traces })
}

/// Like [`settle`], for records out of their turn.
pub(crate) async fn ahead(ledger: &Ledger, batches: Vec<ClaimRecord>) -> Result<()> {
    let mut change = ledger.change().await?;
    settle_batches(&mut change, batches).await?;
    change.commit().await
}

/// Also returns the place and the campaign of each batch whose campaign does not exist.
async fn settle_batches(change: &mut Change, batches: Vec<ClaimRecord>) -> Result<(Tally, Vec<(usize, CampaignId)>)> {
    let locked = store::lock_all(change, &Vec::from_iter(batches.iter().map(|batch| &batch.campaign))).await?;
    let campaigns: HashMap<_, _> = locked.iter().map(|campaign| (&campaign.id, campaign)).collect();
    let (mut by_epoch, mut unknown) = (BTreeMap::<_, Vec<Ticket>>::new(), Vec::new());
    for (place, batch) in batches.into_iter().enumerate() {
        match campaigns.get(&batch.campaign) {
            Some(campaign) => by_epoch.entry((&campaign.id, batch.epoch)).or_default().extend(batch.tickets),
            None => unknown.push((place, batch.campaign)),
        }
    }
    let mut tally = Tally::default();
    for ((id, epoch), tickets) in by_epoch {
        tally += settle_tickets(change, campaigns[id], epoch, tickets).await?;
    }
    Ok((tally, unknown))
}

async fn settle_tickets(change: &mut Change, campaign: &Campaign, epoch: i64, tickets: Vec<Ticket>) -> Result<Tally> {
    let mut tickets = redelivery::new_to_ledger(change, epoch, tickets).await?;
    let is_superseded = !(campaign.oldest_open_epoch..=campaign.rules.epoch).contains(&epoch);
    // A ticket that a rebuild issued under a spare sequence comes by once more, when its epoch is closed.
    let twins = match is_superseded || campaign.rules.policy.admission == AdmissionMode::Leased {
        true => repeats::sift(change, &campaign.id, &mut tickets).await?,
        false => repeats::Twins::default(),
    };
    let total = tickets.len();

    let mut refusals = if is_superseded {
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
