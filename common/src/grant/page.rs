//! Takes one page of a grant's audience through the gate. Any worker may stop anywhere in it, and two may
//! run the same page: the gate gives a user one place, and only the ledger makes a user `granted`.

use std::time::{Duration, Instant};

use futures_util::future::try_join_all;
use serde::{Deserialize, Serialize};
use sqlx::PgConnection;

use super::user_state::UserState;
use super::{Grant, GrantOutcome, SkipReason, read};
use crate::access::block;
use crate::campaign::{Campaign, State, store};
use crate::claim::refusal::Reason;
use crate::claim::sweep;
use crate::connect::postgres::sql;
use crate::coupon::by_user::from_coupons_of;
use crate::gate::{Call, Denial, Holder, MAX_BATCH, Ticket, Verdict, time_at};
use crate::ids::{CampaignId, GrantId, RequestKey, UserId};
use crate::ledger::{Fact, Ledger};
use crate::time::{self, Time};
use crate::{Error, Result, Stores};

const POLL: Duration = Duration::from_millis(20);
/// After this the gate is asked again, in case a rebuild has taken the places away.
const SETTLING_WAIT: Duration = Duration::from_secs(3);
const CLOSED_GATE_PAUSE: Duration = Duration::from_millis(250);

#[derive(Debug, Clone, Serialize, Deserialize, sqlx::FromRow)]
pub struct GrantPage {
    campaign: CampaignId,
    grant_id: GrantId,
    page: i32,
    begun_at: Time,
    marks: String,
    done: bool,
}

impl Fact for GrantPage {
    const KIND: &str = "grant_page";

    async fn apply(&self, connection: &mut PgConnection) -> Result<()> {
        let marks = UserState::read(&self.marks);
        let count = |outcome| marks.iter().filter(|state| state.outcome() == outcome).count() as i32;
        sqlx::query(sql!(
            "INSERT INTO grant_pages VALUES ($1, $2, $3, $4, $5, $6, $7, $8)
             ON CONFLICT (campaign, grant_id, page) DO UPDATE SET marks = $5, done = $6, granted = $7, skipped = $8"
        ))
        .bind(&self.campaign)
        .bind(&self.grant_id)
        .bind(self.page)
        .bind(self.begun_at)
        .bind(&self.marks)
        .bind(self.done)
        .bind(count(GrantOutcome::Granted))
        .bind(count(GrantOutcome::Skipped))
        .execute(connection)
        .await?;
        Ok(())
    }
}

impl GrantPage {
    /// Stores it, unless another worker has got as far. Returns what stands: nothing, if the job was cancelled first.
    async fn propose(self, ledger: &Ledger) -> Result<Option<Self>> {
        let mut change = ledger.change().await?;
        let cancelled = Grant::lock(&mut change, &self.campaign, &self.grant_id).await?.is_none_or(|job| job.cancelled);
        let stored = sqlx::query_as::<_, Self>(sql!(
            "SELECT * FROM grant_pages WHERE (campaign, grant_id, page) = ($1, $2, $3)"
        ));
        match stored.bind(&self.campaign).bind(&self.grant_id).bind(self.page).fetch_optional(&mut *change).await? {
            Some(stored) if stored.done || !self.done => return Ok(Some(stored)),
            None if cancelled || self.done => return Ok(None),
            _ => change.record(&self).await?,
        }
        change.commit().await.map(|()| Some(self))
    }
}

struct Run<'a> {
    stores: &'a Stores,
    grant: &'a Grant,
    /// The same for all its users, so that a campaign with several coupons a user gives each only one.
    key: RequestKey,
    holders: Vec<Holder>,
    states: Vec<UserState>,
    begun_at: Time,
}

/// Returns when the page is done.
pub async fn run(stores: &Stores, grant: &Grant, page: i32) -> Result<()> {
    let campaign = store::get(&stores.ledger, &grant.campaign).await?;
    let key = if campaign.rules.is_keyed() { format!("grant:{}", grant.id).parse()? } else { RequestKey::default() };
    let holders = holders_of(&stores.ledger, grant, page, &key).await?;
    let mut run =
        Run { stores, grant, key, states: vec![UserState::Open; holders.len()], holders, begun_at: time::now() };

    // Who had a place is written down first. Afterwards nothing tells their coupons from the grant's.
    let placed = run.places(&campaign, &run.open()).await?;
    run.states = placed.into_iter().map(|placed| if placed { UserState::Placed } else { UserState::Open }).collect();
    let (campaign, grant_id, marks) = (campaign.id, grant.id.clone(), UserState::spell(&run.states));
    let begun = GrantPage { campaign, grant_id, page, begun_at: run.begun_at, marks, done: false };
    let Some(begun) = begun.propose(&stores.ledger).await? else { return Ok(()) };
    (run.states, run.begun_at) = (UserState::read(&begun.marks), begun.begun_at);

    let mut has_begun = false;
    while !run.open().is_empty() {
        if std::mem::replace(&mut has_begun, true) {
            // Some may have been erased meanwhile.
            run.holders = holders_of(&stores.ledger, grant, page, &run.key).await?;
        }
        run.round().await?;
    }
    GrantPage { marks: UserState::spell(&run.states), done: true, ..begun }.propose(&stores.ledger).await.map(drop)
}

async fn holders_of(ledger: &Ledger, grant: &Grant, page: i32, key: &RequestKey) -> Result<Vec<Holder>> {
    let users = sqlx::query_scalar(sql!("SELECT user_ids FROM audiences WHERE digest = $1 AND page = $2"));
    let users: Vec<UserId> = users.bind(&grant.audience).bind(page).fetch_one(ledger.pool()?).await?;
    Ok(users.into_iter().map(|user_id| Holder { user_id, request_key: key.clone() }).collect())
}

/// What the gate says of a user: has a place, never will, or must be asked again.
type Standing = Result<bool, SkipReason>;

impl Run<'_> {
    fn open(&self) -> Vec<usize> {
        (0..self.states.len()).filter(|index| self.states[*index].outcome() == GrantOutcome::Pending).collect()
    }

    async fn round(&mut self) -> Result<()> {
        let (ledger, open) = (&self.stores.ledger, self.open());
        let campaign = store::get(ledger, &self.grant.campaign).await?;
        let cancelled = read::get(ledger, &campaign.id, &self.grant.id).await?.grant.cancelled;
        let now = time_at(self.stores.gates.current(&campaign.id, campaign.rules.epoch).await);
        let ended = match campaign.rules.state(0, now) {
            _ if cancelled => Some(SkipReason::Cancelled),
            State::Cancelled => Some(SkipReason::Cancelled),
            State::Closed => Some(SkipReason::Closed),
            state @ (State::Paused | State::Scheduled) if !campaign.rules.archived => {
                return Err(Error::NotReady(format!("it waits while the campaign is {state}")));
            }
            _ => campaign.rules.archived.then_some(SkipReason::OutOfStock),
        };
        let standings = match ended {
            Some(reason) => {
                let placed = self.places(&campaign, &open).await?;
                placed.into_iter().map(|placed| if placed { Ok(true) } else { Err(reason) }).collect()
            }
            None => self.admit(&campaign, &open).await?,
        };

        match open.iter().zip(&standings).rfind(|(_, standing)| **standing == Ok(true)) {
            Some((last, _)) => self.wait_for_ledger(*last).await?,
            None if standings.contains(&Ok(false)) => tokio::time::sleep(CLOSED_GATE_PAUSE).await,
            None => {}
        }
        for ((index, standing), outcome) in open.iter().zip(standings).zip(self.outcomes(&open).await?) {
            let state = &mut self.states[*index];
            *state = match (outcome, standing) {
                (Some(Ok(())), _) if *state == UserState::Open => UserState::Granted,
                (Some(Ok(())), _) => UserState::Skipped(SkipReason::AlreadyHolds),
                (Some(Err(reason)), _) | (None, Err(reason)) => UserState::Skipped(reason),
                (None, Ok(_)) => *state,
            };
        }
        Ok(())
    }

    async fn places(&self, campaign: &Campaign, users: &[usize]) -> Result<Vec<bool>> {
        if campaign.rules.archived {
            return Ok(self.outcomes(users).await?.into_iter().map(|outcome| outcome == Some(Ok(()))).collect());
        }
        let holders: Vec<_> = users.iter().map(|index| &self.holders[*index]).collect();
        let mut places = Vec::new();
        for holders in holders.chunks(MAX_BATCH) {
            places.extend(self.stores.gates.have_places(&campaign.id, holders).await?);
        }
        Ok(places)
    }

    async fn admit(&self, campaign @ Campaign { id, rules, .. }: &Campaign, users: &[usize]) -> Result<Vec<Standing>> {
        let holders: Vec<_> = users.iter().map(|index| &self.holders[*index]).collect();
        let user_ids = holders.iter().map(|holder| &holder.user_id).collect();
        let blocked = block::among(&mut *self.stores.ledger.pool()?.acquire().await?, user_ids).await?;
        let mut welcome = holders.clone();
        welcome.retain(|holder| !blocked.contains(&holder.user_id));

        let (mut verdicts, mut publishing) = (Vec::new(), Vec::new());
        for claims in welcome.chunks(MAX_BATCH) {
            let tiers = vec![rules.policy.tier_number(self.grant.tier.as_ref())?; claims.len()];
            let call = Call { claims, tiers: &tiers, ..Call::new(rules) };
            let admission = self.stores.gates.admit(id, call).await?.map_err(|closed| closed.error(id))?;
            let (mut tickets, mut buckets) = (Vec::new(), admission.buckets.into_iter());
            for (holder, verdict) in
                claims.iter().zip(&admission.verdicts).filter(|(_, verdict)| !matches!(verdict, Verdict::Denied(_)))
            {
                let bucket = buckets.next().unwrap_or_default();
                tickets.extend(verdict.to_publish().map(|sequence| Ticket {
                    sequence,
                    holder: (*holder).clone(),
                    bucket,
                }));
            }
            publishing.push(sweep::publish(self.stores, campaign, admission.epoch, admission.entry, tickets));
            verdicts.extend(admission.verdicts);
        }
        try_join_all(publishing).await?;

        let mut verdicts = verdicts.into_iter();
        let standing = |holder: &&Holder| match (!blocked.contains(&holder.user_id)).then(|| verdicts.next()).flatten()
        {
            None => Err(SkipReason::Blocked),
            Some(Verdict::Won { .. } | Verdict::Unpublished { .. } | Verdict::Held { .. }) => Ok(true),
            Some(Verdict::Denied(Denial::SoldOut)) => Err(SkipReason::OutOfStock),
            Some(Verdict::Denied(Denial::UserLimit)) => Err(SkipReason::AlreadyHolds),
            Some(Verdict::Denied(_)) => Ok(false),
        };
        Ok(holders.iter().map(standing).collect())
    }

    /// A campaign's claims are settled in order, so the others are in the ledger when the last one is.
    async fn wait_for_ledger(&self, last: usize) -> Result<()> {
        let began = Instant::now();
        loop {
            tokio::time::sleep(POLL).await;
            if self.outcomes(&[last]).await?[0].is_some() || began.elapsed() >= SETTLING_WAIT {
                return Ok(());
            }
        }
    }

    /// For each user a coupon, a refusal for good since the page began, or nothing yet.
    async fn outcomes(&self, users: &[usize]) -> Result<Vec<Option<Result<(), SkipReason>>>> {
        let without_coupon = sqlx::query_as(sql!(
            "SELECT place, (SELECT reason FROM refusals
                            WHERE (user_id, campaign, request_key) = (asked, $1, $2) AND refused_at >= $3
                            ORDER BY refused_at DESC LIMIT 1)
             FROM unnest($4::text[]) WITH ORDINALITY AS users(asked, place)
             WHERE (SELECT true",
            from_coupons_of!("asked", "$1"),
            " AND request_key = $2) IS NULL"
        ))
        .bind(&self.grant.campaign)
        .bind(&self.key)
        .bind(self.begun_at)
        .bind(users.iter().map(|index| &self.holders[*index].user_id).collect::<Vec<_>>());
        let without_coupon: Vec<(i64, Option<Reason>)> = without_coupon.fetch_all(self.stores.ledger.pool()?).await?;

        let mut outcomes = vec![Some(Ok(())); users.len()];
        for (place, refusal) in without_coupon {
            outcomes[place as usize - 1] = match refusal {
                Some(Reason::Blocked) => Some(Err(SkipReason::Blocked)),
                Some(Reason::Cancelled) => Some(Err(SkipReason::Cancelled)),
                Some(Reason::Rejected) => Some(Err(SkipReason::Rejected)),
                Some(Reason::Superseded | Reason::OverLimit) | None => None,
            };
        }
        Ok(outcomes)
    }
}
