//! Every kind of fact, for those that read the facts topic.

use std::collections::HashMap;

use serde::de::{Deserialize, Deserializer, Error as _};
use serde_json::value::RawValue;
use sqlx::PgConnection;

use crate::ledger::Fact;
use crate::{Result, access, campaign, claim, coupon, event, grant, inventory, webhook};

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

            fn read(kind: &str, json: &str) -> serde_json::Result<Self> {
                match kind {
                    $(<$fact>::KIND => serde_json::from_str(json).map(Self::$name),)+
                    _ => Err(serde_json::Error::custom(format!("there is no kind of fact `{kind}`"))),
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
}

/// From `{"<kind>": ...}`.
impl<'de> Deserialize<'de> for AnyFact {
    fn deserialize<D: Deserializer<'de>>(fact: D) -> Result<Self, D::Error> {
        let mut fields = HashMap::<&str, &RawValue>::deserialize(fact)?.into_iter();
        match (fields.next(), fields.next()) {
            (Some((kind, json)), None) => Self::read(kind, json.get()).map_err(D::Error::custom),
            _ => Err(D::Error::custom("a fact has exactly one kind")),
        }
    }
}
