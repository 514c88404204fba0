//! A claim on its way from the gate to the ledger.

pub mod compensate;
pub mod dead_letter;
pub mod drawn;
pub(crate) mod issue;
pub mod offsets;
pub mod outcome;
pub mod record;
pub(crate) mod redelivery;
pub mod refusal;
mod repeats;
pub mod settle;
pub mod sweep;
pub mod trace;

use crate::gate::Ticket;

/// Tickets as the three arrays that `unnest` takes.
pub(crate) fn columns<'a>(tickets: impl Iterator<Item = &'a Ticket>) -> (Vec<i64>, Vec<&'a str>, Vec<&'a str>) {
    tickets.map(|ticket| (ticket.sequence, &*ticket.holder.user_id, &*ticket.holder.request_key)).collect()
}
