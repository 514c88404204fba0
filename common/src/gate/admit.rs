//! Gives places out, and takes refused ones back.

use redis::{Cmd, Value};

use super::{Closed, Gates, parse, script, write_caller};
use crate::Result;
use crate::campaign::Rules;
use crate::claim::{Denial, Holder, Ticket};
use crate::ids::CampaignId;

/// The most claims, or tickets, in one call. Lua cannot unpack 8,000 values, and Redis serves nobody
/// else meanwhile.
pub const MAX_BATCH: usize = 1000;

pub struct Call<'a> {
    pub rules: &'a Rules,
    /// The epoch and the sequence of the caller's last admission. A gate below them has lost writes.
    pub seen: (i64, i64),
    /// Claims of that epoch that Kafka has, to be cleared from the outbox.
    pub published: &'a [Ticket],
    pub claims: &'a [&'a Holder],
}

pub struct Admission {
    pub epoch: i64,
    pub sequence: i64,
    /// One for each claim, in order.
    pub verdicts: Vec<Verdict>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Verdict {
    Won {
        sequence: i64,
    },
    /// A repeat. Kafka may not have its claim yet if there is a sequence.
    Held {
        unpublished: Option<i64>,
    },
    Denied(Denial),
}

impl Verdict {
    /// The sequence of a place that Kafka must get before it is called accepted.
    pub fn to_publish(self) -> Option<i64> {
        match self {
            Self::Won { sequence } => Some(sequence),
            Self::Held { unpublished } => unpublished,
            Self::Denied(_) => None,
        }
    }

    fn read(value: Value) -> Result<Self> {
        Ok(match value {
            Value::Int(sequence) => Self::Won { sequence },
            Value::BulkString(word) if word == b"held" => Self::Held { unpublished: None },
            Value::BulkString(word) => Self::Denied(String::from_utf8_lossy(&word).parse()?),
            nested => Self::Held { unpublished: Some(parse::<(i64,)>(nested)?.0) },
        })
    }
}

impl Gates {
    /// After an error the call may have run. Its winners are then in the outbox, for the sweeper.
    pub async fn admit(&self, campaign: &CampaignId, call: Call<'_>) -> Result<Result<Admission, Closed>> {
        let reply = self.run(script!("admit.lua"), campaign, |command| {
            let is_current = write_caller(command, call.rules, call.seen) == call.seen.0;
            let published = if is_current { call.published } else { &[] };
            write_tickets(command.arg(published.len()), published);
            command.arg(call.claims);
        });
        let (epoch, sequence, verdicts): (_, _, Vec<Value>) = match reply.await? {
            Ok(reply) => reply,
            Err(closed) => {
                self.redis.look_again();
                return Ok(Err(closed));
            }
        };
        let verdicts = verdicts.into_iter().map(Verdict::read).collect::<Result<_>>()?;
        Ok(Ok(Admission { epoch, sequence, verdicts }))
    }

    /// Passes on the rules, and the published claims of their epoch. A closed gate needs neither.
    pub async fn update(&self, campaign: &CampaignId, rules: &Rules, published: &[Ticket]) -> Result<()> {
        self.admit(campaign, Call { rules, seen: (rules.epoch, 0), published, claims: &[] }).await.map(drop)
    }

    /// How many places went back: none for a ticket that has been returned before.
    pub(crate) async fn compensate(
        &self,
        campaign: &CampaignId,
        epoch: i64,
        tickets: &[Ticket],
    ) -> Result<Result<usize, Closed>> {
        let script = script!("compensate.lua", "allow-oom");
        self.run(script, campaign, |command| write_tickets(command.arg(epoch), tickets)).await
    }
}

fn write_tickets(command: &mut Cmd, tickets: &[Ticket]) {
    for ticket in tickets {
        command.arg(&ticket.holder).arg(ticket.sequence);
    }
}
