//! The records of the facts topic: `{"v":1,"term":3,"entries":[{"position":7,"id":"...","facts":[...]}]}`.
//!
//! Positions count up without gaps. A record can appear twice, but never ahead of its turn. One that is too large
//! for Kafka is cut into parts, `{"v":2,"entries":[],"part":{...}}`, so whatever was committed can be sent.
//! A snapshot comes in pieces, `{"v":2,"entries":[],"snapshot":{...}}`, between the entries of its time.
//!
//! `term` is that of the database which wrote the record. A record that comes after one of a higher term is void:
//! it was on its way when its database was replaced. Version 0.1.0 wrote none and cannot be stopped, so its count.

use std::borrow::Cow;
use std::collections::HashMap;
use std::ops::Range;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use uuid::Uuid;

use crate::connect::kafka::{Kafka, Reader, Record, Topic};
use crate::text::{RESERVED_KEY, json};
use crate::{Error, Result};

const NEWEST_VERSION: u64 = 2;
/// Below Kafka's default limit of 1 MiB.
const MAX_UNSPLIT_BYTES: usize = 900 << 10;
/// Escaping can double it.
const PART_BYTES: usize = MAX_UNSPLIT_BYTES / 2;

#[derive(Deserialize)]
pub(crate) struct Entry {
    pub position: i64,
    pub id: Uuid,
    #[serde(skip)]
    pub term: i64,
    facts: Box<RawValue>,
}

impl Entry {
    pub fn facts<F: DeserializeOwned>(&self) -> Result<Vec<F>> {
        serde_json::from_str(self.facts.get()).map_err(|cause| {
            Error::Unreadable(format!(
                "the facts of entry {} are damaged or from a newer release: {cause}",
                self.position
            ))
        })
    }
}

#[derive(Serialize, Deserialize)]
struct Part {
    /// Drawn for each try, so that the parts of two tries never mix.
    of: Uuid,
    /// Of the record's first entry.
    position: i64,
    number: usize,
    is_last: bool,
    text: String,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct SnapshotPiece {
    pub of: Uuid,
    /// The snapshot has every entry up to this one, and those in its own outbox.
    pub position: i64,
    pub number: usize,
    pub is_last: bool,
    pub content: Box<RawValue>,
}

impl SnapshotPiece {
    pub fn encode(&self, term: i64) -> String {
        format!(r#"{{"v":2,"term":{term},"entries":[],"snapshot":{}}}"#, json(self))
    }
}

/// Voids whatever an earlier term sends from now on. Returns the offset of its record.
pub(crate) async fn mark_term(kafka: &Kafka, term: i64) -> Result<i64> {
    kafka.publish(Topic::Facts, "", encode(term, &[])[0].as_bytes()).await
}

/// The payloads to publish, in order. Each entry's facts come as the outbox stores them: JSON joined by commas.
pub(super) fn encode(term: i64, entries: &[(i64, Uuid, String)]) -> Vec<String> {
    let spell =
        |(position, id, facts): &(_, _, _)| format!(r#"{{"position":{position},"id":"{id}","facts":[{facts}]}}"#);
    let whole =
        format!(r#"{{"v":1,"term":{term},"entries":[{}]}}"#, Vec::from_iter(entries.iter().map(spell)).join(","));
    if whole.len() <= MAX_UNSPLIT_BYTES {
        return vec![whole];
    }
    let (of, mut rest, mut parts) = (Uuid::new_v4(), whole.as_str(), Vec::new());
    while !rest.is_empty() {
        let text;
        (text, rest) = rest.split_at(rest.floor_char_boundary(PART_BYTES));
        let part =
            Part { of, position: entries[0].0, number: parts.len(), is_last: rest.is_empty(), text: text.into() };
        parts.push(format!(r#"{{"v":2,"term":{term},"entries":[],"part":{}}}"#, json(&part)));
    }
    parts
}

/// What some records of the topic held.
#[derive(Default)]
pub(crate) struct Stretch {
    pub entries: Vec<Entry>,
    pub snapshots: Vec<SnapshotPiece>,
    /// Records that no release wrote, each with what is wrong with it.
    pub strays: Vec<(Record, String)>,
    pub records: usize,
    /// A reader that starts here misses nothing that comes after these entries.
    pub resume_at: i64,
    /// The highest so far.
    pub term: i64,
}

pub(crate) struct FactReader {
    records: Reader,
    decoder: Decoder,
}

impl FactReader {
    /// `term` is the highest that is known to come before them.
    pub fn new(kafka: &Kafka, offsets: Range<i64>, term: i64) -> Self {
        Self { records: kafka.read(Topic::Facts, 0, offsets), decoder: Decoder { term, ..Decoder::default() } }
    }

    pub async fn next(&mut self) -> Result<Option<Stretch>> {
        self.records.next().await?.map(|records| self.decoder.decode(records)).transpose()
    }
}

#[derive(Default)]
struct Decoder {
    term: i64,
    unfinished: HashMap<Uuid, Unfinished>,
}

struct Unfinished {
    offset: i64,
    position: i64,
    texts: Vec<String>,
}

#[derive(Deserialize)]
struct Envelope<E = Entry, P = Part, S = SnapshotPiece> {
    v: u64,
    term: Option<i64>,
    entries: Vec<E>,
    part: Option<P>,
    snapshot: Option<S>,
}

impl Decoder {
    fn decode(&mut self, records: Vec<Record>) -> Result<Stretch> {
        let end = records.last().map_or(0, |last| last.offset + 1);
        let mut stretch = Stretch { records: records.len(), ..Stretch::default() };
        for record in records {
            match self.entries_of(&record, &mut stretch.snapshots) {
                Ok(entries) => self.take(entries, &mut stretch),
                Err(why) => {
                    match serde_json::from_slice::<Envelope<&RawValue, &RawValue, &RawValue>>(&record.payload) {
                        Ok(Envelope { v, .. }) if v > NEWEST_VERSION => {
                            return Err(Error::Unreadable(format!(
                                "the facts topic has a version {v} record: upgrade"
                            )));
                        }
                        _ => stretch.strays.push((record, format!("not a record of facts: {why}"))),
                    }
                }
            }
        }
        stretch.resume_at = self.unfinished.values().map(|unfinished| unfinished.offset).min().unwrap_or(end);
        Ok(Stretch { term: self.term, ..stretch })
    }

    fn entries_of(&mut self, record: &Record, snapshots: &mut Vec<SnapshotPiece>) -> Result<Vec<Entry>, String> {
        let read = |text: &str| {
            serde_json::from_str::<Envelope>(&with_reserved_key_renamed(text)).map_err(|error| error.to_string())
        };
        let payload = str::from_utf8(&record.payload).map_err(|error| error.to_string())?;
        let Envelope { v, term, entries, part, snapshot } = read(payload)?;
        if !matches!((v, &part, &snapshot), (1, None, None) | (2, Some(_), None) | (2, None, Some(_))) {
            return Err(format!("there is no such record in version {v}"));
        }
        if term.is_some_and(|term| term < self.term) {
            return Ok(Vec::new());
        }
        self.term = term.unwrap_or(self.term);
        snapshots.extend(snapshot);
        let Some(Part { of, position, number, is_last, text }) = part else { return Ok(entries) };
        let first = (number == 0).then(|| Unfinished { offset: record.offset, position, texts: Vec::new() });
        // Parts whose beginning is missing belong to a try that was given up, and made again.
        let Some(mut so_far) = self.unfinished.remove(&of).filter(|so_far| so_far.texts.len() == number).or(first)
        else {
            return Ok(Vec::new());
        };
        so_far.texts.push(text);
        if is_last {
            return Ok(read(&so_far.texts.concat())?.entries);
        }
        self.unfinished.insert(of, so_far);
        Ok(Vec::new())
    }

    /// Entries before an unfinished record's are a late copy. Any others show that it was given up.
    fn take(&mut self, entries: Vec<Entry>, stretch: &mut Stretch) {
        if entries
            .last()
            .is_some_and(|last| self.unfinished.values().all(|unfinished| unfinished.position <= last.position))
        {
            self.unfinished.clear();
            stretch.entries.extend(entries.into_iter().map(|entry| Entry { term: self.term, ..entry }));
        }
    }
}

/// Version 0.1.0 let it into metadata. A migration has renamed it in the table in the same way.
fn with_reserved_key_renamed(record: &str) -> Cow<'_, str> {
    if !record.contains(RESERVED_KEY) {
        return record.into();
    }
    let rename = |text: String, before| {
        text.replace(&format!(r#"{before}"{RESERVED_KEY}":"#), &format!(r#"{before}"_{RESERVED_KEY}":"#))
    };
    ['{', ','].into_iter().fold(record.to_owned(), rename).into()
}

#[cfg(test)]
#[path = "record_tests.rs"]
mod tests;
