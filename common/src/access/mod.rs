//! Who may call, and who may not claim.

pub mod block;
pub mod key;

use crate::ids::{CampaignId, UserId};

/// Which of one user's things a list is about.
pub struct Scope {
    pub user: UserId,
    pub campaign: Option<CampaignId>,
    /// Asked with the user's own token, which sees only what has `"access":"users"`.
    pub as_user: bool,
}
