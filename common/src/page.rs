//! Keyset paging: a cursor is the sort key of the last row given.

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::text::{check_range, json};
use crate::{Error, Result};

const DEFAULT_PAGE_ROWS: i64 = 100;
pub const MAX_PAGE_ROWS: i64 = 1000;

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "{T}Page")]
pub struct Page<T> {
    pub data: Vec<T>,
    pub next_cursor: Option<String>,
}

impl<T> Page<T> {
    pub fn map<U>(self, change: impl FnMut(T) -> U) -> Page<U> {
        Page { data: self.data.into_iter().map(change).collect(), next_cursor: self.next_cursor }
    }
}

#[derive(Debug, Clone)]
pub struct Paging {
    cursor: Option<String>,
    rows: i64,
}

impl Paging {
    pub fn new(cursor: Option<String>, limit: Option<i64>) -> Result<Self> {
        let rows = limit.unwrap_or(DEFAULT_PAGE_ROWS);
        check_range("limit", rows, 1..=MAX_PAGE_ROWS)?;
        Ok(Self { cursor: cursor.filter(|cursor| !cursor.is_empty()), rows })
    }

    /// For walking a whole list inside the product, where pages may be larger than a caller's.
    pub fn walk(cursor: Option<String>, rows: i64) -> Self {
        Self { cursor, rows }
    }

    /// The key to go on after.
    pub fn after<K: DeserializeOwned>(&self) -> Result<Option<K>> {
        let decode = |cursor: &String| serde_json::from_slice(&BASE64_URL_SAFE_NO_PAD.decode(cursor).ok()?).ok();
        let invalid = || Error::Invalid("cursor is not a next_cursor of this list".into());
        self.cursor.as_ref().map(|cursor| decode(cursor).ok_or_else(invalid)).transpose()
    }

    /// One more than the page holds, to learn whether another follows.
    pub fn fetch(&self) -> i64 {
        self.rows + 1
    }

    pub fn page<T, K: Serialize>(&self, mut data: Vec<T>, key: impl FnOnce(&T) -> K) -> Page<T> {
        let more = data.len() > self.rows as usize;
        data.truncate(self.rows as usize);
        let next_cursor = data.last().filter(|_| more).map(|last| BASE64_URL_SAFE_NO_PAD.encode(json(&key(last))));
        Page { data, next_cursor }
    }
}

/// Every page of a list in turn, each fetched when the one before has been used.
pub fn walk<T, F>(rows: i64, fetch: impl Fn(Paging) -> F) -> impl futures_util::Stream<Item = Result<Vec<T>>>
where
    F: Future<Output = Result<Page<T>>>,
{
    futures_util::stream::try_unfold(Some(None), move |cursor| {
        let fetching = cursor.map(|cursor| fetch(Paging::walk(cursor, rows)));
        async move {
            let Some(fetching) = fetching else { return Ok(None) };
            let page = fetching.await?;
            Ok(Some((page.data, page.next_cursor.map(Some))))
        }
    })
}
