//! An inventory's availability in JSON, rendered once for all who poll it.
//!
//! A large one is kept in pages, and a reader takes each as it stands when its turn comes. So a slow reader holds
//! no old copy, and what it gets is never older than its ETag.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::body::{Body, Bytes};
use firstcome_common::ids::{InventoryId, ItemId};
use firstcome_common::inventory::InventoryState;
use firstcome_common::inventory::plan::PlannedItem;
use firstcome_common::text::json;
use futures_util::stream;
use parking_lot::RwLock;
use schemars::JsonSchema;
use serde::Serialize;

use crate::compressed::Gzipped;

/// Keeps rendering to a small share of the gateway's time, however large the map and the crowd that polls it.
const REUSE_PER_ITEM: Duration = Duration::from_micros(1);
const ITEMS_PER_PAGE: usize = 2000;
const END: &str = "]}";

#[derive(Serialize, JsonSchema)]
pub struct Availability<'a> {
    id: &'a InventoryId,
    state: InventoryState,
    /// In the byte order of their ids.
    items: Vec<Available<'a>>,
}

#[derive(Serialize, JsonSchema)]
struct Available<'a> {
    id: &'a ItemId,
    available: i64,
}

#[derive(Serialize, JsonSchema)]
pub struct Plan {
    pub id: InventoryId,
    /// Those that say where they are, in the order in which they were listed.
    pub items: Vec<PlannedItem>,
}

#[derive(Clone, Default)]
pub struct SeatMap {
    pub tag: String,
    pages: Arc<RwLock<Vec<Bytes>>>,
    gzipped: Gzipped,
    items: usize,
    good_until: Option<Instant>,
}

impl SeatMap {
    pub fn is_recent(&self) -> bool {
        self.good_until.is_some_and(|good_until| Instant::now() < good_until)
    }

    pub fn render<'a>(
        &mut self,
        id: &InventoryId,
        state: InventoryState,
        version: i64,
        items: impl IntoIterator<Item = (&'a ItemId, &'a i64)>,
    ) {
        let tag = format!(r#""{version:x}-{state}""#);
        if tag == self.tag {
            return;
        }
        let mut page = json(&Availability { id, state, items: Vec::new() }).into_bytes();
        page.truncate(page.len() - END.len());
        let (mut pages, mut count) = (Vec::new(), 0);
        for (place, (id, &available)) in items.into_iter().enumerate() {
            count += 1;
            if place > 0 && place.is_multiple_of(ITEMS_PER_PAGE) {
                pages.push(Bytes::copy_from_slice(&page));
                page.clear();
            }
            page.extend((place > 0).then_some(b','));
            serde_json::to_writer(&mut page, &Available { id, available }).expect("writing to memory cannot fail");
        }
        pages.push([&page, END.as_bytes()].concat().into());

        // A new item moves others to the next page, so those who are reading must keep the pages that they began.
        if std::mem::replace(&mut self.items, count) != count {
            self.pages = Arc::default();
        }
        (*self.pages.write(), self.gzipped) = (pages, Gzipped::default());
        (self.tag, self.good_until) = (tag, Some(Instant::now() + REUSE_PER_ITEM * count as u32));
    }

    /// For an answer that never changes.
    pub fn fixed(tag: String, value: &impl Serialize) -> Self {
        Self { tag, pages: Arc::new(vec![json(value).into()].into()), ..Self::default() }
    }

    pub async fn gzipped(&self) -> Bytes {
        self.gzipped.of(|| self.pages.read().clone()).await
    }

    pub fn body(&self) -> Body {
        if let [whole] = &self.pages.read()[..] {
            return whole.clone().into();
        }
        let pages = self.pages.clone();
        Body::from_stream(stream::iter(
            (0..).map_while(move |page| pages.read().get(page).cloned().map(Ok::<_, Infallible>)),
        ))
    }
}

#[cfg(test)]
mod tests {
    use futures_util::{StreamExt, TryStreamExt};

    use super::*;

    #[tokio::test]
    async fn a_slow_reader_gets_each_item_once_and_holds_no_old_page() {
        let (id, mut map) = ("hall".parse().unwrap(), SeatMap::default());
        let seats = |numbers: std::ops::Range<u32>, left| {
            numbers
                .map(|seat| (seat.to_string().parse().unwrap(), left))
                .collect::<std::collections::BTreeMap<ItemId, i64>>()
        };
        map.render(&id, InventoryState::Open, 1, &seats(1..5001, 1));
        let mut body = map.body().into_data_stream();
        let first = body.next().await.unwrap().unwrap();

        map.render(&id, InventoryState::Open, 2, &seats(1..5001, 0));
        map.render(&id, InventoryState::Open, 3, &seats(0..5001, 0));

        let text = [vec![first], body.try_collect().await.unwrap()].concat().concat();
        let read: serde_json::Value = serde_json::from_slice(&text).unwrap();
        let items = read["items"].as_array().unwrap();
        assert!(items.len() == 5000 && items.is_sorted_by(|a, b| a["id"].as_str() < b["id"].as_str()));
        assert_eq!(items.iter().filter(|item| item["available"] == 1).count(), ITEMS_PER_PAGE);
    }
}
