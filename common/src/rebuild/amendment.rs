//! Changes to a campaign that depend on how many places are out.

use sqlx::Executor;

use crate::campaign::deletion::Deleted;
use crate::campaign::{Campaign, Edit, store};
use crate::connect::postgres::sql;
use crate::coupon::{balance, pool};
use crate::event::EventType;
use crate::ledger::{Change, UNHURRIED};
use crate::{Error, Result, Stores};

pub(crate) enum Amendment {
    Edit(Box<Edit>),
    RemoveCodes,
    Delete,
}

impl Amendment {
    /// Whether it can be made while so many places are out.
    pub fn check(&self, campaign: &Campaign, out: i64) -> Result<()> {
        let problem = match self {
            Self::Edit(edit) => return edit.applied_to(campaign, out).map(drop),
            Self::RemoveCodes if campaign.rules.pooled.is_none() => "has no pool of codes",
            Self::Delete if campaign.has_had_claims(out) => "has had claims, so it can only be closed or cancelled",
            _ => return Ok(()),
        };
        Err(Error::Conflict(format!("the campaign `{}` {problem}", campaign.id)))
    }

    /// The caller holds the campaign's lock, has seen all that is out into the ledger, and saves what is left of the
    /// campaign. The inner error is a refusal, after which nothing has changed.
    pub async fn make(&self, stores: &Stores, change: &mut Change, campaign: &mut Campaign) -> Result<Result<()>> {
        if let Err(refusal) = self.check(campaign, campaign.progress.issued) {
            return Ok(Err(refusal));
        }
        match self {
            Self::Edit(edit) => {
                let mut edited = edit.applied_to(campaign, campaign.progress.issued)?;
                match check_in_ledger(change, campaign, &mut edited).await {
                    Err(refusal @ Error::Conflict(_)) => return Ok(Err(refusal)),
                    checked => checked?,
                }
                edited.announce(change, EventType::CampaignUpdated).await?;
                *campaign = edited;
            }
            Self::RemoveCodes => {
                change.execute(UNHURRIED).await?;
                change.record(&pool::Emptied(campaign.id.clone())).await?;
                campaign.rules.pooled = Some(pool::close_gaps(change, &campaign.id).await?);
                campaign.announce(change, EventType::CampaignUpdated).await?;
            }
            Self::Delete => {
                change.execute(UNHURRIED).await?;
                stores.gates.remove(&campaign.id).await?;
                campaign.announce(change, EventType::CampaignDeleted).await?;
                let revision = change.next_revision().await?;
                change.record(&Deleted { id: campaign.id.clone(), revision }).await?;
            }
        }
        Ok(Ok(()))
    }

    pub fn leaves_campaign(&self) -> bool {
        !matches!(self, Self::Delete)
    }
}

async fn check_in_ledger(change: &mut Change, before: &Campaign, edited: &mut Campaign) -> Result<()> {
    balance::check_new_budget(change, before, edited).await?;
    if edited.redefined_term(before).is_none() {
        return Ok(());
    }
    // The gate then turns away gateways that still judge claims by the old definition.
    edited.rules.epoch = change.next_revision().await?;
    let shape = |campaign: &Campaign| {
        let policy = &campaign.rules.policy;
        (
            campaign.rules.is_keyed(),
            policy.rounds.is_some(),
            Vec::from_iter(policy.tiers().iter().map(|tier| tier.id.clone())),
        )
    };
    let waiting = sqlx::query(sql!("SELECT FROM grants WHERE campaign = $1 AND finished_at IS NULL LIMIT 1"));
    if shape(before) != shape(edited) && waiting.bind(&edited.id).fetch_optional(&mut **change).await?.is_some() {
        return Err(Error::Conflict("a grant is waiting for this campaign as it is; cancel that first".into()));
    }
    if edited.codes == before.codes { Ok(()) } else { store::check_shared_code(change, edited).await }
}
