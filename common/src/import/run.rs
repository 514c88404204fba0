//! Takes a file into the ledger. PostgreSQL sorts and compares it, so memory stays flat.

use futures_util::Stream;

use super::coupons::{ImportedCoupon, ImportedCoupons, ImportedSteps};
use super::results::{CodesByReason, ImportReason, ResultPage};
use super::stage::{refuse_contradictions, stage};
use super::{Import, Row};
use crate::campaign::codes::Source;
use crate::campaign::{Campaign, Switch, store};
use crate::changes;
use crate::connect::postgres::sql;
use crate::coupon::by_user::from_coupons_of;
use crate::coupon::histories::{Histories, Signature};
use crate::coupon::life::Action;
use crate::coupon::pool;
use crate::coupon::step::{Step, StepKind};
use crate::coupon::steps::{STEPS_PER_FACT, Stepped, Steps};
use crate::event::{self, EventType};
use crate::ids::{CampaignId, Code, ImportId, UserId};
use crate::ledger::{Change, Ledger, Rejection, upload};
use crate::time::{self, Time};
use crate::{Error, Result};

/// Keeps the largest such fact near the size of a Kafka record.
const ROWS_PER_PAGE: i64 = 4000;

#[derive(Clone, Copy, PartialEq)]
pub enum Mode {
    Store,
    DryRun,
}

/// A row of the file, with what the ledger has to say of it. `Ended` is yet to be decided.
#[derive(sqlx::FromRow)]
struct Judged {
    value: Code,
    user_id: UserId,
    issued_at: Option<Time>,
    expires_at: Option<Time>,
    state: StepKind,
    reason: ImportReason,
    /// How many coupons of the campaign its user had.
    had: i64,
}

struct Run {
    change: Change,
    campaign: Campaign,
    import: Import,
    by: String,
    mode: Mode,
    /// The last user to get a coupon, and how many that one has.
    last_user: Option<(UserId, i64)>,
}

pub struct Report {
    pub import: Import,
    pub is_repeat: bool,
    /// How many coupons the campaign's quantity had room for. If the import adds more, nothing was stored.
    pub room: i64,
}

/// `by` is for the coupons' histories.
pub async fn run(
    ledger: &Ledger,
    (campaign, id): (&CampaignId, &ImportId),
    rows: impl Stream<Item = Result<Vec<Row>>>,
    (mode, by): (Mode, String),
) -> Result<Report> {
    check_takes_imports(&store::get(ledger, campaign).await?)?;
    let mut change = ledger.change().await?;
    let digest = stage(&mut change, rows).await?;
    pool::lock_codes(&mut change).await?;
    let campaign = store::lock(&mut change, campaign).await?;
    let room = campaign.rules.policy.quantity - campaign.progress.issued;
    match super::find(&mut *change, &campaign.id, id).await? {
        Some(earlier) if earlier.digest == digest => return Ok(Report { import: earlier, is_repeat: true, room }),
        Some(_) => {
            return Err(Error::Conflict(format!("an import `{id}` exists, of other rows; give this one a new id")));
        }
        None if campaign.rules.switch >= Switch::Closed => {
            return Err(Error::Conflict(format!("the campaign `{}` is {}", campaign.id, campaign.rules.switch)));
        }
        None => check_takes_imports(&campaign)?,
    }
    refuse_contradictions(&mut change).await?;

    let (reasons, created_at) = (Default::default(), time::now());
    let import = Import { campaign: campaign.id.clone(), id: id.clone(), digest, reasons, created_at };
    let mut run = Run { change, campaign, import, by, mode, last_user: None };
    run.go_through(room).await.map_err(|error| match Rejection::of(error) {
        Ok(rejection) => {
            Error::Conflict(format!("the database refused a row, so nothing was stored: {}", rejection.message))
        }
        Err(trouble) => trouble,
    })?;
    let Run { mut change, import, mode, .. } = run;
    if mode == Mode::Store {
        change.record(&import).await?;
        let (Import { id, campaign, .. }, [imported, skipped]) = (&import, import.counts());
        let data = serde_json::json!({
            "id": id, "campaign": campaign, "total": imported + skipped, "imported": imported, "skipped": skipped,
        });
        changes::log(&mut change, EventType::ImportCompleted.as_str(), id, serde_json::Value::Null, data.clone())
            .await?;
        event::announce(&mut change, EventType::ImportCompleted, id, data).await?;
        change.commit().await?;
    }
    Ok(Report { import, is_repeat: false, room })
}

fn check_takes_imports(Campaign { id, codes, .. }: &Campaign) -> Result<()> {
    let other = || Error::Conflict(format!(r#"`{id}` was not created with "codes":{{"source":"import"}}"#));
    (codes.source == Source::Import).then_some(()).ok_or_else(other)
}

impl Run {
    /// New coupons come by user, which gives their slots. Those to end come last and by code, as checkout locks them.
    async fn go_through(&mut self, room: i64) -> Result<()> {
        let judge = sqlx::query(sql!(
            r#"DECLARE uploaded CURSOR FOR
               SELECT value, owner AS user_id, issued_at, expires_at, state, reason,
                      CASE WHEN $2 AND reason = 'added' THEN (SELECT count(*)"#,
            from_coupons_of!("owner", "$1"),
            r#") ELSE 0 END AS had
               FROM (
                   SELECT line, value, folded, file.user_id AS owner, file.issued_at, file.expires_at, state, CASE
                       WHEN is_repeat THEN 'repeated'
                       WHEN issued.campaign = $1 AND issued.user_id <> file.user_id THEN 'other_owner'
                       WHEN issued.campaign = $1 THEN CASE WHEN state = 'issued' THEN 'exists' ELSE 'ended' END
                       WHEN issued.code IS NOT NULL OR pooled.code IS NOT NULL OR folded IN "#,
            pool::shared_codes!(),
            r#" THEN 'code_taken'
                       ELSE 'added' END AS reason
                   FROM (
                       SELECT *, upper(value) AS folded, row_number() OVER (PARTITION BY upper(value) ORDER BY line) > 1 AS is_repeat
                       FROM upload
                   ) file
                   LEFT JOIN coupons issued ON upper(issued.code) = folded
                   LEFT JOIN pool_codes pooled ON upper(pooled.code) = folded
               ) judged
               ORDER BY reason = 'ended', CASE WHEN reason = 'ended' THEN folded ELSE owner END, line"#
        ));
        let judge = judge.bind(&self.campaign.id).bind(self.campaign.progress.issued > 0);
        judge.persistent(false).execute(&mut *self.change).await?;
        for page in 0.. {
            let Some(rows) = upload::fetch_rows::<Judged>(&mut self.change, ROWS_PER_PAGE).await? else { break };
            let mut results = CodesByReason::new();
            let (to_end, others): (Vec<_>, Vec<_>) =
                rows.into_iter().partition(|row| row.reason == ImportReason::Ended);
            self.add(others, room, &mut results).await?;
            self.end(to_end, &mut results).await?;
            results
                .iter()
                .for_each(|(reason, codes)| *self.import.reasons.entry(*reason).or_default() += codes.len() as i64);
            let Import { campaign, id: import, .. } = self.import.clone();
            self.record(&ResultPage { campaign, import, page, results }).await?;
        }
        Ok(())
    }

    async fn add(&mut self, rows: Vec<Judged>, room: i64, results: &mut CodesByReason) -> Result<()> {
        let Campaign { id, rules, progress, .. } = &self.campaign;
        let (at, mut coupons, mut steps) = (self.import.created_at, Vec::new(), Vec::new());
        for Judged { value: code, user_id, issued_at, mut expires_at, state, mut reason, had } in rows {
            let has = self.last_user.as_ref().filter(|(last, _)| *last == user_id).map_or(had, |(_, has)| *has);
            if reason == ImportReason::Added && rules.policy.per_user_limit.is_some_and(|limit| has >= limit.into()) {
                reason = ImportReason::UserLimit;
            }
            results.entry(reason).or_default().push(code.clone());
            if reason != ImportReason::Added {
                continue;
            }
            match state {
                StepKind::Issued => {}
                StepKind::Expired => expires_at = Some(expires_at.map_or(at, |own| own.min(at))),
                ended => {
                    let (code, campaign, user_id) = (code.to_string(), id.clone(), user_id.clone());
                    steps.push(Stepped { code, campaign, user_id, number: 1, step: self.step(ended) });
                }
            }
            // One that has expired was not issued just now.
            let issued_at = issued_at.or(expires_at.filter(|expires_at| *expires_at < at));
            self.last_user = Some((user_id.clone(), has + 1));
            coupons.push(ImportedCoupon(code, user_id, has as i32 + 1, issued_at, expires_at));
        }
        let (before, is_keyed) = (progress.issued + self.import.added(), rules.is_keyed());
        let new = ImportedCoupons { campaign: id.clone(), epoch: rules.epoch, before, at, is_keyed, coupons };
        if self.import.added() + new.coupons.len() as i64 > room {
            // It goes on only to count.
            self.mode = Mode::DryRun;
        }
        if !new.coupons.is_empty() {
            self.record(&new).await?;
        }
        self.record_steps(steps).await
    }

    async fn end(&mut self, rows: Vec<Judged>, results: &mut CodesByReason) -> Result<()> {
        if rows.is_empty() {
            return Ok(());
        }
        let codes = Vec::from_iter(rows.iter().map(|row| &*row.value));
        let (mut coupons, mut steps) = (Histories::lock_without_balances(&mut self.change, &codes).await?, Vec::new());
        for Judged { value: code, state, .. } in rows {
            let Step { by, reason, .. } = &self.step(state);
            let signature = Signature { by, reason: reason.as_deref(), version: None };
            let reason = match (coupons.act(&code, &Action::EndElsewhere(state), signature), coupons.new_steps().pop())
            {
                (_, Some(step)) => {
                    steps.push(step);
                    ImportReason::Ended
                }
                (Some(Err(_)), None) => ImportReason::Locked,
                (_, None) => ImportReason::Exists,
            };
            results.entry(reason).or_default().push(code);
        }
        self.record_steps(steps).await
    }

    fn step(&self, kind: StepKind) -> Step {
        Step { reason: Some(format!("import {}", self.import.id)), ..Step::new(kind, self.import.created_at, &self.by) }
    }

    async fn record_steps(&mut self, steps: Vec<Stepped>) -> Result<()> {
        for steps in steps.chunks(STEPS_PER_FACT) {
            self.record(&ImportedSteps(Steps(steps.to_vec()))).await?;
        }
        Ok(())
    }

    async fn record(&mut self, fact: &impl crate::ledger::Fact) -> Result<()> {
        if self.mode == Mode::Store { self.change.record(fact).await } else { Ok(()) }
    }
}
