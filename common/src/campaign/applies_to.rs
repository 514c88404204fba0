//! Which lines of a cart a coupon is for.

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::ids::Tag;
use crate::text::check_range;
use crate::{Error, Result};

const MAX_TAGS: i64 = 1000;

/// Lines with any of `tags` and none of `except`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct AppliesTo {
    /// Left out, it means every line.
    #[serde(skip_serializing_if = "Option::is_none")]
    tags: Option<BTreeSet<Tag>>,
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    except: BTreeSet<Tag>,
}

impl AppliesTo {
    pub(super) fn check(&self) -> Result<()> {
        // A list that came out empty by mistake must not give the discount on everything.
        if self.tags.as_ref().is_some_and(BTreeSet::is_empty) {
            return Err(Error::Invalid("applies_to.tags is empty; leave it out to mean every line".into()));
        }
        let count = self.tags.as_ref().map_or(0, BTreeSet::len) + self.except.len();
        check_range("the number of tags in applies_to", count as i64, 1..=MAX_TAGS)
    }

    pub fn takes(&self, tags_of_line: &[Tag]) -> bool {
        let has_any = |of: &BTreeSet<Tag>| tags_of_line.iter().any(|tag| of.contains(tag));
        self.tags.as_ref().is_none_or(has_any) && !has_any(&self.except)
    }
}
