//! Tells new tickets from those that Kafka delivers again.

use std::collections::HashSet;

use sqlx::PgConnection;

use crate::Result;
use crate::connect::postgres::sql;
use crate::gate::Ticket;
use crate::ids::UserId;

/// The tickets that are new to the ledger, each once and in order.
pub(crate) async fn new_to_ledger(
    connection: &mut PgConnection,
    epoch: i64,
    mut tickets: Vec<Ticket>,
) -> Result<Vec<Ticket>> {
    tickets.sort_unstable_by(|a, b| (a.sequence, &a.holder.user_id).cmp(&(b.sequence, &b.holder.user_id)));
    tickets.dedup_by(|a, b| (a.sequence, &a.holder.user_id) == (b.sequence, &b.holder.user_id));

    // A batch is a few unbroken runs of sequences, so this is a few index probes and not one a claim.
    let runs = tickets.chunk_by(|a, b| b.sequence.abs_diff(a.sequence) <= 1);
    let (firsts, lasts): (Vec<_>, Vec<_>) = runs.map(|run| (run[0].sequence, run[run.len() - 1].sequence)).collect();
    let known: Vec<(i64, UserId)> = sqlx::query_as(sql!(
        "SELECT known.* FROM unnest($2::bigint[], $3::bigint[]) AS run(first, last), LATERAL (
             (SELECT sequence, user_id FROM coupons WHERE epoch = $1 AND sequence BETWEEN first AND last
              ORDER BY sequence LIMIT last - first + 1)
             UNION ALL
             (SELECT sequence, user_id FROM refusals WHERE epoch = $1 AND sequence BETWEEN first AND last
              ORDER BY sequence)
         ) known"
    ))
    .bind(epoch)
    .bind(firsts)
    .bind(lasts)
    .fetch_all(connection)
    .await?;

    if !known.is_empty() {
        // A late copy of a claim must not bring back a user who was erased.
        let known: HashSet<_> =
            known.iter().map(|(sequence, user)| (*sequence, Some(user).filter(|user| !user.is_alias()))).collect();
        tickets.retain(|ticket| {
            [Some(&ticket.holder.user_id), None].iter().all(|user| !known.contains(&(ticket.sequence, *user)))
        });
    }
    Ok(tickets)
}
