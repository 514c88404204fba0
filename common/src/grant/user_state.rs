//! What became of one user of a grant, stored as one letter.

use crate::text::words;

words!(GrantOutcome { Pending = "pending", Granted = "granted", Skipped = "skipped" });
words!(SkipReason {
    /// Had a coupon of the campaign before the grant, or as many as it allows.
    AlreadyHolds = "already_holds",
    Blocked = "blocked",
    OutOfStock = "out_of_stock",
    /// By a constraint or a trigger of the operator's.
    Rejected = "rejected",
    /// The campaign was closed first.
    Closed = "closed",
    /// The grant or the campaign was cancelled first.
    Cancelled = "cancelled",
});

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum UserState {
    Open,
    /// Open, and had a place before the page began.
    Placed,
    Granted,
    Skipped(SkipReason),
}

const LETTERS: [(char, UserState); 9] = [
    ('.', UserState::Open),
    ('p', UserState::Placed),
    ('g', UserState::Granted),
    ('h', UserState::Skipped(SkipReason::AlreadyHolds)),
    ('b', UserState::Skipped(SkipReason::Blocked)),
    ('s', UserState::Skipped(SkipReason::OutOfStock)),
    ('r', UserState::Skipped(SkipReason::Rejected)),
    ('c', UserState::Skipped(SkipReason::Closed)),
    ('x', UserState::Skipped(SkipReason::Cancelled)),
];

impl UserState {
    pub fn outcome(self) -> GrantOutcome {
        match self {
            Self::Open | Self::Placed => GrantOutcome::Pending,
            Self::Granted => GrantOutcome::Granted,
            Self::Skipped(_) => GrantOutcome::Skipped,
        }
    }

    pub fn read(letters: &str) -> Vec<Self> {
        letters
            .chars()
            .map(|letter| LETTERS.iter().find(|pair| pair.0 == letter).map_or(Self::Open, |pair| pair.1))
            .collect()
    }

    pub fn spell(marks: &[Self]) -> String {
        marks.iter().map(|state| LETTERS.iter().find(|pair| pair.1 == *state).expect("each has a letter").0).collect()
    }
}
