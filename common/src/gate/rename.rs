//! Finds users' places, and gives them to other holders.

use super::{Gates, Holder, script};
use crate::Result;
use crate::ids::{CampaignId, UserId};

impl Gates {
    /// With whether the outbox still has any of them.
    pub(crate) async fn holders_among(&self, campaign: &CampaignId, users: &[&UserId]) -> Result<(Vec<Holder>, bool)> {
        let search = self.run_open(script!("holders_among.lua", "no-writes"), campaign, |command| {
            users.iter().for_each(|user| _ = command.arg(&***user));
        });
        let (members, is_any_unpublished): (Vec<String>, _) = search.await?;
        Ok((members.iter().filter_map(|member| Holder::from_member(member)).collect(), is_any_unpublished))
    }

    pub(crate) async fn rename(&self, campaign: &CampaignId, holders: &[(Holder, Holder)]) -> Result<()> {
        self.run_open(script!("rename.lua"), campaign, |command| _ = command.arg(holders)).await
    }
}
