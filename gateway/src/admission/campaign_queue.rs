//! One campaign's calls to the gate. Each takes all the claims that gathered during the one before.

use std::sync::Arc;
use std::time::{Duration, Instant};

use firstcome_common::campaign::{AdmissionMode, Bucket, Rules, store};
use firstcome_common::claim::record::ClaimRecord;
use firstcome_common::gate::{Admission, Call, Denial, MAX_BATCH, Ticket, Verdict};
use firstcome_common::ids::CampaignId;
use firstcome_common::time::Time;
use futures_util::future::join_all;
use tokio::sync::mpsc;

use super::inbox::{Inbox, News, Work};
use super::leases::Leases;
use super::sold_out::{HolderList, SoldOut, sold_out_period};
use super::{Claim, Decision, Placed, QueueHandle, Waiter, publish};
use crate::App;
use crate::problem::Result;

const IDLE_CHECK: Duration = Duration::from_secs(60);

pub(super) struct CampaignQueue {
    app: App,
    campaign: CampaignId,
    inbox: Inbox<(Claim, Waiter)>,
    leases: Leases,
    sold_out: Arc<SoldOut>,
    /// The epoch and the sequence of the gate's last answer.
    seen: (i64, i64),
    /// Outbox entries of that epoch.
    published: Vec<i64>,
    call_took: Duration,
}

impl CampaignQueue {
    pub fn spawn(app: App, campaign: CampaignId) -> QueueHandle {
        let ((sender, queue), sold_out) = (mpsc::unbounded_channel(), Arc::<SoldOut>::default());
        let queue = Self {
            app,
            campaign,
            inbox: Inbox::new(queue),
            leases: Leases::default(),
            sold_out: sold_out.clone(),
            seen: (0, 0),
            published: Vec::new(),
            call_took: Duration::ZERO,
        };
        tokio::spawn(queue.run());
        (sender, sold_out)
    }

    async fn run(mut self) {
        loop {
            let patience = if self.published.is_empty() { IDLE_CHECK } else { Duration::ZERO };
            let deadline = self.leases.block().map_or(Instant::now() + patience, |block| block.due_at);
            self.inbox.gather(deadline.into()).await;
            let is_idle = self.inbox.claims.is_empty() && self.inbox.news.is_empty() && self.published.is_empty();
            if is_idle && self.leases.block().is_none() {
                if self.retire() {
                    return;
                }
                continue;
            }
            std::mem::take(&mut self.inbox.news).into_iter().for_each(|news| self.hear(news));
            if let Err(problem) = self.serve().await {
                // Those behind would only wait for the same failure.
                self.inbox.take_queued();
                self.inbox.claims.drain(..).for_each(|(_, waiter)| waiter.answer(Err(problem.clone())));
            }
        }
    }

    fn hear(&mut self, news: News) {
        match news {
            News::Published { epoch, entries } if epoch == self.seen.0 => {
                self.published.extend(entries.into_iter().filter(|entry| !self.leases.note_published(*entry)));
            }
            News::Listed(holders) if holders.stamp == self.seen => self.sold_out.learn(holders),
            News::Refused(sequence) => self.leases.note_refused(sequence),
            News::Published { .. } | News::Listed(_) => {}
        }
    }

    /// A live campaign keeps its queue, because `seen` guards against a gate that goes back.
    fn retire(&mut self) -> bool {
        let mut queues = self.app.admissions.queues.write();
        let finished = self.app.view.known_rules(&self.campaign).is_none_or(|rules| rules.archived);
        self.inbox.claims.shrink_to_fit();
        self.sold_out.forget();
        finished && !self.inbox.has_queued() && queues.remove(&self.campaign).is_some()
    }

    async fn serve(&mut self) -> Result<()> {
        let rules = self.app.view.known_rules(&self.campaign).ok_or_else(|| {
            (self.published, self.leases) = Default::default();
            store::not_found(&self.campaign)
        })?;
        for (_, waiter) in self.inbox.claims.extract_if(.., |(claim, _)| claim.epoch != rules.epoch) {
            waiter.answer(Ok(Decision { outcome: Err(Denial::Outdated), at: None }));
        }
        if rules.policy.admission == AdmissionMode::Leased {
            self.admit_from_blocks(&rules).await?;
        }
        if self.inbox.claims.is_empty() && self.published.is_empty() { Ok(()) } else { self.call_gate(&rules).await }
    }

    /// Leaves the claims for which no block can be had.
    async fn admit_from_blocks(&mut self, rules: &Rules) -> Result<()> {
        self.leases.review(rules.revision, Instant::now());
        loop {
            let verdicts = self.leases.admit(self.inbox.claims.iter().map(|(claim, _)| &claim.holder));
            let won = verdicts.iter().filter(|verdict| matches!(verdict, Verdict::Won { .. }));
            self.answer(won.filter_map(|verdict| verdict.to_publish()).collect(), verdicts, Vec::new(), None);

            let Some(wanted) = self.leases.next_exchange(!self.inbox.claims.is_empty(), Instant::now()) else {
                return Ok(());
            };
            self.app.metrics.gate_calls.inc();
            let new =
                self.app.stores.gates.exchange_block(&self.campaign, rules, self.seen, self.leases.block(), wanted);
            let new = new.await.inspect_err(|_| self.leases.note_exchange_failed())?.map_err(|closed| {
                self.leases = Leases::default();
                closed.error(&self.campaign)
            })?;
            let is_dry = new.as_ref().map(|new| self.note_seen(new.epoch, new.last())).is_none();
            self.leases.note_exchanged(new, wanted, &self.app.tasks);
            if is_dry {
                return Ok(());
            }
        }
    }

    async fn call_gate(&mut self, rules: &Rules) -> Result<()> {
        // If the call fails these stay in the outbox, and the sweeper publishes a harmless copy.
        let published: Vec<_> = self.published.drain(..self.published.len().min(MAX_BATCH)).collect();
        if rules.policy.rounds.is_some() {
            self.inbox.claims.sort_by_key(|(claim, _)| claim.round_opens_at());
        }
        let claims = &self.inbox.claims;
        let batches = claims.chunk_by(|(a, _), (b, _)| a.round == b.round).flat_map(|same| same.chunks(MAX_BATCH));
        let batches = Vec::from_iter(batches.chain(claims.is_empty().then_some(&[][..])).map(|batch| {
            let (holders, tiers): (Vec<_>, Vec<_>) = batch.iter().map(|(claim, _)| (&claim.holder, claim.tier)).unzip();
            (holders, tiers, batch.first().and_then(|(claim, _)| claim.round.as_ref()))
        }));
        let mut turned_away = self.sold_out.take_turned_away();
        let sold_out_period = turned_away.map_or(Duration::ZERO, |_| sold_out_period(self.call_took));

        // All at once: in an overloaded gateway each wait for Redis is a wait for every connection's turn.
        let (mut published, seen, asked_at) = (&published[..], self.seen, Instant::now());
        let calls = batches.iter().map(|(claims, tiers, round)| {
            let (published, turned_away) = (std::mem::take(&mut published), turned_away.take().unwrap_or(0));
            let call = Call { rules, seen, published, claims, round: *round, tiers, sold_out_period, turned_away };
            self.app.stores.gates.admit(&self.campaign, call)
        });
        self.app.metrics.gate_calls.inc_by(batches.len() as u64);
        let admissions = join_all(calls).await;
        self.call_took = asked_at.elapsed();

        for admission in admissions {
            let Admission { epoch, sequence, verdicts, entry, buckets, admitted, now, sold_out_period, .. } =
                admission?.map_err(|closed| closed.error(&self.campaign))?;
            self.note_seen(epoch, sequence);
            let round = self.inbox.claims.first().and_then(|(claim, _)| claim.round_opens_at());
            round.iter().for_each(|_| self.app.admissions.note_gate_time(now));
            if !sold_out_period.is_zero() {
                self.sold_out.note_sold_out(self.seen, round, asked_at, sold_out_period);
            }
            if self.sold_out.wants_list_after(&verdicts, admitted) {
                self.send_for_holders(admitted);
            }
            self.answer(Vec::from_iter(entry), verdicts, buckets, Some(now));
        }
        Ok(())
    }

    fn note_seen(&mut self, epoch: i64, sequence: i64) {
        if epoch != self.seen.0 {
            (self.published, self.leases) = Default::default();
        }
        if std::mem::replace(&mut self.seen, (epoch, sequence)) != (epoch, sequence) {
            self.sold_out.forget();
        }
    }

    fn send_for_holders(&self, holders: i64) {
        let (app, campaign, stamp) = (self.app, self.campaign.clone(), self.seen);
        tokio::spawn(async move {
            if let Ok(holders) = HolderList::read(&app.stores.gates, &campaign, stamp, holders).await {
                super::send(app, &campaign, Work::News(News::Listed(holders)));
            }
        });
    }

    /// Answers as many claims as there are verdicts. `entries` are their winners' in the outbox, and `buckets` those
    /// of all that have a place.
    fn answer(&mut self, entries: Vec<i64>, verdicts: Vec<Verdict>, buckets: Vec<Bucket>, at: Option<Time>) {
        let (epoch, mut waiters, mut buckets) = (self.seen.0, Vec::new(), buckets.into_iter());
        let mut record = ClaimRecord::new(self.campaign.clone(), epoch, Vec::new());
        for ((claim, mut waiter), verdict) in self.inbox.claims.drain(..verdicts.len()).zip(verdicts) {
            match verdict {
                Verdict::Denied(denial) => waiter.answer(Ok(Decision { outcome: Err(denial), at })),
                Verdict::Held { sequence } => {
                    let placed = Placed { epoch, sequence, repeat: true, published: true };
                    waiter.answer(Ok(Decision { outcome: Ok((placed, buckets.next().unwrap_or_default())), at }));
                }
                Verdict::Won { sequence } | Verdict::Unpublished { sequence } => {
                    let (bucket, repeat) = (buckets.next().unwrap_or_default(), verdict != Verdict::Won { sequence });
                    record.tickets.push(Ticket { sequence, holder: claim.holder, bucket: bucket.clone() });
                    record.traces.extend(waiter.trace.take().map(|trace| *trace));
                    let placed = Placed { epoch, sequence: Some(sequence), repeat, published: false };
                    waiters.push((waiter, Decision { outcome: Ok((placed, bucket)), at }));
                }
            }
        }
        if !waiters.is_empty() {
            publish::spawn(self.app, record, entries, waiters);
            self.inbox.note_publishing();
        }
    }
}
