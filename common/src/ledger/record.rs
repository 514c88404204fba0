//! A record of the facts topic: `{"v":1,"entries":[{"position":7,"id":"...","facts":[...]}]}`.
//!
//! Positions count up without gaps. A record can appear twice, but never ahead of its turn.

use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};
use uuid::Uuid;

use crate::{Error, Result};

const VERSION: u32 = 1;

#[derive(Deserialize)]
pub(crate) struct Entry<F> {
    pub position: i64,
    pub id: Uuid,
    pub facts: F,
}

/// Takes each entry's facts as the outbox stores them: JSON values joined by commas.
pub(super) fn encode(entries: &[(i64, Uuid, String)]) -> String {
    let entries: Vec<_> = entries
        .iter()
        .map(|(position, id, facts)| format!(r#"{{"position":{position},"id":"{id}","facts":[{facts}]}}"#))
        .collect();
    format!(r#"{{"v":{VERSION},"entries":[{}]}}"#, entries.join(","))
}

pub(crate) fn decode<F: DeserializeOwned>(payload: &[u8]) -> Result<Vec<Entry<F>>> {
    #[derive(Deserialize)]
    struct Record<F> {
        v: u32,
        entries: Vec<Entry<F>>,
    }
    let unreadable = |cause| Error::Unreadable(format!("a fact is damaged or from a newer release: {cause}"));
    match serde_json::from_slice(payload) {
        Ok(Record { v: VERSION, entries }) => Ok(entries),
        Ok(Record { v, .. }) => Err(unreadable(format!("its version is {v}"))),
        Err(error) => Err(unreadable(error.to_string())),
    }
}

pub(crate) fn positions(payload: &[u8]) -> Result<impl Iterator<Item = i64>> {
    Ok(decode::<IgnoredAny>(payload)?.into_iter().map(|entry| entry.position))
}
