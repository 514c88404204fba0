//! Replaces the ledger's tables with a snapshot's.

use std::collections::VecDeque;

use sqlx::{AssertSqlSafe, Executor, PgConnection};

use super::{Content, DERIVED_TABLES, Finder, Snapshot, TABLES, column_list};
use crate::connect::postgres::sql;
use crate::ledger::record::{FactReader, SnapshotPiece};
use crate::{Error, Result};

/// In the caller's transaction, so that it is all or nothing.
pub async fn load(
    transaction: &mut PgConnection,
    reader: FactReader,
    snapshot: Snapshot,
    on_records: impl Fn(u64),
) -> Result<()> {
    let mut contents = Contents { reader, snapshot, finder: Finder::default(), read: VecDeque::new(), on_records };
    let tables = [&DERIVED_TABLES[..], &TABLES.map(|(name, _)| name)].concat();
    transaction.execute(AssertSqlSafe(format!("TRUNCATE {}", tables.join(", ")))).await?;
    let mut content = contents.next().await?;
    while let Content::Table { name, columns } = &content {
        if !TABLES.iter().any(|(known, _)| known == name) {
            return Err(Error::Unreadable(format!("a snapshot has the table `{name}` of a newer release: upgrade")));
        }
        let statement = format!("COPY {name} ({}) FROM STDIN", column_list(transaction, columns).await?);
        let mut copy = transaction.copy_in_raw(&statement).await?;
        content = loop {
            match contents.next().await? {
                Content::Rows(rows) => drop(copy.send(rows.as_bytes()).await?),
                other => break other,
            }
        };
        copy.finish().await?;
    }
    let Content::End { webhooks } = content else { return Err(damaged()) };
    let finish = sqlx::query(sql!(
        "WITH deleted AS (DELETE FROM webhooks WHERE id <> ALL($2)),
         -- A snapshot does not tell who was erased since the backup.
         forgotten AS (
             DELETE FROM deliveries WHERE webhook = ANY($2) AND payload::json #>> '{data,user_id}' IS NOT NULL
                 AND queued_at < (SELECT max(at) FROM changes WHERE action = 'user.erased')
         )
         UPDATE ledger SET last_position = $1"
    ));
    Ok(finish.bind(snapshot.position).bind(webhooks).execute(transaction).await.map(drop)?)
}

struct Contents<F> {
    reader: FactReader,
    snapshot: Snapshot,
    finder: Finder,
    read: VecDeque<SnapshotPiece>,
    on_records: F,
}

impl<F: Fn(u64)> Contents<F> {
    async fn next(&mut self) -> Result<Content> {
        loop {
            if let Some(piece) = self.read.pop_front() {
                return serde_json::from_str(piece.content.get()).map_err(|_| damaged());
            }
            let stretch = self.reader.next().await?.ok_or_else(damaged)?;
            (self.on_records)(stretch.records as u64);
            let is_next = |piece: &SnapshotPiece| piece.of == self.snapshot.id && self.finder.note(piece);
            self.read.extend(stretch.snapshots.into_iter().filter(is_next));
        }
    }
}

fn damaged() -> Error {
    Error::Unreadable("the snapshot is damaged, or was cut while it was read; run the command again".into())
}
