//! How a file would be read. Nothing is stored.

use axum::Json;
use firstcome_common::inventory::plan::NewItem;
use firstcome_sheet::Preview;
use firstcome_sheet::items::{self, Columns};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::auth::Admin;
use crate::extract::Query;
use crate::problem::Result;
use crate::upload::{AnyFile, Upload};

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RowsQuery {
    /// The usual headings of the wanted columns, with commas between them.
    columns: String,
}

pub async fn rows(_: Admin, Query(query): Query<RowsQuery>, file: Upload<AnyFile>) -> Result<Json<Preview>> {
    let preview = file.read(move |sheet, header| Ok(sheet.preview(&Vec::from_iter(query.columns.split(',')), header)));
    Ok(Json(preview.await?))
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ItemsQuery {
    /// Its heading, if that is not `id`.
    id_column: Option<String>,
    quantity_column: Option<String>,
    /// The quantity of every item, where the file has none.
    each: Option<i64>,
    /// If any of these five is given, a seat has only those that are.
    section_column: Option<String>,
    row_column: Option<String>,
    number_column: Option<String>,
    category_column: Option<String>,
    rank_column: Option<String>,
}

#[derive(Serialize, JsonSchema)]
pub struct ItemsPreview {
    /// As the creation of an inventory takes them.
    items: Vec<NewItem>,
}

pub async fn items(_: Admin, Query(query): Query<ItemsQuery>, file: Upload<AnyFile>) -> Result<Json<ItemsPreview>> {
    let items = file.read(move |sheet, header| {
        let (ids, quantities) = (query.id_column.as_deref(), query.quantity_column.as_deref());
        let seats = [
            &query.section_column,
            &query.row_column,
            &query.number_column,
            &query.category_column,
            &query.rank_column,
        ];
        let seats = Some(seats.map(Option::as_deref)).filter(|named| named.iter().any(Option::is_some));
        items::read(sheet, Columns { header, ids, quantities, each: query.each, seats })
    });
    Ok(Json(ItemsPreview { items: items.await? }))
}
