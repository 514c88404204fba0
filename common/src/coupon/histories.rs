//! Coupons with their histories and their budgets, in memory, where requests are decided in turn.

use std::collections::HashMap;

use sqlx::PgConnection;
use sqlx::types::Json;

use super::campaigns::Campaigns;
use super::life::{Action, Denial, Life};
use super::step::Step;
use super::steps::Stepped;
use super::{Coupon, Row, balance, row_columns};
use crate::Result;
use crate::campaign::budget::Used;
use crate::connect::postgres::sql;
use crate::ledger::Change;
use crate::time::Time;

pub struct Histories {
    /// By their codes in upper case.
    pub(super) by_code: HashMap<String, (Row, Vec<Step>)>,
    pub(super) campaigns: Campaigns,
    /// Each with what it cost of its budget, and the expiry before it.
    taken: Vec<(Stepped, Used, Option<Time>)>,
}

/// Who takes a step, and why.
#[derive(Clone, Copy)]
pub struct Signature<'a> {
    pub by: &'a str,
    pub reason: Option<&'a str>,
    pub version: Option<i64>,
}

macro_rules! by_code {
    ($locking:literal) => {
        sql!("SELECT ", row_columns!(), " FROM coupons WHERE upper(code) = ANY($1) ORDER BY upper(code)", $locking)
    };
}

async fn rows(connection: &mut PgConnection, query: &'static str, codes: &[&str]) -> Result<Vec<Row>> {
    let codes = Vec::from_iter(codes.iter().map(|code| code.to_ascii_uppercase()));
    Ok(sqlx::query_as(query).bind(codes).fetch_all(connection).await?)
}

/// All of these take codes as they are stored, in any letter case.
impl Histories {
    pub async fn read(connection: &mut PgConnection, codes: &[&str]) -> Result<Self> {
        let rows = rows(connection, by_code!(""), codes).await?;
        Self::of(connection, rows).await
    }

    pub async fn lock(change: &mut Change, codes: &[&str]) -> Result<Self> {
        let rows = rows(change, by_code!(" FOR NO KEY UPDATE"), codes).await?;
        let campaigns = Vec::from_iter(rows.iter().map(|row| &*row.campaign));
        balance::lock(change, &campaigns).await?;
        Self::of(change, rows).await
    }

    /// For steps that spend nothing. A long transaction then holds up no other coupon of the campaign.
    pub async fn lock_without_balances(change: &mut Change, codes: &[&str]) -> Result<Self> {
        let rows = rows(change, by_code!(" FOR NO KEY UPDATE"), codes).await?;
        Self::of(change, rows).await
    }

    async fn of(connection: &mut PgConnection, rows: Vec<Row>) -> Result<Self> {
        let used = rows.iter().filter(|row| row.last_step.is_some() || row.expires_at.is_some());
        let used = Vec::from_iter(used.map(|row| row.code.clone()));
        let mut histories = Self::unread(connection, rows).await?;
        if !used.is_empty() {
            let steps = sqlx::query_as(sql!(
                "SELECT upper(code), step FROM coupon_steps WHERE code = ANY($1) ORDER BY code, number"
            ));
            for (code, Json(step)) in steps.bind(used).fetch_all(connection).await? {
                histories.by_code.entry(code).and_modify(|(_, steps)| steps.push(step));
            }
        }
        Ok(histories)
    }

    /// With only the last step of each, which tells how it stands.
    pub(super) async fn in_brief(connection: &mut PgConnection, rows: Vec<Row>) -> Result<Self> {
        let mut histories = Self::unread(connection, rows).await?;
        histories.by_code.values_mut().for_each(|(row, steps)| steps.extend_from_slice(row.last_steps()));
        Ok(histories)
    }

    async fn unread(connection: &mut PgConnection, rows: Vec<Row>) -> Result<Self> {
        let campaigns = Campaigns::of(connection, rows.iter()).await?.with_budgets(connection).await?;
        let by_code = rows.into_iter().map(|row| (row.code.to_ascii_uppercase(), (row, Vec::new()))).collect();
        Ok(Self { by_code, campaigns, taken: Vec::new() })
    }

    pub fn now(&self) -> Time {
        self.campaigns.now()
    }

    pub fn life(&self, code: &str) -> Option<Life<'_>> {
        self.by_code.get(&code.to_ascii_uppercase()).map(|(row, steps)| self.campaigns.life(row, steps))
    }

    pub fn all(&self) -> impl Iterator<Item = (Coupon, Life<'_>)> {
        self.by_code.values().map(|(row, steps)| (self.campaigns.coupon(row, steps), self.campaigns.life(row, steps)))
    }

    /// The coupon after the action, or why not, or `None` if there is no such code.
    pub fn act(&mut self, code: &str, action: &Action, signature: Signature) -> Option<Result<Coupon, Denial>> {
        let (row, steps) = self.by_code.get_mut(&code.to_ascii_uppercase())?;
        let life = self.campaigns.life(row, steps);
        match life.act(action, signature.by) {
            Err(denial) => return Some(Err(denial)),
            Ok(None) => {}
            Ok(Some(step)) => {
                let step = Step { reason: signature.reason.map(Into::into), version: signature.version, ..step };
                let (cost, expiry_before) = (life.cost(&step), row.expires_at);
                self.campaigns.0.get_mut(&row.campaign)?.used.add(cost, 1);
                row.expires_at = step.expires_at.or(expiry_before);
                steps.push(step.clone());
                let (code, campaign, user_id) = (row.code.clone(), row.campaign.clone(), row.user_id.clone());
                let stepped = Stepped { code, campaign, user_id, number: steps.len() as i32, step };
                self.taken.push((stepped, cost, expiry_before));
            }
        }
        Some(Ok(self.campaigns.coupon(row, steps)))
    }

    /// Takes back the steps of `work` if it fails.
    pub fn all_or_none<T, E>(&mut self, work: impl FnOnce(&mut Self) -> Result<T, E>) -> Result<T, E> {
        let before = self.taken.len();
        work(self).inspect_err(|_| {
            for (Stepped { code, campaign, .. }, cost, expiry_before) in self.taken.drain(before..).rev() {
                self.campaigns.0.entry(campaign).and_modify(|campaign| campaign.used.add(cost, -1));
                self.by_code.entry(code.to_ascii_uppercase()).and_modify(|(row, steps)| {
                    row.expires_at = expiry_before;
                    steps.pop();
                });
            }
        })
    }

    /// Those that were taken since the last call, to be recorded.
    pub fn new_steps(&mut self) -> Vec<Stepped> {
        self.taken.drain(..).map(|(stepped, ..)| stepped).collect()
    }
}

#[cfg(test)]
impl Histories {
    /// A user's unused coupons, each with its campaign's id and terms.
    pub fn for_test(user: &crate::ids::UserId, coupons: &[(String, String, crate::campaign::terms::Terms)]) -> Self {
        let mut histories = Self { by_code: HashMap::new(), campaigns: Campaigns(HashMap::new()), taken: Vec::new() };
        for (code, campaign, terms) in coupons.iter().cloned() {
            let (campaign, user_id) = (campaign.parse::<crate::ids::CampaignId>().unwrap(), user.clone());
            let terms = super::campaigns::CampaignTerms::for_test(campaign.clone(), terms);
            histories.campaigns.0.insert(campaign.clone(), terms);
            let (issued_at, last_step, bucket, expires_at) = Default::default();
            let row = Row { code: code.clone(), campaign, user_id, issued_at, last_step, bucket, expires_at };
            histories.by_code.insert(code, (row, Vec::new()));
        }
        histories
    }
}
