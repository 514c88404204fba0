//! Takes claims through the gate and into Kafka, in batches.
//!
//! All of it runs in tasks of its own, so a client that hangs up stops nothing.

mod campaign_queue;
mod inbox;
mod leases;
mod publish;
mod sold_out;

use std::collections::HashMap;
use std::num::NonZeroU32;
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, AtomicUsize, Ordering};

use chrono::TimeDelta;
use firstcome_common::campaign::{Bucket, Round};
use firstcome_common::claim::trace::Trace;
use firstcome_common::gate::{Denial, Holder};
use firstcome_common::ids::CampaignId;
use firstcome_common::time::{self, Time};
use parking_lot::RwLock;
use tokio::sync::{Semaphore, SemaphorePermit, mpsc, oneshot};

use self::campaign_queue::CampaignQueue;
use self::inbox::{News, Work};
use self::sold_out::SoldOut;
use crate::App;
use crate::batcher::overloaded;
use crate::problem::{Problem, Result};

/// What the gate is asked.
#[derive(Clone)]
pub struct Claim {
    pub holder: Holder,
    /// Its place among the tiers, or 0.
    pub tier: usize,
    pub round: Option<Round>,
    /// Of the rules that it was judged by.
    pub epoch: i64,
}

impl Claim {
    fn round_opens_at(&self) -> Option<Time> {
        self.round.as_ref().map(|round| round.opens_at)
    }
}

pub struct Decision {
    pub outcome: Result<(Placed, Bucket), Denial>,
    /// By the gate's clock, if it was the gate that decided.
    pub at: Option<Time>,
}

/// A claim that has a place.
#[derive(Clone, Copy)]
pub struct Placed {
    pub epoch: i64,
    /// Of its ticket. The gate forgets it once Kafka has the claim.
    pub sequence: Option<i64>,
    /// The holder had it before this request.
    pub repeat: bool,
    /// Kafka is known to have it.
    pub published: bool,
}

struct Waiter {
    reply: oneshot::Sender<Result<Decision>>,
    trace: Option<Box<Trace>>,
    _room: SemaphorePermit<'static>,
}

impl Waiter {
    fn answer(self, answer: Result<Decision>) {
        // A client that has gone will ask again.
        let _ = self.reply.send(answer);
    }
}

/// The way into a queue, and what it knows that spares a claim the way.
type QueueHandle = (mpsc::UnboundedSender<Work<(Claim, Waiter)>>, Arc<SoldOut>);

pub struct Admissions {
    queues: RwLock<HashMap<CampaignId, QueueHandle>>,
    /// Bounds the claims in all queues together.
    room: Semaphore,
    overdue_publishes: AtomicUsize,
    /// In milliseconds, as it was last heard.
    gate_ahead_by: AtomicI64,
}

impl Admissions {
    pub fn new(max_waiting: NonZeroU32) -> Self {
        Self {
            queues: RwLock::default(),
            room: Semaphore::new(max_waiting.get() as usize),
            overdue_publishes: 0.into(),
            gate_ahead_by: 0.into(),
        }
    }

    /// A guess, which spares most claims a second call to learn their round.
    pub fn gate_time(&self) -> Time {
        time::now() + TimeDelta::milliseconds(self.gate_ahead_by.load(Ordering::Relaxed))
    }

    fn note_gate_time(&self, now: Time) {
        self.gate_ahead_by.store((now - time::now()).num_milliseconds(), Ordering::Relaxed);
    }

    pub fn is_stalled(&self) -> bool {
        self.overdue_publishes.load(Ordering::Relaxed) > 0
    }
}

/// Gives the holder a place, or finds the one that it has.
pub async fn claim(app: App, campaign: &CampaignId, claim: &Claim, trace: Option<Box<Trace>>) -> Result<Decision> {
    if app.admissions.is_stalled() {
        return Err(Problem::unavailable("Kafka is not taking claims; repeat the request"));
    }
    if app
        .admissions
        .queues
        .read()
        .get(campaign)
        .is_some_and(|(_, sold_out)| sold_out.turns_away(&claim.holder.user_id, claim.round_opens_at()))
    {
        // Answers then leave in bursts, and the kernel need not wake their receiver for each one.
        tokio::task::yield_now().await;
        return Ok(Decision { outcome: Err(Denial::SoldOut), at: None });
    }
    let room = app.admissions.room.try_acquire().map_err(|_| overloaded())?;
    let (reply, answer) = oneshot::channel();
    send(app, campaign, Work::Claim((claim.clone(), Waiter { reply, trace, _room: room })));
    answer.await.map_err(|_| overloaded())?
}

/// After this, a repeat is a new try.
pub fn note_refused(app: App, campaign: &CampaignId, placed: Placed) {
    placed.sequence.into_iter().for_each(|sequence| send(app, campaign, Work::News(News::Refused(sequence))));
}

/// A queue ends only under the write lock and when it is empty, so nothing sent here is lost.
fn send(app: App, campaign: &CampaignId, work: Work<(Claim, Waiter)>) {
    if let Some((queue, _)) = app.admissions.queues.read().get(campaign) {
        let _ = queue.send(work);
        return;
    }
    let mut queues = app.admissions.queues.write();
    let _ = queues.entry(campaign.clone()).or_insert_with(|| CampaignQueue::spawn(app, campaign.clone())).0.send(work);
}
