//! Gives a bearer code to the first who types it. PostgreSQL alone decides, under the campaign's lock.

use std::collections::HashMap;

use crate::access::block;
use crate::campaign::{Bucket, Campaign, State, store};
use crate::claim::issue::{self, Issued};
use crate::connect::postgres::sql;
use crate::coupon::by_user::from_coupons_of;
use crate::gate::{Holder, Ticket};
use crate::ids::{CampaignId, Code, UserId};
use crate::ledger::{Change, Ledger, apart_from_culprits};
use crate::{Result, time};

pub struct Request {
    pub campaign: CampaignId,
    /// As it is stored.
    pub code: Code,
    pub user: UserId,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Denial {
    /// It has left the pool.
    Unknown,
    Taken,
    Blocked,
    NotOpen(State),
    UserLimit,
    /// By a constraint or a trigger of the operator's.
    Refused,
}

/// The holder of the coupon, and whether this request made it.
pub type Outcome = Result<(Holder, bool), Denial>;

/// Decides the requests in order, in one transaction unless the database refuses a row.
pub async fn take(ledger: &Ledger, requests: &[Request]) -> Result<Vec<Outcome>> {
    apart_from_culprits(requests, |group| take_together(ledger, group), || Err(Denial::Refused)).await
}

async fn take_together(ledger: &Ledger, requests: &[Request]) -> Result<Vec<Outcome>> {
    let mut change = ledger.change().await?;
    let mut outcomes = vec![Err(Denial::Unknown); requests.len()];
    for campaign in store::lock_all(&mut change, &Vec::from_iter(requests.iter().map(|one| &one.campaign))).await? {
        let own = requests.iter().zip(&mut outcomes).filter(|(request, _)| request.campaign == campaign.id);
        let (requests, outcomes): (Vec<_>, Vec<_>) = own.unzip();
        let decided = take_of_campaign(&mut change, &campaign, &requests).await?;
        outcomes.into_iter().zip(decided).for_each(|(outcome, decided)| *outcome = decided);
    }
    change.commit().await.map(|()| outcomes)
}

async fn take_of_campaign(change: &mut Change, campaign: &Campaign, requests: &[&Request]) -> Result<Vec<Outcome>> {
    let Campaign { id, rules, progress, .. } = campaign;
    let (codes, users): (Vec<_>, Vec<_>) = requests.iter().map(|request| (&request.code, &request.user)).collect();
    let known = sqlx::query_as(sql!(
        r#"SELECT (SELECT campaign FROM pool_codes WHERE upper(code) = upper(asked COLLATE "C")) IS NOT DISTINCT FROM $1,
                  (SELECT CASE WHEN campaign = $1 THEN user_id ELSE '' END FROM coupons WHERE upper(code) = upper(asked COLLATE "C")),
                  CASE WHEN $4 THEN (SELECT count(*)"#,
        from_coupons_of!("owner", "$1"),
        ") ELSE 0 END FROM unnest($2::text[], $3::text[]) WITH ORDINALITY AS typed(asked, owner, place) ORDER BY place"
    ));
    let (limit, known) = (rules.policy.per_user_limit, known.bind(id).bind(codes).bind(&users));
    let known: Vec<(bool, Option<String>, i64)> = known.bind(limit.is_some()).fetch_all(&mut **change).await?;
    let blocked = block::among(change, users).await?;

    let (mut tickets, mut codes, mut owners, mut gains) = (Vec::new(), Vec::new(), HashMap::new(), HashMap::new());
    let mut decide = |Request { code, user, .. }: &Request, (is_pooled, owner, had): (bool, Option<String>, i64)| {
        let request_key =
            if rules.is_keyed() { code.parse().expect("a code is a line of text") } else { Default::default() };
        let (holder, issued) = (Holder { user_id: user.clone(), request_key }, progress.issued + tickets.len() as i64);
        let gained = gains.entry(user.clone()).or_insert(0);
        match (owner.as_ref().or(owners.get(code)), rules.state(issued, time::now())) {
            (Some(owner), _) if **owner == **user => return Ok((holder, false)),
            (Some(_), _) => return Err(Denial::Taken),
            _ if !is_pooled => return Err(Denial::Unknown),
            _ if blocked.contains(user) => return Err(Denial::Blocked),
            (_, State::Open) if limit.is_some_and(|limit| had + *gained >= limit.into()) => {
                return Err(Denial::UserLimit);
            }
            (_, State::Open) => *gained += 1,
            (_, state) => return Err(Denial::NotOpen(state)),
        }
        owners.insert(code.clone(), user.to_string());
        codes.push(code.to_string());
        tickets.push(Ticket { sequence: issued + 1, holder: holder.clone(), bucket: Bucket::default() });
        Ok((holder, true))
    };
    let outcomes = requests.iter().zip(known).map(|(request, known)| decide(request, known)).collect();
    if !tickets.is_empty() {
        let slots = issue::slots(change, campaign, &tickets).await?;
        let coupons =
            tickets.into_iter().zip(slots).zip(codes).map(|((ticket, slot), code)| (ticket, slot, code)).collect();
        change.record(&Issued { campaign: id.clone(), epoch: rules.epoch, at: time::now(), coupons }).await?;
    }
    Ok(outcomes)
}
