//! Streams a whole list as CSV.

use std::borrow::Cow;

use axum::body::Body;
use axum::http::HeaderMap;
use axum::http::header::{ACCEPT, CONTENT_TYPE};
use axum::response::{IntoResponse, Response};
use firstcome_common::page::{self, Page, Paging};
use futures_util::{StreamExt, TryStreamExt, stream};

use crate::problem::Result;

const PAGE_ROWS: i64 = 5000;

pub trait Row {
    /// The names that the same fields have in JSON.
    const HEADER: &[&str];

    fn cells(&self) -> impl IntoIterator<Item = Cow<'_, str>>;
}

pub fn is_wanted(headers: &HeaderMap) -> bool {
    headers.get(ACCEPT).and_then(|accept| accept.to_str().ok()).is_some_and(|accept| accept.contains("text/csv"))
}

/// A failure after the first page breaks the connection, so that half a file never looks whole.
pub async fn csv<T, F>(fetch: impl Fn(Paging) -> F + Send + 'static) -> Result<Response>
where
    T: Row + Send + 'static,
    F: Future<Output = firstcome_common::Result<Page<T>>> + Send + 'static,
{
    let mut pages = Box::pin(page::walk(PAGE_ROWS, fetch).map_ok(|rows| encode(&rows)));
    let first = pages.try_next().await?.unwrap_or_default();
    let header = format!("{}\r\n", T::HEADER.join(",")).into_bytes();
    let body = Body::from_stream(stream::iter([Ok(header), Ok(first)]).chain(pages));
    Ok(([(CONTENT_TYPE, "text/csv; charset=utf-8")], body).into_response())
}

fn encode<T: Row>(rows: &[T]) -> Vec<u8> {
    let mut writer = csv::WriterBuilder::new().terminator(csv::Terminator::CRLF).from_writer(Vec::new());
    for row in rows {
        writer.write_record(row.cells().into_iter().map(as_text)).expect("writing to memory cannot fail");
    }
    writer.into_inner().expect("writing to memory cannot fail")
}

/// A spreadsheet would run a cell that starts like a formula.
fn as_text(cell: Cow<'_, str>) -> Vec<u8> {
    if cell.starts_with(['=', '+', '-', '@']) { format!("'{cell}") } else { cell.into_owned() }.into_bytes()
}
