//! One coupon, as another system's export spells it.

use chrono::{DateTime, NaiveDate, NaiveDateTime, NaiveTime, SubsecRound};

use crate::coupon::step::StepKind;
use crate::ids::{Code, UserId};
use crate::time::{self, Time, Zone};
use crate::{Error, Result};

/// Those that the file lacks, or leaves empty, are `None`.
pub struct Cells<'a> {
    pub line: u64,
    pub code: &'a str,
    pub user_id: &'a str,
    pub issued_at: Option<&'a str>,
    pub expires_at: Option<&'a str>,
    pub state: Option<&'a str>,
}

pub struct Row {
    pub(super) line: i64,
    pub(super) code: Code,
    pub(super) user_id: UserId,
    pub(super) issued_at: Option<Time>,
    pub(super) expires_at: Option<Time>,
    /// The last thing that happened to it.
    pub(super) state: StepKind,
}

impl Row {
    /// `zone` is the campaign's.
    pub fn read(cells: &Cells, zone: Option<&Zone>) -> Result<Self> {
        let issued_at = cells.issued_at.map(|text| read_time("issued_at", text, zone, false)).transpose()?;
        let expires_at = cells.expires_at.map(|text| read_time("expires_at", text, zone, true)).transpose()?;
        if issued_at.is_some_and(|issued_at| issued_at > time::now()) {
            return Err(Error::Invalid("issued_at is in the future".into()));
        }
        if let Some(issued_at) =
            issued_at.filter(|issued_at| expires_at.is_some_and(|expires_at| expires_at < *issued_at))
        {
            return Err(Error::Invalid(format!("expires_at is before issued_at ({})", time::rfc3339(issued_at))));
        }
        let state = match &*cells.state.unwrap_or("issued").to_ascii_lowercase() {
            "issued" | "unused" | "active" => StepKind::Issued,
            "redeemed" | "used" => StepKind::Redeemed,
            "revoked" | "cancelled" | "canceled" => StepKind::Revoked,
            "expired" => StepKind::Expired,
            other => {
                return Err(Error::Invalid(format!(
                    "state is issued, redeemed, revoked or expired, not `{other:.40}`"
                )));
            }
        };
        let (code, user_id) = (cells.code.parse()?, cells.user_id.parse()?);
        Ok(Self { line: cells.line as i64, code, user_id, issued_at, expires_at, state })
    }
}

/// The year must come first, as `03/04/2030` is two different days. A day alone stands for its start or its end.
fn read_time(what: &str, text: &str, zone: Option<&Zone>, day_ends: bool) -> Result<Time> {
    let zone =
        || zone.ok_or_else(|| Error::Invalid(format!("{what} `{text}` has no offset, and the campaign no time_zone")));
    let (date, clock) = text.split_once(['T', 't', ' ']).unwrap_or((text, ""));
    let has_year_first = date.find(['-', '/', '.']) == Some(4);
    let day = NaiveDate::parse_from_str(&date.replace(['/', '.'], "-"), "%Y-%m-%d").ok().filter(|_| has_year_first);
    let with_offset = |day| {
        DateTime::parse_from_str(&format!("{day} {}", clock.replace(" UTC", "Z")), "%Y-%m-%d %H:%M:%S%.f %#z").ok()
    };
    let local = ["%H:%M:%S%.f", "%H:%M"].iter().find_map(|form| NaiveTime::parse_from_str(clock, form).ok());
    let read = match (day, local) {
        (Some(day), _) if clock.is_empty() && day_ends => zone()?.end_of(day).min(time::LATEST),
        (Some(day), _) if clock.is_empty() => zone()?.instant_of(day.into()),
        (Some(day), Some(local)) => zone()?.instant_of(NaiveDateTime::new(day, local)).min(time::LATEST),
        _ => day.and_then(with_offset).map(|time| time.to_utc()).ok_or_else(|| {
            Error::Invalid(format!("{what} `{text:.40}` is not a time; write 2030-03-31, or 2030-03-31T12:00:00+09:00"))
        })?,
    };
    time::check(what, read).map(|()| read.trunc_subsecs(3))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn times_are_read_as_exports_write_them_or_refused() {
        let seoul = Zone::try_from("Asia/Seoul".to_owned()).unwrap();
        for text in [
            "2030-03-31",
            "2030/3/31",
            "2030.03.31",
            "2030-04-01 00:00",
            "2030-04-01T00:00:00.0001",
            "2030-03-31T15:00:00Z",
            "2030-04-01 00:00:00+09",
            "2030-04-01T00:00:00+09:00",
            "2030-04-01 00:00:00 +0900",
            "2030-03-31 15:00:00 UTC",
        ] {
            assert_eq!(read_time("it", text, Some(&seoul), true).ok(), "2030-03-31T15:00:00Z".parse().ok(), "{text}");
        }
        for text in ["03/04/2030", "30-03-31", "47573", "2030-02-30", "2030-03-31 3:00 PM", "0000-00-00", "1900-01-01"]
        {
            assert!(read_time("it", text, Some(&seoul), true).is_err(), "{text}");
        }
        assert!(read_time("it", "2030-03-31", None, true).is_err_and(|error| error.to_string().contains("time_zone")));
    }
}
