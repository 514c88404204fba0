//! What is published of a draw, for campaigns and for inventories alike.

use axum::Json;
use axum::extract::State;
use firstcome_common::access::Access;
use firstcome_common::campaign::store;
use firstcome_common::draw::read::{self, Entry};
use firstcome_common::draw::{DrawState, Subject};
use firstcome_common::ids::{CampaignId, InventoryId};
use firstcome_common::inventory::{Inventory, waiting};
use firstcome_common::time::Time;
use firstcome_common::{Error, claim};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::App;
use crate::auth::{Admin, OptionalCaller};
use crate::export::{self, Listing, Wanted};
use crate::extract::{Body, Path};
use crate::problem::Result;
use crate::reply::Cached;

/// The id of something that can have a draw.
pub trait Drawn: Clone + Send + 'static {
    fn subject(self) -> Subject;
}

impl Drawn for CampaignId {
    fn subject(self) -> Subject {
        Subject::Campaign(self)
    }
}

impl Drawn for InventoryId {
    fn subject(self) -> Subject {
        Subject::Inventory(self)
    }
}

struct Terms {
    access: Access,
    closes_at: Option<Time>,
    awaits: Option<String>,
    quantity: Option<i64>,
}

async fn terms(app: App, subject: &Subject) -> Result<Terms> {
    Ok(match subject {
        Subject::Campaign(id) => {
            let campaign = app.view.rules(id).await?;
            let (policy, quantity) = (&campaign.policy, Some(campaign.stock()));
            Terms { access: policy.access, closes_at: policy.closes_at, awaits: policy.awaits().cloned(), quantity }
        }
        Subject::Inventory(id) => {
            let rules = app.view.inventory(id).await?;
            let (closes_at, awaits) = rules.draw.clone().map(|draw| (draw.closes_at, draw.awaits)).unzip();
            Terms { access: rules.access, closes_at, awaits: awaits.flatten(), quantity: None }
        }
    })
}

async fn admit(app: App, caller: &OptionalCaller, subject: &Subject) -> Result<(Terms, &'static str)> {
    let unknown = || -> Error {
        match subject {
            Subject::Campaign(id) => store::not_found(id),
            Subject::Inventory(id) => Inventory::not_found(id),
        }
    };
    caller.admit(app, terms(app, subject).await, |terms| terms.access, unknown).await
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Draw")]
pub struct DrawOut {
    state: DrawState,
    closes_at: Option<Time>,
    /// The SHA-256 of the seed.
    commitment: String,
    entries: i64,
    /// How many coupons there are to win.
    #[serde(skip_serializing_if = "Option::is_none")]
    quantity: Option<i64>,
    awaits: Option<String>,
    /// From the close on.
    #[serde(skip_serializing_if = "Option::is_none")]
    entries_digest: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    public_number: Option<String>,
    /// Once it is drawn.
    #[serde(skip_serializing_if = "Option::is_none")]
    seed: Option<String>,
}

async fn present(app: App, subject: &Subject, Terms { closes_at, awaits, quantity, .. }: Terms) -> Result<DrawOut> {
    let draw = read::draw(&app.stores.ledger, subject).await?;
    Ok(DrawOut {
        state: draw.state,
        closes_at,
        commitment: draw.commitment(),
        entries: draw.entries,
        quantity,
        awaits,
        seed: draw.seed().map(Into::into),
        entries_digest: draw.entries_digest,
        public_number: draw.public_number,
    })
}

pub async fn read<Id: Drawn>(
    State(app): State<App>,
    Path(id): Path<Id>,
    caller: OptionalCaller,
) -> Result<Cached<DrawOut>> {
    let subject = id.subject();
    let (terms, caching) = admit(app, &caller, &subject).await?;
    Ok(Cached(caching, present(app, &subject, terms).await?))
}

pub async fn entries<Id: Drawn>(
    State(app): State<App>,
    Path(id): Path<Id>,
    wanted: Wanted,
    caller: OptionalCaller,
) -> Result<Listing<Entry>> {
    let subject = id.subject();
    admit(app, &caller, &subject).await?;
    let fetch = move |paging| {
        let subject = subject.clone();
        async move { read::entries(&app.stores.ledger, &subject, &paging).await }
    };
    export::list(wanted, fetch).await
}

impl export::Row for Entry {
    const HEADER: &[&str] = &["entry_id", "rank", "won", "passed_over"];

    fn write(&self, cells: &mut export::Cells) {
        cells
            .text(&self.entry_id.to_string())
            .number(self.rank)
            .text(&self.won.to_string())
            .text(&self.passed_over.to_string());
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct PublicNumber {
    /// It is used exactly as it is written.
    public_number: String,
}

pub async fn run<Id: Drawn>(
    State(app): State<App>,
    Admin(staff): Admin,
    Path(id): Path<Id>,
    Body(PublicNumber { public_number }): Body<PublicNumber>,
) -> Result<Json<DrawOut>> {
    let (subject, ledger) = (id.subject(), &staff.stores.ledger);
    match &subject {
        Subject::Campaign(id) => claim::drawn::take_public_number(ledger, id, &public_number).await?,
        Subject::Inventory(id) => waiting::drawn::take_public_number(ledger, id, &public_number).await?,
    }
    Ok(Json(present(app, &subject, terms(app, &subject).await?).await?))
}
