//! Who claims, and what the gate gives or denies.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

use crate::campaign::{Bucket, State};
use crate::digest::uuid_of;
use crate::ids::{CampaignId, RequestKey, UserId};
use crate::text::words;
use crate::time::Time;

/// Neither a user id nor a request key can contain it.
const SEPARATOR: char = '\x1f';

/// Who claims. One holder has at most one place in a campaign, however often it asks.
#[derive(Debug, Clone, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize, sqlx::FromRow)]
pub struct Holder {
    pub user_id: UserId,
    pub request_key: RequestKey,
}

impl Holder {
    /// The claim's public id. It is derived, so every repeat gets the same one without a look-up,
    /// through any gateway and after any rebuild.
    pub fn claim_id(&self, campaign: &CampaignId) -> uuid::fmt::Simple {
        uuid_of([&**campaign, &self.user_id, &self.request_key].join("\x1f")).simple()
    }

    /// As the gate spells it.
    pub(crate) fn member(&self) -> Cow<'_, str> {
        match self.request_key.is_empty() {
            true => Cow::Borrowed(&self.user_id),
            false => format!("{}{SEPARATOR}{}", self.user_id, self.request_key).into(),
        }
    }

    /// `None` for a key's sentinel.
    pub(crate) fn from_member(member: &str) -> Option<Self> {
        let (user, key) = member.split_once(SEPARATOR).unwrap_or((member, ""));
        Some(Self { user_id: user.parse().ok()?, request_key: key.parse().ok()? })
    }
}

impl redis::ToRedisArgs for Holder {
    fn write_redis_args<W: ?Sized + redis::RedisWrite>(&self, out: &mut W) {
        out.write_arg(self.member().as_bytes());
    }
}

/// One admission. With its epoch, the sequence names it for good: a holder who is refused and comes
/// again gets a new ticket.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "TicketRecord", into = "TicketRecord")]
pub struct Ticket {
    pub sequence: i64,
    pub holder: Holder,
    pub bucket: Bucket,
}

#[derive(Serialize, Deserialize)]
struct TicketRecord(i64, UserId, RequestKey, #[serde(default, skip_serializing_if = "Bucket::is_whole")] Bucket);

impl From<TicketRecord> for Ticket {
    fn from(TicketRecord(sequence, user_id, request_key, bucket): TicketRecord) -> Self {
        Self { sequence, holder: Holder { user_id, request_key }, bucket }
    }
}

impl From<Ticket> for TicketRecord {
    fn from(Ticket { sequence, holder, bucket }: Ticket) -> Self {
        Self(sequence, holder.user_id, holder.request_key, bucket)
    }
}

/// As the gate spells it: the round in milliseconds, a colon, and the tier.
pub(super) fn bucket_name(Bucket { round, tier }: &Bucket) -> String {
    let round = round.map(|round| round.timestamp_millis().to_string());
    format!("{}:{}", round.unwrap_or_default(), tier.as_deref().unwrap_or_default())
}

pub(super) fn bucket_named(name: &str) -> Bucket {
    let (round, tier) = name.split_once(':').unwrap_or_default();
    Bucket { round: round.parse().ok().and_then(Time::from_timestamp_millis), tier: tier.parse().ok() }
}

words!(
    /// Why the gate gave no place.
    Denial {
        Cancelled = "cancelled",
        Closed = "closed",
        Paused = "paused",
        NotOpen = "not_open",
        RoundOver = "round_over",
        UserLimit = "user_limit",
        SoldOut = "sold_out",
        /// What is left is in gateways' blocks, which will be back within a second.
        LeasedOut = "leased_out",
        /// The claim was judged by a definition that may no longer stand.
        Outdated = "outdated",
    }
);

impl Denial {
    /// For a claim that got no place while the campaign stood so.
    pub fn of(state: State) -> Self {
        match state {
            State::Cancelled => Self::Cancelled,
            State::Closed => Self::Closed,
            State::Paused => Self::Paused,
            State::Scheduled => Self::NotOpen,
            State::SoldOut | State::Open => Self::SoldOut,
        }
    }
}
