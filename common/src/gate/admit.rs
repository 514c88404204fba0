//! Gives places out, and takes refused ones back.

use std::iter::repeat_n;
use std::time::Duration;

use serde::Serialize;

use super::fields::{self, Reply};
use super::{Closed, Gates, script};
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

impl Admission {
    fn read(mut reply: Reply) -> Result<Self> {
        let (sequence, runs): (i64, Vec<(String, i64)>) = (reply.take("sequence")?, reply.take("verdicts")?);
        let first = sequence + 1 - runs.iter().filter(|(word, _)| word == "won").map(|(_, count)| count).sum::<i64>();
        let (mut won, mut unpublished) = (first..=sequence, reply.take::<Vec<i64>>("unpublished")?.into_iter());
        let mut verdicts = Vec::new();
        for (word, count) in runs {
            let count = count as usize;
            match &*word {
                "won" => verdicts.extend(won.by_ref().take(count).map(|sequence| Verdict::Won { sequence })),
                "unpublished" => {
                    verdicts.extend(unpublished.by_ref().take(count).map(|sequence| Verdict::Unpublished { sequence }));
                }
                "held" => verdicts.extend(repeat_n(Verdict::Held { sequence: None }, count)),
                denial => verdicts.extend(repeat_n(Verdict::Denied(denial.parse()?), count)),
            }
        }
        Ok(Self {
            epoch: reply.take("epoch")?,
            sequence,
            verdicts,
            entry: (first <= sequence).then_some(first),
            stays_sold_out: reply.take("stays_sold_out")?,
            sold_out_for: Duration::from_millis(reply.take("sold_out_for")?),
        })
    }
}

impl Gates {
    /// After an error the call may have run. Its winners are then in the outbox, for the sweeper.
    pub async fn admit(&self, campaign: &CampaignId, call: Call<'_>) -> Result<Result<Admission, Closed>> {
        #[derive(Serialize)]
        struct Wishes<'a> {
            sold_out_period: u64,
            turned_away: u64,
            published: &'a [i64],
        }
        let Call { rules, seen, published, claims, sold_out_period, turned_away } = call;
        let published = if seen.0 >= rules.epoch { published } else { &[] };
        let wishes = Wishes { sold_out_period: sold_out_period.as_millis() as u64, turned_away, published };
        let call = fields::call(rules, seen, wishes);
        match self.run(script!("admit.lua"), campaign, |command| _ = command.arg(&call).arg(claims)).await? {
            Ok(reply) => {
                let admission = Admission::read(reply)?;
                if admission.entry.is_some() {
                    self.note_busy(campaign).await;
                }
                Ok(Ok(admission))
            }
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
