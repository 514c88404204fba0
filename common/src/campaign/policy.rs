//! Who may claim, how many and when, as an operator has set it.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::access::Access;
use crate::text::{check_range, words};
use crate::time::{self, Time};
use crate::{Error, Result};

pub const MAX_QUANTITY: i64 = 1_000_000_000;
pub const MAX_PER_USER_LIMIT: i64 = 1_000_000;

words!(
    /// Whether each gateway may take a block of places from the gate, and admit from it by itself.
    #[derive(Default)]
    AdmissionMode { #[default] Central = "central", Leased = "leased" }
);
// One value in the ledger and in the facts. A new field needs a default, for those that were stored without it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Policy {
    pub access: Access,
    pub quantity: i64,
    pub per_user_limit: Option<i32>,
    pub admission: AdmissionMode,
    pub opens_at: Time,
    pub closes_at: Option<Time>,
}

impl Policy {
    pub(super) fn check(&self) -> Result<()> {
        check_range("quantity", self.quantity, 1..=MAX_QUANTITY)?;
        if let Some(limit) = self.per_user_limit {
            check_range("per_user_limit", limit.into(), 1..=MAX_PER_USER_LIMIT)?;
        }
        if self.admission == AdmissionMode::Leased && self.per_user_limit.is_some() {
            return Err(Error::Invalid(r#""admission":"leased" needs "per_user_limit":null"#.into()));
        }
        time::check_window(self.opens_at, "closes_at", self.closes_at)
    }
}
