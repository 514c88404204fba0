//! The routes. Each resource has a file.

mod blocked_users;
mod browsers;
mod campaigns;
mod changes;
mod checkout;
pub mod claims;
mod codes;
mod coupons;
mod draws;
mod erasures;
mod grants;
mod health;
mod holds;
mod imports;
mod inventories;
mod keys;
mod operations;
mod orders;
mod previews;
pub mod queues;
mod report;
mod rounds;
mod search;
mod seat_maps;
mod status;
mod typed_codes;
mod user_claims;
mod waiting_lists;
mod webhooks;

use std::time::Instant;

use axum::Router;
use axum::body::Bytes;
use axum::http::header::CONTENT_TYPE;
use axum::http::{Method, Uri};
use axum::routing::get;
use firstcome_common::campaign::Switch;
use firstcome_common::coupon::life::Action;
use firstcome_common::ids::{CampaignId, InventoryId};

pub use self::checkout::{CheckoutBatcher, checkout_batcher};
pub use self::claims::{DrawEntries, draw_entries};
pub use self::erasures::{ErasureBatcher, erasure_batcher};
pub use self::health::{ServerFaults, faults};
pub use self::orders::{OrderBatcher, order_batcher};
pub use self::status::{GateReadings, gate_readings};
pub use self::typed_codes::TypedCodes;
use crate::openapi::Routes;
use crate::problem::Problem;
use crate::route_kind::RouteKind::{Definition, Long, Quick};
use crate::{App, embedded_page};

pub fn router(app: App) -> Router {
    let mut routes = Routes::new(app);
    for add in [campaigns, codes, checkout, inventories, fair_starts, grants, administration] {
        add(&mut routes);
    }
    let (router, document) = routes.finish();
    let console = embedded_page!("console");
    let unrouted = move |problem: Problem| {
        app.metrics.meter("other").record(Instant::now(), problem.status);
        problem
    };
    router
        .route("/openapi.json", get(([(CONTENT_TYPE, "application/json")], Bytes::from(document.to_string()))))
        .with_state(app)
        .merge(if app.is_public { Router::new() } else { console })
        .fallback(
            move |uri: Uri| async move { unrouted(Problem::not_found(format!("there is no route {}", uri.path()))) },
        )
        .method_not_allowed_fallback(move |method: Method| async move {
            unrouted(Problem::method_not_allowed(format!("this route has no {method}")))
        })
}

#[rustfmt::skip]
fn campaigns(routes: &mut Routes) {
    let switch = |to| move |app, admin, id| campaigns::switch(app, admin, id, to);
    routes.about("Campaigns")
        .add(Definition, "POST /v1/campaigns", campaigns::create, "Create a campaign", "conflict")
        .add(Quick, "GET /v1/campaigns", campaigns::list, "List campaigns", "")
        .add(Quick, "GET /v1/campaigns/{id}", campaigns::read, "Read a campaign", "")
        .add(Quick, "GET /v1/campaigns/{id}/status", status::read, "Read a campaign's status", "")
        .add(Definition, "PATCH /v1/campaigns/{id}", campaigns::edit, "Edit a campaign", "conflict")
        .add(Definition, "POST /v1/campaigns/{id}/pause", switch(Switch::Paused), "Pause a campaign", "conflict")
        .add(Definition, "POST /v1/campaigns/{id}/resume", switch(Switch::Running), "Resume a campaign", "conflict")
        .add(Definition, "POST /v1/campaigns/{id}/close", switch(Switch::Closed), "Close a campaign", "conflict")
        .add(Definition, "POST /v1/campaigns/{id}/cancel", switch(Switch::Cancelled), "Cancel a campaign", "")
        .add(Definition, "DELETE /v1/campaigns/{id}", campaigns::delete, "Delete a campaign", "conflict")
        .add(Quick, "GET /v1/campaigns/{id}/rounds", rounds::list, "List a campaign's rounds", "")
        .add(Quick, "GET /v1/campaigns/{id}/report", report::read, "Read a campaign's report", "")
        .add(Quick, "GET /v1/campaigns/{id}/coupons", coupons::list, "List a campaign's coupons", "");
    routes.about("Claims")
        .add(Long, claims::ROUTE, claims::create, "Claim a coupon",
            "sold_out not_open round_over paused closed cancelled user_limit not_drawn refused conflict blocked not_eligible")
        .add(Quick, "GET /v1/users/{user_id}/claims", user_claims::list, "List a user's claims", "");
    routes.about("Browsers")
        .add(Quick, "HEAD /v1/campaigns/{id}/claims", browsers::prepare, "Prepare a claim", "")
        .add(Quick, "GET /v1/origin", browsers::origin, "Check the origin", "");
}

#[rustfmt::skip]
fn codes(routes: &mut Routes) {
    routes.about("Codes")
        .add(Definition, "POST /v1/campaigns/{id}/codes", codes::add, "Import codes", "conflict")
        .add(Quick, "GET /v1/campaigns/{id}/codes", codes::list, "List codes", "")
        .add(Definition, "DELETE /v1/campaigns/{id}/codes", codes::remove, "Remove unissued codes", "conflict")
        .add(Long, "POST /v1/codes/{code}/claims", typed_codes::claim, "Claim by code",
            "code_taken sold_out not_open round_over paused closed cancelled user_limit not_drawn refused conflict blocked not_eligible");
    routes.about("Imports")
        .add(Definition, "PUT /v1/campaigns/{id}/imports/{job}", imports::submit, "Import coupons",
            "conflict insufficient_stock")
        .add(Quick, "GET /v1/campaigns/{id}/imports", imports::list, "List imports", "")
        .add(Quick, "GET /v1/campaigns/{id}/imports/{job}", imports::read, "Read an import", "")
        .add(Quick, "GET /v1/campaigns/{id}/imports/{job}/results", imports::results, "List an import's results", "");
    routes.about("Files")
        .add(Long, "POST /v1/previews/rows", previews::rows, "Preview a file's first rows", "")
        .add(Long, "POST /v1/previews/items", previews::items, "Preview a file's items", "");
}

#[rustfmt::skip]
fn checkout(routes: &mut Routes) {
    macro_rules! unusable {
        ($($more:literal)?) => {
            concat!("already_redeemed locked order_refunded expired revoked wrong_user below_minimum wrong_currency \
                not_applicable budget_spent conflict refused ", $($more)?)
        };
    }
    let undo = |action| move |app, shop, code, body| checkout::undo(app, shop, code, body, action);
    routes.about("Checkout")
        .add(Quick, "GET /v1/users/{user_id}/coupons", coupons::wallet, "List a user's coupons", "")
        .add(Quick, "GET /v1/coupons/{code}", checkout::read, "Read a coupon", "")
        .add(Quick, "POST /v1/coupons/{code}/quote", checkout::quote, "Quote a coupon", unusable!())
        .add(Quick, "POST /v1/coupons/{code}/lock", checkout::lock, "Lock a coupon", unusable!())
        .add(Quick, "POST /v1/coupons/{code}/redeem", checkout::redeem, "Redeem a coupon", unusable!())
        .add(Quick, "POST /v1/coupons/{code}/release", undo(Action::Release), "Release a coupon",
            "already_redeemed conflict refused")
        .add(Quick, "POST /v1/coupons/{code}/refund", undo(Action::Refund), "Refund a coupon", "conflict refused")
        .add(Quick, "POST /v1/coupons/{code}/revoke", checkout::revoke, "Revoke a coupon", "already_redeemed refused")
        .add(Quick, "POST /v1/coupons/{code}/reinstate", checkout::reinstate, "Reinstate a coupon",
            "already_redeemed revoked refused")
        .add(Quick, "POST /v1/coupons/{code}/extend", checkout::extend, "Extend a coupon",
            "already_redeemed revoked conflict refused");
    routes.about("Orders")
        .add(Quick, "POST /v1/users/{user_id}/quotes", orders::rank, "Rank a wallet for a cart", "conflict")
        .add(Quick, "PUT /v1/orders/{id}", orders::put, "Lock an order", unusable!("stale not_stackable"))
        .add(Quick, "GET /v1/orders/{id}", orders::read, "Read an order", "")
        .add(Quick, "POST /v1/orders/{id}/redeem", orders::redeem, "Redeem an order", unusable!("stale"))
        .add(Quick, "POST /v1/orders/{id}/release", orders::release, "Release an order",
            "stale already_redeemed order_refunded conflict refused")
        .add(Quick, "POST /v1/orders/{id}/refunds", orders::refund, "Refund an order's units", "conflict refused");
}

#[rustfmt::skip]
fn inventories(routes: &mut Routes) {
    const UNAVAILABLE: &str = "insufficient_stock hold_limit user_limit not_open paused closed conflict blocked";
    const ENDED: &str = "hold_expired hold_ended";
    let pause = |paused| move |admin, id| inventories::pause(admin, id, paused);
    routes.about("Inventories")
        .add(Definition, "POST /v1/inventories", inventories::create, "Create an inventory", "conflict")
        .add(Quick, "GET /v1/inventories", inventories::list, "List inventories", "")
        .add(Quick, "GET /v1/inventories/{id}", inventories::read, "Read an inventory", "")
        .add(Definition, "PATCH /v1/inventories/{id}", inventories::edit, "Edit an inventory", "conflict")
        .add(Definition, "POST /v1/inventories/{id}/pause", pause(true), "Pause an inventory", "")
        .add(Definition, "POST /v1/inventories/{id}/resume", pause(false), "Resume an inventory", "")
        .add(Quick, "GET /v1/inventories/{id}/items", inventories::items, "List items", "")
        .add(Quick, "GET /v1/inventories/{id}/items/{item}", inventories::item, "Read an item", "")
        .add(Quick, "PUT /v1/inventories/{id}/items/{item}", inventories::restock, "Restock an item", "conflict")
        .add(Quick, "GET /v1/inventories/{id}/availability", seat_maps::availability, "Read the seat map", "")
        .add(Quick, "GET /v1/inventories/{id}/occupancy", inventories::occupancy, "Read what is held and sold", "")
        .add(Quick, "GET /v1/inventories/{id}/plan", seat_maps::plan, "Read the seating plan", "");
    routes.about("Holds")
        .add(Quick, "POST /v1/inventories/{id}/holds", holds::hold, "Hold items", UNAVAILABLE)
        .add(Quick, "POST /v1/inventories/{id}/sales", holds::sell, "Sell items", UNAVAILABLE)
        .add(Quick, "GET /v1/inventories/{id}/holds", holds::of_inventory, "List an inventory's holds", "")
        .add(Quick, "GET /v1/holds/{id}", holds::read, "Read a hold", "")
        .add(Quick, "GET /v1/users/{user_id}/holds", holds::of_user, "List a user's holds", "")
        .add(Quick, "POST /v1/holds/{id}/confirm", holds::confirm, "Confirm a hold",
            "hold_expired hold_ended insufficient_stock user_limit paused closed conflict blocked")
        .add(Quick, "POST /v1/holds/{id}/release", holds::release, "Release a hold", ENDED)
        .add(Quick, "POST /v1/holds/{id}/extend", holds::extend, "Extend a hold", ENDED)
        .add(Quick, "POST /v1/holds/{id}/refund", holds::refund, "Refund a hold", "hold_expired hold_ended conflict");
}

#[rustfmt::skip]
fn fair_starts(routes: &mut Routes) {
    let pause = |paused| move |admin, id| queues::pause(admin, id, paused);
    routes.about("Queues")
        .add(Definition, "POST /v1/queues", queues::create, "Create a queue", "conflict")
        .add(Quick, "GET /v1/queues", queues::list, "List queues", "")
        .add(Quick, "GET /v1/queues/{id}", queues::read, "Read a queue", "")
        .add(Definition, "PATCH /v1/queues/{id}", queues::edit, "Edit a queue", "conflict")
        .add(Definition, "POST /v1/queues/{id}/pause", pause(true), "Pause a queue", "")
        .add(Definition, "POST /v1/queues/{id}/resume", pause(false), "Resume a queue", "")
        .add(Quick, queues::status::ROUTE, queues::status::read, "Read a queue's status", "")
        .add(Quick, queues::entries::ROUTE, queues::entries::enter, "Join a queue", "blocked")
        .add(Quick, "DELETE /v1/queues/{id}/entries/{user_id}", queues::entries::leave, "Leave a queue", "");
    routes.about("Draws")
        .add(Quick, "GET /v1/campaigns/{id}/draw", draws::read::<CampaignId>, "Read a campaign's draw", "")
        .add(Quick, "GET /v1/campaigns/{id}/draw/entries", draws::entries::<CampaignId>, "List a campaign's entries", "")
        .add(Definition, "POST /v1/campaigns/{id}/draw", draws::run::<CampaignId>, "Draw a campaign", "conflict")
        .add(Quick, "GET /v1/inventories/{id}/draw", draws::read::<InventoryId>, "Read an inventory's draw", "")
        .add(Quick, "GET /v1/inventories/{id}/draw/entries", draws::entries::<InventoryId>,
            "List an inventory's entries", "")
        .add(Definition, "POST /v1/inventories/{id}/draw", draws::run::<InventoryId>, "Draw an inventory", "conflict");
    routes.about("Waiting lists")
        .add(Quick, "POST /v1/inventories/{id}/waiting-list", waiting_lists::join, "Join a waiting list",
            "hold_limit not_open paused closed conflict blocked")
        .add(Quick, "GET /v1/inventories/{id}/waiting-list", waiting_lists::list, "List those who wait", "")
        .add(Quick, "GET /v1/inventories/{id}/waiting-list/{user_id}", waiting_lists::read, "Read a user's entry", "")
        .add(Quick, "DELETE /v1/inventories/{id}/waiting-list/{user_id}", waiting_lists::leave,
            "Leave a waiting list", "");
}

#[rustfmt::skip]
fn grants(routes: &mut Routes) {
    routes.about("Grants")
        .add(Definition, "PUT /v1/campaigns/{id}/grants/{grant}", grants::submit, "Grant coupons",
            "conflict insufficient_stock")
        .add(Quick, "GET /v1/campaigns/{id}/grants", grants::list, "List grants", "")
        .add(Quick, "GET /v1/campaigns/{id}/grants/{grant}", grants::read, "Read a grant", "")
        .add(Quick, "GET /v1/campaigns/{id}/grants/{grant}/results", grants::results, "List a grant's results", "")
        .add(Definition, "POST /v1/campaigns/{id}/grants/{grant}/cancel", grants::cancel, "Cancel a grant", "");
}

#[rustfmt::skip]
fn administration(routes: &mut Routes) {
    routes.about("Access")
        .add(Definition, "POST /v1/keys", keys::create, "Create a key", "")
        .add(Quick, "GET /v1/keys", keys::list, "List keys", "")
        .add(Definition, "DELETE /v1/keys/{id}", keys::revoke, "Revoke a key", "")
        .add(Quick, "GET /v1/own-key", keys::own, "Read the caller's key", "")
        .add(Quick, "GET /v1/users/{user_id}", blocked_users::read, "Read whether a user is blocked", "")
        .add(Quick, "GET /v1/blocked-users", blocked_users::list, "List blocked users", "")
        .add(Definition, "PUT /v1/blocked-users/{user_id}", blocked_users::block, "Block a user", "")
        .add(Definition, "DELETE /v1/blocked-users/{user_id}", blocked_users::unblock, "Unblock a user", "")
        .add(Definition, "POST /v1/users/{user_id}/erase", erasures::erase, "Erase a user", "")
        .add(Quick, "GET /v1/changes", changes::list, "List changes", "");
    routes.about("Webhooks")
        .add(Definition, "POST /v1/webhooks", webhooks::create, "Create a webhook", "conflict")
        .add(Quick, "GET /v1/webhooks", webhooks::list, "List webhooks", "")
        .add(Quick, "GET /v1/webhooks/{id}", webhooks::read, "Read a webhook", "")
        .add(Definition, "PATCH /v1/webhooks/{id}", webhooks::edit, "Edit a webhook", "")
        .add(Definition, "POST /v1/webhooks/{id}/rotate", webhooks::rotate, "Rotate a webhook's secret", "")
        .add(Definition, "DELETE /v1/webhooks/{id}", webhooks::delete, "Delete a webhook", "")
        .add(Quick, "GET /v1/webhooks/{id}/deliveries", webhooks::deliveries, "List deliveries", "")
        .add(Quick, "POST /v1/webhooks/{id}/deliveries/{delivery}/resend", webhooks::resend, "Resend a delivery", "");
    routes.about("Operations")
        .add(Quick, "GET /v1/search", search::find, "Search", "")
        .add(Long, "GET /v1/audit", operations::audit, "Run the audit", "")
        .add(Quick, "GET /v1/vitals", operations::vitals, "Read the backlogs", "")
        .add(Quick, "GET /v1/dead-letters", operations::dead_letters, "List dead letters", "")
        .add(Quick, "GET /healthz", health::alive, "Check liveness", "")
        .add(Quick, "GET /readyz", health::ready, "Check readiness", "");
}
