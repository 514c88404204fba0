//! Finds where the three stores disagree, and brings them back together.

pub mod archive;
pub mod audit;
pub mod catch_up;
pub mod diagnose;
pub mod doctor;
pub mod lost_claims;
pub mod rebuild;
pub mod replay;
pub mod vitals;
