//! Firstcome's stored state and its rules: one folder a capability, with its own types, SQL and Lua.
//!
//! There is no HTTP here, no long-running loop and no printing. The gateway, the worker and the CLI
//! supply those.
//!
//! | Module | Owns |
//! |---|---|
//! | [`connect`] | The Redis and Kafka clients and their options |
//! | [`ledger`] | PostgreSQL: transactions, the schema, and noticing a restore |
//! | [`fact`] | Every change to the ledger, and its way to Kafka |
//! | [`gate`] | All that Redis holds |
//! | [`campaign`], [`claim`], [`coupon`] | A drop, from its definition to its rows |
//! | [`grant`] | Coupons for a list of users |
//! | [`inventory`] | Stock and seats |
//! | [`event`], [`webhook`] | What other systems are told |
//! | [`sheet`] | The one reader of CSV files |
//! | [`access`] | Keys and blocked users |
//! | [`recovery`] | Audit, rebuild, replay and doctor |

pub mod access;
pub mod alarm;
pub mod campaign;
pub mod claim;
pub mod connect;
pub mod coupon;
mod digest;
mod error;
pub mod event;
pub mod fact;
pub mod gate;
pub mod grant;
pub mod ids;
pub mod inventory;
pub mod ledger;
pub mod page;
pub mod recovery;
pub mod sheet;
mod stores;
pub mod text;
pub mod time;
pub mod webhook;

pub use digest::{random_secret, sha256};
pub use error::{Error, Result, Server};
pub use stores::{ServerSettings, Stores};

/// Property tests draw the same cases on every run.
#[cfg(test)]
fn seeded() -> proptest::test_runner::Config {
    proptest::test_runner::Config { rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..Default::default() }
}
