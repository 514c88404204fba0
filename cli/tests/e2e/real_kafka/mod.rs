//! Tests that the in-process broker cannot serve.

mod dev;
mod faults;
mod lost_claims;
mod rebalance;
mod replay;
mod topologies;
mod upgrade;
