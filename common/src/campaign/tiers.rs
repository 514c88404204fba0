//! Tiers: several offers in one campaign, of which a user chooses one.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::MAX_QUANTITY;
use super::terms::{Discount, Terms};
use crate::ids::TierId;
use crate::text::{LINE_PATTERN, MAX_NAME_BYTES, check_line, check_range};
use crate::time::Time;
use crate::{Error, Result};

const MAX_TIERS: usize = 20;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Tier {
    pub id: TierId,
    #[schemars(pattern(LINE_PATTERN), length(max = MAX_NAME_BYTES))]
    pub name: Option<String>,
    /// For each round, if there are rounds.
    #[schemars(range(min = 1, max = MAX_QUANTITY))]
    pub quantity: i64,
    /// The campaign's unless given, like `min_order`.
    discount: Option<Discount>,
    min_order: Option<i64>,
}

impl Tier {
    pub fn terms(&self, of_campaign: &Terms) -> Terms {
        let discount = self.discount.as_ref().or(of_campaign.discount.as_ref()).cloned();
        Terms { discount, min_order: self.min_order.or(of_campaign.min_order), ..of_campaign.clone() }
    }

    pub(super) fn check_all(tiers: &[Self], of_campaign: &Terms) -> Result<()> {
        check_range("the number of tiers", tiers.len() as i64, 1..=MAX_TIERS as i64)?;
        for (place, tier) in tiers.iter().enumerate() {
            if tiers[..place].iter().any(|earlier| earlier.id == tier.id) {
                return Err(Error::Invalid(format!("the tier `{}` is listed twice", tier.id)));
            }
            let name = tier.name.as_ref().map_or(Ok(()), |name| check_line("name", name, MAX_NAME_BYTES));
            name.and(check_range("quantity", tier.quantity, 1..=MAX_QUANTITY))
                .and(tier.terms(of_campaign).check())
                .map_err(|problem| Error::Invalid(format!("the tier `{}`: {problem}", tier.id)))?;
        }
        Ok(())
    }
}

/// Where a place comes from: a tier in a round, as far as the campaign has them.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema, sqlx::FromRow)]
pub struct Bucket {
    /// When it opened.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub round: Option<Time>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tier: Option<TierId>,
}

impl Bucket {
    /// As in a campaign with neither.
    pub fn is_whole(&self) -> bool {
        self.round.is_none() && self.tier.is_none()
    }
}
