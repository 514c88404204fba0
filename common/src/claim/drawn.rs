//! Claims that are entries in a draw. Such a campaign has no gate: PostgreSQL decides, under the campaign's lock.

use std::collections::BTreeSet;

use uuid::Uuid;

use super::issue;
use crate::access::{Scope, block};
use crate::campaign::{Bucket, Campaign, State, Switch, store};
use crate::connect::postgres::sql;
use crate::draw::{Awarded, Draw, DrawState, MAX_ENTRIES, Subject};
use crate::gate::{Holder, Ticket};
use crate::ids::{CampaignId, RequestKey, UserId};
use crate::ledger::{Change, Ledger, relay};
use crate::{Result, time};

pub struct Request {
    pub campaign: CampaignId,
    pub user: UserId,
    /// Otherwise it only finds an entry that the user has.
    pub may_enter: bool,
}

#[derive(Debug, Clone, Copy)]
pub enum Outcome {
    Entered(Uuid),
    /// The draw is done, and the user was in it.
    Drawn,
    Barred,
    Full,
    NotOpen(State),
}

pub async fn enter(ledger: &Ledger, requests: &[Request]) -> Result<Vec<Outcome>> {
    let mut outcomes = vec![Outcome::Barred; requests.len()];
    for id in BTreeSet::from_iter(requests.iter().map(|request| &request.campaign)) {
        let own = requests.iter().zip(&mut outcomes).filter(|(request, _)| request.campaign == *id);
        let (requests, outcomes): (Vec<_>, Vec<_>) = own.unzip();
        outcomes.into_iter().zip(enter_one(ledger, id, &requests).await?).for_each(|(outcome, new)| *outcome = new);
    }
    Ok(outcomes)
}

async fn enter_one(ledger: &Ledger, id: &CampaignId, requests: &[&Request]) -> Result<Vec<Outcome>> {
    let mut change = ledger.change().await?;
    // Once it has closed, nothing is entered and nobody need wait for the draw.
    let mut campaign = store::find(&mut *change, id).await?.ok_or_else(|| store::not_found(id))?;
    if campaign.rules.state(i64::MIN, time::now()) > State::Closed {
        campaign = store::lock(&mut change, id).await?;
    }
    let draw = Draw::of(&mut *change, &Subject::Campaign(id.clone())).await?;
    let state = match campaign.rules.state(i64::MIN, time::now()) {
        State::Open if draw.state != DrawState::Open => State::Closed,
        state => state,
    };
    let ids = Vec::from_iter(requests.iter().map(|request| draw.entry_id(&request.user)));
    let (mut known, mut new) = (draw.known(&mut change, &ids).await?, Vec::new());
    let decide = |(request, id): (&&Request, Uuid)| match state {
        State::Cancelled => Outcome::NotOpen(state),
        _ if known.contains(&id) && draw.state == DrawState::Done => Outcome::Drawn,
        _ if known.contains(&id) => Outcome::Entered(id),
        _ if !request.may_enter => Outcome::Barred,
        State::Open if draw.entries + new.len() as i64 >= MAX_ENTRIES => Outcome::Full,
        State::Open => {
            known.insert(id);
            new.push((id, request.user.clone()));
            Outcome::Entered(id)
        }
        _ => Outcome::NotOpen(state),
    };
    let outcomes = requests.iter().zip(ids).map(decide).collect();
    if !new.is_empty() && campaign.first_entry_at.is_none() {
        campaign.first_entry_at = Some(time::now());
        campaign.save(&mut change).await?;
    }
    draw.enter(&mut change, new).await?;
    change.commit().await.map(|()| outcomes)
}

/// The user's entries in draws that are still to be done.
pub async fn entries_of(ledger: &Ledger, Scope { user, campaign, as_user }: &Scope) -> Result<Vec<(CampaignId, Uuid)>> {
    let entries = sqlx::query_as(sql!(
        r#"SELECT campaigns.id, entry.id
           FROM draws JOIN campaigns ON subject LIKE 'campaigns/%' AND campaigns.id = substr(subject, 11), LATERAL (
               SELECT id FROM draw_entries WHERE draw = draws.id
                   AND id = entry_id(entry_key, $1) AND user_id = $1
           ) entry
           WHERE state <> 'done' AND switch <> 'cancelled' AND campaigns.id = coalesce($2, campaigns.id)
               AND (access = 'users' OR NOT $3)"#
    ));
    Ok(entries.bind(user).bind(campaign).bind(as_user).fetch_all(ledger.pool()?).await?)
}

/// Those that [`advance`] may have work in.
pub async fn due(ledger: &Ledger) -> Result<Vec<CampaignId>> {
    let due = sqlx::query_scalar(sql!(
        "SELECT campaigns.id FROM draws JOIN campaigns ON subject LIKE 'campaigns/%' AND campaigns.id = substr(subject, 11)
         WHERE state <> 'awaiting' AND switch <> 'cancelled' AND (policy ->> 'closes_at')::timestamptz <= now()
             AND (state <> 'done' OR (reached < entries AND issued < least(quantity, pooled)))"
    ));
    Ok(due.fetch_all(ledger.pool()?).await?)
}

/// Takes a draw as far as it can go now. Stock that is added later goes to the next in its ranking.
pub async fn advance(ledger: &Ledger, id: &CampaignId) -> Result<()> {
    let subject = Subject::Campaign(id.clone());
    loop {
        relay::flush(ledger).await?;
        let mut change = ledger.change().await?;
        let (campaign, now) = (store::lock(&mut change, id).await?, time::now());
        let (mut draw, policy) = (Draw::of(&mut *change, &subject).await?, &campaign.rules.policy);
        let goes_on = if campaign.rules.switch == Switch::Cancelled || policy.closes_at > Some(now) {
            false
        } else if draw.has_ranking() {
            // No coupon is born expired. A later `valid_until` lets it go on.
            campaign.terms.deadline().is_none_or(|end| now < end) && award(&mut change, &campaign, &mut draw).await?
        } else {
            draw.step_toward_ranking(&mut change, policy.awaits().is_some()).await?
        };
        change.commit().await?;
        if !goes_on {
            return Ok(());
        }
    }
}

pub async fn take_public_number(ledger: &Ledger, id: &CampaignId, number: &str) -> Result<()> {
    advance(ledger, id).await?;
    let mut change = ledger.change().await?;
    store::lock(&mut change, id).await?;
    Draw::of(&mut *change, &Subject::Campaign(id.clone())).await?.take_public_number(&mut change, number).await?;
    change.commit().await?;
    advance(ledger, id).await
}

/// Issues coupons to the next ranks, and returns whether there were any.
async fn award(change: &mut Change, campaign: &Campaign, draw: &mut Draw) -> Result<bool> {
    let next = draw.next_ranks(change, campaign.rules.stock() - campaign.progress.issued).await?;
    if next.is_empty() {
        return draw.finish(change).await.map(|()| false);
    }
    let mut refused = block::among(change, next.iter().map(|(_, user)| user).collect()).await?;
    let ticket = |(sequence, (_, user)): (i64, &(Uuid, UserId))| Ticket {
        sequence,
        holder: Holder { user_id: user.clone(), request_key: RequestKey::default() },
        bucket: Bucket::default(),
    };
    let tickets =
        (draw.reached + 1..).zip(&next).filter(|(_, (_, user))| !refused.contains(user)).map(ticket).collect();
    let refusals = issue::issue(change, campaign, campaign.rules.epoch, tickets).await?;
    refused.extend(refusals.into_iter().map(|refusal| refusal.ticket.holder.user_id));

    let ids = |won| next.iter().filter(|(_, user)| refused.contains(user) != won).map(|(id, _)| *id).collect();
    let reached = draw.reached + next.len() as i64;
    change.record(&Awarded { draw: draw.id, reached, won: ids(true), passed_over: ids(false) }).await.map(|()| true)
}
