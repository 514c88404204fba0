//! A percentage with two decimals, kept as a whole number so that no amount of money meets a float.

use std::str::FromStr;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize, Serializer};

use crate::{Error, Result};

const HUNDREDTHS: u16 = 100;
const WHOLE: u16 = 100 * HUNDREDTHS;

/// With at most two decimals.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(try_from = "f64", into = "f64")]
#[schemars(inline, extend("minimum" = 0.01, "maximum" = 100))]
pub struct Percent(u16);

impl Percent {
    /// Rounds down.
    pub fn of(self, amount: i64) -> i64 {
        (i128::from(amount) * i128::from(self.0) / i128::from(WHOLE)) as i64
    }
}

impl From<Percent> for f64 {
    fn from(percent: Percent) -> Self {
        Self::from(percent.0) / Self::from(HUNDREDTHS)
    }
}

impl TryFrom<f64> for Percent {
    type Error = Error;

    fn try_from(number: f64) -> Result<Self> {
        let nearest = Self((number * f64::from(HUNDREDTHS)).round() as u16);
        if (1..=WHOLE).contains(&nearest.0) && f64::from(nearest) == number { Ok(nearest) } else { Err(unsound()) }
    }
}

impl FromStr for Percent {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        text.parse::<f64>().map_err(|_| unsound())?.try_into()
    }
}

fn unsound() -> Error {
    Error::Invalid("a percentage is from 0.01 to 100, with at most two decimals, as in 12.5".into())
}

/// A whole one stays an integer, as stored fingerprints have it.
impl Serialize for Percent {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.0 % HUNDREDTHS {
            0 => serializer.serialize_u16(self.0 / HUNDREDTHS),
            _ => serializer.serialize_f64((*self).into()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_reads_and_writes_exactly() {
        for hundredths in 1..=WHOLE {
            let spelled = format!("{}.{:02}", hundredths / 100, hundredths % 100);
            let percent: Percent = serde_json::from_str(&spelled).unwrap();
            assert_eq!(percent.of(10_000), i64::from(hundredths));
            assert_eq!(crate::text::json(&percent), spelled.trim_end_matches('0').trim_end_matches('.'));
        }
        for unsound in ["0", "-5", "0.001", "12.345", "100.01", "1e9"] {
            assert!(serde_json::from_str::<Percent>(unsound).is_err(), "{unsound}");
        }
    }
}
