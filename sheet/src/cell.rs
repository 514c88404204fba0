//! What one cell means, and what it looks like.

use firstcome_common::{Error, Result};

/// What spreadsheets, databases and scripts write where they have no value.
pub(super) const NO_VALUE: [&str; 9] = ["N/A", "<NA>", "NULL", "null", "\\N", "NaN", "nan", "None", "undefined"];

/// Undoes the ways of telling a spreadsheet "this is text", and refuses what an export has mangled.
pub(super) fn as_typed(cell: &str) -> Result<&str> {
    let is_rounded =
        |(digits, exponent): (&str, &str)| digits.replace(',', ".").parse::<f64>().is_ok() && is_digits(exponent);
    let problem = if cell.contains(char::REPLACEMENT_CHARACTER) {
        "is in another charset; name it, as in `Content-Type: text/csv; charset=cp949` or `--charset cp949`"
    } else if cell.contains('\n') {
        "runs over several lines; is a quote left open?"
    } else if cell.split_once("E+").or(cell.split_once("e+")).is_some_and(is_rounded) {
        "is a long number that a spreadsheet rounded to scientific notation; format the column as text and export it again"
    } else {
        let quoted_formula = cell.strip_prefix("=\"").and_then(|rest| rest.strip_suffix('"'));
        return Ok(quoted_formula.or(cell.strip_prefix('\'').filter(|_| needs_apostrophe(cell))).unwrap_or(cell));
    };
    Err(Error::Invalid(format!("`{:.40}` {problem}", cell.replace('\n', " "))))
}

/// Exports put `'` before such a cell: so that a spreadsheet shows it and does not run it, or so that its own
/// apostrophe is not taken for the one that keeps a number text.
pub fn needs_apostrophe(cell: &str) -> bool {
    let rest = cell.trim_start_matches('\'');
    rest.starts_with(['=', '+', '-', '@']) || (rest != cell && rest.starts_with(|first: char| first.is_ascii_digit()))
}

/// A missing value, a spreadsheet's error, a query's footer, a value that kept its quotes, or an id that was taken
/// for a decimal number. Errors and footers are told by their form, which is the same in every language.
pub(super) fn is_debris(cell: &str) -> bool {
    let is_between = |(start, end): &(char, char)| cell.strip_prefix(*start).is_some_and(|rest| rest.ends_with(*end));
    let is_footer = |(first, rest): (&str, &str)| {
        first.ends_with(':')
            || rest.contains(": ")
            || (is_digits(first) && rest.starts_with("row"))
            || (first == "COPY" && is_digits(rest))
    };
    NO_VALUE.contains(&cell)
        || (cell.starts_with('#') && cell.chars().all(|sign| sign.is_uppercase() || "#/!?0".contains(sign)))
        || [('(', ')'), ('\'', '\''), ('"', '"')].iter().any(is_between)
        || cell.split_once(' ').is_some_and(is_footer)
        || cell.strip_suffix(".0").is_some_and(|whole| whole.len() > 3 && is_digits(whole))
}

/// Whether a cell looks like data, and like the values below it. A word could be a heading in some language.
pub(super) fn is_data(cell: &str, below: &[&str]) -> bool {
    const KINDS: [fn(char) -> bool; 5] =
        [char::is_numeric, char::is_lowercase, char::is_uppercase, char::is_whitespace, |sign| !sign.is_ascii()];
    let is_address = |text: &str| text.find('@') > Some(0) && !text.contains(' ');
    let stem = |text: &'_ str| text.find(|sign: char| !sign.is_alphabetic()).map(|end| text[..end].to_owned());
    let Some((shortest, longest)) =
        below.iter().map(|value| (value.len(), value.len())).reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)))
    else {
        return is_address(cell) || cell.contains(char::is_numeric);
    };
    let shared_stem = stem(below[0]).filter(|first| below.iter().all(|value| stem(value).as_ref() == Some(first)));
    let has_stem = stem(cell) == shared_stem;
    let has_kinds_after = |start: usize| {
        KINDS.iter().all(|kind| below.iter().any(|value| value[start..].contains(kind) == cell[start..].contains(kind)))
    };
    // Random letters after a shared prefix, as in SPRING-QJKX.
    let prefix = shared_stem.as_ref().map(String::len).filter(|length| has_stem && *length > 3);
    let has_prefix = prefix.is_some_and(has_kinds_after) && cell.len() == shortest;
    // Two rows are too few to say what all must share.
    let (slack, starts_alike) = match below.len() {
        ..3 => (longest / 2, true),
        _ => (longest - shortest + 1, has_stem || shared_stem.is_none()),
    };
    let is_alike =
        starts_alike && (shortest.saturating_sub(slack)..=longest + slack).contains(&cell.len()) && has_kinds_after(0);
    // pandas heads a column without a name `0`.
    let is_alike = is_alike && (cell != "0" || below[0] == "1");
    is_address(cell) || has_prefix || (cell.contains(char::is_numeric) && is_alike)
}

/// A whole number as a spreadsheet shows it: `1200`, `1,200`, `1 200` or `1200.00`.
///
/// A count has no fraction, so a separator before exactly three digits groups thousands. `1.000` could
/// still be one with three decimals, and is refused.
pub fn count(cell: &str) -> Result<i64> {
    let is_nothing = |fraction: &str| ["0", "00"].contains(&fraction);
    let whole = cell.rsplit_once(['.', ',']).filter(|(_, fraction)| is_nothing(fraction)).map_or(cell, |split| split.0);
    let groups: Vec<_> = whole.split([',', ' ', '\'', '\u{a0}', '\u{202f}', '’']).collect();
    let is_grouped = groups.len() == 1 || (groups[0].len() <= 3 && groups[1..].iter().all(|group| group.len() == 3));
    let number = groups.concat().parse().ok().filter(|_| is_grouped && groups.iter().all(|group| is_digits(group)));
    number
        .ok_or_else(|| Error::Invalid(format!("`{cell:.40}` is not a whole number; write it in plain digits, as 1200")))
}

fn is_digits(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|digit| digit.is_ascii_digit())
}
