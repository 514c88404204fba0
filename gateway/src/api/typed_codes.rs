//! The claims that users make by typing a code.

use axum::extract::State;
use firstcome_common::Stores;
use firstcome_common::access::key::Role;
use firstcome_common::campaign::Bucket;
use firstcome_common::claim::outcome::Outcome;
use firstcome_common::gate::Denial;
use firstcome_common::ids::{CampaignId, Code, UserId};
use firstcome_common::typed_code::{self, Meaning, bearer};

use super::claims::{self, Answer, ClaimIn, ClaimOut, Preferences, Status};
use crate::App;
use crate::auth::Caller;
use crate::batcher::Batcher;
use crate::extract::{Body, Path};
use crate::problem::{Problem, Result};

pub struct TypedCodes {
    meanings: Batcher<Code, Option<Meaning>>,
    bearers: Batcher<bearer::Request, bearer::Outcome>,
}

impl TypedCodes {
    pub fn new(Stores { ledger, .. }: &Stores) -> Self {
        Self {
            meanings: Batcher::on(ledger.clone(), |ledger, codes: Vec<_>| async move {
                typed_code::look_up(&ledger, &codes).await
            }),
            bearers: Batcher::on(
                ledger.clone(),
                |ledger, asked: Vec<_>| async move { bearer::take(&ledger, &asked).await },
            ),
        }
    }
}

pub async fn claim(
    State(app): State<App>,
    caller: Caller,
    Path(code): Path<Code>,
    preferences: Preferences,
    Body(body): Body<ClaimIn>,
) -> Result<Answer> {
    let answer = async {
        let user = caller.acting_for(body.user_id.clone(), Role::Server)?;
        match judge_guess(app, &caller, &user, code).await? {
            Meaning { campaign, bearer_code: None, .. } => {
                claims::decide(app, caller, campaign, preferences, body).await
            }
            Meaning { .. } if body.tier.is_some() || body.round.is_some() => {
                Err(Problem::invalid("a bearer code has no tier or round"))
            }
            Meaning { campaign, bearer_code: Some(code), owner } => {
                let bar = claims::bar_by_token(app, &caller, &*app.view.rules(&campaign).await?, &preferences);
                bar.filter(|_| owner.is_none()).map_or(Ok(()), Err)?;
                take(app, campaign, code, user).await
            }
        }
    };
    claims::counted(app, answer.await)
}

/// The limit is looked at once the meaning is known, so guesses that are sent together count like any others.
async fn judge_guess(app: App, caller: &Caller, user: &UserId, code: Code) -> Result<Meaning> {
    let meaning = match app.view.sharing(&code) {
        Some(campaign) => Some(Meaning { campaign, bearer_code: None, owner: None }),
        None => app.typed_codes.meanings.ask(code).await?,
    };
    let guesses = &app.authenticator.guesses;
    let Some(meaning) = meaning else { return guesses.note_miss(user).and(Err(bearer::Denial::Unknown.into())) };
    if let Err(forbidden) = caller.check_access(app.view.rules(&meaning.campaign).await?.policy.access) {
        return guesses.note_miss(user).and(Err(forbidden));
    }
    match &meaning.owner {
        Some(owner) if owner == user => Ok(meaning),
        Some(_) => guesses.note_miss(user).and(Err(bearer::Denial::Taken.into())),
        None => guesses.note_hit(user).map(|()| meaning),
    }
}

async fn take(app: App, campaign: CampaignId, code: Code, user: UserId) -> Result<Answer> {
    let taken =
        app.typed_codes.bearers.ask(bearer::Request { campaign: campaign.clone(), code, user: user.clone() }).await?;
    if taken == Err(bearer::Denial::Taken) {
        app.authenticator.guesses.note_miss(&user)?;
    }
    let (holder, is_new) = taken?;
    let Some(Outcome::Issued(coupon)) = app.outcomes.of(&campaign, &holder).await? else {
        return Err(Problem::unavailable("the coupon cannot be read yet; repeat the request"));
    };
    let claim = ClaimOut::new(&*app.view.rules(&campaign).await?, holder, Bucket::default(), Status::Issued { coupon });
    Ok(Answer { repeat: !is_new, claim })
}

impl From<bearer::Denial> for Problem {
    fn from(denial: bearer::Denial) -> Self {
        match denial {
            bearer::Denial::Unknown => Self::not_found("there is no such code"),
            bearer::Denial::Taken => Self::conflict_with("code_taken", "somebody else has used this code"),
            bearer::Denial::Blocked => Problem::blocked(),
            bearer::Denial::NotOpen(state) => Denial::of(state).into(),
            bearer::Denial::UserLimit => Denial::UserLimit.into(),
            bearer::Denial::Refused => Self::conflict_with("refused", "the ledger refused the claim: rejected"),
        }
    }
}
