//! The ledger as it stood at one moment, in the facts topic.
//!
//! It is a backup: the rows of each table in `COPY`'s text format, the outbox among them. So replay goes on from it
//! as from any other. A later release may add columns with defaults, and must convert for any other change.

mod load;
mod write;

use std::collections::HashMap;

use serde::{Deserialize, Serialize};
use sqlx::PgConnection;
use uuid::Uuid;

pub(super) use self::load::load;
pub(super) use self::write::write;
use crate::Result;
use crate::connect::postgres::sql;
use crate::ledger::record::SnapshotPiece;

/// In the order in which they can be loaded, each with the columns that are left out.
const TABLES: [(&str, &[&str]); 34] = [
    ("api_keys", &[]),
    ("blocked_users", &[]),
    // Loading the coupons counts them again.
    ("campaigns", &["issued", "changed_at", "rebuilding_until"]),
    ("deleted_campaigns", &[]),
    ("epochs", &[]),
    ("coupons", &[]),
    ("refusals", &[]),
    ("coupon_steps", &[]),
    ("orders", &[]),
    ("spending", &[]),
    ("lock_ends", &[]),
    ("balances", &[]),
    ("pool_codes", &[]),
    ("inventories", &[]),
    ("items", &[]),
    ("holds", &[]),
    ("seats", &[]),
    ("waiting", &[]),
    ("wishes", &[]),
    ("draws", &[]),
    ("draw_entries", &[]),
    ("draw_ranks", &[]),
    ("queues", &[]),
    ("queue_entries", &[]),
    ("audiences", &[]),
    ("grants", &["taken_until"]),
    ("grant_pages", &[]),
    ("imports", &[]),
    ("import_pages", &[]),
    ("changes", &[]),
    ("erasures", &[]),
    ("dead_letters", &[]),
    ("offsets", &[]),
    ("outbox", &["id", "position", "queued_at"]),
];

/// Loading the coupons fills them.
const DERIVED_TABLES: [&str; 2] = ["buckets", "issuing"];

/// What a piece holds.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Content {
    /// The rows of this table follow.
    Table { name: String, columns: Vec<String> },
    /// It may end inside a row.
    Rows(String),
    /// Webhooks stay out of Kafka, but a backup must not bring back any but these.
    End { webhooks: Vec<Uuid> },
}

/// A snapshot whose pieces are all there.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) struct Snapshot {
    id: Uuid,
    pub position: i64,
}

/// Follows the pieces of all snapshots through a reading of the topic.
#[derive(Default)]
pub(super) struct Finder {
    next_pieces: HashMap<Uuid, usize>,
    pub whole: Vec<Snapshot>,
}

impl Finder {
    /// Returns whether it is the next of its snapshot.
    pub fn note(&mut self, &SnapshotPiece { of, position, number, is_last, .. }: &SnapshotPiece) -> bool {
        let next = self.next_pieces.entry(of).or_default();
        let is_next = *next == number;
        *next += usize::from(is_next);
        self.whole.extend((is_next && is_last).then_some(Snapshot { id: of, position }));
        is_next
    }
}

/// The names as SQL must spell them.
async fn column_list(connection: &mut PgConnection, columns: &[String]) -> Result<String> {
    let list = sqlx::query_scalar(sql!(
        "SELECT string_agg(quote_ident(name), ', ' ORDER BY place) FROM unnest($1::text[]) WITH ORDINALITY c(name, place)"
    ));
    Ok(list.bind(columns).fetch_one(connection).await?)
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    #[test]
    fn every_table_is_in_a_snapshot_or_is_known_to_hold_no_facts() {
        let migrator = sqlx::migrate!("./migrations");
        let lines = migrator.iter().flat_map(|migration| migration.sql.as_str().lines());
        let tables: BTreeSet<_> =
            lines.filter_map(|line| line.strip_prefix("CREATE TABLE ")?.split(' ').next()).collect();

        let no_facts =
            ["ledger", "revision", "heartbeat", "webhooks", "deliveries"].into_iter().chain(super::DERIVED_TABLES);
        assert_eq!(tables, super::TABLES.iter().map(|(name, _)| *name).chain(no_facts).collect());
    }
}
