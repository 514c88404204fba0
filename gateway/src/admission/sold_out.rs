//! Turns a crowd away without Redis.
//!
//! A gate that is sold out agrees to admit nobody for a short period. With that, and the list of its holders, the
//! gateway knows the gate's answer to everybody else. Whoever may be on the list is still sent to the gate.

use std::hash::{BuildHasher, RandomState};
use std::time::{Duration, Instant};

use firstcome_common::Result;
use firstcome_common::gate::{Gates, Holder};
use firstcome_common::ids::CampaignId;
use parking_lot::Mutex;

/// Four bytes each.
const MAX_HOLDERS: i64 = 5_000_000;

/// A sold-out period must outlast the call that renews it, which is slow in a gateway that is overloaded. The gate
/// relies on none being longer than a second.
pub(super) fn sold_out_period(call_took: Duration) -> Duration {
    (call_took * 8).clamp(Duration::from_millis(50), Duration::from_secs(1))
}

/// Whether enough claims have been denied to be worth reading the holders for.
pub(super) fn is_worth_listing(denied: i64, holders: i64) -> bool {
    holders <= MAX_HOLDERS && denied >= 200 + holders / 20
}

/// A Bloom filter with each holder's bits in one word, so that a look-up is one cache miss.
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
                let (word, bits) = list.place_of(&holder);
                list.words[word] |= bits;
            }
            if cursor == 0 {
                return Ok(list);
            }
        }
    }

    fn place_of(&self, holder: &Holder) -> (usize, u64) {
        let hash = self.hasher.hash_one(holder);
        let bits = (0..5).fold(0, |bits, part| bits | 1 << (hash >> (6 * part) & 63));
        ((hash >> 32) as usize % self.words.len(), bits)
    }

    fn may_have(&self, holder: &Holder) -> bool {
        let (word, bits) = self.place_of(holder);
        self.words[word] & bits == bits
    }
}

#[derive(Default)]
pub(super) struct SoldOut(Mutex<Option<Knowledge>>);

struct Knowledge {
    holders: HolderList,
    /// The last period counts from when its call was sent.
    asked_at: Instant,
    period: Duration,
    is_renewing: bool,
    turned_away: u64,
}

impl SoldOut {
    pub fn turns_away(&self, holder: &Holder) -> bool {
        let mut known = self.0.lock();
        let Some(known) = &mut *known else { return false };
        let age = known.asked_at.elapsed();
        // One claim goes on to the gate early, and so brings the next period before this one ends.
        let renews = age >= known.period / 2 && !std::mem::replace(&mut known.is_renewing, true);
        let turns_away = age < known.period && !renews && !known.holders.may_have(holder);
        known.turned_away += u64::from(turns_away);
        turns_away
    }

    pub fn learn(&self, holders: HolderList) {
        let (asked_at, period) = (Instant::now(), Duration::ZERO);
        *self.0.lock() = Some(Knowledge { holders, asked_at, period, is_renewing: false, turned_away: 0 });
    }

    pub fn forget(&self) {
        *self.0.lock() = None;
    }

    /// How many were turned away since the last call, if a sold-out period would be of use.
    pub fn take_turned_away(&self) -> Option<u64> {
        self.0.lock().as_mut().map(|known| std::mem::take(&mut known.turned_away))
    }

    pub fn note_sold_out(&self, stamp: (i64, i64), asked_at: Instant, period: Duration) {
        if let Some(known) = self.0.lock().as_mut().filter(|known| known.holders.stamp == stamp) {
            (known.asked_at, known.period, known.is_renewing) = (asked_at, period, false);
        }
    }
}
