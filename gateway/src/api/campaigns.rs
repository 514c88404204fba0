use std::collections::BTreeMap;

use axum::Json;
use axum::extract::State;
use firstcome_common::campaign::budget::Used;
use firstcome_common::campaign::codes::Codes;
use firstcome_common::campaign::most::AtMost;
use firstcome_common::campaign::terms::{Currency, Terms};
use firstcome_common::campaign::{self, Campaign, Edit, Metadata, NewCampaign, Policy, Switch, store};
use firstcome_common::coupon::balance::Balances;
use firstcome_common::ids::{CampaignId, Stack, UserId};
use firstcome_common::page::{Page, Paging};
use firstcome_common::steering;
use firstcome_common::time::{self, Time};
use futures_util::future::join_all;
use schemars::JsonSchema;
use serde::Serialize;

use crate::App;
use crate::auth::{Admin, Reader};
use crate::extract::DryRun;
use crate::extract::{Body, Path, Query, list_query};
use crate::problem::Result;
use crate::reply::{Ensured, Gone};

const NEXT_ROUNDS: usize = 5;

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Campaign")]
pub struct CampaignOut {
    id: CampaignId,
    name: String,
    state: campaign::State,
    #[serde(flatten)]
    policy: Policy,
    admitted: i64,
    issued: i64,
    remaining: i64,
    /// Claims that had a place and that the ledger refused.
    refused: i64,
    /// Claims that the gate denied since it was last built.
    turned_away: i64,
    /// Less those that were refunded.
    redeemed: i64,
    /// The discounts of its redemptions, less refunds, by currency.
    given_away: BTreeMap<Currency, i64>,
    /// By those and by live locks, if it has a budget.
    #[serde(skip_serializing_if = "Option::is_none")]
    budget_used: Option<BudgetUsed>,
    gate: GateOut,
    metadata: Metadata,
    #[serde(flatten)]
    terms: Terms,
    stack: Stack,
    codes: Codes,
    /// How many codes were imported, if it has a pool.
    pooled: Option<i64>,
    /// When the next five rounds open.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    next_rounds: Vec<Time>,
    /// Only in the answer to a dry run.
    #[serde(skip_serializing_if = "Option::is_none")]
    at_most: Option<AtMost>,
    created_at: Time,
}

#[derive(Serialize, JsonSchema)]
struct BudgetUsed {
    /// If the budget has a currency.
    #[serde(skip_serializing_if = "Option::is_none")]
    amount: Option<i64>,
    uses: i64,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(rename = "Gate")]
enum GateOut {
    Open,
    /// `admitted` is then the ledger's count, which may be lower.
    Unavailable,
    Archived,
}

async fn present(app: App, campaign: Campaign) -> Result<CampaignOut> {
    let balances = Balances::now(&app.stores.ledger, &[&campaign.id]).await?;
    Ok(present_with(app, campaign, &balances).await)
}

async fn present_tried(app: App, campaign: Campaign) -> Result<CampaignOut> {
    let at_most = Some(AtMost::of(&campaign));
    Ok(CampaignOut { at_most, ..present(app, campaign).await? })
}

async fn present_with(app: App, campaign: Campaign, balances: &Balances) -> CampaignOut {
    let Campaign { id, name, metadata, mut terms, codes, rules, progress, .. } = campaign;
    let standing = app.stores.gates.standing(&id, &rules).await;
    let (gate, admitted, turned_away) = match standing.gate {
        Some(gate) => (GateOut::Open, gate.admitted.max(progress.issued), gate.turned_away),
        None if rules.archived => (GateOut::Archived, progress.issued, 0),
        None => (GateOut::Unavailable, progress.issued, 0),
    };
    let Used { amount, uses } = balances.used(&id, &terms);
    let next_rounds = std::iter::successors(rules.next_round_at(time::now()), |last| rules.next_round_at(*last));
    CampaignOut {
        next_rounds: next_rounds.take(NEXT_ROUNDS).collect(),
        at_most: None,
        redeemed: balances.redeemed(&id),
        given_away: balances.given_away(&id),
        budget_used: terms
            .budget
            .as_ref()
            .map(|budget| BudgetUsed { amount: budget.currency.as_ref().map(|_| amount), uses }),
        // Stored terms leave the default out.
        stack: std::mem::take(&mut terms.stack),
        id,
        name,
        state: standing.state(&rules, admitted),
        admitted,
        issued: progress.issued,
        remaining: (rules.stock() - admitted).max(0),
        refused: progress.refused,
        turned_away,
        gate,
        metadata,
        terms,
        codes,
        pooled: rules.pooled,
        created_at: rules.created_at,
        policy: rules.policy,
    }
}

pub async fn create(
    State(app): State<App>,
    Admin(staff): Admin,
    Query(DryRun { dry_run }): Query<DryRun>,
    Body(new): Body<NewCampaign>,
) -> Result<Ensured<CampaignOut>> {
    app.view.check_queue(new.queue.as_ref()).await?;
    if dry_run {
        return Ok(Ensured(present_tried(app, steering::try_create(&staff.stores, new).await?).await?, false));
    }
    let (campaign, is_new) = steering::create(&staff.stores, new).await?;
    Ok(Ensured(present(app, campaign).await?, is_new))
}

pub async fn read(State(app): State<App>, _: Reader, Path(id): Path<CampaignId>) -> Result<Json<CampaignOut>> {
    Ok(Json(present(app, store::get(&app.stores.ledger, &id).await?).await?))
}

list_query!(CampaignsQuery { search: UserId, ended: bool });

pub async fn list(
    State(app): State<App>,
    _: Reader,
    Query(CampaignsQuery { search, ended, cursor, limit }): Query<CampaignsQuery>,
) -> Result<Json<Page<CampaignOut>>> {
    let filter = store::Filter { search: search.as_deref(), ended };
    let Page { data, next_cursor } = store::list(&app.stores.ledger, filter, &Paging::new(cursor, limit)?).await?;
    let balances = Balances::now(&app.stores.ledger, &Vec::from_iter(data.iter().map(|campaign| &campaign.id))).await?;
    let data = join_all(data.into_iter().map(|campaign| present_with(app, campaign, &balances))).await;
    Ok(Json(Page { data, next_cursor }))
}

pub async fn edit(
    State(app): State<App>,
    Admin(staff): Admin,
    Path(id): Path<CampaignId>,
    Query(DryRun { dry_run }): Query<DryRun>,
    Body(edit): Body<Edit>,
) -> Result<Json<CampaignOut>> {
    app.view.check_queue(edit.queue.iter().flatten().next()).await?;
    Ok(Json(match dry_run {
        true => present_tried(app, steering::try_edit(&staff.stores, &id, &edit).await?).await?,
        false => present(app, steering::edit(&staff.stores, &id, edit).await?).await?,
    }))
}

pub async fn delete(Admin(staff): Admin, Path(id): Path<CampaignId>) -> Result<Gone> {
    steering::delete(&staff.stores, &id).await?;
    Ok(Gone)
}

pub async fn switch(
    State(app): State<App>,
    Admin(staff): Admin,
    Path(id): Path<CampaignId>,
    to: Switch,
) -> Result<Json<CampaignOut>> {
    Ok(Json(present(app, steering::switch(&staff.stores, &id, to, staff.caller.name()).await?).await?))
}
