//! One entry in a coupon's history.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::campaign::terms::Currency;
use crate::ids::OrderId;
use crate::text::words;
use crate::time::Time;

words!(StepKind {
    Issued = "issued",
    Locked = "locked",
    Released = "released",
    Redeemed = "redeemed",
    Refunded = "refunded",
    // Some of its order's units came back, and it stays redeemed.
    PartlyRefunded = "partly_refunded",
    Revoked = "revoked",
    Reinstated = "reinstated",
    Extended = "extended",
    // By an import.
    Expired = "expired",
});

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Step {
    pub action: StepKind,
    pub at: Time,
    /// `admin`, a key's id, or `firstcome`. To a user's token, every key is `shop`.
    pub by: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub order_id: Option<OrderId>,
    /// The order's, if that has lines.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub version: Option<i64>,
    #[serde(flatten)]
    pub price: Option<Price>,
    /// The part of the discount that a refund of such an order took back.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub returned: Option<i64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub locked_until: Option<Time>,
    /// The expiry that it set.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub expires_at: Option<Time>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
}

impl Step {
    pub fn new(action: StepKind, at: Time, by: &str) -> Self {
        Self {
            action,
            at,
            by: by.into(),
            order_id: None,
            version: None,
            price: None,
            returned: None,
            locked_until: None,
            expires_at: None,
            reason: None,
        }
    }

    /// Whether it says how the coupon stands. The others leave a lock or a redemption as it is.
    pub(super) fn sets_state(&self) -> bool {
        !matches!(self.action, StepKind::Extended | StepKind::PartlyRefunded)
    }

    /// The coupons and the discount that it takes or, for a refund, gives back.
    pub(super) fn spends(&self) -> Option<(i64, i64, &Currency)> {
        let Price { discount, currency, .. } = self.price.as_ref()?;
        Some(match self.action {
            StepKind::Locked | StepKind::Redeemed => (1, *discount, currency),
            kind => (-i64::from(kind == StepKind::Refunded), -self.returned.unwrap_or(*discount), currency),
        })
    }

    /// Without the operator's key and note.
    pub fn for_user(self) -> Self {
        Self { by: "shop".into(), reason: None, ..self }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Price {
    pub amount: i64,
    pub currency: Currency,
    pub discount: i64,
    pub payable: i64,
}
