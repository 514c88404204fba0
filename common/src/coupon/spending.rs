//! Counts steps into the tables that budgets and reports are read from.

use std::collections::{HashMap, HashSet};

use chrono::TimeDelta;
use sqlx::PgConnection;

use super::step::StepKind;
use super::steps::Stepped;
use crate::Result;
use crate::connect::postgres::sql;

/// For readers whose clock is a moment behind.
const LAPSED_LOCKS_KEPT: TimeDelta = TimeDelta::seconds(1);

/// Comes before the steps are stored, as it reads the locks that they end.
pub(super) async fn count(connection: &mut PgConnection, steps: &[Stepped]) -> Result<()> {
    let setting_state = || steps.iter().filter(|new| new.step.sets_state());
    let last: HashMap<_, _> = setting_state().map(|new| (&new.code, new.number)).collect();
    let stands = |new: &&Stepped| new.step.action != StepKind::Locked || last[&new.code] == new.number;
    let spent = steps.iter().filter(stands).filter_map(|Stepped { campaign, step, .. }| {
        let (coupons, discount, currency) = step.spends()?;
        Some((campaign, currency, step.at, step.locked_until, coupons, discount))
    });
    let (campaigns, currencies, times, ends, coupons, discounts): (Vec<_>, Vec<_>, Vec<_>, Vec<_>, Vec<_>, Vec<_>) =
        spent.collect();
    let maybe_locked = setting_state().filter(|new| new.number > 1).map(|new| new.code.to_ascii_uppercase());

    // By the steps' own time, so that a replay does the same.
    let lapsed_by = steps.iter().map(|new| new.step.at - LAPSED_LOCKS_KEPT).min();
    let touched = HashSet::<_>::from_iter(steps.iter().map(|new| &new.campaign));

    let count = sqlx::query(COUNT).bind(campaigns).bind(currencies).bind(times).bind(ends).bind(coupons);
    let count = count.bind(discounts).bind(Vec::from_iter(maybe_locked)).bind(Vec::from_iter(touched)).bind(lapsed_by);
    Ok(count.execute(connection).await.map(drop)?)
}

const COUNT: &str = sql!(
    r#"WITH new AS (
           SELECT campaign COLLATE "C", currency COLLATE "C", at, until, coupons, discount
           FROM unnest($1::text[], $2::text[], $3::timestamptz[], $4::timestamptz[], $5::bigint[], $6::bigint[])
               AS given(campaign, currency, at, until, coupons, discount)
       ), spent AS (
           SELECT campaign, currency, quarter_of(at), count(*) FILTER (WHERE coupons > 0) AS redeemed,
                  count(*) FILTER (WHERE coupons < 0) AS refunded, sum(discount) AS discount
           FROM new WHERE until IS NULL GROUP BY 1, 2, 3
       ), locks AS (
           SELECT campaign, until AS at, currency, sum(coupons) AS coupons, sum(discount) AS discount FROM (
               SELECT campaign, until, currency, coupons, discount FROM new
               UNION ALL
               SELECT campaign, (last_step ->> 'locked_until')::timestamptz, last_step ->> 'currency',
                      -1, -(last_step ->> 'discount')::bigint
               FROM coupons WHERE upper(code) = ANY($7)
           ) begun_and_ended WHERE until >= $9 GROUP BY 1, 2, 3
       ), lapsed AS (
           DELETE FROM lock_ends WHERE campaign = ANY($8) AND at < $9 RETURNING *
       ), emptied AS (
           DELETE FROM lock_ends old USING locks
           WHERE (old.campaign, old.at, old.currency, -old.coupons, -old.discount)
               = (locks.campaign, locks.at, locks.currency, locks.coupons, locks.discount)
           RETURNING locks.*
       ), by_end AS (
           INSERT INTO lock_ends AS old TABLE locks EXCEPT TABLE emptied
           ON CONFLICT (campaign, at, currency) DO UPDATE
           SET coupons = old.coupons + excluded.coupons, discount = old.discount + excluded.discount
       ), by_quarter AS (
           INSERT INTO spending AS old TABLE spent
           ON CONFLICT (campaign, currency, quarter) DO UPDATE SET redeemed = old.redeemed + excluded.redeemed,
               refunded = old.refunded + excluded.refunded, discount = old.discount + excluded.discount
       )
       INSERT INTO balances AS old
       SELECT campaign, currency, sum(redeemed), sum(discount), sum(locked), sum(locked_discount) FROM (
           SELECT campaign, currency, redeemed - refunded, discount, 0, 0 FROM spent
           UNION ALL SELECT campaign, currency, 0, 0, coupons, discount FROM locks
           UNION ALL SELECT campaign, currency, 0, 0, -coupons, -discount FROM lapsed
       ) changes(campaign, currency, redeemed, discount, locked, locked_discount) GROUP BY 1, 2
       ON CONFLICT (campaign, currency) DO UPDATE
       SET redeemed = old.redeemed + excluded.redeemed, discount = old.discount + excluded.discount,
           locked = old.locked + excluded.locked, locked_discount = old.locked_discount + excluded.locked_discount"#
);
