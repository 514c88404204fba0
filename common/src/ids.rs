//! Names that callers choose. Each is checked when it is made, so a value of these types is safe in
//! Redis keys, Kafka records and PostgreSQL rows.

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use serde::de::{self, Visitor};

use crate::text::{LINE_PATTERN, check_line};
use crate::{Error, Result};

pub const MAX_SLUG_BYTES: usize = 64;
pub const MAX_USER_ID_BYTES: usize = 256;
pub const MAX_KEY_BYTES: usize = 128;

/// Declares a text type whose values have passed `$check`, which may also tidy them.
macro_rules! name {
    ($(#[$doc:meta])* $name:ident, $form:expr, $check:expr) => {
        $(#[$doc])*
        #[derive(Debug, Clone, PartialEq, Eq, Hash, PartialOrd, Ord, serde::Serialize, sqlx::Type)]
        #[sqlx(transparent, no_pg_array)]
        pub struct $name(Arc<str>);

        impl sqlx::postgres::PgHasArrayType for $name {
            fn array_type_info() -> sqlx::postgres::PgTypeInfo {
                <&str>::array_type_info()
            }
        }

        impl FromStr for $name {
            type Err = Error;

            fn from_str(text: &str) -> Result<Self> {
                let check: fn(&str) -> Result<Arc<str>> = $check;
                check(text).map(Self)
            }
        }

        impl schemars::JsonSchema for $name {
            fn schema_name() -> std::borrow::Cow<'static, str> {
                stringify!($name).into()
            }

            fn inline_schema() -> bool {
                true
            }

            fn json_schema(generator: &mut schemars::SchemaGenerator) -> schemars::Schema {
                match generator.contract().is_serialize() {
                    true => schemars::json_schema!({ "type": "string" }),
                    false => $form.schema(),
                }
            }
        }

        impl std::ops::Deref for $name {
            type Target = str;

            fn deref(&self) -> &str {
                &self.0
            }
        }

        impl std::borrow::Borrow<str> for $name {
            fn borrow(&self) -> &str {
                &self.0
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.0.fmt(formatter)
            }
        }

        impl<'de> serde::Deserialize<'de> for $name {
            fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                deserializer.deserialize_any(TextOrDigits(Self::from_str))
            }
        }
    };
}

name!(
    /// The prefix of every Redis key, Kafka topic and consumer group of one installation.
    Namespace,
    Form::Slug,
    |text| slug("the namespace", text)
);
name!(CampaignId, Form::Slug, |text| slug("a campaign id", text));
name!(InventoryId, Form::Slug, |text| slug("an inventory id", text));
name!(QueueId, Form::Slug, |text| slug("a queue id", text));
name!(TierId, Form::Slug, |text| slug("a tier id", text));
name!(
    /// An order takes one coupon of each.
    Stack,
    Form::Slug,
    |text| slug("a stack", text)
);
name!(ImportId, Form::Slug, |text| slug("an import id", text));
name!(GrantId, Form::Slug, |text| slug("a grant id", text));
name!(
    /// Opaque, case-sensitive text, without surrounding white space.
    UserId,
    Form::Line(MAX_USER_ID_BYTES),
    |text| line("user_id", text, MAX_USER_ID_BYTES)
);

const ALIAS_PREFIX: &str = "erased-";

impl UserId {
    /// What stands for a user who was erased.
    pub(crate) fn alias(number: u128) -> Self {
        Self(format!("{ALIAS_PREFIX}{number:032x}").into())
    }

    pub(crate) fn is_alias(&self) -> bool {
        let number = self.strip_prefix(ALIAS_PREFIX).and_then(|digits| u128::from_str_radix(digits, 16).ok());
        number.is_some_and(|number| Self::alias(number) == *self)
    }
}

name!(
    /// A caller's `Idempotency-Key`. The default, empty, stands for none.
    #[derive(Default)]
    RequestKey,
    Form::Line(MAX_KEY_BYTES),
    |text| if text.is_empty() { Ok(Arc::default()) } else { line("Idempotency-Key", text, MAX_KEY_BYTES) }
);
name!(OrderId, Form::Line(MAX_KEY_BYTES), |text| line("order_id", text, MAX_KEY_BYTES));
name!(LineId, Form::Line(MAX_KEY_BYTES), |text| line("a line id", text, MAX_KEY_BYTES));
name!(RefundId, Form::Line(MAX_KEY_BYTES), |text| line("a refund id", text, MAX_KEY_BYTES));
name!(Tag, Form::Line(MAX_KEY_BYTES), |text| line("a tag", text, MAX_KEY_BYTES));
name!(
    /// The name of a section, a row or a category of seats.
    Label,
    Form::Line(MAX_KEY_BYTES),
    |text| line("a section, row or category", text, MAX_KEY_BYTES)
);
name!(HoldId, Form::Line(MAX_KEY_BYTES), |text| line("a hold id", text, MAX_KEY_BYTES));
name!(EventId, Form::Line(MAX_KEY_BYTES), |text| line("a delivery id", text, MAX_KEY_BYTES));
name!(ItemId, Form::Line(MAX_KEY_BYTES), |text| segment("an item id", text));
name!(
    /// A coupon's code as it was typed or imported. Codes are compared without regard to ASCII case.
    Code,
    Form::Line(MAX_KEY_BYTES),
    |text| segment("the code", text)
);

impl Default for Stack {
    fn default() -> Self {
        Self("order".into())
    }
}

impl Stack {
    pub fn is_default(&self) -> bool {
        *self == Self::default()
    }
}

impl HoldId {
    pub(crate) fn unchecked(text: &str) -> Self {
        Self(text.into())
    }
}

/// What the API's schema says of a name.
enum Form {
    Slug,
    Line(usize),
}

impl Form {
    fn schema(self) -> schemars::Schema {
        let (pattern, most) = match self {
            Self::Slug => ("^[A-Za-z0-9][A-Za-z0-9._-]*$", MAX_SLUG_BYTES),
            Self::Line(most) => (LINE_PATTERN, most),
        };
        schemars::json_schema!({ "type": ["string", "integer"], "pattern": pattern, "maxLength": most })
    }
}

/// A line that a URL's path can name.
fn segment(what: &str, text: &str) -> Result<Arc<str>> {
    match text.trim() {
        "." | ".." => Err(Error::Invalid(format!("{what} cannot be `.` or `..`"))),
        text => line(what, text, MAX_KEY_BYTES),
    }
}

fn line(what: &str, text: &str, max_bytes: usize) -> Result<Arc<str>> {
    let text = text.trim();
    check_line(what, text, max_bytes).map(|()| text.into())
}

fn slug(what: &str, text: &str) -> Result<Arc<str>> {
    check_line(what, text, MAX_SLUG_BYTES)?;
    let starts_well = text.starts_with(|first: char| first.is_ascii_alphanumeric());
    if starts_well && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte)) {
        return Ok(text.into());
    }
    Err(Error::Invalid(format!("{what} may have only A-Z, a-z, 0-9 and, after the first character, `-`, `_` and `.`")))
}

/// Shops with numeric ids send them as JSON integers.
struct TextOrDigits<T>(fn(&str) -> Result<T>);

impl<T> Visitor<'_> for TextOrDigits<T> {
    type Value = T;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("a string, or an integer of at most 64 bits")
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<T, E> {
        self.0(text).map_err(E::custom)
    }

    fn visit_u64<E: de::Error>(self, number: u64) -> Result<T, E> {
        self.visit_str(&number.to_string())
    }

    fn visit_i64<E: de::Error>(self, number: i64) -> Result<T, E> {
        self.visit_str(&number.to_string())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn user(json: &str) -> Result<String, String> {
        serde_json::from_str::<UserId>(json).map(|id| id.to_string()).map_err(|error| error.to_string())
    }

    #[test]
    fn a_user_id_is_trimmed_text_or_digits() {
        assert_eq!(user(r#"" Kim 민지 ""#).unwrap(), "Kim 민지");
        assert_eq!(user("18446744073709551615").unwrap(), "18446744073709551615");
        assert!(user("1.5").unwrap_err().contains("a string, or an integer"));
        assert!(user(r#""  ""#).unwrap_err().contains("is empty"));
        assert!(user(r#""a\u0000b""#).unwrap_err().contains("control character"));
    }

    #[test]
    fn a_slug_cannot_break_out_of_a_redis_hash_tag_or_a_path() {
        for bad in ["a{b}", "a/b", "..", "a:b", "a b", ""] {
            assert!(bad.parse::<CampaignId>().is_err(), "{bad}");
        }
        assert!("Spring-2027_v1.2".parse::<CampaignId>().is_ok());
    }
}
