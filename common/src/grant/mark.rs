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
pub(super) enum Mark {
    Open,
    /// Open, and had a place before the page began.
    Placed,
    Granted,
    Skipped(SkipReason),
}

const LETTERS: [(char, Mark); 9] = [
    ('.', Mark::Open),
    ('p', Mark::Placed),
    ('g', Mark::Granted),
    ('h', Mark::Skipped(SkipReason::AlreadyHolds)),
    ('b', Mark::Skipped(SkipReason::Blocked)),
    ('s', Mark::Skipped(SkipReason::OutOfStock)),
    ('r', Mark::Skipped(SkipReason::Rejected)),
    ('c', Mark::Skipped(SkipReason::Closed)),
    ('x', Mark::Skipped(SkipReason::Cancelled)),
];

impl Mark {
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
        marks.iter().map(|mark| LETTERS.iter().find(|pair| pair.1 == *mark).expect("each has a letter").0).collect()
    }
}
