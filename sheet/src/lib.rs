//! Reads some columns of a CSV file as people and spreadsheets really save it. Every import uses this.
//!
//! Whatever cannot be read for certain is an error that names the line, and never a guess.

mod cell;
pub mod items;
mod layout;
mod preview;
mod strict;

use std::io::{Cursor, Read};
use std::str::FromStr;

use encoding_rs::Encoding;
use encoding_rs_io::DecodeReaderBytesBuilder;
use firstcome_common::{Error, Result};

use self::cell::as_typed;
pub use self::cell::needs_apostrophe;
use self::layout::{Layout, width};
pub use self::preview::Preview;
use self::strict::Strict;

pub const MAX_ROWS: u64 = 20_000_000;
const MAX_ROW_BYTES: u64 = 1 << 20;
/// The header is looked for in this much.
const SAMPLE_BYTES: u64 = 64 << 10;

/// A charset's usual name, or `cp` and a Windows code page.
pub fn charset(label: &str) -> Result<&'static Encoding> {
    let name = label.trim().to_ascii_lowercase();
    let web_name = match name.strip_prefix("cp") {
        Some("932") => "shift_jis".into(),
        Some("936") => "gbk".into(),
        Some("950") => "big5".into(),
        Some(page) => format!("windows-{page}"),
        None => name.clone(),
    };
    let known = [name, web_name].iter().find_map(|name| Encoding::for_label_no_replacement(name.as_bytes()));
    known.ok_or_else(|| Error::Invalid(format!("`{label}` is not a known charset, such as cp949 or windows-1252")))
}

/// What the caller says of the first row, as RFC 4180's `header` does.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Header {
    Present,
    Absent,
}

impl FromStr for Header {
    type Err = Error;

    fn from_str(word: &str) -> Result<Self> {
        match word {
            "present" => Ok(Self::Present),
            "absent" => Ok(Self::Absent),
            _ => Err(Error::Invalid(format!("header is `present` or `absent`, not `{word}`"))),
        }
    }
}

pub struct Sheet {
    sample: Vec<u8>,
    rest: Box<dyn Read + Send>,
}

impl Sheet {
    /// A byte order mark outranks `charset`.
    pub fn open(file: impl Read + Send + 'static, charset: Option<&'static Encoding>) -> Result<Self> {
        let mut decoder = DecodeReaderBytesBuilder::new();
        decoder.encoding(charset.or(Some(encoding_rs::UTF_8))).bom_override(true).strip_bom(true);
        let (mut sample, mut rest) = (Vec::new(), Box::new(decoder.build(file)));
        rest.by_ref().take(SAMPLE_BYTES).read_to_end(&mut sample).map_err(unreadable)?;
        if sample.starts_with(b"PK\x03\x04") || sample.contains(&0) {
            return Err(Error::Invalid(
                "the file is not CSV text: save a workbook as CSV, and for UTF-16 without a byte order mark name the charset".into(),
            ));
        }
        if is_json(&sample) {
            return Err(Error::Invalid(
                "the file is JSON, and this takes CSV: a header, and a row for each value".into(),
            ));
        }
        Ok(Self { sample, rest })
    }

    pub fn has_column(&self, name: &str) -> bool {
        Layout::detect(&self.sample, name, None).is_ok_and(|layout| matches!(layout.find(name), Ok(Some(_))))
    }

    /// The column that the caller has `named`, or else the one headed `usual`, or the only one.
    pub fn column(self, usual: &'static str, named: Option<&str>, header: Option<Header>) -> Result<Column> {
        let layout = Layout::detect(&self.sample, named.unwrap_or(usual), header)?;
        if let Some(name) = named.filter(|name| !matches!(layout.find(name), Ok(Some(_)))) {
            return Err(no_column(name));
        }
        let text: Box<dyn Read + Send> = Box::new(Cursor::new(self.sample).chain(self.rest));
        let rows = strict::rows(text.take(0), layout.delimiter);
        Ok(Column { rows, row: csv::StringRecord::new(), last_wanted: layout.column, layout, what: usual, values: 0 })
    }
}

pub struct Column {
    rows: csv::Reader<Strict<std::io::Take<Box<dyn Read + Send>>>>,
    row: csv::StringRecord,
    layout: Layout,
    what: &'static str,
    last_wanted: usize,
    values: u64,
}

impl Column {
    /// The next values, at most `most`. None are left when it returns none.
    pub fn next_batch<T: FromStr<Err = Error>>(&mut self, most: usize) -> Result<Vec<T>> {
        self.next_rows(most, |value, _| value.parse())
    }

    /// Another column that will be read, if the file has it.
    pub fn find(&mut self, name: &str) -> Result<Option<usize>> {
        let found = self.layout.find(name)?;
        self.last_wanted = self.last_wanted.max(found.unwrap_or(0));
        Ok(found)
    }

    pub fn require(&mut self, name: &str) -> Result<usize> {
        self.find(name)?.ok_or_else(|| no_column(name))
    }

    pub fn headings(&self) -> impl Iterator<Item = &str> {
        self.layout.header.iter()
    }

    /// The first that is none of `known`.
    pub fn other_heading(&self, known: &[&str]) -> Option<&str> {
        let is_other =
            |heading: &&str| !heading.trim().is_empty() && !known.iter().any(|name| layout::is_called(heading, name));
        self.headings().find(is_other)
    }

    pub fn is_alone(&self) -> bool {
        width(&self.layout.header) == 1
    }

    /// Like [`Column::next_batch`]. `read` gets each value with its row.
    pub fn next_rows<T>(&mut self, most: usize, mut read: impl FnMut(&str, &Row) -> Result<T>) -> Result<Vec<T>> {
        let mut batch = Vec::new();
        while batch.len() < most && self.next_row()? {
            let row = Row { line: self.line(), cells: &self.row };
            let read = |cell| self.check_whole().and_then(|()| read(as_typed(cell)?, &row));
            let value = self.layout.value(&self.row).and_then(|cell| cell.map(read).transpose());
            batch.extend(value.map_err(|problem| Error::Invalid(format!("line {}: {problem}", row.line)))?);
        }
        self.values += batch.len() as u64;
        match self.values {
            0 => Err(Error::Invalid(format!("the file has no {} in it", self.what))),
            values if values > MAX_ROWS => Err(Error::Invalid(format!("the file has more than {MAX_ROWS} rows"))),
            _ => Ok(batch),
        }
    }

    fn next_row(&mut self) -> Result<bool> {
        self.rows.get_mut().text.set_limit(MAX_ROW_BYTES);
        let found = self.rows.read_record(&mut self.row);
        if self.rows.get_ref().text.limit() == 0 {
            return Err(Error::Invalid(format!("line {} is longer than 1 MiB; is a quote left open?", self.line())));
        }
        found.map_err(unreadable)
    }

    /// A file that ends in a wanted cell, with columns still to come, may have lost the rest of that cell.
    fn check_whole(&self) -> Result<()> {
        let (cells, last_wanted) = (self.row.len(), self.last_wanted);
        if self.rows.get_ref().has_ended && cells <= last_wanted + 1 && cells < width(&self.layout.header) {
            return Err(Error::Invalid("the file ends in the middle of this row; was it cut off?".into()));
        }
        Ok(())
    }

    /// Counted back from the row's end, because its own position is that of any empty lines before it.
    fn line(&self) -> u64 {
        let breaks = self.row.as_slice().matches('\n').count() as u64 + u64::from(!self.rows.get_ref().has_ended);
        let start = self.row.position().map_or(1, csv::Position::line);
        start.max(self.rows.position().line().saturating_sub(breaks))
    }
}

pub struct Row<'a> {
    pub line: u64,
    cells: &'a csv::StringRecord,
}

impl<'a> Row<'a> {
    pub fn cell(&self, column: usize) -> Result<&'a str> {
        as_typed(layout::cell(self.cells, column))
    }

    /// A cell that must be somebody's or something's id.
    pub fn id(&self, column: usize) -> Result<&'a str> {
        match layout::cell(self.cells, column) {
            debris if cell::is_debris(debris) => {
                Err(Error::Invalid(format!("`{debris:.40}` looks like something that an export left behind")))
            }
            id => as_typed(id),
        }
    }

    /// `None` if there is no such column, or the cell is empty or says `NULL` or the like.
    pub fn value(&self, column: Option<usize>) -> Result<Option<&'a str>> {
        Ok(column
            .map(|column| self.cell(column))
            .transpose()?
            .filter(|cell| !cell.is_empty() && !cell::NO_VALUE.contains(cell)))
    }
}

/// By how it starts, as a list or an object of texts, numbers or objects. A GUID in braces or a `[Title]` is not.
pub fn is_json(start: &[u8]) -> bool {
    let mut signs = start.iter().filter(|sign| !sign.is_ascii_whitespace());
    match (signs.next(), signs.next()) {
        (Some(b'{'), Some(b'"' | b'}')) | (Some(b'['), Some(b'"' | b'{')) => true,
        (Some(b'['), Some(b'0'..=b'9')) => signs.skip_while(|sign| b"0123456789,".contains(sign)).eq(b"]"),
        _ => false,
    }
}

fn no_column(name: &str) -> Error {
    Error::Invalid(format!("the file has no column `{name}`"))
}

fn unreadable(cause: impl std::fmt::Display) -> Error {
    Error::Invalid(format!("the file cannot be read: {cause}"))
}

#[cfg(test)]
mod tests;
