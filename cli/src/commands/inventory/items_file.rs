//! Reads an inventory's items, and where they are, from CSV.

use std::collections::HashSet;
use std::path::Path;

use anyhow::{Result, bail, ensure};
use firstcome_common::Error;
use firstcome_common::ids::Label;
use firstcome_common::inventory::MAX_ITEMS;
use firstcome_common::inventory::plan::NewItem;
use firstcome_sheet::{Row, count};

use crate::transfer::CsvOptions;

const SEAT_COLUMNS: [&str; 5] = ["section", "row", "number", "category", "rank"];

pub fn read(file: &Path, named: &[String], csv: &CsvOptions, each: Option<i64>) -> Result<Vec<NewItem>> {
    let sheet = csv.read(file)?;
    let lacks_only_quantity = each.is_none() && sheet.has_column("id") && !sheet.has_column("quantity");
    let (ids, quantities) = match named {
        [one] if lacks_only_quantity && !one.eq_ignore_ascii_case("id") => (None, Some(one)),
        [_, _, _, ..] => bail!("give --column at most twice: for the ids, then for the quantities"),
        _ => (named.first(), named.get(1)),
    };
    let mut column = sheet.column("id", ids.map(String::as_str), csv.header())?;
    let name = quantities.map_or("quantity", String::as_str);
    let of_quantities = column.find(name)?;
    let [section, row, number, category, rank] = SEAT_COLUMNS.map(|name| column.find(name));
    let (of_labels, of_numbers) = ([section?, row?, category?], [number?, rank?]);
    let has_seats = of_numbers[0].is_some() && of_labels[1].is_some();
    match of_quantities.is_some() {
        true => ensure!(each.is_none(), "the file has a column `{name}`, so leave out --each"),
        // Another column may be the quantity under another name.
        false => ensure!(
            quantities.is_none() && (column.is_alone() || has_seats || each.is_some()),
            "the file has no column `{name}`; name the quantities' with --column, or pass --each 1 for seats"
        ),
    }
    if let Some(heading) =
        column.headings().find(|heading| of_numbers[0].is_none() && of_labels[1].is_some() && is_like_number(heading))
    {
        bail!(
            "the file has a column `{heading:.40}` and none called `number`; rename it if it has the seats' numbers, or take it out"
        );
    }
    let mut seen = HashSet::new();
    let lines = column.next_rows(MAX_ITEMS as usize + 1, |id, row| {
        let quantity = of_quantities.map(|column| row.cell(column)).transpose()?;
        let quantity = quantity.map_or(Ok(each.unwrap_or(1)), count)?;
        let [number, rank] = of_numbers.map(|column| row.value(column)?.map(count).transpose());
        let [section, row, category] = of_labels.map(|column| label(row, column));
        let line = NewItem {
            id: id.parse()?,
            quantity,
            section: section?,
            row: row?,
            number: number?,
            category: category?,
            rank: rank?,
        };
        if seen.insert(line.id.clone()) { Ok(line) } else { Err(Error::Invalid(format!("`{id}` is listed twice"))) }
    })?;
    ensure!(lines.len() as i64 <= MAX_ITEMS, "the file has more than {MAX_ITEMS} items");
    Ok(lines)
}

/// `NA` is a row like any other.
fn label(row: &Row, column: Option<usize>) -> Result<Option<Label>, Error> {
    column.map(|column| row.cell(column)).transpose()?.filter(|cell| !cell.is_empty()).map(str::parse).transpose()
}

/// Passing over such a column would leave a plan in which no seats are side by side.
fn is_like_number(heading: &str) -> bool {
    let heading = heading.to_lowercase();
    heading
        .split(|sign: char| !sign.is_alphanumeric())
        .any(|word| ["seat", "no", "num", "number", "nr", "번호"].contains(&word))
}
