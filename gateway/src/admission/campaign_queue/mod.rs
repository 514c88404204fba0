//! One campaign's calls to the gate. Each takes all the claims that gathered during the one before.

mod leased;

use std::sync::Arc;
use std::time::Duration;

use firstcome_common::campaign::{AdmissionMode, Rules, store};
use firstcome_common::claim::record::ClaimRecord;
use firstcome_common::gate::{Admission, Block, Call, Denial, Holder, MAX_BATCH, Ticket, Verdict};
use firstcome_common::ids::CampaignId;
use futures_util::future::join_all;
use tokio::sync::mpsc;
use tokio::time::{Instant, timeout_at};
use tokio_util::task::task_tracker::TaskTrackerToken;

use super::sold_out::{HolderList, SoldOut, is_worth_listing, sold_out_period};
use super::{Placed, QueueHandle, Waiter, Work, publish};
use crate::App;
use crate::problem::Result;

/// How long published claims wait for a call to ride on before they get their own.
const CLEARING_DELAY: Duration = Duration::from_millis(20);
/// A record costs Kafka much the same whatever its size, so claims gather while the last one is on its way.
const PUBLISH_PATIENCE: Duration = Duration::from_millis(2);
const IDLE_CHECK: Duration = Duration::from_secs(60);

pub(super) struct CampaignQueue {
    app: App,
    campaign: CampaignId,
    queue: mpsc::UnboundedReceiver<Work>,
    claims: Vec<(Holder, Waiter)>,
    /// The epoch and the sequence of the gate's last answer.
    seen: (i64, i64),
    /// Outbox entries of that epoch.
    published: Vec<i64>,
    /// When the last record went to Kafka, until any is acknowledged.
    publishing_since: Option<Instant>,
    call_took: Duration,
    sold_out: Arc<SoldOut>,
    /// Claims told `sold_out` since `seen` last moved. `None` once the holders have been sent for.
    denied: Option<i64>,
    /// Under leased admission. The token keeps a stopping gateway until the block is back.
    block: Option<(Block, TaskTrackerToken)>,
    /// The gate had no block to give, and is not asked for one before this.
    dry_until: Instant,
}

impl CampaignQueue {
    pub fn spawn(app: App, campaign: CampaignId) -> QueueHandle {
        let ((sender, queue), sold_out) = (mpsc::unbounded_channel(), Arc::<SoldOut>::default());
        let queue = Self {
            app,
            campaign,
            queue,
            claims: Vec::new(),
            seen: (0, 0),
            published: Vec::new(),
            publishing_since: None,
            call_took: Duration::ZERO,
            sold_out: sold_out.clone(),
            denied: Some(0),
            block: None,
            dry_until: Instant::now(),
        };
        tokio::spawn(queue.run());
        (sender, sold_out)
    }

    async fn run(mut self) {
        loop {
            self.gather().await;
            if self.claims.is_empty() && self.published.is_empty() && self.block.is_none() {
                if self.retire() {
                    return;
                }
                continue;
            }
            if let Err(problem) = self.serve().await {
                // Those behind would only wait for the same failure.
                self.take_queued();
                self.claims.drain(..).for_each(|(_, waiter)| waiter.answer(Err(problem.clone())));
            }
        }
    }

    /// Returns when there is a claim, when published claims have waited long enough, when a block is due, or when idle.
    async fn gather(&mut self) {
        let mut deadline = self.block.as_ref().map_or(Instant::now() + IDLE_CHECK, |(block, _)| block.due_at.into());
        self.take_queued();
        while self.claims.is_empty() && self.published.len() < MAX_BATCH {
            if !self.published.is_empty() {
                deadline = deadline.min(Instant::now() + CLEARING_DELAY);
            }
            let Ok(Some(work)) = timeout_at(deadline, self.queue.recv()).await else { return };
            self.take(work);
        }
        while let Some(since) = self.publishing_since.filter(|_| self.claims.len() < MAX_BATCH) {
            match timeout_at(since + PUBLISH_PATIENCE, self.queue.recv()).await {
                Ok(Some(work)) => self.take(work),
                _ => self.publishing_since = None,
            }
        }
        // Lets the requests that have already arrived join this batch.
        let mut gathered = 0;
        while (gathered + 1..MAX_BATCH).contains(&self.claims.len()) {
            gathered = self.claims.len();
            tokio::task::yield_now().await;
            self.take_queued();
        }
    }

    fn take_queued(&mut self) {
        while let Ok(work) = self.queue.try_recv() {
            self.take(work);
        }
    }

    fn take(&mut self, work: Work) {
        match work {
            Work::Claim(holder, waiter) => self.claims.push((holder, waiter)),
            Work::Published { epoch, mut entries } => {
                self.publishing_since = None;
                if epoch == self.seen.0 {
                    entries.retain(|entry| !self.block.as_mut().is_some_and(|(block, _)| block.note_published(*entry)));
                    self.published.extend(entries);
                }
            }
            Work::Listed(holders) if holders.stamp == self.seen => self.sold_out.learn(holders),
            Work::Listed(_) => {}
            Work::Refused(sequence) => self.block.iter_mut().for_each(|(block, _)| block.note_refused(sequence)),
        }
    }

    /// A live campaign keeps its queue, because `seen` guards against a gate that goes back.
    fn retire(&mut self) -> bool {
        let mut queues = self.app.admissions.queues.write();
        let finished = self.app.view.known_rules(&self.campaign).is_none_or(|rules| rules.archived);
        self.claims.shrink_to_fit();
        self.forget_sell_out();
        finished && self.queue.is_empty() && queues.remove(&self.campaign).is_some()
    }

    async fn serve(&mut self) -> Result<()> {
        let rules = self.app.view.known_rules(&self.campaign).ok_or_else(|| {
            (self.published, self.block) = Default::default();
            store::not_found(&self.campaign)
        })?;
        if rules.admission == AdmissionMode::Leased {
            self.admit_from_blocks(&rules).await?;
        }
        if self.claims.is_empty() && self.published.is_empty() { Ok(()) } else { self.call_gate(&rules).await }
    }

    async fn call_gate(&mut self, rules: &Rules) -> Result<()> {
        // If the call fails these stay in the outbox, and the sweeper publishes a harmless copy.
        let published: Vec<_> = self.published.drain(..self.published.len().min(MAX_BATCH)).collect();
        let claims: Vec<_> = self.claims.iter().map(|(holder, _)| holder).collect();
        let turned_away = self.sold_out.take_turned_away();
        let sold_out_period = turned_away.map_or(Duration::ZERO, |_| sold_out_period(self.call_took));

        // All at once: in an overloaded gateway each wait for Redis is a wait for every connection's turn.
        let (mut batches, seen, asked_at) = (claims.chunks(MAX_BATCH), self.seen, std::time::Instant::now());
        let (claims, turned_away) = (batches.next().unwrap_or_default(), turned_away.unwrap_or(0));
        let first = Call { rules, seen, published: &published, claims, sold_out_period, turned_away };
        let mut calls = vec![self.app.stores.gates.admit(&self.campaign, first)];
        for claims in batches {
            calls.push(self.app.stores.gates.admit(&self.campaign, Call { seen, claims, ..Call::new(rules) }));
        }
        self.app.metrics.gate_calls.inc_by(calls.len() as u64);
        let admissions = join_all(calls).await;
        self.call_took = asked_at.elapsed();

        for admission in admissions {
            let Admission { epoch, sequence, verdicts, entry, stays_sold_out, .. } =
                admission?.map_err(|closed| closed.error(&self.campaign))?;
            self.note_seen(epoch, sequence);
            if stays_sold_out {
                self.sold_out.note_sold_out(self.seen, asked_at, sold_out_period);
            }
            self.note_denials(&verdicts, rules);
            self.answer(Vec::from_iter(entry), verdicts);
        }
        Ok(())
    }

    fn note_seen(&mut self, epoch: i64, sequence: i64) {
        if epoch != self.seen.0 {
            (self.published, self.block) = Default::default();
        }
        if std::mem::replace(&mut self.seen, (epoch, sequence)) != (epoch, sequence) {
            self.forget_sell_out();
        }
    }

    fn forget_sell_out(&mut self) {
        self.sold_out.forget();
        self.denied = Some(0);
    }

    fn note_denials(&mut self, verdicts: &[Verdict], rules: &Rules) {
        let more = verdicts.iter().filter(|verdict| **verdict == Verdict::Denied(Denial::SoldOut)).count() as i64;
        self.denied = self.denied.map(|denied| denied + more);
        // A list cannot tell a user who is at the limit from one who is too late.
        let is_listable = more > 0 && rules.per_user_limit.is_none_or(|limit| limit == 1);
        if self.denied.take_if(|denied| is_listable && is_worth_listing(*denied, rules.stock())).is_some() {
            let (app, campaign, stamp, holders) = (self.app, self.campaign.clone(), self.seen, rules.stock());
            tokio::spawn(async move {
                if let Ok(holders) = HolderList::read(&app.stores.gates, &campaign, stamp, holders).await {
                    super::send(app, &campaign, Work::Listed(holders));
                }
            });
        }
    }

    /// Answers as many claims as there are verdicts. `entries` are their winners' in the outbox.
    fn answer(&mut self, entries: Vec<i64>, verdicts: Vec<Verdict>) {
        let (epoch, mut waiters) = (self.seen.0, Vec::new());
        let mut record = ClaimRecord::new(self.campaign.clone(), epoch, Vec::new());
        for ((holder, mut waiter), verdict) in self.claims.drain(..verdicts.len()).zip(verdicts) {
            match verdict {
                Verdict::Denied(denial) => waiter.answer(Err(denial.into())),
                Verdict::Held { sequence } => {
                    waiter.answer(Ok(Placed { epoch, sequence, repeat: true, published: true }))
                }
                Verdict::Won { sequence } | Verdict::Unpublished { sequence } => {
                    record.tickets.push(Ticket { sequence, holder });
                    record.traces.extend(waiter.trace.take().map(|trace| *trace));
                    let repeat = verdict != Verdict::Won { sequence };
                    waiters.push((waiter, Placed { epoch, sequence: Some(sequence), repeat, published: false }));
                }
            }
        }
        if !waiters.is_empty() {
            publish::spawn(self.app, record, entries, waiters);
            self.publishing_since = Some(Instant::now());
        }
    }
}
