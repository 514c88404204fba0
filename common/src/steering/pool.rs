//! Adds codes to a campaign's pool.

use futures_util::{Stream, stream};
use schemars::JsonSchema;
use serde::Serialize;
use sqlx::Executor;

use crate::campaign::{Campaign, Switch, store};
use crate::connect::postgres::sql;
use crate::coupon::pool::{self, Pooled, Unpooled};
use crate::draw::{Draw, DrawState, Subject};
use crate::event::EventType;
use crate::gate::Closed;
use crate::ids::{CampaignId, Code, RequestKey};
use crate::ledger::{Change, upload};
use crate::text::check_range;
use crate::{Error, Result, Stores, time};

/// Keeps the largest such fact well inside a Kafka record.
const CODES_PER_FACT: i64 = 10_000;
const MAX_GENERATED: i64 = 10_000_000;
const MAX_GENERATION_KEYS: usize = 32;

#[derive(Debug, Default, Clone, Copy, Serialize, JsonSchema)]
#[schemars(rename = "Imported")]
pub struct CodesAdded {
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
) -> Result<CodesAdded> {
    add(stores, id, batches, i64::MAX, RequestKey::default()).await
}

/// Draws `count` new ones. A repeat with the same `key` adds none.
pub async fn generate_codes(stores: &Stores, id: &CampaignId, count: i64, key: RequestKey) -> Result<CodesAdded> {
    check_range("generate", count, 1..=MAX_GENERATED)?;
    let campaign = store::get(&stores.ledger, id).await?;
    let answer = |added| CodesAdded { added, existing: count - added, repeated: 0 };
    if has_generated(&campaign, &key) {
        return Ok(answer(0));
    }
    let Campaign { codes, rules, .. } = campaign;
    codes.check(rules.pooled.unwrap_or(0) + count)?;
    // A few more, in place of those that are drawn twice or are taken.
    let (spare, batch) =
        (count / 100 + 10, |size| codes.generate().take(size as usize).map(|code| code.parse()).collect());
    let sizes =
        (0..count + spare).step_by(CODES_PER_FACT as usize).map(|first| CODES_PER_FACT.min(count + spare - first));
    Ok(answer(add(stores, id, stream::iter(sizes.map(batch)), count, key).await?.added))
}

async fn add(
    stores: &Stores,
    id: &CampaignId,
    batches: impl Stream<Item = Result<Vec<Code>>>,
    most: i64,
    key: RequestKey,
) -> Result<CodesAdded> {
    check_takes_codes(&store::get(&stores.ledger, id).await?)?;
    let mut change = stores.ledger.change().await?;
    let rows = upload::stage(&mut change, batches).await?;
    pool::lock_codes(&mut change).await?;
    let seen = store::find(&mut *change, id).await?.ok_or_else(|| store::not_found(id))?;
    if has_generated(&seen, &key) {
        return Ok(CodesAdded::default());
    }
    let freed = free_unissued(stores, &mut change).await?;
    let (mut counts, pooled) = add_new(&mut change, id, most).await?;
    counts.repeated = rows - counts.added - counts.existing;

    let mut campaign = store::lock(&mut change, id).await?;
    check_takes_codes(&campaign)?;
    if (campaign.rules.pooled, campaign.rules.created_at) != (seen.rules.pooled, seen.rules.created_at) {
        return Err(Error::NotReady("the pool was emptied meanwhile; send the codes again".into()));
    }
    for mut ended in freed.into_iter().filter(|ended| ended.id != *id) {
        ended.save(&mut change).await?;
    }
    if !key.is_empty() {
        let keys = campaign.generation_keys.get_or_insert_default();
        keys.drain(..keys.len().saturating_sub(MAX_GENERATION_KEYS - 1));
        keys.push(key);
    }
    let before = campaign.rules.stock();
    campaign.rules.pooled = Some(pooled);
    campaign.log(&mut change, EventType::CampaignUpdated).await?;
    super::put_stock_in_force(stores, change, before, campaign).await?;
    Ok(counts)
}

fn has_generated(campaign: &Campaign, key: &RequestKey) -> bool {
    campaign.generation_keys.iter().flatten().any(|earlier| earlier == key)
}

fn check_takes_codes(Campaign { id, rules, .. }: &Campaign) -> Result<()> {
    match rules.pooled {
        None => Err(Error::Conflict(format!(r#"`{id}` was not created with "codes":{{"source":"pool"}} or "bearer""#))),
        _ if rules.switch >= Switch::Closed => Err(Error::Conflict(format!("the campaign `{id}` is {}", rules.switch))),
        _ => Ok(()),
    }
}

macro_rules! is_uploaded {
    () => {
        "upper(code) IN (SELECT upper(value) FROM upload)"
    };
}

/// Takes the uploaded codes out of the pools that will not issue them. Returns those campaigns, locked and yet to be saved.
async fn free_unissued(stores: &Stores, change: &mut Change) -> Result<Vec<Campaign>> {
    let has_ended = |campaign: &Campaign| campaign.rules.has_ended(time::now());
    let mut freed = Vec::new();
    for Campaign { id, .. } in store::with_codes_left(change).await?.into_iter().filter(has_ended) {
        let overlaps = sqlx::query(sql!("SELECT FROM pool_codes WHERE campaign = $1 AND ", is_uploaded!(), " LIMIT 1"));
        if overlaps.bind(&id).fetch_optional(&mut **change).await?.is_none() {
            continue;
        }
        // A later valid_until may have brought it back.
        let Some(mut campaign) = store::lock_all(change, &[&id]).await?.pop().filter(has_ended) else { continue };
        let spare = sqlx::query(sql!(
            "DECLARE uploaded CURSOR FOR SELECT upper(code) FROM pool_codes
             WHERE campaign = $1 AND position > $2 AND ",
            is_uploaded!(),
            " AND NOT (",
            pool::is_issued!(),
            ")"
        ));
        spare.bind(&id).bind(codes_owed(stores, &campaign).await?).persistent(false).execute(&mut **change).await?;
        while let Some(codes) = upload::fetch(change, CODES_PER_FACT).await? {
            change.record(&Unpooled(codes)).await?;
        }
        change.execute("CLOSE uploaded").await?;
        campaign.rules.pooled = Some(pool::close_gaps(change, &id).await?);
        freed.push(campaign);
    }
    Ok(freed)
}

/// How far an ended campaign's pool may yet be used: a closed one still owes its accepted claims their codes.
async fn codes_owed(stores: &Stores, Campaign { id, rules, terms, progress, .. }: &Campaign) -> Result<i64> {
    // Closing a draw only stops its entries.
    if rules.policy.is_draw()
        && rules.switch != Switch::Cancelled
        && terms.deadline().is_none_or(|end| time::now() < end)
    {
        let draw = Draw::of(stores.ledger.pool()?, &Subject::Campaign(id.clone())).await?;
        return Ok(if draw.state == DrawState::Done { 0 } else { i64::MAX });
    }
    if rules.switch == Switch::Cancelled || rules.archived {
        return Ok(0);
    }
    stores.gates.update(id, rules).await?;
    let gate = stores.gates.current(id, rules.epoch).await.ok_or_else(|| Closed::Missing.error(id))?;
    Ok(if rules.has_ended(gate.now) { progress.issued.max(gate.admitted + gate.leased) } else { i64::MAX })
}

/// Also returns the size of the pool.
async fn add_new(change: &mut Change, id: &CampaignId, most: i64) -> Result<(CodesAdded, i64)> {
    let before = pool::size(change, id).await?;
    change
        .execute(concat!(
            "DECLARE uploaded CURSOR FOR
             SELECT CASE WHEN pooled.code IS NULL AND issued.code IS NULL AND folded NOT IN ",
            pool::shared_codes!(),
            " THEN first.code END
             FROM (SELECT DISTINCT ON (2) value AS code, upper(value) AS folded FROM upload ORDER BY 2, ctid) first
             LEFT JOIN pool_codes pooled ON upper(pooled.code) = folded
             LEFT JOIN coupons issued ON upper(issued.code) = folded",
        ))
        .await?;

    let mut counts = CodesAdded::default();
    while let Some(fetched) = upload::fetch::<Option<String>>(change, CODES_PER_FACT).await? {
        let distinct = fetched.len() as i64;
        let codes: Vec<_> = fetched.into_iter().flatten().take((most - counts.added) as usize).collect();
        let new = codes.len() as i64;
        if new > 0 {
            change.record(&Pooled { campaign: id.clone(), before: before + counts.added, codes }).await?;
        }
        counts.added += new;
        counts.existing += distinct - new;
    }
    change.execute("CLOSE uploaded").await?;
    Ok((counts, before + counts.added))
}
