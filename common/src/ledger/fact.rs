//! A change to the ledger, as a value that can be applied again.
//!
//! A fact is applied and queued in one transaction ([`super::Change`]), carried to the facts topic by
//! [`super::relay`], and applied once more by a replay after a restore.

use serde::Serialize;
use sqlx::PgConnection;

use crate::Result;

/// Each kind is also listed in `facts.rs`, with an example in `tests/facts.jsonl`.
/// Once released, its JSON must stay readable for good.
pub(crate) trait Fact: Serialize {
    /// Its name in the facts topic.
    const KIND: &str;

    async fn apply(&self, connection: &mut PgConnection) -> Result<()>;
}
