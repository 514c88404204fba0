//! Every kind of fact, for those that read the facts topic.

use serde::de::{Deserialize, Deserializer, Error as _, MapAccess, Visitor};
use sqlx::PgConnection;

use crate::ledger::Fact;
use crate::{
    Result, access, campaign, changes, claim, coupon, draw, erasure, event, grant, import, inventory, ledger, order,
    queue, webhook,
};

macro_rules! facts {
    ($($name:ident($fact:ty),)+) => {
        pub(crate) enum AnyFact {
            $($name(Box<$fact>),)+
        }

        /// Each kind, and a way to write it again after reading it.
        #[cfg(test)]
        const KINDS: &[(&str, tests::Rewrite)] =
            &[$((<$fact>::KIND, |text| serde_json::from_str::<$fact>(text).and_then(serde_json::to_value)),)+];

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
    CampaignDeleted(campaign::deletion::Deleted),
    Issued(claim::issue::Issued),
    Refused(claim::refusal::Refused),
    Settled(claim::offsets::Settled),
    DeadLetter(claim::dead_letter::DeadLetter),
    DeadLetterMoved(claim::dead_letter::DeadLetterMoved),
    Steps(coupon::steps::Steps),
    Ordered(order::store::Ordered),
    Pooled(coupon::pool::Pooled),
    Unpooled(coupon::pool::Unpooled),
    PoolEmptied(coupon::pool::Emptied),
    PoolRenumbered(coupon::pool::Renumbered),
    Import(import::Import),
    ImportPage(import::results::ResultPage),
    ImportedCoupons(import::coupons::ImportedCoupons),
    ImportedSteps(import::coupons::ImportedSteps),
    Inventory(inventory::Inventory),
    Traded(inventory::traded::Traded),
    Seated(inventory::plan::Seated),
    Listed(inventory::waiting::Listed),
    Placed(inventory::waiting::Placed),
    Draw(draw::Draw),
    Entered(draw::Entered),
    Ranked(draw::Ranked),
    Awarded(draw::Awarded),
    Queue(queue::Queue),
    Queued(queue::Queued),
    Audience(grant::audience::AudiencePage),
    Grant(grant::Grant),
    GrantPage(grant::page::GrantPage),
    WebhookDeleted(webhook::WebhookDeleted),
    Logged(changes::Logged),
    Erasing(erasure::Erasing),
    Renamed(erasure::Renamed),
    Erased(erasure::Erased),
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

#[cfg(test)]
mod tests {
    use std::collections::HashMap;

    use serde_json::Value;

    pub type Rewrite = fn(&str) -> serde_json::Result<Value>;

    /// A line of `tests/facts.jsonl` that a release has written must never change.
    #[test]
    fn every_kind_is_written_as_its_examples_are() {
        let read = |line| serde_json::from_str::<HashMap<String, Value>>(line).unwrap();
        let examples: Vec<_> = include_str!("../tests/facts.jsonl").lines().flat_map(read).collect();
        for (kind, rewrite) in super::KINDS {
            let of_kind: Vec<_> = examples.iter().filter(|(name, _)| name == kind).collect();
            assert!(!of_kind.is_empty(), "`{kind}` has no example");
            of_kind.iter().for_each(|(_, fact)| assert_eq!(rewrite(&fact.to_string()).unwrap(), *fact));
        }
    }
}
