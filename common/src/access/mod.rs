//! Who may call, and who may not claim.

pub mod block;
pub mod key;

use crate::ids::{CampaignId, UserId};
use crate::text::words;

words!(
    /// Whether users may call with their own tokens.
    #[derive(Default)]
    Access { #[default] Server = "server", Users = "users" }
);

/// Which of one user's things a list is about.
pub struct Scope {
    pub user: UserId,
    pub campaign: Option<CampaignId>,
    /// Asked with the user's own token, which sees only what has `"access":"users"`.
    pub as_user: bool,
}

/// The conditions of a [`Scope`]: $1 the user, $2 the campaign, $3 and $4 the campaign and the request key
/// to go on after, and $6 whether the user asks.
macro_rules! within_scope {
    () => {
        " WHERE user_id = $1 AND campaign BETWEEN coalesce($2, '') AND coalesce($2, '~')
            AND (campaign, request_key) > (coalesce($3, ''), coalesce($4, ''))
            AND (NOT $6 OR (SELECT access FROM campaigns WHERE id = campaign) = 'users')"
    };
}
pub(crate) use within_scope;
