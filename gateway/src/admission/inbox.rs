//! Gathers one campaign's claims into batches.

use std::time::Duration;

use firstcome_common::gate::MAX_BATCH;
use tokio::sync::mpsc;
use tokio::time::{Instant, timeout_at};

use super::sold_out::HolderList;

/// How long published claims wait for a call to ride on before they get their own.
const CLEARING_DELAY: Duration = Duration::from_millis(20);
/// A record costs Kafka much the same whatever its size, so claims gather while the last one is on its way.
const PUBLISH_PATIENCE: Duration = Duration::from_millis(2);

pub(super) enum Work<Claim> {
    Claim(Claim),
    News(News),
}

pub(super) enum News {
    /// Kafka has a record, with the claims of these outbox entries.
    Published {
        epoch: i64,
        entries: Vec<i64>,
    },
    Listed(HolderList),
    /// The ledger refused the ticket with this sequence.
    Refused(i64),
}

pub(super) struct Inbox<Claim> {
    queue: mpsc::UnboundedReceiver<Work<Claim>>,
    pub claims: Vec<Claim>,
    pub news: Vec<News>,
    /// When the last record went to Kafka, until any is acknowledged.
    publishing_since: Option<Instant>,
}

impl<Claim> Inbox<Claim> {
    pub fn new(queue: mpsc::UnboundedReceiver<Work<Claim>>) -> Self {
        Self { queue, claims: Vec::new(), news: Vec::new(), publishing_since: None }
    }

    pub fn note_publishing(&mut self) {
        self.publishing_since = Some(Instant::now());
    }

    /// Returns when there is a claim, when news has waited long enough, or at the deadline.
    pub async fn gather(&mut self, mut deadline: Instant) {
        self.take_queued();
        while self.claims.is_empty() {
            if !self.news.is_empty() {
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

    pub fn take_queued(&mut self) {
        while let Ok(work) = self.queue.try_recv() {
            self.take(work);
        }
    }

    pub fn has_queued(&self) -> bool {
        !self.queue.is_empty()
    }

    fn take(&mut self, work: Work<Claim>) {
        match work {
            Work::Claim(claim) => self.claims.push(claim),
            Work::News(news) => {
                self.publishing_since.take_if(|_| matches!(news, News::Published { .. }));
                self.news.push(news);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn waiting_claims_share_a_batch_and_news_alone_makes_one() {
        let (sender, queue) = mpsc::unbounded_channel();
        let (mut inbox, far_off) = (Inbox::new(queue), Instant::now() + Duration::from_secs(3600));
        (1..=3).for_each(|claim| assert!(sender.send(Work::Claim(claim)).is_ok()));
        inbox.gather(far_off).await;
        assert_eq!(std::mem::take(&mut inbox.claims), [1, 2, 3]);

        assert!(sender.send(Work::News(News::Refused(7))).is_ok());
        inbox.gather(far_off).await;
        assert!(inbox.claims.is_empty() && matches!(inbox.news[..], [News::Refused(7)]));
    }
}
