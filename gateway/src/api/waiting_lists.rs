use axum::Json;
use axum::extract::State;
use firstcome_common::ids::{InventoryId, UserId};
use firstcome_common::inventory::waiting::{self, Request, Standing};
use firstcome_common::page::Page;

use super::holds::{HoldIn, screened};
use crate::App;
use crate::auth::{Caller, Pass, Reader};
use crate::durable::durably;
use crate::extract::{Body, Paged, Path};
use crate::problem::Result;
use crate::reply::{Ensured, Gone};

async fn act(app: App, inventory: &InventoryId, request: Request) -> Result<Option<(Standing, bool)>> {
    durably(app, async { Ok(app.inventories.of(&app.stores.ledger, inventory).waiting.ask(request).await??) }).await
}

pub async fn join(
    State(app): State<App>,
    caller: Caller,
    Path(inventory): Path<InventoryId>,
    pass: Pass,
    Body(asked): Body<HoldIn>,
) -> Result<Ensured<Standing>> {
    let take = screened(app, &caller, &pass, &inventory, asked).await?;
    let (standing, is_new) = act(app, &inventory, Request::Join(take)).await?.expect("one who joins has an entry");
    Ok(Ensured(standing, is_new))
}

pub async fn read(
    State(app): State<App>,
    caller: Caller,
    Path((inventory, named)): Path<(InventoryId, UserId)>,
) -> Result<Json<Standing>> {
    let user = caller.reading(named)?;
    caller.check_access(app.view.inventory(&inventory).await?.access)?;
    durably(app, async { Ok(Json(waiting::read(&app.stores.ledger, &inventory, &user).await?)) }).await
}

pub async fn leave(
    State(app): State<App>,
    caller: Caller,
    Path((inventory, named)): Path<(InventoryId, UserId)>,
) -> Result<Gone> {
    let user = caller.changing(named)?;
    caller.check_access(app.view.inventory(&inventory).await?.access)?;
    act(app, &inventory, Request::Leave(user)).await.map(|_| Gone)
}

pub async fn list(
    State(app): State<App>,
    _: Reader,
    Path(inventory): Path<InventoryId>,
    Paged(paging): Paged,
) -> Result<Json<Page<Standing>>> {
    Ok(Json(waiting::list(&app.stores.ledger, &inventory, &paging).await?))
}
