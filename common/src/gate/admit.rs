//! Gives places out, and takes refused ones back.

use std::iter::repeat_n;
use std::time::Duration;

use serde::Serialize;
use serde_json::{Value, json};

use super::fields::{self, Reply};
use super::holder::{bucket_name, bucket_named};
use super::read::from_millis;
use super::{Closed, Gates, script};
use crate::Result;
use crate::campaign::{Bucket, Round, Rules};
use crate::gate::{Denial, Holder};
use crate::ids::CampaignId;
use crate::time::Time;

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
    /// The one that all the claims are for.
    pub round: Option<&'a Round>,
    /// For each claim, the place of its tier among the tiers. It may be empty without rounds or tiers.
    pub tiers: &'a [usize],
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
            round: None,
            tiers: &[],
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
    /// Where there are rounds or tiers, the bucket of each claim that has a place.
    pub buckets: Vec<Bucket>,
    /// How many places are taken.
    pub admitted: i64,
    /// By the gate's clock.
    pub now: Time,
    /// The one that the caller was given, if any.
    pub sold_out_period: Duration,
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
    fn read(mut reply: Reply, wanted: impl Iterator<Item = Bucket>) -> Result<Self> {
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
        let mut held = reply.take::<Vec<String>>("held_buckets")?.into_iter();
        let buckets = verdicts.iter().zip(wanted).filter_map(|(verdict, wanted)| match verdict {
            Verdict::Won { .. } => Some(wanted),
            Verdict::Denied(_) => None,
            _ => held.next().map(|name| bucket_named(&name)),
        });
        Ok(Self {
            buckets: buckets.collect(),
            admitted: reply.take("admitted")?,
            now: from_millis(reply.take("now")?),
            epoch: reply.take("epoch")?,
            sequence,
            verdicts,
            entry: (first <= sequence).then_some(first),
            sold_out_period: Duration::from_millis(reply.take("sold_out_period")?),
            sold_out_for: Duration::from_millis(reply.take("sold_out_for")?),
        })
    }
}

impl Gates {
    /// After an error the call may have run. Its winners are then in the outbox, for the sweeper.
    pub async fn admit(&self, campaign: &CampaignId, call: Call<'_>) -> Result<Result<Admission, Closed>> {
        #[derive(Serialize)]
        struct Arguments<'a> {
            sold_out_period: u64,
            turned_away: u64,
            published: &'a [i64],
            #[serde(skip_serializing_if = "Option::is_none")]
            round: Option<Value>,
            buckets: Vec<Value>,
            wanted: Vec<usize>,
        }
        let Call { rules, seen, published, claims, round, tiers, sold_out_period, turned_away } = call;
        let buckets =
            if claims.is_empty() { Vec::new() } else { rules.policy.buckets(round.map(|round| round.opens_at)) };
        let tiers = if buckets.is_empty() { &[] } else { tiers };
        let times = |round: &Round| [round.opens_at, round.ends_at].map(|time| time.timestamp_millis());
        let offer = |(bucket, quantity): &(Bucket, i64)| json!({ "name": bucket_name(bucket), "quantity": quantity });
        let arguments = Arguments {
            sold_out_period: sold_out_period.as_millis() as u64,
            turned_away,
            published: if seen.0 >= rules.epoch { published } else { &[] },
            round: round.map(times).map(|[opens_at, ends_at]| json!({ "opens_at": opens_at, "ends_at": ends_at })),
            buckets: buckets.iter().map(offer).collect(),
            wanted: tiers.iter().map(|tier| tier + 1).collect(),
        };
        let call = fields::call(rules, seen, arguments);
        match self.run(script!("admit.lua"), campaign, |command| _ = command.arg(&call).arg(claims)).await? {
            Ok(reply) => {
                let admission = Admission::read(reply, tiers.iter().map(|tier| buckets[*tier].0.clone()))?;
                if admission.entry.is_some() {
                    self.note_busy(campaign).await;
                }
                Ok(Ok(admission))
            }
            Err(closed) => {
                self.note_closed(campaign).await;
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
        tickets: &[(i64, Holder)],
    ) -> Result<Result<usize, Closed>> {
        let returned = self.run(script!("compensate.lua", "allow-oom"), campaign, |command| {
            command.arg(epoch);
            for (sequence, holder) in tickets {
                command.arg(holder).arg(sequence);
            }
        });
        returned.await
    }
}
