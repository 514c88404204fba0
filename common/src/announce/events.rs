//! Public events: the facts that other systems care about, as CloudEvents.

use serde::Serialize;
use serde_json::json;

use crate::campaign::Bucket;
use crate::coupon::step::{Step, StepKind};
use crate::coupon::steps::{Stepped, Steps};
use crate::event::{Event, EventType};
use crate::facts::AnyFact;
use crate::ids::{CampaignId, UserId};
use crate::inventory::hold::HoldOut;
use crate::inventory::traded::Move;
use crate::ledger::record::Entry;
use crate::text;
use crate::time::Time;

#[derive(Serialize)]
struct CouponData<'a> {
    code: &'a str,
    campaign: &'a CampaignId,
    user_id: &'a UserId,
    #[serde(flatten)]
    bucket: Option<&'a Bucket>,
    #[serde(flatten)]
    step: Option<&'a Step>,
}

/// The events of one outbox entry.
struct EntryEvents<'a> {
    source: &'a str,
    entry: String,
    count: usize,
    events: Vec<Event>,
}

impl EntryEvents<'_> {
    fn push(&mut self, kind: EventType, subject: &str, time: Time, data: impl Serialize) {
        #[derive(Serialize)]
        struct CloudEvent<'a, D> {
            specversion: &'a str,
            id: &'a str,
            source: &'a str,
            r#type: EventType,
            subject: &'a str,
            time: Time,
            datacontenttype: &'a str,
            data: D,
        }
        let (id, source, datacontenttype) = (format!("{}-{}", self.entry, self.count), self.source, "application/json");
        let json = text::json(&CloudEvent {
            specversion: "1.0",
            id: &id,
            source,
            r#type: kind,
            subject,
            time,
            datacontenttype,
            data,
        });
        self.events.push(Event { id, kind, subject: subject.into(), json });
        self.count += 1;
    }

    fn steps(&mut self, Steps(steps): &Steps) {
        for Stepped { code, campaign, user_id, step, .. } in steps {
            if let Some(kind) = event_of(step.action) {
                self.push(kind, code, step.at, CouponData { code, campaign, user_id, bucket: None, step: Some(step) });
            }
        }
    }

    fn fact(&mut self, fact: &AnyFact) {
        match fact {
            AnyFact::Notice(notice) => self.push(notice.kind, &notice.subject, notice.at, &notice.data),
            AnyFact::Issued(issued) => {
                for (ticket, _, code) in &issued.coupons {
                    let data = CouponData {
                        code,
                        campaign: &issued.campaign,
                        user_id: &ticket.holder.user_id,
                        bucket: Some(&ticket.bucket),
                        step: None,
                    };
                    self.push(EventType::CouponIssued, code, issued.at, data);
                }
            }
            AnyFact::Steps(steps) => self.steps(steps),
            AnyFact::Ordered(ordered) => {
                self.steps(&ordered.steps);
                for order in &ordered.orders {
                    let (kind, at, data) = order.event();
                    self.push(kind, &order.id, at, data);
                }
            }
            AnyFact::Refused(refused) => {
                for refusal in &refused.refusals {
                    let (holder, campaign) = (&refusal.ticket.holder, &refused.campaign);
                    let id = holder.claim_id(campaign).to_string();
                    let data =
                        json!({ "id": id, "campaign": campaign, "user_id": holder.user_id, "reason": refusal.reason });
                    self.push(EventType::ClaimRefused, &id, refused.at, data);
                }
            }
            AnyFact::Traded(traded) => {
                for (step, hold) in &traded.moves {
                    self.push((*step).into(), &hold.id, traded.at, HoldOut::from(hold.clone()));
                    if *step == Move::Offered {
                        self.push(EventType::WaitingListOffered, &hold.id, traded.at, HoldOut::from(hold.clone()));
                    }
                }
            }
            AnyFact::Listed(listed) => {
                let left = listed.left.iter().map(|user| (EventType::WaitingListLeft, user, None));
                let joined = listed.joined.iter().map(|new| (EventType::WaitingListJoined, &new.user_id, new.position));
                for (kind, user, position) in left.chain(joined) {
                    let data = json!({ "inventory": listed.inventory, "user_id": user, "position": position });
                    self.push(kind, &listed.inventory, listed.at, data);
                }
            }
            // Only replay needs the others.
            _ => {}
        }
    }
}

fn event_of(step: StepKind) -> Option<EventType> {
    Some(match step {
        StepKind::Issued => EventType::CouponIssued,
        StepKind::Locked => EventType::CouponLocked,
        StepKind::Released => EventType::CouponReleased,
        StepKind::Redeemed => EventType::CouponRedeemed,
        StepKind::Refunded => EventType::CouponRefunded,
        StepKind::Revoked => EventType::CouponRevoked,
        StepKind::Reinstated => EventType::CouponReinstated,
        StepKind::Extended => EventType::CouponExtended,
        // Their order or their import has the event.
        StepKind::PartlyRefunded | StepKind::Expired => return None,
    })
}

impl From<Move> for EventType {
    fn from(step: Move) -> Self {
        match step {
            Move::Held | Move::Offered => Self::HoldCreated,
            Move::Extended => Self::HoldExtended,
            Move::Sold | Move::Confirmed => Self::HoldConfirmed,
            Move::Released => Self::HoldReleased,
            Move::Expired => Self::HoldExpired,
            Move::Refunded | Move::PartlyRefunded => Self::HoldRefunded,
        }
    }
}

/// A fact's worth at a time, which bounds the memory that they take.
pub(super) fn events_of<'a>(
    entry: &Entry,
    source: &'a str,
) -> crate::Result<impl Iterator<Item = (Vec<Event>, AnyFact)> + use<'a>> {
    let mut of_entry = EntryEvents { source, entry: entry.id.simple().to_string(), count: 0, events: Vec::new() };
    Ok(entry.facts()?.into_iter().map(move |fact| {
        of_entry.fact(&fact);
        (std::mem::take(&mut of_entry.events), fact)
    }))
}
