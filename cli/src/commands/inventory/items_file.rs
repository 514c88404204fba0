//! What `--column` means for a file of items.

use std::path::Path;

use anyhow::{Result, bail};
use firstcome_common::inventory::plan::NewItem;
use firstcome_sheet::items::{self, Columns};

use crate::transfer::CsvOptions;

pub fn read(file: &Path, named: &[String], csv: &CsvOptions, each: Option<i64>) -> Result<Vec<NewItem>> {
    let sheet = csv.read(file)?;
    let lacks_only_quantity = each.is_none() && sheet.has_column("id") && !sheet.has_column("quantity");
    let [ids, quantities] = match named {
        [one] if lacks_only_quantity && !one.eq_ignore_ascii_case("id") => [None, Some(one)],
        [_, _, _, ..] => bail!("give --column at most twice: for the ids, then for the quantities"),
        _ => [named.first(), named.get(1)],
    }
    .map(|heading| heading.map(String::as_str));
    Ok(items::read(sheet, Columns { header: csv.header(), ids, quantities, each, seats: None })?)
}
