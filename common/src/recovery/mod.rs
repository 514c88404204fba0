//! Finds where the three stores disagree, brings a lost database back, and keeps the topics short.

pub mod audit;
pub mod compact;
pub mod fork;
pub mod replay;
mod snapshot;
pub mod vitals;
