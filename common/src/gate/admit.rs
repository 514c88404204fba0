//! Gives places out, and takes refused ones back.

use std::time::Duration;

use super::{Closed, Gates, script, write_caller};
use crate::Result;
use crate::campaign::Rules;
use crate::gate::{Denial, Holder, Ticket};
use crate::ids::CampaignId;

/// The most claims, or tickets, in one call. Lua cannot unpack 8,000 values, and Redis serves nobody
/// else meanwhile.
pub const MAX_BATCH: usize = 1000;

pub struct Call<'a> {
    pub rules: &'a Rules,
    /// The epoch and the sequence of the caller's last admission. A gate below them has lost writes.
    pub seen: (i64, i64),
    /// Outbox entries of that epoch that Kafka has, to be cleared.
    pub published: &'a [i64],
    pub claims: &'a [&'a Holder],
    /// For how long a gate that is sold out should admit nobody, even if places come back.
    pub sold_out_period: Duration,
    /// Claims that the caller has denied by itself in such periods.
    pub turned_away: u64,
}

impl<'a> Call<'a> {
    /// Only passes on the rules.
    pub fn new(rules: &'a Rules) -> Self {
        Self {
            rules,
            seen: (rules.epoch, 0),
            published: &[],
            claims: &[],
            sold_out_period: Duration::ZERO,
            turned_away: 0,
        }
    }
}

pub struct Admission {
    pub epoch: i64,
    pub sequence: i64,
    /// One for each claim, in order.
    pub verdicts: Vec<Verdict>,
    /// The outbox entry that has the winners.
    pub entry: Option<i64>,
    pub stays_sold_out: bool,
    /// What is left of all callers' sold-out periods.
    sold_out_for: Duration,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Verdict {
    Won {
        sequence: i64,
    },
    /// A repeat, whose claim Kafka may not have yet.
    Unpublished {
        sequence: i64,
    },
    /// A repeat, whose claim Kafka has. A block remembers its sequence, and the gate does not.
    Held {
        sequence: Option<i64>,
    },
    Denied(Denial),
}

impl Verdict {
    /// The sequence of a place that Kafka must get before it is called accepted.
    pub fn to_publish(self) -> Option<i64> {
        match self {
            Self::Won { sequence } | Self::Unpublished { sequence } => Some(sequence),
            Self::Held { .. } | Self::Denied(_) => None,
        }
    }
}

type Reply = (i64, i64, String, String, Vec<i64>, bool, u64);

impl Admission {
    fn read((epoch, sequence, letters, denial, unpublished, stays_sold_out, sold_out_for): Reply) -> Result<Self> {
        let first = sequence + 1 - letters.bytes().filter(|letter| *letter == b'w').count() as i64;
        let (denial, mut unpublished, mut won) = (denial.parse()?, unpublished.into_iter(), first - 1);
        let verdict = |letter| match letter {
            b'w' => {
                won += 1;
                Verdict::Won { sequence: won }
            }
            b'u' => Verdict::Unpublished { sequence: unpublished.next().expect("each `u` has a sequence") },
            b'h' => Verdict::Held { sequence: None },
            b'l' => Verdict::Denied(Denial::UserLimit),
            _ => Verdict::Denied(denial),
        };
        let (verdicts, entry) = (letters.bytes().map(verdict).collect(), (first <= sequence).then_some(first));
        Ok(Self { epoch, sequence, verdicts, entry, stays_sold_out, sold_out_for: Duration::from_millis(sold_out_for) })
    }
}

impl Gates {
    /// After an error the call may have run. Its winners are then in the outbox, for the sweeper.
    pub async fn admit(&self, campaign: &CampaignId, call: Call<'_>) -> Result<Result<Admission, Closed>> {
        let reply = self.run(script!("admit.lua"), campaign, |command| {
            let is_current = write_caller(command, call.rules, call.seen) == call.seen.0;
            let published = if is_current { call.published } else { &[] };
            command.arg(call.sold_out_period.as_millis() as u64).arg(call.turned_away);
            command.arg(published.len()).arg(published).arg(call.claims);
        });
        match reply.await? {
            Ok(reply) => Admission::read(reply).map(Ok),
            Err(closed) => {
                self.redis.look_again();
                self.note_asked(campaign).await;
                Ok(Err(closed))
            }
        }
    }

    /// Passes on the rules, and returns when every sold-out period under older ones is over. A closed gate needs none.
    pub async fn update(&self, campaign: &CampaignId, rules: &Rules) -> Result<()> {
        if let Ok(Admission { sold_out_for, .. }) = self.admit(campaign, Call::new(rules)).await?
            && !sold_out_for.is_zero()
        {
            tokio::time::sleep(sold_out_for).await;
        }
        Ok(())
    }

    /// Puts new tickets for these holders in the outbox, unless the gate has moved from `seen`. Returns its sequence.
    pub(crate) async fn requeue(
        &self,
        campaign: &CampaignId,
        seen: (i64, i64),
        holders: &[Holder],
    ) -> Result<Option<i64>> {
        self.run_open(script!("requeue.lua"), campaign, |command| {
            command.arg(seen).arg(holders);
        })
        .await
    }

    /// How many places went back: none for a ticket that has been returned before.
    pub(crate) async fn compensate(
        &self,
        campaign: &CampaignId,
        epoch: i64,
        tickets: &[Ticket],
    ) -> Result<Result<usize, Closed>> {
        let returned = self.run(script!("compensate.lua", "allow-oom"), campaign, |command| {
            command.arg(epoch);
            for ticket in tickets {
                command.arg(&ticket.holder).arg(ticket.sequence);
            }
        });
        returned.await
    }
}
