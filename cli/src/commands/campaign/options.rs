//! A campaign's settings as flags.

use firstcome_common::access::Access;
use firstcome_common::campaign::AdmissionMode;
use firstcome_common::campaign::percent::Percent;
use firstcome_common::time::GivenTime;
use serde_json::{Value, json};

use crate::body;

#[derive(clap::Args)]
pub struct Options {
    /// What people call it [default: its id]
    #[arg(long)]
    pub name: Option<String>,
    /// RFC 3339, as in 2030-03-01T10:00:00+09:00
    #[arg(long)]
    opens_at: Option<GivenTime>,
    /// RFC 3339
    #[arg(long)]
    closes_at: Option<GivenTime>,
    /// A JSON object of your own
    #[arg(long, value_parser = body::any_json)]
    metadata: Option<Value>,
    /// `users` lets users claim with their own tokens [default: server]
    #[arg(long)]
    access: Option<Access>,
    /// Coupons for one user, or `none` for no limit [default: 1, but none with rounds, --bearer or --imported]
    #[arg(long, value_parser = body::limit)]
    per_user_limit: Option<Value>,
    /// `leased` lets gateways admit from blocks of places; needs --per-user-limit none. `draw` needs --closes-at [default: central]
    #[arg(long)]
    admission: Option<AdmissionMode>,
    /// The public number that its draw waits for, in words
    #[arg(long)]
    awaits: Option<String>,
    /// The queue whose pass a user needs, or `none`
    #[arg(long, value_parser = body::name_or_none)]
    queue: Option<Value>,
    /// JSON, such as {"at":["10:00","20:00"],"quantity":1000}; needs --time-zone
    #[arg(long, value_parser = body::any_json)]
    rounds: Option<Value>,
    /// JSON, such as [{"id":"half","quantity":50,"discount":{"percent":50}}]
    #[arg(long, value_parser = body::any_json)]
    tiers: Option<Value>,
    /// JSON, such as {"grade":["vip","gold"]}
    #[arg(long, value_parser = body::any_json)]
    eligible: Option<Value>,
    /// JSON, such as {"tags":["brand:acme"],"except":["sale"]}
    #[arg(long, value_parser = body::any_json)]
    applies_to: Option<Value>,
    /// An order takes one coupon of each [default: order]
    #[arg(long)]
    stack: Option<String>,
    /// JSON, such as {"amount":50000000,"currency":"KRW","uses":5000}
    #[arg(long, value_parser = body::any_json)]
    budget: Option<Value>,
    /// A fixed discount, in the currency's minor unit: 999 for $9.99
    #[arg(long, value_parser = money)]
    amount: Option<i64>,
    /// A discount in percent, such as 15 or 12.5
    #[arg(long)]
    percent: Option<Percent>,
    /// The most that a percentage takes off
    #[arg(long, value_parser = money)]
    max_amount: Option<i64>,
    /// ISO 4217, such as KRW
    #[arg(long)]
    currency: Option<String>,
    /// The smallest order that it is good for
    #[arg(long, value_parser = money)]
    min_order: Option<i64>,
    /// An RFC 3339 time, or a date with --time-zone
    #[arg(long)]
    valid_until: Option<String>,
    /// Such as Asia/Seoul
    #[arg(long)]
    time_zone: Option<String>,
    /// Days from issue
    #[arg(long)]
    valid_days: Option<i64>,
    /// Hand out codes added with `firstcome coupon import`
    #[arg(long, group = "source")]
    pool: bool,
    /// One word that everybody types to claim
    #[arg(long, group = "source")]
    shared_code: Option<String>,
    /// Its codes are nobody's until they are typed
    #[arg(long, group = "source")]
    bearer: bool,
    /// Its coupons come from `firstcome import`
    #[arg(long, group = "source")]
    imported: bool,
    /// The start of every generated code
    #[arg(long)]
    code_prefix: Option<String>,
    /// The rest of it, such as XXXX-XXXX
    #[arg(long)]
    code_pattern: Option<String>,
}

impl Options {
    /// Those that were given, beside `more`.
    pub fn body(&self, more: Value) -> Value {
        let part = |object| Some(body::fields([object])).filter(|part| *part != json!({}));
        let Self { amount, percent, max_amount, currency, shared_code, code_prefix, code_pattern, .. } = self;
        let sources = [
            (self.pool, "pool"),
            (shared_code.is_some(), "shared"),
            (self.bearer, "bearer"),
            (self.imported, "import"),
        ];
        let source = sources.into_iter().find_map(|(is_chosen, source)| is_chosen.then_some(source));
        let body = body::fields([
            more,
            json!({
                "name": self.name,
                "opens_at": self.opens_at,
                "closes_at": self.closes_at,
                "metadata": self.metadata.as_ref().map(|given| if given.is_null() { json!({}) } else { given.clone() }),
                "access": self.access,
                "admission": self.admission,
                "discount": part(json!({ "amount": amount, "percent": percent, "max_amount": max_amount, "currency": currency })),
                "codes": part(json!({ "source": source, "code": shared_code, "prefix": code_prefix, "pattern": code_pattern })),
                "stack": self.stack,
                "draw": part(json!({ "awaits": self.awaits })),
                "min_order": self.min_order,
                "valid_until": self.valid_until,
                "time_zone": self.time_zone,
                "valid_days": self.valid_days,
            }),
        ]);
        let may_be_null = [
            ("per_user_limit", &self.per_user_limit),
            ("rounds", &self.rounds),
            ("tiers", &self.tiers),
            ("eligible", &self.eligible),
            ("applies_to", &self.applies_to),
            ("budget", &self.budget),
            ("queue", &self.queue),
        ];
        body::with_nulls(body, may_be_null)
    }
}

fn money(text: &str) -> Result<i64, &'static str> {
    text.parse().map_err(|_| "give a whole number in the currency's minor unit: 999 for $9.99")
}
