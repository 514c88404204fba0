//! A record of the claims topic: one gate batch.
//!
//! `{"v":1,"campaign":"spring","epoch":1798916400000000,"tickets":[[1,"user","request key"]]}`
//!
//! With rounds or tiers, a ticket also has its bucket: `{"round":"2030-03-01T01:00:00Z","tier":"half"}`.

use serde::{Deserialize, Serialize};

use super::trace::Trace;
use crate::Result;
use crate::connect::kafka::{Kafka, Topic};
use crate::gate::Ticket;
use crate::ids::CampaignId;
use crate::text::json;

const VERSION: u64 = 1;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct ClaimRecord {
    v: u64,
    pub campaign: CampaignId,
    pub epoch: i64,
    pub tickets: Vec<Ticket>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub traces: Vec<Trace>,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Decoded {
    Claims(ClaimRecord),
    /// No release could use it. The text says why.
    Garbage(String),
    /// A later release wrote it, and a later worker will read it.
    Newer(u64),
}

impl ClaimRecord {
    pub fn new(campaign: CampaignId, epoch: i64, tickets: Vec<Ticket>) -> Self {
        Self { v: VERSION, campaign, epoch, tickets, traces: Vec::new() }
    }

    /// Keyed by campaign: its batches settle under one row lock, so spreading them would gain nothing.
    pub fn publish(&self, kafka: &Kafka) -> impl Future<Output = Result<i64>> + use<> {
        kafka.publish(Topic::Claims, &self.campaign, json(self).as_bytes())
    }

    pub fn decode(payload: &[u8]) -> Decoded {
        #[derive(Deserialize)]
        struct Versioned {
            v: u64,
        }
        let problem = match serde_json::from_slice::<Self>(payload) {
            Ok(record) if record.tickets.iter().any(|ticket| ticket.sequence < 1) => "a sequence is below 1".to_owned(),
            Ok(record) if record.v == VERSION => return Decoded::Claims(record),
            Ok(record) => format!("there is no version {}", record.v),
            Err(_) if payload.is_empty() => "it has no value".to_owned(),
            Err(error) => error.to_string(),
        };
        match serde_json::from_slice(payload) {
            Ok(Versioned { v }) if v > VERSION => Decoded::Newer(v),
            _ => Decoded::Garbage(format!("not a claim record: {problem}")),
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::gate::Holder;

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn any_valid_holder_survives_kafka_and_the_gate(user in "\\PC{1,40}", key in "\\PC{0,20}", sequence in 1..i64::MAX) {
            let (Ok(user_id), Ok(request_key)) = (user.parse(), key.parse()) else { return Ok(()) };
            let holder = Holder { user_id, request_key };
            prop_assert_eq!(Holder::from_member(&holder.member()), Some(holder.clone()));

            let record = ClaimRecord::new("spring".parse().unwrap(), 7, vec![Ticket { sequence, holder, bucket: Default::default() }]);
            prop_assert_eq!(ClaimRecord::decode(json(&record).as_bytes()), Decoded::Claims(record));
        }

        #[test]
        fn random_bytes_are_garbage(bytes: Vec<u8>) {
            prop_assert!(matches!(ClaimRecord::decode(&bytes), Decoded::Garbage(_)));
        }
    }

    #[test]
    fn a_later_version_is_not_garbage_whatever_its_shape() {
        assert_eq!(ClaimRecord::decode(br#"{"v":2,"batch":{}}"#), Decoded::Newer(2));
    }
}
