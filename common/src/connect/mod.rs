//! Clients and their options. Nothing here knows what a campaign is.

pub mod kafka;
pub mod postgres;
pub mod redis;

use crate::ids::Namespace;

#[derive(Clone)]
pub struct ServerSettings {
    pub database_url: String,
    pub redis_url: String,
    pub kafka_brokers: String,
    pub kafka_properties: String,
    pub namespace: Namespace,
}
