//! One database writes a namespace. Another may be a failover, a restore or a staging copy.
//!
//! It becomes the writer by putting a challenge in the writers topic, and seeing it stand for longer than a
//! **writer lease** lasts. A writer that is alive looks there twice a second. Without a lease it says `accepted`
//! to nobody and publishes no facts, so it is silent by the time that another takes over.

pub mod first_release;
mod register;

use std::time::Duration;

use self::register::{Challenge, Register, Writer};
use crate::connect::kafka::Kafka;
use crate::{Fence, Result, time};

pub(super) const LOOK_EVERY: Duration = Duration::from_millis(500);
/// From the start of a look that found no challenge.
pub(super) const LEASE: Duration = Duration::from_millis(2500);
const CHALLENGE_STANDS: Duration = Duration::from_secs(3);
/// After an answer, as the earlier server of a failover may still be on its way out.
const CHALLENGE_AGAIN_AFTER: Duration = Duration::from_secs(5);
/// For a caller who waits for a takeover.
pub(super) const POLL: Duration = Duration::from_millis(100);
const MAX_ADDRESSES: usize = 16;

/// A database as a process reaches it.
#[derive(Clone)]
pub(super) struct Database {
    /// No two that run have the same, not even a copy of the disk. So a restart draws a new one.
    pub identity: String,
    pub address: String,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Takeover {
    /// Only under an address of the last writer, and if that is silent.
    Unasked,
    /// If the last writer is silent.
    Asked,
    /// Stops the last writer.
    Forced,
}

pub(super) struct Election {
    register: Register,
    namespace: String,
    /// The term that this process has seen a challenge to, and whether that was answered.
    challenged: Option<(i64, bool)>,
}

impl Election {
    pub fn new(kafka: Kafka) -> Self {
        Self { namespace: kafka.namespace().to_string(), register: Register::new(kafka), challenged: None }
    }

    /// Its term, if `me` is the writer. Answers any challenge. No term may be below one that the facts have.
    pub async fn confirm(&mut self, me: &Database, least_term: i64) -> Result<Option<i64>> {
        while let Some((writer, _)) = self.register.read().await?
            && (writer.identity == me.identity && writer.challenge != Some(Challenge::Stop))
        {
            let mut next = Writer { challenge: None, term: writer.term.max(least_term), ..writer.clone() };
            if !next.addresses.contains(&me.address) {
                next.addresses.drain(..next.addresses.len().saturating_sub(MAX_ADDRESSES - 1));
                next.addresses.push(me.address.clone());
            }
            if next == writer {
                return Ok(Some(writer.term));
            }
            self.register.swap(next).await?;
        }
        Ok(None)
    }

    /// The writer's identity, and the fence that it is to any other.
    pub async fn writer(&mut self) -> Result<Option<(String, Fence)>> {
        Ok(self.register.read().await?.map(|(writer, _)| (writer.identity.clone(), self.fence(&writer))))
    }

    /// Why `me` may not even try to take over unasked.
    pub async fn bar_to(&mut self, me: &Database) -> Result<Option<Fence>> {
        let barring = self.register.read().await?.filter(|(writer, _)| bars(writer, me, Takeover::Unasked));
        Ok(barring.map(|(writer, _)| self.fence(&writer)))
    }

    /// Takes the steps that are due. Call it again for as long as it gives [`Fence::TakingOver`].
    pub async fn take_over(&mut self, me: &Database, how: Takeover, least_term: i64) -> Result<Result<i64, Fence>> {
        let mine = if how == Takeover::Forced { Challenge::Stop } else { Challenge::Answer };
        loop {
            if let Some(term) = self.confirm(me, least_term).await? {
                return Ok(Ok(term));
            }
            let Some((writer, since)) = self.register.read().await? else {
                self.register.swap(successor(None, me)).await?;
                continue;
            };
            if bars(&writer, me, how) {
                return Ok(Err(self.fence(&writer)));
            }
            let earlier = self.challenged.filter(|(term, _)| *term == writer.term);
            let answered = earlier.is_some_and(|(_, answered)| answered);
            if writer.challenge >= Some(mine) {
                if since.elapsed() < CHALLENGE_STANDS {
                    self.challenged = Some((writer.term, answered));
                    let is_known_alive = answered && how == Takeover::Unasked;
                    return Ok(Err(if is_known_alive { self.fence(&writer) } else { Fence::TakingOver }));
                }
                self.register.swap(successor(Some(writer), me)).await?;
            } else if earlier.is_some() && how != Takeover::Forced && since.elapsed() < CHALLENGE_AGAIN_AFTER {
                self.challenged = Some((writer.term, true));
                return Ok(Err(self.fence(&writer)));
            } else {
                self.register.swap(Writer { challenge: Some(mine), ..writer }).await?;
            }
        }
    }

    fn fence(&self, writer: &Writer) -> Fence {
        Fence::OtherWriter { namespace: self.namespace.clone(), address: writer.addresses.last().cloned() }
    }
}

/// A writer that is being stopped must not win its own place back.
fn bars(writer: &Writer, me: &Database, how: Takeover) -> bool {
    how == Takeover::Unasked && (!writer.addresses.contains(&me.address) || writer.challenge == Some(Challenge::Stop))
}

fn successor(last: Option<Writer>, me: &Database) -> Writer {
    // The clock keeps terms rising if the topic is lost.
    let term = time::now().timestamp_millis().max(last.as_ref().map_or(0, |last| last.term + 1));
    let addresses = last.map(|last| last.addresses).filter(|addresses| addresses.contains(&me.address));
    let addresses = addresses.unwrap_or_else(|| vec![me.address.clone()]);
    Writer { identity: me.identity.clone(), term, addresses, challenge: None }
}
