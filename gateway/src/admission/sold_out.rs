//! Turns a crowd away without Redis.
//!
//! A gate that is sold out agrees to admit nobody for a short period. With that, and the list of its holders, the
//! gateway knows the gate's answer to everybody else. Whoever may be on the list is still sent to the gate.

use std::hash::{BuildHasher, RandomState};
use std::time::{Duration, Instant};

use firstcome_common::Result;
use firstcome_common::gate::{Denial, Gates, Verdict};
use firstcome_common::ids::{CampaignId, UserId};
use firstcome_common::time::Time;
use parking_lot::Mutex;

/// Four bytes each.
const MAX_HOLDERS: i64 = 5_000_000;

/// A sold-out period must outlast the call that renews it, which is slow in a gateway that is overloaded. The gate
/// relies on none being longer than a second.
pub(super) fn sold_out_period(call_took: Duration) -> Duration {
    (call_took * 8).clamp(Duration::from_millis(50), Duration::from_secs(1))
}

/// A Bloom filter of the users who hold a place, with each one's bits in one word, so that a look-up is one cache miss.
pub(super) struct HolderList {
    /// The gate's epoch and sequence before it was read. It is whole for as long as those stand.
    pub stamp: (i64, i64),
    hasher: RandomState,
    words: Vec<u64>,
}

impl HolderList {
    pub async fn read(gates: &Gates, campaign: &CampaignId, stamp: (i64, i64), holders: i64) -> Result<Self> {
        let mut list = Self { stamp, hasher: RandomState::new(), words: vec![0; holders as usize / 2 + 1] };
        let mut cursor = 0;
        loop {
            for holder in gates.scan_holders(campaign, &mut cursor).await? {
                let (word, bits) = list.place_of(&holder.user_id);
                list.words[word] |= bits;
            }
            if cursor == 0 {
                return Ok(list);
            }
        }
    }

    fn place_of(&self, user: &UserId) -> (usize, u64) {
        let hash = self.hasher.hash_one(user);
        let bits = (0..5).fold(0, |bits, part| bits | 1 << (hash >> (6 * part) & 63));
        ((hash >> 32) as usize % self.words.len(), bits)
    }

    fn may_have(&self, user: &UserId) -> bool {
        let (word, bits) = self.place_of(user);
        self.words[word] & bits == bits
    }
}

#[derive(Default)]
pub(super) struct SoldOut {
    known: Mutex<Option<Knowledge>>,
    /// Claims that the gate has told `sold_out` since it last moved, and whether the holders have been sent for.
    denied: Mutex<(i64, bool)>,
}

struct Knowledge {
    holders: HolderList,
    /// The last period counts from when its call was sent.
    asked_at: Instant,
    period: Duration,
    /// The round that is sold out.
    round: Option<Time>,
    is_renewing: bool,
    turned_away: u64,
}

impl SoldOut {
    pub fn turns_away(&self, user: &UserId, round: Option<Time>) -> bool {
        let mut known = self.known.lock();
        let Some(known) = known.as_mut().filter(|known| known.round == round) else { return false };
        let age = known.asked_at.elapsed();
        // One claim goes on to the gate early, and so brings the next period before this one ends.
        let renews = age >= known.period / 2 && !std::mem::replace(&mut known.is_renewing, true);
        let turns_away = age < known.period && !renews && !known.holders.may_have(user);
        known.turned_away += u64::from(turns_away);
        turns_away
    }

    /// True once, when enough claims have been denied to be worth reading so many holders for.
    pub fn wants_list_after(&self, verdicts: &[Verdict], holders: i64) -> bool {
        let (denied, has_sent) = &mut *self.denied.lock();
        *denied += verdicts.iter().filter(|verdict| **verdict == Verdict::Denied(Denial::SoldOut)).count() as i64;
        holders <= MAX_HOLDERS && *denied >= 200 + holders / 20 && !std::mem::replace(has_sent, true)
    }

    pub fn learn(&self, holders: HolderList) {
        let (asked_at, period) = (Instant::now(), Duration::ZERO);
        *self.known.lock() =
            Some(Knowledge { holders, asked_at, period, round: None, is_renewing: false, turned_away: 0 });
    }

    pub fn forget(&self) {
        (*self.known.lock(), *self.denied.lock()) = Default::default();
    }

    /// How many were turned away since the last call, if a sold-out period would be of use.
    pub fn take_turned_away(&self) -> Option<u64> {
        self.known.lock().as_mut().map(|known| std::mem::take(&mut known.turned_away))
    }

    pub fn note_sold_out(&self, stamp: (i64, i64), round: Option<Time>, asked_at: Instant, period: Duration) {
        if let Some(known) = self.known.lock().as_mut().filter(|known| known.holders.stamp == stamp) {
            (known.asked_at, known.period, known.round, known.is_renewing) = (asked_at, period, round, false);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_strangers_are_turned_away_and_only_within_a_period_of_the_same_gate() {
        let [winner, stranger]: [UserId; 2] = ["kim", "lee"].map(|user| user.parse().unwrap());
        let mut list = HolderList { stamp: (1, 9), hasher: RandomState::new(), words: vec![0; 1 << 20] };
        let (word, bits) = list.place_of(&winner);
        list.words[word] = bits;
        let (sold_out, period) = (SoldOut::default(), Duration::from_secs(3600));
        let denials = [Verdict::Denied(Denial::SoldOut); 150];
        assert_eq!([(); 3].map(|()| sold_out.wants_list_after(&denials, 100)), [false, true, false]);

        sold_out.learn(list);
        sold_out.note_sold_out((1, 10), None, Instant::now(), period);
        assert!(!sold_out.turns_away(&stranger, None));
        sold_out.note_sold_out((1, 9), None, Instant::now(), period);
        assert!(sold_out.turns_away(&stranger, None) && !sold_out.turns_away(&winner, None));
        assert!(!sold_out.turns_away(&stranger, Some(Time::default())));
        sold_out.forget();
        assert!(!sold_out.turns_away(&stranger, None));
    }
}
