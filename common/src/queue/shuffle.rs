//! A secret permutation of those who came early. No position is stored, so what it gives must never change.

use crate::sha256;

const ROUNDS: u8 = 8;

/// The position of the `arrival`-th of `count`, both from 1. A Feistel network permutes the next even power of two,
/// and is applied again while it leads outside.
pub(super) fn position(key: &str, count: i64, arrival: i64) -> i64 {
    let half = (count as u64).next_power_of_two().ilog2().div_ceil(2).max(4);
    let (mask, mut value) = ((1 << half) - 1, arrival as u64 - 1);
    loop {
        let (mut left, mut right) = (value >> half, value & mask);
        for round in 0..ROUNDS {
            let digest = sha256([key.as_bytes(), &[round], &right.to_be_bytes()].concat());
            let mixed = u64::from_be_bytes(*digest.first_chunk().expect("it has 32 bytes"));
            (left, right) = (right, left ^ (mixed & mask));
        }
        value = left << half | right;
        if value < count as u64 {
            return value as i64 + 1;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::position;

    #[test]
    fn it_gives_each_position_once_and_favours_no_arrival() {
        for count in [1, 2, 3, 255, 256, 257, 1500] {
            let mut positions = Vec::from_iter((1..=count).map(|arrival| position("key", count, arrival)));
            positions.sort_unstable();
            assert_eq!(positions, Vec::from_iter(1..=count));
        }
        let mut of_first = [0; 5];
        (0..1000).for_each(|key| of_first[position(&key.to_string(), 5, 1) as usize - 1] += 1);
        assert!(of_first.iter().all(|times| (150..250).contains(times)), "{of_first:?}");
    }

    #[test]
    fn it_is_the_same_in_every_release() {
        assert_eq!([1, 2, 1000].map(|arrival| position("key", 1000, arrival)), [923, 351, 106]);
    }
}
