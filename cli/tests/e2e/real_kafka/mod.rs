//! Tests that the in-process broker cannot serve.

mod dev;
mod faults;
mod rebalance;
mod replay;
mod topologies;
mod upgrade;
