//! One campaign's calls to the gate. Each takes all the claims that gathered during the one before.

use std::time::Duration;

use firstcome_common::campaign::store;
use firstcome_common::claim::record::ClaimRecord;
use firstcome_common::claim::{Holder, Ticket};
use firstcome_common::gate::{Admission, Call, MAX_BATCH, Verdict};
use firstcome_common::ids::CampaignId;
use tokio::sync::mpsc;
use tokio::time::{Instant, timeout_at};

use super::{Asker, Placed, Work, publish};
use crate::App;
use crate::problem::Result;

/// How long published claims wait for a call to ride on before they get their own.
const CLEARING_DELAY: Duration = Duration::from_millis(20);
const IDLE_CHECK: Duration = Duration::from_secs(60);

pub(super) struct Lane {
    app: App,
    campaign: CampaignId,
    queue: mpsc::UnboundedReceiver<Work>,
    claims: Vec<(Holder, Asker)>,
    /// The epoch and the sequence of the gate's last answer.
    seen: (i64, i64),
    /// Of that epoch.
    published: Vec<Ticket>,
}

impl Lane {
    pub fn spawn(app: App, campaign: CampaignId) -> mpsc::UnboundedSender<Work> {
        let (sender, queue) = mpsc::unbounded_channel();
        tokio::spawn(Self { app, campaign, queue, claims: Vec::new(), seen: (0, 0), published: Vec::new() }.run());
        sender
    }

    async fn run(mut self) {
        loop {
            self.gather().await;
            if self.claims.is_empty() && self.published.is_empty() {
                if self.retire() {
                    return;
                }
                continue;
            }
            if let Err(problem) = self.call_gate().await {
                // Those behind would only wait for the same failure.
                self.take_queued(usize::MAX);
                self.claims.drain(..).for_each(|(_, asker)| asker.answer(Err(problem.clone())));
            }
        }
    }

    /// Returns when there is a claim, when published claims have waited long enough, or when idle.
    async fn gather(&mut self) {
        let mut deadline = Instant::now() + IDLE_CHECK;
        self.take_queued(MAX_BATCH);
        while self.claims.is_empty() && self.published.len() < MAX_BATCH {
            if !self.published.is_empty() {
                deadline = deadline.min(Instant::now() + CLEARING_DELAY);
            }
            let Ok(Some(work)) = timeout_at(deadline, self.queue.recv()).await else { return };
            self.take(work);
        }
        // Lets the requests that have already arrived join this batch.
        tokio::task::yield_now().await;
        self.take_queued(MAX_BATCH);
    }

    fn take_queued(&mut self, most: usize) {
        while self.claims.len() < most
            && let Ok(work) = self.queue.try_recv()
        {
            self.take(work);
        }
    }

    fn take(&mut self, work: Work) {
        match work {
            Work::Claim(holder, asker) => self.claims.push((holder, asker)),
            Work::Published { epoch, tickets } if epoch == self.seen.0 => self.published.extend(tickets),
            Work::Published { .. } => {}
        }
    }

    /// A live campaign keeps its lane, because `seen` guards against a gate that goes back.
    fn retire(&mut self) -> bool {
        let mut lanes = self.app.admissions.lanes.write();
        let finished = self.app.view.known_rules(&self.campaign).is_none_or(|rules| rules.archived);
        self.claims.shrink_to_fit();
        finished && self.queue.is_empty() && lanes.remove(&self.campaign).is_some()
    }

    async fn call_gate(&mut self) -> Result<()> {
        // If the call fails these stay in the outbox, and the sweeper publishes a harmless copy.
        let published: Vec<_> = self.published.drain(..self.published.len().min(MAX_BATCH)).collect();
        let rules = self.app.view.known_rules(&self.campaign).ok_or_else(|| store::not_found(&self.campaign))?;
        let claims: Vec<_> = self.claims.iter().map(|(holder, _)| holder).collect();
        let call = Call { rules: &rules, seen: self.seen, published: &published, claims: &claims };

        let admission = self.app.stores.gates.admit(&self.campaign, call).await?;
        self.answer(admission.map_err(|closed| closed.error(&self.campaign))?);
        Ok(())
    }

    fn answer(&mut self, Admission { epoch, sequence, verdicts }: Admission) {
        if epoch != self.seen.0 {
            self.published.clear();
        }
        self.seen = (epoch, sequence);

        let (mut tickets, mut askers) = (Vec::new(), Vec::new());
        for ((holder, asker), verdict) in self.claims.drain(..).zip(verdicts) {
            match verdict {
                Verdict::Denied(denial) => asker.answer(Err(denial.into())),
                Verdict::Held { unpublished: None } => {
                    asker.answer(Ok(Placed { epoch, repeat: true, published: true }))
                }
                Verdict::Won { sequence } | Verdict::Held { unpublished: Some(sequence) } => {
                    tickets.push(Ticket { sequence, holder });
                    askers.push((asker, matches!(verdict, Verdict::Held { .. })));
                }
            }
        }
        if !tickets.is_empty() {
            publish::spawn(self.app, ClaimRecord::new(self.campaign.clone(), epoch, tickets), askers);
        }
    }
}
