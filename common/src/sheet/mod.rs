//! Reads a column or two of a CSV file as people and spreadsheets really save it. Every import uses this.
//!
//! Whatever cannot be read for certain is an error that names the line, and never a guess.

mod layout;
mod lines;

use std::io::{Cursor, Read, Take};
use std::str::FromStr;

use encoding_rs::Encoding;
use encoding_rs_io::DecodeReaderBytesBuilder;

use self::layout::Layout;
use self::lines::UnixLines;
use crate::{Error, Result};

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

pub struct Column {
    rows: csv::Reader<Take<Box<dyn Read + Send>>>,
    row: csv::StringRecord,
    layout: Layout,
    partner: Option<usize>,
    values: u64,
}

impl Column {
    /// A byte order mark outranks `charset`.
    pub fn open(
        file: impl Read + Send + 'static,
        name: &'static str,
        charset: Option<&'static Encoding>,
    ) -> Result<Self> {
        let mut decoder = DecodeReaderBytesBuilder::new();
        decoder.encoding(charset.or(Some(encoding_rs::UTF_8))).bom_override(true).strip_bom(true);
        let mut text = UnixLines::new(decoder.build(file));
        let mut sample = Vec::new();
        text.by_ref().take(SAMPLE_BYTES).read_to_end(&mut sample).map_err(unreadable)?;
        if sample.starts_with(b"PK\x03\x04") || sample.contains(&0) {
            return Err(Error::Invalid(
                "the file is not CSV text: save a workbook as CSV, and for UTF-16 without a byte order mark name the charset".into(),
            ));
        }
        let layout = Layout::detect(&sample, name)?;
        let whole: Box<dyn Read + Send> = Box::new(Cursor::new(sample).chain(text));
        Ok(Self {
            rows: layout::rows(whole.take(0), layout.delimiter),
            row: csv::StringRecord::new(),
            layout,
            partner: None,
            values: 0,
        })
    }

    /// The next values, at most `most`. None are left when it returns none.
    pub fn next_batch<T: FromStr<Err = Error>>(&mut self, most: usize) -> Result<Vec<T>> {
        self.next_rows(most, |value, _| value.parse())
    }

    /// Reads the column `name` too, and returns whether the file has one.
    pub fn pair_with(&mut self, name: &str) -> Result<bool> {
        self.partner = self.layout.find(name)?;
        Ok(self.partner.is_some())
    }

    pub fn is_alone(&self) -> bool {
        self.layout.is_single_column()
    }

    /// Like [`Column::next_batch`]. `read` gets each value with its partner, if there is such a column.
    pub fn next_rows<T>(
        &mut self,
        most: usize,
        mut read: impl FnMut(&str, Option<&str>) -> Result<T>,
    ) -> Result<Vec<T>> {
        let mut batch = Vec::new();
        while batch.len() < most && self.next_row()? {
            let partner = || self.partner.map(|column| as_typed(self.row.get(column).unwrap_or("").trim())).transpose();
            let read = |cell| read(as_typed(cell)?, partner()?);
            let value = self.layout.value(&self.row).and_then(|cell| cell.map(read).transpose());
            batch.extend(value.map_err(|problem| Error::Invalid(format!("line {}: {problem}", self.line())))?);
        }
        self.values += batch.len() as u64;
        match self.values {
            0 => Err(Error::Invalid(format!("the file has no {} in it", self.layout.name))),
            values if values > MAX_ROWS => Err(Error::Invalid(format!("the file has more than {MAX_ROWS} rows"))),
            _ => Ok(batch),
        }
    }

    fn next_row(&mut self) -> Result<bool> {
        self.rows.get_mut().set_limit(MAX_ROW_BYTES);
        let found = self.rows.read_record(&mut self.row);
        if self.rows.get_ref().limit() == 0 {
            return Err(Error::Invalid(format!("line {} is longer than 1 MiB; is a quote left open?", self.line())));
        }
        found.map_err(unreadable)
    }

    /// Counted back from the row's end, because its own position is that of any empty lines before it.
    fn line(&self) -> u64 {
        let breaks_inside = self.row.as_slice().matches('\n').count() as u64;
        let start = self.row.position().map_or(1, csv::Position::line);
        start.max(self.rows.position().line().saturating_sub(breaks_inside + 1))
    }
}

fn unreadable(cause: impl std::fmt::Display) -> Error {
    Error::Invalid(format!("the file cannot be read: {cause}"))
}

/// Undoes the two ways of telling a spreadsheet "this is text", and refuses what one has mangled.
fn as_typed(cell: &str) -> Result<&str> {
    if cell.contains(char::REPLACEMENT_CHARACTER) {
        let advice = "name it, as in `Content-Type: text/csv; charset=cp949` or `--charset cp949`";
        return Err(Error::Invalid(format!("the text is in another charset; {advice}")));
    }
    if cell.contains('\n') {
        return Err(Error::Invalid("a value runs over several lines; is a quote left open?".into()));
    }
    if cell.split_once("E+").or(cell.split_once("e+")).is_some_and(|(digits, exponent)| {
        digits.replace(',', ".").parse::<f64>().is_ok() && exponent.parse::<u16>().is_ok()
    }) {
        return Err(Error::Invalid(format!(
            "`{cell}` is a long number that a spreadsheet rounded to scientific notation; format the column as text and export it again"
        )));
    }
    let quoted_formula = cell.strip_prefix("=\"").and_then(|rest| rest.strip_suffix('"'));
    Ok(quoted_formula.or(cell.strip_prefix('\'').filter(|rest| looks_like_a_formula(rest))).unwrap_or(cell))
}

/// A whole number as a spreadsheet shows it: `1200`, `1,200`, `1 200` or `1200.00`.
///
/// A count has no fraction, so a separator before exactly three digits groups thousands. `1.000` could
/// still be one with three decimals, and is refused.
pub fn count(cell: &str) -> Result<i64> {
    let is_digits = |part: &str| !part.is_empty() && part.bytes().all(|digit| digit.is_ascii_digit());
    let is_nothing = |fraction: &str| ["0", "00"].contains(&fraction);
    let whole = cell.rsplit_once(['.', ',']).filter(|(_, fraction)| is_nothing(fraction)).map_or(cell, |split| split.0);
    let groups: Vec<_> = whole.split([',', ' ', '\'', '\u{a0}', '\u{202f}', '’']).collect();
    let is_grouped = groups.len() == 1 || (groups[0].len() <= 3 && groups[1..].iter().all(|group| group.len() == 3));
    let number = groups.concat().parse().ok().filter(|_| is_grouped && groups.iter().all(|group| is_digits(group)));
    number
        .ok_or_else(|| Error::Invalid(format!("`{cell:.40}` is not a whole number; write it in plain digits, as 1200")))
}

/// Exports put `'` before such a cell, so that a spreadsheet shows it and does not run it.
pub fn looks_like_a_formula(cell: &str) -> bool {
    cell.trim_start_matches('\'').starts_with(['=', '+', '-', '@'])
}

#[cfg(test)]
mod tests;
