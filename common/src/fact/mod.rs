//! Every change to the ledger, as a value that can be applied again.
//!
//! A fact is applied and queued in one transaction ([`crate::ledger::Change`]), carried to the facts
//! topic by [`relay`], and applied once more by [`crate::recovery::replay`] after a restore.

pub(crate) mod outbox;
pub(crate) mod record;
pub mod relay;

use serde::{Deserialize, Serialize};
use sqlx::PgConnection;

use crate::Result;
use crate::access::block::Block;
use crate::access::key::ApiKey;
use crate::campaign::Campaign;
use crate::claim::dead_letter::{DeadLetter, DeadLetterMoved};
use crate::claim::offsets::Settled;
use crate::claim::refusal::Refused;
use crate::coupon::checkout::{self, Stepped};
use crate::coupon::issue::Issued;
use crate::coupon::pool::{Pooled, Unpooled};
use crate::event::Notice;
use crate::grant::Grant;
use crate::grant::audience::AudiencePage;
use crate::grant::page::GrantPage;
use crate::inventory::Inventory;
use crate::inventory::traded::Traded;
use crate::webhook;

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Fact {
    Campaign(Box<Campaign>),
    Issued(Issued),
    Refused(Refused),
    Settled(Settled),
    DeadLetter(DeadLetter),
    DeadLetterMoved(DeadLetterMoved),
    Key(ApiKey),
    Block(Block),
    Steps(Vec<Stepped>),
    Pooled(Pooled),
    Unpooled(Unpooled),
    Inventory(Box<Inventory>),
    Traded(Traded),
    Audience(AudiencePage),
    Grant(Box<Grant>),
    GrantPage(GrantPage),
    /// A webhook is no fact, because it has a secret. Its end is one, so that no backup revives it.
    WebhookDeleted(uuid::Uuid),
    /// Only for the public events.
    Notice(Notice),
}

impl Fact {
    pub(crate) async fn apply(&self, connection: &mut PgConnection) -> Result<()> {
        match self {
            Self::Campaign(fact) => fact.apply(connection).await,
            Self::Issued(fact) => fact.apply(connection).await,
            Self::Refused(fact) => fact.apply(connection).await,
            Self::Settled(fact) => fact.apply(connection).await,
            Self::DeadLetter(fact) => fact.apply(connection).await,
            Self::DeadLetterMoved(fact) => fact.apply(connection).await,
            Self::Key(fact) => fact.apply(connection).await,
            Self::Block(fact) => fact.apply(connection).await,
            Self::Steps(steps) => checkout::apply(steps, connection).await,
            Self::Pooled(fact) => fact.apply(connection).await,
            Self::Unpooled(fact) => fact.apply(connection).await,
            Self::Inventory(fact) => fact.apply(connection).await,
            Self::Traded(fact) => fact.apply(connection).await,
            Self::Audience(fact) => fact.apply(connection).await,
            Self::Grant(fact) => fact.apply(connection).await,
            Self::GrantPage(fact) => fact.apply(connection).await,
            Self::WebhookDeleted(id) => webhook::apply_deletion(*id, connection).await,
            Self::Notice(_) => Ok(()),
        }
    }
}
