//! What other systems are told.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use sqlx::PgConnection;

use crate::Result;
use crate::ledger::{Change, Fact};
use crate::text::words;
use crate::time::{self, Time};

words!(EventType {
    CampaignCreated = "campaign.created",
    CampaignUpdated = "campaign.updated",
    CampaignPaused = "campaign.paused",
    CampaignResumed = "campaign.resumed",
    CampaignClosed = "campaign.closed",
    CampaignCancelled = "campaign.cancelled",
    CampaignDeleted = "campaign.deleted",
    ClaimRefused = "claim.refused",
    CouponIssued = "coupon.issued",
    CouponLocked = "coupon.locked",
    CouponReleased = "coupon.released",
    CouponRedeemed = "coupon.redeemed",
    CouponRefunded = "coupon.refunded",
    CouponRevoked = "coupon.revoked",
    CouponExtended = "coupon.extended",
    CouponReinstated = "coupon.reinstated",
    OrderLocked = "order.locked",
    OrderReleased = "order.released",
    OrderRedeemed = "order.redeemed",
    OrderRefunded = "order.refunded",
    ImportCompleted = "import.completed",
    GrantCreated = "grant.created",
    GrantCompleted = "grant.completed",
    GrantCancelled = "grant.cancelled",
    HoldCreated = "hold.created",
    HoldExtended = "hold.extended",
    HoldConfirmed = "hold.confirmed",
    HoldReleased = "hold.released",
    HoldExpired = "hold.expired",
    HoldRefunded = "hold.refunded",
    InventoryCreated = "inventory.created",
    InventoryUpdated = "inventory.updated",
    InventoryPaused = "inventory.paused",
    InventoryResumed = "inventory.resumed",
    InventoryRestocked = "inventory.restocked",
    WaitingListJoined = "waiting_list.joined",
    WaitingListOffered = "waiting_list.offered",
    WaitingListLeft = "waiting_list.left",
    DrawClosed = "draw.closed",
    DrawCompleted = "draw.completed",
    QueueCreated = "queue.created",
    QueueUpdated = "queue.updated",
    QueuePaused = "queue.paused",
    QueueResumed = "queue.resumed",
});

/// An event that cannot be told from the other facts of its transaction.
#[derive(Debug, Serialize, Deserialize)]
pub struct Notice {
    pub kind: EventType,
    pub subject: String,
    pub at: Time,
    pub data: Value,
}

pub struct Event {
    /// The same whenever this event is sent again, also after a replay.
    pub id: String,
    pub kind: EventType,
    pub subject: String,
    pub json: String,
}

impl Fact for Notice {
    const KIND: &str = "notice";

    async fn apply(&self, _: &mut PgConnection) -> Result<()> {
        Ok(())
    }
}

pub(crate) async fn announce(change: &mut Change, kind: EventType, subject: &str, data: Value) -> Result<()> {
    change.record(&Notice { kind, subject: subject.into(), at: time::now(), data }).await
}
