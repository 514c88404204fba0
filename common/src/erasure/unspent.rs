//! Ends what erased users could still have used, by the usual rules and with the usual events.

use super::{Erasure, ids_and_aliases};
use crate::Result;
use crate::connect::postgres::sql;
use crate::coupon::life::Action;
use crate::coupon::steps::STEPS_PER_FACT;
use crate::coupon::{self, checkout};
use crate::ids::{HoldId, InventoryId, UserId};
use crate::inventory::request::{Request, Step};
use crate::inventory::{trade, waiting};
use crate::ledger::Ledger;

pub(super) async fn leave_waiting_lists(ledger: &Ledger, users: &[Erasure]) -> Result<()> {
    let lists = sqlx::query_as::<_, (InventoryId, Vec<UserId>)>(sql!(
        "SELECT inventory, array_agg(user_id) FROM waiting
         WHERE inventory = ANY(ARRAY(SELECT id FROM inventories WHERE list IS NOT NULL)) AND user_id = ANY($1) GROUP BY 1"
    ));
    for (id, users) in lists.bind(ids_and_aliases(users).0).fetch_all(ledger.pool()?).await? {
        waiting::act(ledger, &id, &Vec::from_iter(users.into_iter().map(waiting::Request::Leave))).await?;
    }
    Ok(())
}

pub(super) async fn revoke_and_release(ledger: &Ledger, users: &[Erasure]) -> Result<()> {
    let aliases = ids_and_aliases(users).1;
    let codes = coupon::read::codes_of(&mut *ledger.pool()?.acquire().await?, &aliases).await?;
    let revoke =
        |code| checkout::Request { code, action: Action::Revoke, by: crate::changes::ITSELF.into(), reason: None };
    for requests in Vec::from_iter(codes.into_iter().map(revoke)).chunks(STEPS_PER_FACT) {
        checkout::act(ledger, requests).await?;
    }
    let held = sqlx::query_as::<_, (InventoryId, Vec<HoldId>)>(sql!(
        "SELECT inventory, array_agg(id) FROM holds WHERE user_id = ANY($1) AND state = 'held' GROUP BY 1"
    ));
    for (id, holds) in held.bind(aliases).fetch_all(ledger.pool()?).await? {
        trade::decide(
            ledger,
            &id,
            &Vec::from_iter(holds.into_iter().map(|hold| Request::Step(hold, Step::Release(None)))),
        )
        .await?;
    }
    Ok(())
}
