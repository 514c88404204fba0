//! Tells "the database refuses this row" from "the database is in trouble".

use crate::{Error, Result};

const MAX_MESSAGE_CHARS: usize = 200;

/// A refusal that the same row would meet again.
#[derive(Debug)]
pub struct Rejection {
    pub constraint: Option<String>,
    pub message: String,
}

impl Rejection {
    /// Hands back any other error: trouble is waited out, and never costs a user a coupon.
    pub(super) fn of(error: Error) -> Result<Self> {
        let (constraint, message) = match &error {
            Error::Postgres(sqlx::Error::Database(cause)) if cause.code().is_some_and(|code| is_about_a_row(&code)) => {
                (cause.constraint(), cause.message())
            }
            Error::Conflict(message) => (None, message.as_str()),
            _ => return Err(error),
        };
        Ok(Self { constraint: constraint.map(Into::into), message: message.chars().take(MAX_MESSAGE_CHARS).collect() })
    }
}

/// Bad data, a constraint, an oversized row, or what a trigger raised.
fn is_about_a_row(sqlstate: &str) -> bool {
    ["22", "23", "54000", "P0"].iter().any(|prefix| sqlstate.starts_with(prefix))
}
