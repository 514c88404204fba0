//! Checks queues, waiting lists and draws: that no place is given twice, and that counts and winners are their rows'.

use crate::Result;
use crate::connect::postgres::sql;
use crate::ledger::Ledger;

/// The paths of those that are wrong, such as `queues/concert`. One statement sees one instant, so there is no lag.
pub async fn audit(ledger: &Ledger, only: Option<String>) -> Result<Vec<String>> {
    let wrong = sqlx::query_scalar(sql!(
        r#"SELECT 'queues/' || id FROM queues WHERE $1::text IS NULL AND (
               SELECT count(*) <> count(DISTINCT arrival) OR min(arrival) < 1 OR max(arrival) > (cursor -> 'joined')::bigint
                   OR count(expires_at) > (cursor -> 'serving')::bigint
               FROM queue_entries WHERE queue = id)
           UNION ALL
           SELECT 'inventories/' || id || '/waiting-list' FROM inventories
           WHERE list IS NOT NULL AND coalesce($1 = 'inventories/' || id, true) AND (
               (SELECT count(position) <> count(DISTINCT position) FROM waiting WHERE inventory = id)
               OR EXISTS (
                   SELECT FROM (SELECT * FROM wishes WHERE inventory = id UNION ALL SELECT * FROM unmet_wishes WHERE inventory = id) both_sides
                   GROUP BY need, position, units, user_id HAVING count(*) <> 2))
           UNION ALL
           SELECT subject || '/draw' FROM draws, LATERAL (
               SELECT count(*) AS entered, count(*) FILTER (WHERE outcome = 'won') AS won, count(outcome) AS judged
               FROM draw_entries WHERE draw = draws.id
           ) counted
           WHERE subject = coalesce($1, subject) AND (entered <> entries
               OR (is_ranked AND entries <> (SELECT coalesce(sum(cardinality(draw_ranks.entries)), 0) FROM draw_ranks WHERE draw = id))
               OR (subject LIKE 'campaigns/%' AND (judged <> reached OR won <> (SELECT issued FROM campaigns WHERE id = substr(subject, 11)))))"#
    ));
    Ok(wrong.bind(only).fetch_all(ledger.pool()?).await?)
}
