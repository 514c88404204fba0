//! Coupon codes that cannot be guessed and are hard to mistype.

use rand::seq::IndexedRandom;

/// Without 0 O, 1 I L, 2 Z, 5 S, 8 B and U V, which look alike. The digits come first.
const ALPHABET: &[u8] = b"34679ACDEFGHJKMNPQRTWXY";
const DIGITS: usize = 5;
/// 67 bits.
const LENGTH: usize = 15;

/// Starts with a letter, so that no spreadsheet reads it as a number.
pub fn generate() -> String {
    let mut random = rand::rng();
    let choices = |position| if position == 0 { &ALPHABET[DIGITS..] } else { ALPHABET };
    (0..LENGTH).filter_map(|position| choices(position).choose(&mut random)).map(|&byte| char::from(byte)).collect()
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    #[test]
    fn codes_are_distinct_unambiguous_and_never_numbers() {
        let codes: HashSet<_> = (0..100_000).map(|_| super::generate()).collect();
        assert_eq!(codes.len(), 100_000);
        for code in codes {
            assert!(!code.contains(|character| "0O1IL2Z5S8BUV".contains(character)), "{code}");
            assert!(code.parse::<f64>().is_err() && code.len() == super::LENGTH, "{code}");
        }
    }
}
