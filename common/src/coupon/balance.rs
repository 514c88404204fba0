//! What a campaign's coupons have given away, and what their locks hold.
//!
//! A lock lapses without a write. So a balance counts every row of `lock_ends`, and a reader subtracts those that
//! are past. Deleting such a row along with its share of the balance changes nothing for a reader.

use std::collections::{BTreeMap, HashMap};

use sqlx::PgConnection;

use crate::campaign::Campaign;
use crate::campaign::budget::Used;
use crate::campaign::terms::{Currency, Terms};
use crate::connect::postgres::sql;
use crate::ids::CampaignId;
use crate::ledger::{Change, Ledger};
use crate::time::{self, Time};
use crate::{Error, Result};

#[derive(sqlx::FromRow)]
struct Balance {
    campaign: CampaignId,
    currency: Currency,
    /// Otherwise it has only had locks.
    was_spent: bool,
    redeemed: i64,
    given_away: i64,
    used: i64,
    used_amount: i64,
}

#[derive(Default)]
pub struct Balances(HashMap<CampaignId, Vec<Balance>>);

impl Balances {
    pub async fn now(ledger: &Ledger, campaigns: &[&CampaignId]) -> Result<Self> {
        Self::read(&mut *ledger.pool_of_changes()?.acquire().await?, campaigns, time::now()).await
    }

    pub(super) async fn read(connection: &mut PgConnection, campaigns: &[&CampaignId], now: Time) -> Result<Self> {
        let mut balances = Self::default();
        if campaigns.is_empty() {
            return Ok(balances);
        }
        let rows = sqlx::query_as(sql!(
            "SELECT campaign, currency, redeemed, least(discount, 9e18)::bigint AS given_away,
                    EXISTS (SELECT FROM spending WHERE (campaign, currency) = (balances.campaign, balances.currency)) AS was_spent,
                    (redeemed + locked - lapsed)::bigint AS used,
                    least(discount + locked_discount - lapsed_discount, 9e18)::bigint AS used_amount
             FROM balances, LATERAL (
                 SELECT coalesce(sum(coupons), 0) AS lapsed, coalesce(sum(discount), 0) AS lapsed_discount FROM lock_ends
                 WHERE (campaign, currency) = (balances.campaign, balances.currency) AND at <= $2
             ) past
             WHERE campaign = ANY($1)"
        ));
        let rows: Vec<Balance> = rows.bind(campaigns).bind(now).fetch_all(connection).await?;
        rows.into_iter().for_each(|row| balances.0.entry(row.campaign.clone()).or_default().push(row));
        Ok(balances)
    }

    fn of(&self, campaign: &CampaignId) -> impl Iterator<Item = &Balance> {
        self.0.get(campaign).into_iter().flatten()
    }

    /// Less those that were refunded.
    pub fn redeemed(&self, campaign: &CampaignId) -> i64 {
        self.of(campaign).map(|balance| balance.redeemed).sum()
    }

    pub fn given_away(&self, campaign: &CampaignId) -> BTreeMap<Currency, i64> {
        let spent = self.of(campaign).filter(|balance| balance.was_spent);
        spent.map(|balance| (balance.currency.clone(), balance.given_away)).collect()
    }

    pub fn used(&self, campaign: &CampaignId, terms: &Terms) -> Used {
        let in_currency = self.of(campaign).find(|balance| Some(&balance.currency) == terms.budget_currency());
        Used {
            amount: in_currency.map_or(0, |balance| balance.used_amount),
            uses: self.of(campaign).map(|balance| balance.used).sum(),
        }
    }
}

/// Comes after the locks on coupons. Read the clock after it, or a lock could be redeemed whose part of the budget
/// another transaction has seen lapse.
pub(super) async fn lock(change: &mut Change, campaigns: &[&str]) -> Result<()> {
    change.lock_names("balances", campaigns).await
}

/// Refuses a budget below what is used, and keeps checkout from using more until the commit.
pub(crate) async fn check_new_budget(change: &mut Change, before: &Campaign, edited: &Campaign) -> Result<()> {
    let Campaign { id, terms, .. } = edited;
    let Some(budget) = terms.budget.as_ref().filter(|_| terms.budget != before.terms.budget) else { return Ok(()) };
    lock(change, &[id]).await?;
    let used @ Used { amount, uses } = Balances::read(change, &[id], time::now()).await?.used(id, terms);
    if budget.has_room(Used::default(), used) {
        return Ok(());
    }
    let money = terms.budget_currency().map(|currency| format!(" and {amount} {}", &**currency)).unwrap_or_default();
    Err(Error::Conflict(format!("the budget cannot go below the {uses} uses{money} that are redeemed or locked")))
}
