//! Works out a file's separator, and which of its columns is wanted.

use std::io::Read;

use csv::StringRecord;

use crate::{Error, Result};

const DELIMITERS: [u8; 4] = *b",;\t|";
/// Titles and notes above the header take fewer rows than this.
const SAMPLE_ROWS: usize = 20;
const HEADING_WORDS: [&str; 19] = [
    "code", "codes", "coupon", "coupons", "voucher", "vouchers", "id", "ids", "user", "users", "member", "members",
    "email", "customer", "item", "items", "seat", "seats", "sku",
];

const TOTAL_WORDS: [&str; 8] = ["total", "totals", "subtotal", "grand total", "sum", "합계", "총계", "소계"];

pub(super) struct Layout {
    pub name: &'static str,
    pub delimiter: u8,
    column: usize,
    header: StringRecord,
    /// Rows that start before this byte are titles or the header.
    data_starts_at: u64,
}

pub(super) fn rows<R: Read>(text: R, delimiter: u8) -> csv::Reader<R> {
    csv::ReaderBuilder::new().has_headers(false).flexible(true).delimiter(delimiter).from_reader(text)
}

impl Layout {
    pub fn detect(sample: &[u8], name: &'static str) -> Result<Self> {
        let readings = DELIMITERS.map(|delimiter| {
            let rows = rows(sample, delimiter).into_records().map_while(|row| row.ok());
            (delimiter, rows.filter(|row| !is_blank(row)).take(SAMPLE_ROWS).collect::<Vec<_>>())
        });
        let headers = readings.iter().rev().filter_map(|(delimiter, rows)| {
            // A title can mention the column too, but the header is at least as wide.
            let naming = (0..rows.len()).rev().filter(|at| rows[*at].iter().any(|cell| is_called(cell, name)));
            Some((*delimiter, rows, naming.max_by_key(|at| width(&rows[*at]))?))
        });
        let Some((delimiter, rows, at)) = headers.max_by_key(|(_, rows, at)| rows[*at].len()) else {
            return Self::without_header(&readings, name);
        };
        let header = &rows[at];
        // A short name may be one of a bare list, as in IC, ID, IE.
        let is_alike = |row: &StringRecord| name.len() <= 4 && width(row) == 1 && row[0].len() == name.len();
        if at > 0 && rows.get(at - 1..=at + 1).is_some_and(|neighbours| neighbours.iter().all(is_alike)) {
            return Err(header_or_value(&header[0]));
        }
        let mut layout = Self { name, delimiter, column: 0, header: header.clone(), data_starts_at: start(header) + 1 };
        layout.column = layout.find(name)?.expect("the header was chosen for having it");
        Ok(layout)
    }

    pub fn find(&self, name: &str) -> Result<Option<usize>> {
        let columns: Vec<_> = (0..self.header.len()).filter(|column| is_called(&self.header[*column], name)).collect();
        match columns.len() {
            0 | 1 => Ok(columns.first().copied()),
            count => Err(Error::Invalid(format!("the header has {count} columns called `{name}`"))),
        }
    }

    pub fn is_single_column(&self) -> bool {
        width(&self.header) == 1
    }

    /// Only a bare list can do without one.
    fn without_header(readings: &[(u8, Vec<StringRecord>)], name: &'static str) -> Result<Self> {
        let most_cells = |rows: &[StringRecord]| rows.iter().map(StringRecord::len).max();
        let (delimiter, rows) =
            readings.iter().rev().max_by_key(|(_, rows)| most_cells(rows)).expect("there are delimiters");
        if let Some(wide) = rows.iter().find(|row| width(row) > 1) {
            let cells: String = wide.iter().collect::<Vec<_>>().join(" | ").chars().take(120).collect();
            return Err(Error::Invalid(format!("the file has several columns ({cells}), and none is headed `{name}`")));
        }
        let values: Vec<_> = rows.iter().map(|row| row[0].trim()).collect();
        if matches!(values[..], [only] if name.len() > 2 && only.starts_with(name)) {
            let advice = "with curl, send it as `--data-binary @file`, because `-d` drops line breaks";
            return Err(Error::Invalid(format!("the header `{name}` runs into the values; {advice}")));
        }
        if let Some((first, _)) = values.split_first().filter(|(first, rest)| is_heading(first, rest)) {
            return Err(Error::Invalid(format!(
                "the first row, `{first:.60}`, looks like a heading; put the header `{name}` right above the values"
            )));
        }
        Ok(Self {
            name,
            delimiter: *delimiter,
            column: 0,
            header: vec![name].into(),
            data_starts_at: rows.first().map_or(u64::MAX, start),
        })
    }

    /// `None` for a row that is no data: a title, an empty row, or the header once more.
    pub fn value<'a>(&self, row: &'a StringRecord) -> Result<Option<&'a str>> {
        let cell = row.get(self.column).unwrap_or("").trim();
        if start(row) < self.data_starts_at || is_blank(row) {
            Ok(None)
        } else if is_called(cell, self.name) {
            if self.is_repeated_by(row) { Ok(None) } else { Err(header_or_value(cell)) }
        } else if width(row) > 1 && TOTAL_WORDS.iter().any(|word| cell.trim_end_matches(':').eq_ignore_ascii_case(word))
        {
            Err(Error::Invalid(format!("`{cell}` looks like a row of totals; take it out")))
        } else if is_debris(cell) {
            Err(Error::Invalid(format!(
                "`{cell}` looks like something that an export left behind, and not like a {}",
                self.name
            )))
        } else if width(row) > self.header.len() {
            Err(Error::Invalid(format!(
                "it has more than {} columns; quote a value that contains a separator",
                self.header.len()
            )))
        } else if row.iter().any(|cell| cell.ends_with('\n') && cell.trim_end().contains('\n')) {
            Err(Error::Invalid("a cell runs to the end of the file; is a quote left open?".into()))
        } else {
            Ok(Some(cell))
        }
    }

    /// As in files that were joined. A lone `ID` below `id` may be a seat, so it must be spelled the same.
    fn is_repeated_by(&self, row: &StringRecord) -> bool {
        let is_same = |(cell, heading): (&str, &str)| match width(row) {
            1 => cell.trim().trim_start_matches('\u{feff}').trim_matches('"') == heading.trim(),
            _ => is_called(cell, heading),
        };
        row.iter().zip(&self.header).all(is_same)
    }
}

fn header_or_value(cell: &str) -> Error {
    Error::Invalid(format!("`{cell}` could be a header or a value; leave one header, in the first row, or send JSON"))
}

/// Empty, Excel's note of the separator, or a fence or a rule that was copied along from Markdown or psql.
fn is_blank(row: &StringRecord) -> bool {
    let is_rule = |text: &str| text.trim_matches(['-', ':', '+', '|', ' ']).is_empty() && text.contains("---");
    width(row) == 0
        || (width(row) == 1 && ["sep=", "```"].iter().any(|start| row[0].starts_with(start)))
        || is_rule(row.as_slice())
}

/// A spreadsheet's error, psql's footer, or an id that was taken for a decimal number.
fn is_debris(cell: &str) -> bool {
    let is_digits = |text: &str| text.bytes().all(|byte| byte.is_ascii_digit());
    ["#N/A", "#REF!", "#VALUE!", "#NAME?", "#DIV/0!"].contains(&cell)
        || cell.strip_prefix('(').and_then(|rest| rest.strip_suffix(" rows)")).is_some_and(is_digits)
        || cell == "(1 row)"
        || cell.strip_suffix(".0").is_some_and(|whole| whole.len() > 3 && is_digits(whole))
}

/// Without the empty cells at its end.
fn width(row: &StringRecord) -> usize {
    row.len() - row.iter().rev().take_while(|cell| cell.trim().is_empty()).count()
}

fn start(row: &StringRecord) -> u64 {
    row.position().map_or(0, csv::Position::byte)
}

/// `user_id` is also `User ID` and `userId`.
fn is_called(cell: &str, name: &str) -> bool {
    fn letters(text: &str) -> impl Iterator<Item = char> {
        text.chars()
            .filter(|character| !character.is_whitespace() && !"_-\u{feff}\"".contains(*character))
            .map(|letter| letter.to_ascii_lowercase())
    }
    letters(cell).eq(letters(name))
}

/// A first row that would become a value, although it reads like a heading or is unlike all the others.
fn is_heading(first: &str, rest: &[&str]) -> bool {
    let mut words = first.split([' ', '_']);
    let named = words.any(|word| HEADING_WORDS.iter().any(|heading| word.eq_ignore_ascii_case(heading)));
    let stands_out =
        |feature: fn(&str) -> bool| feature(first) && !rest.is_empty() && !rest.iter().any(|value| feature(value));
    (named && !first.contains(|character: char| character.is_ascii_digit()))
        || stands_out(|value| value.contains(' '))
        || stands_out(|value| !value.contains(|character: char| character.is_ascii_alphanumeric()))
}
