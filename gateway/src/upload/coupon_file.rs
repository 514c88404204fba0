//! Reads a CSV file of coupons that have owners.

use firstcome_common::Error;
use firstcome_common::import::{Cells, Row};
use firstcome_common::time::Zone;
use firstcome_sheet::{Column, Header, Sheet};
use futures_util::Stream;
use serde_json::json;

use super::{BATCH_ROWS, Upload, in_batches};
use crate::openapi::{Describe, Operation};

/// Each with what gives away a heading that means it: a whole word or, with `*`, part of one. Passing over such a
/// column would bring spent coupons back.
const EXPIRES_AT: (&str, &str) =
    ("expires_at", "exp expir* valid* until* end ends enddate deadline* 만료* 종료* 유효* 기한*");
const STATE: (&str, &str) =
    ("state", "status* used* unused redeem* spent* cancel* revok* void* active* 상태* 사용여부* 사용일*");

pub struct CouponFile;

/// The headings that the caller has named, in place of the usual ones.
pub struct CouponColumns {
    pub code: Option<String>,
    pub user_id: Option<String>,
    pub issued_at: Option<String>,
    pub expires_at: Option<String>,
    pub state: Option<String>,
}

impl Describe for Upload<CouponFile> {
    fn describe(operation: &mut Operation) {
        let about = "The columns `code` and `user_id` and, if wanted, `expires_at`, `issued_at` and `state`.";
        operation.body("text/csv", json!({ "description": about }));
    }
}

impl Upload<CouponFile> {
    /// Known once its rows have been read.
    pub fn ignored_columns(&self) -> Vec<String> {
        self.ignored_columns.get().cloned().unwrap_or_default()
    }

    /// `zone` is for times without an offset.
    pub fn rows(
        &self,
        named: CouponColumns,
        zone: Option<Zone>,
    ) -> impl Stream<Item = Result<Vec<Row>, Error>> + use<> {
        let (file, charset, has_header) = (self.file.clone(), self.charset, self.header != Some(Header::Absent));
        let (is_csv, ignored) = (!self.is_json, self.ignored_columns.clone());
        in_batches(move |pass_on| {
            let sheet = Sheet::open(file, charset)?;
            let code = named.code.as_deref().unwrap_or("code");
            if !(is_csv && has_header && sheet.has_column(code)) {
                return Err(Error::Invalid(format!("send a CSV file whose header has `{code}` and `user_id`")));
            }
            let mut column = sheet.column("code", Some(code), None)?;
            let user = column.require(named.user_id.as_deref().unwrap_or("user_id"))?;
            let mut require = |named: Option<String>| named.map(|heading| column.require(&heading)).transpose();
            let (issued_at, expires_at, state) =
                (require(named.issued_at)?, require(named.expires_at)?, require(named.state)?);
            let chosen = [column.find(code)?, Some(user), issued_at, expires_at, state];
            let mut or_usual = |named: Option<usize>, (usual, hints)| match named {
                None => optional(&mut column, usual, hints, &chosen),
                named => Ok(named),
            };
            let (expires_at, state) = (or_usual(expires_at, EXPIRES_AT)?, or_usual(state, STATE)?);
            let issued_at = or_usual(issued_at, ("issued_at", ""))?;
            let wanted = [chosen[0], Some(user), issued_at, expires_at, state];
            let is_ignored =
                |(place, heading): &(usize, &str)| !wanted.contains(&Some(*place)) && !heading.trim().is_empty();
            ignored.get_or_init(|| {
                column.headings().enumerate().filter(is_ignored).map(|(_, heading)| heading.into()).collect()
            });
            let read = |code: &str, row: &firstcome_sheet::Row| {
                let (user_id, issued_at) = (row.id(user)?, row.value(issued_at)?);
                let cells = Cells {
                    line: row.line,
                    code,
                    user_id,
                    issued_at,
                    expires_at: row.value(expires_at)?,
                    state: row.value(state)?,
                };
                Row::read(&cells, zone.as_ref())
            };
            while pass_on(column.next_rows(BATCH_ROWS, read)?) {}
            Ok(())
        })
    }
}

/// The columns that are `chosen` for something else cannot mean it.
fn optional(column: &mut Column, name: &str, hints: &str, chosen: &[Option<usize>]) -> Result<Option<usize>, Error> {
    let found = column.find(name)?;
    let is_alike = |heading: &&str| {
        let heading = heading.to_lowercase();
        let has_word = |word| heading.split(|sign: char| !sign.is_alphanumeric()).any(|own| own == word);
        hints
            .split_whitespace()
            .any(|hint| hint.strip_suffix('*').map_or_else(|| has_word(hint), |part| heading.contains(part)))
    };
    let others = column.headings().enumerate().filter(|(place, _)| !chosen.contains(&Some(*place)));
    match others.map(|(_, heading)| heading).find(is_alike).filter(|_| found.is_none()) {
        Some(heading) => Err(Error::Invalid(format!(
            "the file has a column `{heading:.40}` and none called `{name}`; rename it or choose it if that is what it means, or take it out"
        ))),
        None => Ok(found),
    }
}
