//! One coupon, to read.

use super::campaigns::Campaigns;
use super::histories::Histories;
use super::life::{Cart, Denial};
use super::step::{Price, Step, StepKind};
use super::{Coupon, Row, typed};
use crate::Result;
use crate::access::Access;
use crate::campaign::Cancellation;
use crate::ids::{Code, OrderId, UserId};
use crate::ledger::Ledger;

pub struct CouponHistory {
    row: Row,
    steps: Vec<Step>,
    campaigns: Campaigns,
}

impl CouponHistory {
    pub async fn find(ledger: &Ledger, code: &Code) -> Result<Option<Self>> {
        if let found @ Some(_) = Self::find_stored(ledger, code).await? {
            return Ok(found);
        }
        match typed::resolve(ledger, &[code]).await?.pop().flatten() {
            Some(stored) => Self::find_stored(ledger, &stored).await,
            None => Ok(None),
        }
    }

    async fn find_stored(ledger: &Ledger, code: &str) -> Result<Option<Self>> {
        let mut connection = ledger.pool()?.acquire().await?;
        let Histories { by_code, campaigns, .. } = Histories::read(&mut connection, &[code]).await?;
        Ok(by_code.into_values().next().map(|(row, steps)| Self { row, steps, campaigns }))
    }

    /// With the user's own token.
    pub fn is_visible_to(&self, user: &UserId) -> bool {
        self.row.user_id == *user && self.campaigns.0[&self.row.campaign].access == Access::Users
    }

    pub fn coupon(&self) -> Coupon {
        self.campaigns.coupon(&self.row, &self.steps)
    }

    pub fn history(self, for_user: bool) -> Vec<Step> {
        let mut history = vec![Step::new(StepKind::Issued, self.row.issued_at, crate::changes::ITSELF)];
        let cancelled = self.cancelled();
        history.extend(self.steps.into_iter().map(|step| if for_user { step.for_user() } else { step }));
        if let Some(step) = cancelled {
            let place = history.iter().rposition(|earlier| earlier.at <= step.at).unwrap_or(0) + 1;
            let step = if for_user { step.for_user() } else { step };
            history.insert(place, Step { reason: Some("the campaign was cancelled".into()), ..step });
        }
        history
    }

    /// The step that no row has: its campaign's cancellation revoked it, or did once a refund brought it back.
    fn cancelled(&self) -> Option<Step> {
        let campaign = &self.campaigns.0[&self.row.campaign];
        let last = self.campaigns.life(&self.row, &self.steps).last();
        let has_ended = last.is_some_and(|last| [StepKind::Redeemed, StepKind::Revoked].contains(&last.action));
        let Cancellation { at, by } =
            campaign.cancellation.clone().unwrap_or(Cancellation::at_revision(campaign.revision));
        let refunds = self.steps.iter().filter(|step| step.action == StepKind::Refunded).map(|step| step.at);
        let at = refunds.fold(at.max(self.row.issued_at), Ord::max);
        (campaign.cancelled && !has_ended).then(|| Step::new(StepKind::Revoked, at, &by))
    }

    pub fn quote(&self, cart: &Cart, order: Option<&OrderId>) -> Result<Price, Denial> {
        self.campaigns.life(&self.row, &self.steps).quote(cart, order)
    }
}
