//! Streams the tables into the facts topic from one transaction, which blocks no writer.

use futures_util::TryStreamExt;
use sqlx::PgConnection;
use uuid::Uuid;

use super::{Content, Snapshot, TABLES, column_list};
use crate::connect::kafka::{Kafka, Topic};
use crate::connect::postgres::sql;
use crate::ledger::outbox::Bookmark;
use crate::ledger::record::SnapshotPiece;
use crate::ledger::{Ledger, relay};
use crate::{Error, Result};

/// Escaped, even one of control characters fits Kafka's default limit.
const PIECE_BYTES: usize = 128 << 10;
/// A process that starts reads the topic from the ledger's bookmark, so that must not fall far behind.
const PIECES_PER_BOOKMARK: usize = 64;

struct Pieces<'a, F> {
    ledger: &'a Ledger,
    kafka: &'a Kafka,
    term: i64,
    snapshot: Snapshot,
    count: usize,
    on_bytes: F,
}

/// `moment` is a transaction that sees one moment throughout.
pub async fn write(
    ledger: &Ledger,
    kafka: &Kafka,
    moment: &mut PgConnection,
    term: i64,
    on_bytes: impl Fn(u64),
) -> Result<Snapshot> {
    let snapshot = Snapshot { id: Uuid::new_v4(), position: Bookmark::read(moment).await?.published() };
    let mut pieces = Pieces { ledger, kafka, term, snapshot, count: 0, on_bytes };
    for (name, left_out) in TABLES {
        let columns = sqlx::query_scalar(sql!(
            "SELECT attname::text FROM pg_attribute
             WHERE attrelid = $1::text::regclass AND attnum > 0 AND NOT attisdropped AND attgenerated = ''
                 AND attname <> ALL($2)
             ORDER BY attnum"
        ));
        let columns: Vec<String> = columns.bind(name).bind(left_out).fetch_all(&mut *moment).await?;
        let (list, order) = (column_list(moment, &columns).await?, if name == "outbox" { "ORDER BY id" } else { "" });
        pieces.publish(Content::Table { name: name.into(), columns }).await?;

        let mut rows = moment.copy_out_raw(&format!("COPY (SELECT {list} FROM {name} {order}) TO STDOUT")).await?;
        let mut text = String::new();
        while let Some(row) = rows.try_next().await? {
            text += str::from_utf8(&row).map_err(|_| Error::Unreadable(format!("a row of `{name}` is not UTF-8")))?;
            while text.len() >= PIECE_BYTES {
                let rest = text.split_off(text.floor_char_boundary(PIECE_BYTES));
                pieces.publish(Content::Rows(std::mem::replace(&mut text, rest))).await?;
            }
        }
        if !text.is_empty() {
            pieces.publish(Content::Rows(text)).await?;
        }
    }
    let webhooks = sqlx::query_scalar(sql!("SELECT id FROM webhooks")).fetch_all(moment).await?;
    pieces.publish(Content::End { webhooks }).await?;
    Ok(snapshot)
}

impl<F: Fn(u64)> Pieces<'_, F> {
    async fn publish(&mut self, content: Content) -> Result<()> {
        let (Snapshot { id, position }, is_last) = (self.snapshot, matches!(content, Content::End { .. }));
        let content = serde_json::value::to_raw_value(&content).expect("it has only text");
        let record = SnapshotPiece { of: id, position, number: self.count, is_last, content }.encode(self.term);
        self.kafka.publish(Topic::Facts, "", record.as_bytes()).await?;
        (self.on_bytes)(record.len() as u64);
        self.count += 1;
        if self.count.is_multiple_of(PIECES_PER_BOOKMARK) {
            relay::move_bookmark(self.ledger).await?;
        }
        Ok(())
    }
}
