//! The start of a file, for somebody who is to choose its columns.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Serialize;

use crate::layout::{Layout, cell, width};
use crate::{Header, Sheet, strict};

const ROWS: usize = 5;

#[derive(Debug, Serialize, JsonSchema)]
#[schemars(rename = "FilePreview")]
pub struct Preview {
    has_header: bool,
    /// Without a header, the columns' numbers.
    headings: Vec<String>,
    /// The first five.
    rows: Vec<Vec<String>>,
    /// The heading of each wanted column that is certain.
    found: BTreeMap<String, String>,
}

impl Sheet {
    /// The first of the `wanted` columns is the one that the header is known by.
    pub fn preview(&self, wanted: &[&str], header: Option<Header>) -> Preview {
        let certain = wanted.first().and_then(|name| Some((*name, Layout::detect(&self.sample, name, header).ok()?)));
        let main = certain.as_ref().map(|(name, layout)| (*name, layout.column));
        let layout = certain.map_or_else(|| Layout::likeliest(&self.sample, header), |(_, layout)| layout);
        let cells = |row: &csv::StringRecord| {
            Vec::from_iter((0..width(&layout.header)).map(|column| cell(row, column).to_owned()))
        };
        let named = wanted.iter().filter_map(|name| Some((*name, layout.find(name).ok()??)));
        let rows = strict::rows(&self.sample[..], layout.delimiter).into_records().map_while(Result::ok);
        Preview {
            has_header: layout.has_header(),
            headings: cells(&layout.header),
            rows: rows.filter(|row| !layout.passes_over(row)).take(ROWS).map(|row| cells(&row)).collect(),
            found: named.chain(main).map(|(name, column)| (name.into(), cell(&layout.header, column).into())).collect(),
        }
    }
}
