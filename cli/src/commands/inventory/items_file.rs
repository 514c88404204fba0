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
    let of_seats @ [section, row, number, category, rank] = [section?, row?, number?, category?, rank?];
    let (of_labels, of_numbers) = ([section, row, category], [number, rank]);
    let has_seats = of_numbers[0].is_some() && of_labels[1].is_some();
    match of_quantities.is_some() {
        true => ensure!(each.is_none(), "the file has a column `{name}`, so leave out --each"),
        // Another column may be the quantity under another name.
        false => ensure!(
            quantities.is_none() && (column.is_alone() || has_seats || each.is_some()),
            "the file has no column `{name}`; name it with --column, or pass --each 1 for seats"
        ),
    }
    let id_heading = ids.map_or("id", String::as_str);
    let lacking = SEAT_COLUMNS.into_iter().zip(of_seats).filter(|(_, column)| column.is_none()).map(|(name, _)| name);
    let lacking = Vec::from_iter(lacking.chain(of_quantities.map_or(each, |_| Some(1)).is_none().then_some(name)));
    let is_plan = of_numbers[0].or(of_labels[1]).is_some() && !lacking.is_empty();
    if let Some(heading) = column.other_heading(&[&SEAT_COLUMNS[..], &[id_heading, name]].concat()).filter(|_| is_plan)
    {
        bail!(
            "the file has a column `{heading:.40}` and none called `{}`; rename it if it is one of those, or take it out",
            lacking.join("`, `")
        );
    }
    let mut first_has = None;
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
        check_whole(&line, has_seats, &mut first_has)?;
        if seen.insert(line.id.clone()) { Ok(line) } else { Err(Error::Invalid(format!("`{id}` is listed twice"))) }
    })?;
    ensure!(lines.len() as i64 <= MAX_ITEMS, "the file has more than {MAX_ITEMS} items");
    Ok(lines)
}

/// `NA` is a row like any other. A space is a space, whichever was pasted.
fn label(row: &Row, column: Option<usize>) -> Result<Option<Label>, Error> {
    let cell = column.map(|column| row.id(column)).transpose()?.filter(|cell| !cell.is_empty());
    cell.map(|cell| Vec::from_iter(cell.split_whitespace()).join(" ").parse()).transpose()
}

/// Merged and missed cells would leave seats that are never side by side. `first_has` is whether the first
/// numbered seat has a section, and a row.
fn check_whole(item: &NewItem, has_seats: bool, first_has: &mut Option<[bool; 2]>) -> Result<(), Error> {
    let has = [item.section.is_some(), item.row.is_some()];
    let problem = match item.number {
        None if has_seats && item.row.is_some() && item.quantity == 1 => "has a row and no number",
        Some(_) if *first_has.get_or_insert(has) != has => "and the first seat do not both have a section and a row",
        _ => return Ok(()),
    };
    Err(Error::Invalid(format!("`{}` {problem}; fill in every cell", item.id)))
}
