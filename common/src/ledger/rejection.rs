//! Tells "the database refuses this row" from "the database is in trouble".

use crate::alarm::warn_once_a_second;
use crate::{Error, Result};

const MAX_MESSAGE_CHARS: usize = 200;

/// PostgreSQL's "no" to a row, which the same row would meet again.
#[derive(Debug)]
pub struct Rejection {
    pub constraint: Option<String>,
    pub message: String,
}

impl Rejection {
    /// Hands back any other error: trouble is waited out, and never costs a user a coupon.
    pub(crate) fn of(error: Error) -> Result<Self> {
        let (constraint, message) = match &error {
            Error::Postgres(sqlx::Error::Database(cause)) if cause.try_downcast_ref().is_some_and(is_about_a_row) => {
                (cause.constraint(), cause.message())
            }
            Error::Conflict(message) => (None, message.as_str()),
            _ => return Err(error),
        };
        Ok(Self { constraint: constraint.map(Into::into), message: message.chars().take(MAX_MESSAGE_CHARS).collect() })
    }
}

/// Bad data, a constraint, an oversized row, or a trigger's `RAISE`, unless its code means "try again".
fn is_about_a_row(error: &sqlx::postgres::PgDatabaseError) -> bool {
    let is_in = |classes: &[&str]| classes.iter().any(|class| error.code().starts_with(class));
    is_in(&["22", "23", "54000", "P0"])
        || (error.routine() == Some("exec_stmt_raise") && !is_in(&["08", "40", "53", "55", "57", "58", "XX"]))
}

/// The groups of a batch that are still to be written, in order. One that is rejected is halved until the
/// culprits stand alone.
pub(crate) struct Groups<'a, T>(Vec<&'a [T]>);

impl<'a, T> Groups<'a, T> {
    pub fn of(batch: &'a [T], most: usize) -> Self {
        Self(batch.chunks(most).rev().collect())
    }

    pub fn next(&mut self) -> Option<&'a [T]> {
        self.0.pop()
    }

    pub fn try_again(&mut self, group: &'a [T]) {
        self.0.push(group);
    }

    /// Returns the culprit if it stood alone. Otherwise the halves come next.
    pub fn halve(&mut self, rejected: &'a [T]) -> Option<&'a T> {
        let (first, second) = rejected.split_at(rejected.len() / 2);
        if first.is_empty() {
            return second.first();
        }
        self.0.extend([second, first]);
        None
    }
}

/// Has `decide` answer a batch in one transaction. A request whose row the database rejects is `refused` alone.
pub(crate) async fn apart_from_culprits<'a, T, Answer, F: Future<Output = Result<Vec<Answer>>>>(
    batch: &'a [T],
    decide: impl Fn(&'a [T]) -> F,
    refused: impl Fn() -> Answer,
) -> Result<Vec<Answer>> {
    let (mut groups, mut answers) = (Groups::of(batch, usize::MAX), Vec::new());
    while let Some(group) = groups.next() {
        match decide(group).await.map_err(Rejection::of) {
            Ok(more) => answers.extend(more),
            Err(Err(trouble)) => return Err(trouble),
            Err(Ok(rejection)) if groups.halve(group).is_some() => {
                warn_once_a_second("the database refused a change to a coupon", &rejection.message);
                answers.push(refused());
            }
            Err(Ok(_)) => {}
        }
    }
    Ok(answers)
}
