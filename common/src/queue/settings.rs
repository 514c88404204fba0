//! A queue as an operator defines and edits it.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Queue;
use crate::access::Access;
use crate::ids::QueueId;
use crate::text::{check_range, present, set};
use crate::time::{GivenTime, Time};
use crate::{Error, Result};

const MAX_RATE: i64 = 1_000_000;
const MAX_ACTIVE: i64 = 1_000_000;
const MAX_PASS_SECONDS: i64 = 7 * 24 * 3600;
const DEFAULT_PASS_SECONDS: i64 = 600;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Settings {
    pub access: Access,
    pub rate: i64,
    pub opens_at: Option<Time>,
    pub max_active: Option<i64>,
    pub pass_seconds: i64,
    pub shuffle: bool,
}

impl Settings {
    fn checked(self) -> Result<Self> {
        check_range("rate", self.rate, 1..=MAX_RATE)?;
        check_range("max_active", self.max_active.unwrap_or(1), 1..=MAX_ACTIVE)?;
        check_range("pass_seconds", self.pass_seconds, 1..=MAX_PASS_SECONDS).map(|()| self)
    }
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct NewQueue {
    pub(super) id: QueueId,
    /// Users a second.
    #[schemars(range(min = 1, max = MAX_RATE))]
    rate: i64,
    #[serde(default)]
    access: Access,
    /// When the first is called. Users can join before.
    opens_at: Option<GivenTime>,
    /// Live passes.
    #[schemars(range(min = 1, max = MAX_ACTIVE))]
    max_active: Option<i64>,
    /// 600 unless given.
    #[schemars(range(min = 1, max = MAX_PASS_SECONDS))]
    pass_seconds: Option<i64>,
    /// Puts those who join before `opens_at` in a random order.
    #[serde(default)]
    shuffle: bool,
}

impl NewQueue {
    pub(super) fn settings(&self) -> Result<Settings> {
        let &Self { rate, access, opens_at, max_active, pass_seconds, shuffle, .. } = self;
        if shuffle && opens_at.is_none() {
            return Err(nothing_to_shuffle());
        }
        let (opens_at, pass_seconds) = (opens_at.map(GivenTime::get), pass_seconds.unwrap_or(DEFAULT_PASS_SECONDS));
        Settings { access, rate, opens_at, max_active, pass_seconds, shuffle }.checked()
    }
}

/// Fields that are left out stay as they are, and `null` takes a setting away.
#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
#[schemars(rename = "QueueEdit")]
pub struct Edit {
    rate: Option<i64>,
    access: Option<Access>,
    #[serde(deserialize_with = "present")]
    opens_at: Option<Option<GivenTime>>,
    #[serde(deserialize_with = "present")]
    max_active: Option<Option<i64>>,
    pass_seconds: Option<i64>,
    /// Until somebody has joined.
    shuffle: Option<bool>,
}

impl Edit {
    pub(super) fn applied_to(&self, queue: &Queue) -> Result<Settings> {
        let mut settings = queue.settings.clone();
        set(&mut settings.rate, &self.rate);
        set(&mut settings.access, &self.access);
        set(&mut settings.opens_at, &self.opens_at.map(|time| time.map(GivenTime::get)));
        set(&mut settings.max_active, &self.max_active);
        set(&mut settings.pass_seconds, &self.pass_seconds);
        set(&mut settings.shuffle, &self.shuffle);
        if settings.shuffle != queue.settings.shuffle && queue.cursor.joined > 0 {
            return Err(Error::Conflict("shuffle can no longer change, because users have joined".into()));
        }
        if settings.shuffle && !queue.settings.shuffle && settings.opens_at.is_none() {
            return Err(nothing_to_shuffle());
        }
        settings.checked()
    }
}

fn nothing_to_shuffle() -> Error {
    Error::Invalid("shuffle needs opens_at, as it is for those who come before".into())
}
