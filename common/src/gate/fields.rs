//! What goes to a script, and what comes back, by name.

use redis::{FromRedisValue, RedisError, Value};
use serde::Serialize;

use crate::Result;
use crate::campaign::{Policy, Rules, Switch};
use crate::text::json;
use crate::time::Time;

/// The rules as a gate keeps them: `RULES` in `prelude.lua`. A limit of 0, or a time of 0, means none.
#[derive(Serialize)]
pub(super) struct GateRules {
    revision: i64,
    quantity: i64,
    limit: i32,
    opens_at: i64,
    closes_at: i64,
    switch: Switch,
    /// `none`, `tiers`, or `rounds` with or without tiers.
    buckets: &'static str,
}

impl From<&Rules> for GateRules {
    fn from(rules: &Rules) -> Self {
        let millis = |time: Option<Time>| time.map_or(0, |time| time.timestamp_millis().max(1));
        Self {
            revision: rules.revision,
            quantity: rules.stock(),
            limit: rules.policy.per_user_limit.unwrap_or(0),
            opens_at: millis(rules.waits_until()),
            closes_at: millis(rules.ends_at()),
            switch: rules.switch,
            buckets: match &rules.policy {
                Policy { rounds: Some(_), .. } => "rounds",
                Policy { tiers: Some(_), .. } => "tiers",
                _ => "none",
            },
        }
    }
}

/// A script's first argument: what its caller knows, and `arguments`, which are the script's own.
pub(super) fn call(rules: &Rules, seen: (i64, i64), arguments: impl Serialize) -> String {
    #[derive(Serialize)]
    struct Call<A> {
        epoch: i64,
        floor: i64,
        rules_epoch: i64,
        rules: GateRules,
        #[serde(flatten)]
        arguments: A,
    }
    let (epoch, floor) = seen.max((rules.epoch, 0));
    json(&Call { epoch, floor, rules_epoch: rules.epoch, rules: rules.into(), arguments })
}

/// What `reply` in `prelude.lua` returns.
pub(super) struct Reply(Vec<(String, Value)>);

impl FromRedisValue for Reply {
    fn from_redis_value(value: Value) -> Result<Self, redis::ParsingError> {
        Vec::from_redis_value(value).map(Self)
    }
}

impl Reply {
    pub fn take<T: FromRedisValue>(&mut self, name: &str) -> Result<T> {
        let place = self.0.iter().position(|(field, _)| field == name);
        parse(place.map_or(Value::Nil, |place| self.0.swap_remove(place).1))
    }
}

pub(super) fn parse<T: FromRedisValue>(value: Value) -> Result<T> {
    Ok(T::from_redis_value(value).map_err(RedisError::from)?)
}
