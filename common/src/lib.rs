//! Firstcome's stored state and its rules: one folder a capability, with its own types, SQL and Lua.
//!
//! There is no HTTP here, no long-running loop and no printing. The gateway, the worker and the CLI
//! supply those.
//!
//! A module uses only those on the floors below its own. `tests/source.rs` holds the code to this table.
//!
//! | Floor | Owns |
//! |---|---|
//! | [`recovery`], [`announce`], [`search`] | Audit, replay and snapshots; the public events; finding anything. They know every capability. |
//! | `facts` | The list of all facts |
//! | [`steering`], [`grant`], [`import`], [`typed_code`], [`erasure`] | Changing a campaign; coupons for a list, from another system, for a code; forgetting a user |
//! | [`rebuild`] | Keeping a gate true: rebuilding and archiving it |
//! | [`claim`], [`inventory`] | A claim from the gate to its row; stock and seats |
//! | `stores` | The three servers, together |
//! | [`gate`], [`order`], [`report`] | All that Redis holds; orders with lines; a campaign by day |
//! | [`coupon`] | A coupon from its row to a paid order |
//! | [`campaign`] | A campaign's rules and terms |
//! | [`draw`], [`queue`] | A draw's entries and ranking; waiting rooms |
//! | [`access`], [`webhook`] | Keys and blocked users; receivers and their deliveries |
//! | [`event`], [`changes`] | The kinds of event; who changed what |
//! | [`ledger`] | Transactions, the outbox, the schema, and which database may write |
//! | [`connect`] | The PostgreSQL, Redis and Kafka clients |
//! | [`ids`], [`page`], [`time`], `digest`, [`alarm`] | Names, paging, instants, digests and repeated warnings |
//! | [`text`] | Rules for callers' text |
//! | `error` | What can go wrong |

pub mod access;
pub mod alarm;
pub mod announce;
pub mod campaign;
pub mod changes;
pub mod claim;
pub mod connect;
pub mod coupon;
mod digest;
pub mod draw;
pub mod erasure;
mod error;
pub mod event;
mod facts;
pub mod gate;
pub mod grant;
pub mod ids;
pub mod import;
pub mod inventory;
pub mod ledger;
pub mod order;
pub mod page;
pub mod queue;
pub mod rebuild;
pub mod recovery;
pub mod report;
pub mod search;
pub mod steering;
mod stores;
pub mod text;
pub mod time;
pub mod typed_code;
pub mod webhook;

pub use connect::ServerSettings;
pub use digest::{random_secret, sha256};
pub use error::{Error, Fence, Result, Server};
pub use stores::Stores;

/// Property tests draw the same cases on every run.
#[cfg(test)]
fn seeded() -> proptest::test_runner::Config {
    proptest::test_runner::Config { rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..Default::default() }
}
