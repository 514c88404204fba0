//! Every kind of fact, for those that read the facts topic.

use serde::de::{Deserialize, Deserializer, Error as _, MapAccess, Visitor};
use sqlx::PgConnection;

use crate::ledger::Fact;
use crate::{Result, access, campaign, claim, coupon, event, grant, inventory, ledger, webhook};

macro_rules! facts {
    ($($name:ident($fact:ty),)+) => {
        pub(crate) enum AnyFact {
            $($name(Box<$fact>),)+
        }

        impl AnyFact {
            pub async fn apply(&self, connection: &mut PgConnection) -> Result<()> {
                match self {
                    $(Self::$name(fact) => fact.apply(connection).await,)+
                }
            }

            fn read<'de, Fields: MapAccess<'de>>(kind: &str, fields: &mut Fields) -> Result<Self, Fields::Error> {
                match kind {
                    $(<$fact>::KIND => fields.next_value().map(Self::$name),)+
                    _ => Err(Fields::Error::custom(format!("there is no kind of fact `{kind}`"))),
                }
            }
        }
    };
}

facts! {
    Key(access::key::ApiKey),
    BlockedUser(access::block::BlockedUser),
    Campaign(campaign::Campaign),
    Issued(claim::issue::Issued),
    Refused(claim::refusal::Refused),
    Settled(claim::offsets::Settled),
    DeadLetter(claim::dead_letter::DeadLetter),
    DeadLetterMoved(claim::dead_letter::DeadLetterMoved),
    Steps(coupon::checkout::Steps),
    Pooled(coupon::pool::Pooled),
    Unpooled(coupon::pool::Unpooled),
    Inventory(inventory::Inventory),
    Traded(inventory::traded::Traded),
    Audience(grant::audience::AudiencePage),
    Grant(grant::Grant),
    GrantPage(grant::page::GrantPage),
    WebhookDeleted(webhook::WebhookDeleted),
    Notice(event::Notice),
    Compacted(ledger::compacted::Compacted),
}

/// From `{"<kind>": ...}`.
impl<'de> Deserialize<'de> for AnyFact {
    fn deserialize<D: Deserializer<'de>>(fact: D) -> Result<Self, D::Error> {
        fact.deserialize_map(OneKind)
    }
}

struct OneKind;

impl<'de> Visitor<'de> for OneKind {
    type Value = AnyFact;

    fn expecting(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        out.write_str("a fact")
    }

    fn visit_map<Fields: MapAccess<'de>>(self, mut fields: Fields) -> Result<AnyFact, Fields::Error> {
        let fact = fields.next_key()?.map(|kind| AnyFact::read(kind, &mut fields)).transpose()?;
        match (fact, fields.next_key::<&str>()?) {
            (Some(fact), None) => Ok(fact),
            _ => Err(Fields::Error::custom("a fact has exactly one kind")),
        }
    }
}
