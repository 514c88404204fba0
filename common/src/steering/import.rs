//! Adds codes to a campaign's pool.

use futures_util::Stream;
use schemars::JsonSchema;
use serde::Serialize;
use sqlx::Executor;

use crate::campaign::{Campaign, Switch, store};
use crate::connect::postgres::sql;
use crate::coupon::pool::{Pooled, Unpooled};
use crate::gate::Closed;
use crate::ids::{CampaignId, Code};
use crate::ledger::{Change, upload};
use crate::{Error, Result, Stores, time};

/// Keeps the largest such fact well inside a Kafka record.
const CODES_PER_FACT: i64 = 10_000;

#[derive(Debug, Default, Clone, Copy, Serialize, JsonSchema)]
pub struct Imported {
    pub added: i64,
    /// Already a coupon, or in a pool: this campaign's, or that of another which has not ended.
    pub existing: i64,
    /// Rows that repeat an earlier row of the same file.
    pub repeated: i64,
}

/// Adds all of the codes or, after any error, none. PostgreSQL sorts out the repeats, so memory stays flat.
pub async fn import_codes(
    stores: &Stores,
    id: &CampaignId,
    batches: impl Stream<Item = Result<Vec<Code>>>,
) -> Result<Imported> {
    check_takes_codes(&store::get(&stores.ledger, id).await?)?;
    let mut change = stores.ledger.change().await?;
    let rows = upload::stage(&mut change, batches).await?;
    // One import at a time, or two could each take a code for new.
    change
        .execute("SET LOCAL lock_timeout = 0; SELECT pg_advisory_xact_lock('pool_codes'::regclass::oid::bigint)")
        .await?;
    free_unissued(stores, &mut change).await?;
    let (mut imported, pooled) = add_new(&mut change, id).await?;
    imported.repeated = rows - imported.added - imported.existing;
    let mut campaign = store::lock(&mut change, id).await?;
    check_takes_codes(&campaign)?;
    let before = campaign.rules.stock();
    campaign.rules.pooled = Some(pooled);
    super::put_stock_in_force(stores, change, before, campaign).await?;
    Ok(imported)
}

fn check_takes_codes(Campaign { id, rules, .. }: &Campaign) -> Result<()> {
    match rules.pooled {
        None => Err(Error::Conflict(format!(r#"`{id}` was not created with "codes":{{"source":"pool"}}"#))),
        _ if rules.switch >= Switch::Closed => Err(Error::Conflict(format!("the campaign `{id}` is {}", rules.switch))),
        _ => Ok(()),
    }
}

/// Takes the uploaded codes out of the pools that will never issue them.
async fn free_unissued(stores: &Stores, change: &mut Change) -> Result<()> {
    let (mut ended, mut needed) = (Vec::new(), Vec::new());
    let with_codes = store::with_codes_left(change).await?;
    for campaign in with_codes.into_iter().filter(|campaign| campaign.rules.has_ended_for_good(time::now())) {
        needed.push(codes_needed(stores, &campaign).await?);
        ended.push(campaign.id);
    }
    if ended.is_empty() {
        return Ok(());
    }
    let spare = sqlx::query(sql!(
        "DECLARE uploaded CURSOR FOR
         SELECT upper(code) FROM pool_codes JOIN unnest($1::text[], $2::bigint[]) ended(id, needed) ON campaign = id
         WHERE position > needed AND upper(code) IN (SELECT upper(value) FROM upload)"
    ));
    spare.bind(ended).bind(needed).persistent(false).execute(&mut **change).await?;
    while let Some(codes) = upload::fetch(change, CODES_PER_FACT).await? {
        change.record(&Unpooled(codes)).await?;
    }
    Ok(change.execute("CLOSE uploaded").await.map(drop)?)
}

/// How far an ended campaign's pool may yet be used: a closed one still owes its accepted claims their codes.
async fn codes_needed(stores: &Stores, Campaign { id, rules, progress, .. }: &Campaign) -> Result<i64> {
    if rules.switch == Switch::Cancelled || rules.archived {
        return Ok(progress.issued);
    }
    stores.gates.update(id, rules).await?;
    let gate = stores.gates.current(id, rules.epoch).await.ok_or_else(|| Closed::Missing.error(id))?;
    Ok(if rules.has_ended_for_good(gate.now) { progress.issued.max(gate.admitted + gate.leased) } else { i64::MAX })
}

/// Also returns the size of the pool.
async fn add_new(change: &mut Change, id: &CampaignId) -> Result<(Imported, i64)> {
    let size =
        sqlx::query_scalar(sql!("SELECT coalesce(max(position), 0) FROM pool_codes WHERE campaign = $1")).bind(id);
    let before: i64 = size.fetch_one(&mut **change).await?;
    change
        .execute(
            "DECLARE uploaded CURSOR FOR
             SELECT CASE WHEN pooled.code IS NULL AND issued.code IS NULL THEN first.code END
             FROM (SELECT DISTINCT ON (2) value AS code, upper(value) AS folded FROM upload ORDER BY 2, ctid) first
             LEFT JOIN pool_codes pooled ON upper(pooled.code) = folded
             LEFT JOIN coupons issued ON upper(issued.code) = folded",
        )
        .await?;

    let mut imported = Imported::default();
    while let Some(fetched) = upload::fetch::<Option<String>>(change, CODES_PER_FACT).await? {
        let distinct = fetched.len() as i64;
        let codes: Vec<_> = fetched.into_iter().flatten().collect();
        let new = codes.len() as i64;
        if new > 0 {
            change.record(&Pooled { campaign: id.clone(), before: before + imported.added, codes }).await?;
        }
        imported.added += new;
        imported.existing += distinct - new;
    }
    change.execute("CLOSE uploaded").await?;
    Ok((imported, before + imported.added))
}
