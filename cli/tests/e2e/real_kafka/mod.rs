//! Tests that the in-process broker cannot serve.

mod dev;
mod erasure;
mod facts;
mod fair_starts;
mod faults;
mod lost_claims;
mod promotions;
mod rebalance;
mod replay;
mod snapshots;
mod topics;
mod topologies;
mod upgrade;
mod writers;
