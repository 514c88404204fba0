//! Who claims, and what the gate gives or denies.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

use crate::ids::{CampaignId, RequestKey, UserId};
use crate::sha256;
use crate::text::words;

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
        let digest = sha256([&**campaign, &self.user_id, &self.request_key].join("\x1f"));
        uuid::Uuid::from_bytes(*digest.first_chunk().expect("it has 32 bytes")).simple()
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
#[serde(from = "(i64, UserId, RequestKey)", into = "(i64, UserId, RequestKey)")]
pub struct Ticket {
    pub sequence: i64,
    pub holder: Holder,
}

impl From<(i64, UserId, RequestKey)> for Ticket {
    fn from((sequence, user_id, request_key): (i64, UserId, RequestKey)) -> Self {
        Self { sequence, holder: Holder { user_id, request_key } }
    }
}

impl From<Ticket> for (i64, UserId, RequestKey) {
    fn from(Ticket { sequence, holder }: Ticket) -> Self {
        (sequence, holder.user_id, holder.request_key)
    }
}

words!(
    /// Why the gate gave no place.
    Denial {
        Cancelled = "cancelled",
        Closed = "closed",
        Paused = "paused",
        NotOpen = "not_open",
        UserLimit = "user_limit",
        SoldOut = "sold_out",
        /// What is left is in gateways' blocks, which will be back within a second.
        LeasedOut = "leased_out",
    }
);
