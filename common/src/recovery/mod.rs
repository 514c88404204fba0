//! Finds where the three stores disagree, and brings a lost database back.

pub mod audit;
mod catch_up;
pub mod replay;
pub mod vitals;
