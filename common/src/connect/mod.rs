//! Clients and their options. Nothing here knows what a campaign is.

pub mod kafka;
pub mod redis;
