//! Answers a list with one page, or streams all of it as CSV.

use axum::Json;
use axum::body::Body;
use axum::extract::FromRequestParts;
use axum::http::header::CONTENT_TYPE;
use axum::http::request::Parts;
use axum::response::{IntoResponse, Response};
use firstcome_common::alarm::warn_once_a_second;
use firstcome_common::page::{self, Page, Paging};
use firstcome_common::time::{Time, rfc3339};
use firstcome_sheet::needs_apostrophe;
use futures_util::{StreamExt, TryStreamExt, stream};
use schemars::JsonSchema;
use serde::Serialize;

use crate::extract::Paged;
use crate::openapi::{Describe, Operation};
use crate::problem::{Problem, Result};

const PAGE_ROWS: i64 = 5000;

pub trait Row {
    /// The names that the same fields have in JSON.
    const HEADER: &[&str];

    fn write(&self, cells: &mut Cells);
}

/// Whether a list is wanted whole, as CSV, or else which page of it.
pub struct Wanted(Option<Paging>);

impl<S: Sync> FromRequestParts<S> for Wanted {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self> {
        let Paged(paging) = Paged::from_request_parts(parts, state).await?;
        Ok(Accept::from_request_parts(parts, state).await?.wanting(paging))
    }
}

/// For a list that reads its own query.
pub struct Accept {
    is_csv: bool,
}

impl Accept {
    pub fn wanting(self, page: Paging) -> Wanted {
        Wanted((!self.is_csv).then_some(page))
    }
}

impl<S: Sync> FromRequestParts<S> for Accept {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self> {
        let [csv, json] =
            ["text/csv", "application/json"].map(|kind| crate::headers::weight(&parts.headers, "accept", kind));
        Ok(Self { is_csv: csv > 0.0 && csv >= json })
    }
}

impl Describe for Accept {
    fn describe(_: &mut Operation) {}
}

impl Describe for Wanted {
    fn describe(operation: &mut Operation) {
        Paged::describe(operation);
    }
}

pub enum Listing<T> {
    Page(Page<T>),
    Csv(Body),
}

impl<T: Serialize> IntoResponse for Listing<T> {
    fn into_response(self) -> Response {
        match self {
            Self::Page(page) => Json(page).into_response(),
            Self::Csv(body) => ([(CONTENT_TYPE, "text/csv; charset=utf-8")], body).into_response(),
        }
    }
}

impl<T: JsonSchema> Describe for Listing<T> {
    fn describe(operation: &mut Operation) {
        let answer = operation.answer::<Page<T>>(200, "A page or, with `Accept: text/csv`, the whole list");
        answer["content"]["text/csv"]["schema"]["type"] = "string".into();
    }
}

/// A failure after the first page breaks the connection, so that half a file never looks whole.
pub async fn list<T, F>(wanted: Wanted, fetch: impl Fn(Paging) -> F + Send + 'static) -> Result<Listing<T>>
where
    T: Row + Send + 'static,
    F: Future<Output = firstcome_common::Result<Page<T>>> + Send + 'static,
{
    if let Wanted(Some(paging)) = wanted {
        return Ok(Listing::Page(fetch(paging).await?));
    }
    // Pages are encoded on another thread, while the next is being fetched.
    let encode_aside = |rows: Vec<T>| async {
        Ok(tokio::task::spawn_blocking(move || encode(&rows)).await.expect("encoding does not panic"))
    };
    let mut pages = Box::pin(page::walk(PAGE_ROWS, fetch).map_ok(encode_aside).try_buffered(2));
    let first = pages.try_next().await?.unwrap_or_default();
    let header = format!("{}\r\n", T::HEADER.join(",")).into_bytes();
    let rest = pages.inspect_err(|error| warn_once_a_second("an export was cut short", error));
    Ok(Listing::Csv(Body::from_stream(stream::iter([Ok(header), Ok(first)]).chain(rest))))
}

const IN_MEMORY: &str = "writing to memory cannot fail";

fn encode<T: Row>(rows: &[T]) -> Vec<u8> {
    let writer = csv::WriterBuilder::new().terminator(csv::Terminator::CRLF).from_writer(Vec::new());
    let mut cells =
        Cells { writer, row: csv::ByteRecord::new(), last_times: vec![Default::default(); T::HEADER.len()] };
    for row in rows {
        cells.row.clear();
        row.write(&mut cells);
        cells.writer.write_byte_record(&cells.row).expect(IN_MEMORY);
    }
    cells.writer.into_inner().expect(IN_MEMORY)
}

pub struct Cells {
    writer: csv::Writer<Vec<u8>>,
    row: csv::ByteRecord,
    /// By column. Whole batches of rows share a time, and spelling one is slow.
    last_times: Vec<(Option<Time>, String)>,
}

impl Cells {
    pub fn text(&mut self, text: &str) -> &mut Self {
        match needs_apostrophe(text) {
            true => self.row.push_field(format!("'{text}").as_bytes()),
            false => self.row.push_field(text.as_bytes()),
        }
        self
    }

    pub fn number(&mut self, number: Option<i64>) -> &mut Self {
        self.row.push_field(number.map(|number| number.to_string()).unwrap_or_default().as_bytes());
        self
    }

    pub fn time(&mut self, time: Option<Time>) -> &mut Self {
        let last = &mut self.last_times[self.row.len()];
        if last.0 != time {
            *last = (time, time.map(rfc3339).unwrap_or_default());
        }
        self.row.push_field(last.1.as_bytes());
        self
    }
}
