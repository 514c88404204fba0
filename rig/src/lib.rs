//! What the tests, the soak and the benchmarks share: real deployments, load, faults and a checker.
//!
//! A step that fails panics, saying what it was.
#![allow(clippy::unwrap_used)]

pub mod api;
pub mod clock;
pub mod deployment;
pub mod faults;
pub mod load;
pub mod proxy;
pub mod release;
pub mod servers;
pub mod wait;
