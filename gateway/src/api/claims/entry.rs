//! A claim on a campaign that is drawn.

use firstcome_common::Stores;
use firstcome_common::campaign::{Bucket, Summary};
use firstcome_common::claim::drawn::{self, Outcome, Request};
use firstcome_common::claim::outcome;
use firstcome_common::draw::MAX_ENTRIES;
use firstcome_common::gate::{Denial, Holder};

use super::{Answer, ClaimOut, Status};
use crate::App;
use crate::batcher::Batcher;
use crate::durable::durably;
use crate::problem::{Problem, Result};

pub type DrawEntries = Batcher<Request, Outcome>;

pub fn draw_entries(stores: &Stores) -> DrawEntries {
    Batcher::on(stores.ledger.clone(), |ledger, requests: Vec<_>| async move { drawn::enter(&ledger, &requests).await })
}

pub(super) async fn enter(app: App, campaign: &Summary, holder: Holder, bar: Option<Problem>) -> Result<Answer> {
    let request = Request { campaign: campaign.id.clone(), user: holder.user_id.clone(), may_enter: bar.is_none() };
    let status = match durably(app, app.draw_entries.ask(request)).await? {
        Outcome::Entered(entry_id) => Status::Entered { entry_id },
        Outcome::Drawn => match app.outcomes.of(&campaign.id, &holder).await? {
            Some(outcome::Outcome::Issued(coupon)) => Status::Issued { coupon },
            _ => return Err(Problem::conflict_with("not_drawn", "the draw is done, and this entry has not won")),
        },
        Outcome::Barred => return Err(bar.unwrap_or_else(Problem::blocked)),
        Outcome::Full => return Err(Problem::conflict(format!("a draw takes at most {MAX_ENTRIES} entries"))),
        Outcome::NotOpen(state) => return Err(Denial::of(state).into()),
    };
    Ok(Answer { repeat: true, claim: ClaimOut::new(campaign, holder, Bucket::default(), status) })
}
