//! Works out a file's separator, which of its columns is wanted, and which of its rows are data.

use csv::StringRecord;
use firstcome_common::text::trim;
use firstcome_common::{Error, Result};

use super::cell::{as_typed, is_data, is_debris};
use super::{Header, strict};

const DELIMITERS: [u8; 4] = *b",;\t|";
/// Titles and notes above the header take fewer rows than this.
const TITLE_ROWS: usize = 20;
const SAMPLE_ROWS: usize = 200;
const TOTAL_WORDS: &str = "total|totals|subtotal|grand total|sum|summe|gesamt|gesamtergebnis|somme|total général|totale|\
    total general|suma|totaal|итого|всего|общий итог|합계|총계|소계|총합계|合計|総計|小計|合计|总计|總計";
const ADVICE: &str = "name the column with --column (?column= over HTTP) or, if the file has no header, \
    pass --no-header (`header=absent` in Content-Type)";

pub(super) struct Layout {
    pub delimiter: u8,
    pub column: usize,
    /// Without one in the file, the columns are numbered from 1.
    pub header: StringRecord,
    /// Where it is in the file. The rows above it are titles.
    header_at: Option<u64>,
}

impl Layout {
    pub fn detect(sample: &[u8], name: &str, header: Option<Header>) -> Result<Self> {
        let readings = readings(sample);
        let headers =
            readings.iter().rev().filter(|_| header != Some(Header::Absent)).filter_map(|(delimiter, rows)| {
                // A title can mention the column too, but the header is at least as wide.
                let naming =
                    (0..rows.len().min(TITLE_ROWS)).filter(|at| rows[*at].iter().any(|cell| is_called(cell, name)));
                Some((*delimiter, rows, naming.rev().max_by_key(|at| width(&rows[*at]))?))
            });
        if let Some((delimiter, rows, at)) = headers.max_by_key(|(_, rows, at)| rows[*at].len()) {
            return Self::with_header(delimiter, rows, at, name);
        }

        let (mut layout, rows) = Self::numbered(&readings);
        let columns = layout.header.len();
        let values = layout.cells_of(rows);
        let Some((first, below)) = values.split_first() else { return Ok(layout) };
        // Its charset, say, is the first thing to mend.
        as_typed(first).map_err(|problem| Error::Invalid(format!("the first row: {problem}")))?;
        let widest = rows.iter().find(|row| width(row) == columns).map(|row| Vec::from_iter(row).join(" | "));
        let problem = match (header, layout.find(name)?.filter(|_| header == Some(Header::Absent))) {
            (_, Some(column)) => return Ok(Self { column, ..layout }),
            (Some(Header::Absent), _) if columns > 1 => {
                "has several columns; give the wanted one's number with --column"
            }
            _ if columns > 1 => &format!("has several columns, and none is headed `{name}`; {ADVICE}"),
            (Some(Header::Present), _) => {
                (layout.header, layout.header_at) = (rows[0].clone(), Some(start(&rows[0])));
                return Ok(layout);
            }
            (Some(Header::Absent), _) if name.len() > 2 && is_called(first, name) => {
                "is a header; leave out --no-header"
            }
            (None, _) if below.is_empty() && name.len() > 2 && first.starts_with(name) => {
                "runs into the values; with curl, send `--data-binary @file`, because `-d` drops line breaks"
            }
            (None, _) if !is_data(first, below) => &format!("could be a heading, and is not `{name}`; {ADVICE}"),
            _ => return Ok(layout),
        };
        Err(Error::Invalid(format!("the row `{:.120}` {problem}", widest.unwrap_or_default())))
    }

    /// By the separator that gives the most columns, and with no header.
    fn numbered(readings: &Readings) -> (Self, &[StringRecord]) {
        let most_cells = |rows: &[StringRecord]| (rows.iter().map(StringRecord::len).max(), rows.len());
        let (delimiter, rows) = readings.iter().rev().max_by_key(|(_, rows)| most_cells(rows)).expect("there are some");
        let columns = rows.iter().map(width).max().unwrap_or(1);
        let header = (1..=columns).map(|number| number.to_string()).collect();
        (Self { delimiter: *delimiter, column: 0, header, header_at: None }, rows)
    }

    /// For showing a file whose layout is in doubt to somebody who can tell. Its first full row is its header.
    pub fn likeliest(sample: &[u8], header: Option<Header>) -> Self {
        let readings = readings(sample);
        let (layout, rows) = Self::numbered(&readings);
        match rows.iter().find(|row| width(row) == layout.header.len()).filter(|_| header != Some(Header::Absent)) {
            Some(row) => Self { header: row.clone(), header_at: Some(start(row)), ..layout },
            None => layout,
        }
    }

    pub fn has_header(&self) -> bool {
        self.header_at.is_some()
    }

    /// It is a title, the header or empty.
    pub fn passes_over(&self, row: &StringRecord) -> bool {
        self.header_at >= Some(start(row)) || is_blank(row)
    }

    fn with_header(delimiter: u8, rows: &[StringRecord], at: usize, name: &str) -> Result<Self> {
        let mut layout = Self { delimiter, column: 0, header: rows[at].clone(), header_at: Some(start(&rows[at])) };
        layout.column = layout.find(name)?.expect("the header was chosen for having it");
        // Rows above it would be dropped as titles. A short name may be one of a bare list, as in IC, ID, IE.
        let (above, below) = (layout.cells_of(&rows[..at]), layout.cells_of(&rows[at + 1..]));
        let is_as_short = |cell: &str| name.len() <= 4 && cell.len() == name.len();
        let is_value = |cell: &str| {
            below.first().is_some_and(|next| is_data(cell, &below) || (is_as_short(cell) && is_as_short(next)))
        };
        match above.last().filter(|last| is_value(last) && width(&rows[at - 1]) == width(&rows[at])) {
            Some(_) => Err(header_or_value(&rows[at][layout.column])),
            None => Ok(layout),
        }
    }

    pub fn find(&self, name: &str) -> Result<Option<usize>> {
        let columns: Vec<_> = (0..self.header.len()).filter(|column| is_called(&self.header[*column], name)).collect();
        match columns.len() {
            0 | 1 => Ok(columns.first().copied()),
            count => Err(Error::Invalid(format!("the header has {count} columns called `{name}`"))),
        }
    }

    fn cells_of<'a>(&self, rows: &'a [StringRecord]) -> Vec<&'a str> {
        rows.iter().map(|row| cell(row, self.column)).collect()
    }

    /// `None` for a row that is no data: a title, an empty row, or the header once more.
    pub fn value<'a>(&self, row: &'a StringRecord) -> Result<Option<&'a str>> {
        let value = cell(row, self.column);
        let problem = if self.passes_over(row) {
            return Ok(None);
        } else if self.header_at.is_some() && is_called(value, &self.header[self.column]) {
            return if self.is_repeated_by(row) { Ok(None) } else { Err(header_or_value(value)) };
        } else if width(row) > 1 && is_total(value) {
            format!("`{value}` looks like a row of totals; take it out")
        } else if is_debris(value) {
            format!("`{value:.40}` looks like something that an export left behind; if it is a value, send JSON")
        } else if width(row) > self.header.len() {
            "it has more cells than the header; quote a value that contains a separator".into()
        } else if row.iter().any(|cell| self.has_rows_inside(cell, value)) {
            "a cell has what look like other rows inside it; is a quote left open?".into()
        } else {
            return Ok(Some(value));
        };
        Err(Error::Invalid(problem))
    }

    /// Two stray quotes, or two ditto marks, make valid CSV of the rows between them.
    fn has_rows_inside(&self, cell: &str, own_value: &str) -> bool {
        let Some((start, lines)) = cell.trim_end().split_once('\n') else { return false };
        let is_word = |value: &str| !value.is_empty() && value.chars().all(char::is_alphabetic);
        let is_row = |line: &str| {
            let cells = Vec::from_iter(line.split(char::from(self.delimiter)));
            let is_like_own = |value: &&str| is_data(value, &[own_value]) || (is_word(value) && is_word(own_value));
            cells.len() > 1 && cells.get(self.column).is_some_and(is_like_own)
        };
        (start.is_empty() || lines.contains('\n')) && lines.lines().all(is_row)
    }

    /// As in files that were joined. A lone `ID` below `id` may be a seat, so it must be spelled the same.
    fn is_repeated_by(&self, row: &StringRecord) -> bool {
        let is_same = |(cell, heading): (&str, &str)| match width(row) {
            1 => trim(cell).trim_matches('"') == trim(heading),
            _ => is_called(cell, heading),
        };
        row.iter().zip(&self.header).all(is_same)
    }
}

/// The first rows, by each separator.
type Readings = [(u8, Vec<StringRecord>); DELIMITERS.len()];

fn readings(sample: &[u8]) -> Readings {
    DELIMITERS.map(|delimiter| {
        let rows = strict::rows(sample, delimiter).into_records().map_while(|row| row.ok());
        (delimiter, rows.filter(|row| !is_blank(row)).take(SAMPLE_ROWS).collect())
    })
}

fn is_total(cell: &str) -> bool {
    let is_word = |word| cell.trim_end_matches(':').to_lowercase() == word;
    !cell.contains(|sign: char| sign.is_ascii_digit() || sign == '@') && TOTAL_WORDS.split('|').any(is_word)
}

fn header_or_value(cell: &str) -> Error {
    Error::Invalid(format!(
        "`{cell}` could be a header or a value; leave one header, in the first row, or pass --no-header"
    ))
}

/// Empty, Excel's note of the separator, or a fence or a rule that was copied along from Markdown or psql.
fn is_blank(row: &StringRecord) -> bool {
    let is_rule = |text: &str| text.trim_matches(['-', ':', '+', '|', ' ']).is_empty() && text.contains("---");
    width(row) == 0
        || (width(row) == 1 && ["sep=", "```"].iter().any(|start| row[0].starts_with(start)))
        || is_rule(row.as_slice())
}

pub(super) fn cell(row: &StringRecord, column: usize) -> &str {
    trim(row.get(column).unwrap_or(""))
}

/// Without the empty cells at its end.
pub(super) fn width(row: &StringRecord) -> usize {
    row.len() - row.iter().rev().take_while(|cell| trim(cell).is_empty()).count()
}

fn start(row: &StringRecord) -> u64 {
    row.position().map_or(0, csv::Position::byte)
}

/// `user_id` is also `User ID` and `userId`.
pub(super) fn is_called(cell: &str, name: &str) -> bool {
    fn letters(text: &str) -> impl Iterator<Item = char> {
        trim(text).chars().filter(|sign| !sign.is_whitespace() && !"_-\"".contains(*sign)).flat_map(char::to_lowercase)
    }
    letters(cell).eq(letters(name))
}
