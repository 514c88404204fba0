//! Waiting lists. Stock goes to the earliest entry that it fits, as an ordinary hold, before the crowd sees it.

pub mod drawn;
mod entries;
mod requests;
mod serve;
mod standing;

use serde::{Deserialize, Serialize};

pub(crate) use self::drawn::Placed;
pub(crate) use self::entries::Listed;
pub(super) use self::entries::note_offers;
pub use self::requests::{Outcome, Request, act};
pub use self::standing::{Standing, WaitingState, list, read};

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct List {
    pub(super) last_position: i64,
    /// Its first order is still to be drawn.
    pub(super) is_undrawn: bool,
    /// Any entry may fit, and not only those that need what was last freed.
    pub(super) is_unserved: bool,
}
