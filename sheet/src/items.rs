//! Reads an inventory's items, and where they are, from CSV.

use std::collections::HashSet;

use firstcome_common::ids::Label;
use firstcome_common::inventory::MAX_ITEMS;
use firstcome_common::inventory::plan::NewItem;
use firstcome_common::{Error, Result};

use crate::cell::count;
use crate::{Header, Row, Sheet};

const SEAT_COLUMNS: [&str; 5] = ["section", "row", "number", "category", "rank"];

/// What the caller says of a file.
pub struct Columns<'a> {
    pub header: Option<Header>,
    pub ids: Option<&'a str>,
    pub quantities: Option<&'a str>,
    /// The quantity of every item.
    pub each: Option<i64>,
    /// The headings of the section, the row, the number, the category and the rank, from somebody who has seen the
    /// file. Other columns are then no reason for doubt.
    pub seats: Option<[Option<&'a str>; 5]>,
}

pub fn read(sheet: Sheet, Columns { header, ids, quantities, each, seats }: Columns) -> Result<Vec<NewItem>> {
    let mut column = sheet.column("id", ids, header)?;
    let name = quantities.unwrap_or("quantity");
    let of_quantities = column.find(name)?;
    let [section, row, number, category, rank] = match seats {
        Some(named) => named.map(|name| name.map(|name| column.require(name)).transpose()),
        None => SEAT_COLUMNS.map(|name| column.find(name)),
    };
    let of_seats @ [section, row, number, category, rank] = [section?, row?, number?, category?, rank?];
    let (of_labels, of_numbers) = ([section, row, category], [number, rank]);
    let has_seats = of_numbers[0].is_some() && of_labels[1].is_some();
    if of_quantities.is_some() && each.is_some() {
        return Err(Error::Invalid(format!("the file has a column `{name}`, so leave out --each")));
    }
    // Another column may be the quantity under another name.
    if of_quantities.is_none() && (quantities.is_some() || !(column.is_alone() || has_seats || each.is_some())) {
        let advice = "name it with --column, or pass --each 1 for seats";
        return Err(Error::Invalid(format!("the file has no column `{name}`; {advice}")));
    }
    let id_heading = ids.unwrap_or("id");
    let lacking = SEAT_COLUMNS.into_iter().zip(of_seats).filter(|(_, column)| column.is_none()).map(|(name, _)| name);
    let lacking = Vec::from_iter(lacking.chain(of_quantities.map_or(each, |_| Some(1)).is_none().then_some(name)));
    let is_plan = seats.is_none() && of_numbers[0].or(of_labels[1]).is_some() && !lacking.is_empty();
    if let Some(heading) = column.other_heading(&[&SEAT_COLUMNS[..], &[id_heading, name]].concat()).filter(|_| is_plan)
    {
        return Err(Error::Invalid(format!(
            "the file has a column `{heading:.40}` and none called `{}`; rename it if it is one of those, or take it out",
            lacking.join("`, `")
        )));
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
    if lines.len() as i64 > MAX_ITEMS {
        return Err(Error::Invalid(format!("the file has more than {MAX_ITEMS} items")));
    }
    Ok(lines)
}

/// `NA` is a row like any other. A space is a space, whichever was pasted.
fn label(row: &Row, column: Option<usize>) -> Result<Option<Label>> {
    let cell = column.map(|column| row.id(column)).transpose()?.filter(|cell| !cell.is_empty());
    cell.map(|cell| Vec::from_iter(cell.split_whitespace()).join(" ").parse()).transpose()
}

/// Merged and missed cells would leave seats that are never side by side. `first_has` is whether the first
/// numbered seat has a section, and a row.
fn check_whole(item: &NewItem, has_seats: bool, first_has: &mut Option<[bool; 2]>) -> Result<()> {
    let has = [item.section.is_some(), item.row.is_some()];
    let problem = match item.number {
        None if has_seats && item.row.is_some() && item.quantity == 1 => "has a row and no number",
        Some(_) if *first_has.get_or_insert(has) != has => "and the first seat do not both have a section and a row",
        _ => return Ok(()),
    };
    Err(Error::Invalid(format!("`{}` {problem}; fill in every cell", item.id)))
}
