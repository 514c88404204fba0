//! Campaigns as files: the JSON that creates one, and the edit that brings one in line with it.

use std::path::Path;

use anyhow::{Context, Result, bail};
use firstcome_common::campaign::NewCampaign;
use firstcome_common::time::Time;
use reqwest::{Method, StatusCode};
use serde_json::{Map, Value, json};

use crate::api::Api;
use crate::output::{Exit, Format, say};
use crate::transfer;

/// What a campaign's answer has beside its definition.
const PROGRESS: [&str; 13] = [
    "state",
    "admitted",
    "issued",
    "remaining",
    "refused",
    "turned_away",
    "gate",
    "pooled",
    "created_at",
    "redeemed",
    "given_away",
    "budget_used",
    "next_rounds",
];

type Fields = Map<String, Value>;

/// Without what is a default. One that was open from its creation will be so wherever the file is applied.
pub fn of(campaign: &Value) -> Result<Value> {
    let mut fields = spelled_out(settings_of(campaign))?;
    let is_open_from_start = campaign["opens_at"] == campaign["created_at"];
    fields.retain(|name, value| match &**name {
        "per_user_limit" => true,
        "opens_at" => !is_open_from_start,
        _ => !value.is_null() && *value != json!({}),
    });
    Ok(fields.into())
}

fn settings_of(campaign: &Value) -> Value {
    let fields = campaign.as_object().into_iter().flatten().filter(|(name, _)| !PROGRESS.contains(&name.as_str()));
    fields.map(|(name, value)| (name.clone(), value.clone())).collect()
}

/// With every default, and each value in one spelling, so that two can be compared.
fn spelled_out(definition: Value) -> Result<Fields> {
    let new = serde_path_to_error::deserialize::<_, NewCampaign>(definition)?.completed();
    let Value::Object(mut fields) = serde_json::to_value(new)? else { bail!("a campaign is a JSON object") };
    fields["metadata"] = fields["metadata"].as_object().cloned().unwrap_or_default().into();
    for name in ["opens_at", "closes_at"] {
        let time: Option<Time> = serde_json::from_value(fields[name].take())?;
        fields[name] = json!(time.map(|time| chrono::SubsecRound::trunc_subsecs(time, 3)));
    }
    Ok(fields)
}

struct Plan {
    id: String,
    is_new: bool,
    /// Its letters and digits, in upper case.
    shared_code: Option<String>,
    /// Each with what it is now and what it will be.
    changes: Vec<(String, Value, Value)>,
}

impl Plan {
    async fn new(api: &Api, definition: Value) -> Result<Self> {
        let wanted = spelled_out(definition)?;
        let id = wanted["id"].as_str().unwrap_or_default().to_owned();
        let request = || api.request(Method::GET, &["campaigns", &id]);
        let is_new = api.answer(request()).await?.status() == StatusCode::NOT_FOUND;
        let standing = if is_new { Fields::new() } else { spelled_out(settings_of(&api.json(request()).await?))? };
        let names: std::collections::BTreeSet<_> = wanted.keys().chain(standing.keys()).collect();
        let values = |name: &String| [&standing, &wanted].map(|fields| fields.get(name).cloned().unwrap_or_default());
        let changes = names.into_iter().filter_map(|name| match values(name) {
            [_, Value::Null] if name == "opens_at" => None,
            [now, then] => (now != then || (is_new && name == "per_user_limit")).then(|| (name.clone(), now, then)),
        });
        let shared_code =
            wanted["codes"]["code"].as_str().map(|code| code.to_uppercase().matches(char::is_alphanumeric).collect());
        Ok(Self { changes: changes.collect(), id, is_new, shared_code })
    }

    async fn send(&self, api: &Api, dry_run: bool) -> Result<()> {
        let body: Value = self.changes.iter().map(|(name, _, then)| (name.clone(), then.clone())).collect();
        let request = match self.is_new {
            true => api.request(Method::POST, &["campaigns"]),
            false if self.changes.is_empty() => return Ok(()),
            false => api.request(Method::PATCH, &["campaigns", &self.id]),
        };
        api.json(request.query(&[("dry_run", dry_run)]).json(&body)).await.map(drop)
    }

    fn outcome(&self) -> &'static str {
        match self.is_new {
            true => "created",
            false if self.changes.is_empty() => "unchanged",
            false => "changed",
        }
    }

    fn show(&self) {
        say!("{}", self.id);
        for (name, now, then) in self.changes.iter().filter(|(name, ..)| name != "id") {
            if self.is_new { say!("  + {name}: {then}") } else { say!("  ~ {name}: {now} -> {then}") }
        }
    }
}

/// Nothing is changed unless all that the file has would be taken.
pub async fn apply(api: &Api, file: &Path, dry_run: bool, format: Format) -> Result<Exit> {
    let definitions = match transfer::read_json(file)? {
        Value::Array(several) => several,
        one => vec![one],
    };
    let mut plans: Vec<Plan> = Vec::new();
    for (number, definition) in (1..).zip(definitions) {
        let plan =
            Plan::new(api, definition).await.with_context(|| format!("campaign {number} of {}", file.display()))?;
        anyhow::ensure!(plans.iter().all(|earlier| earlier.id != plan.id), "the file has `{}` twice", plan.id);
        if let Some(twin) =
            plans.iter().find(|earlier| earlier.shared_code.is_some() && earlier.shared_code == plan.shared_code)
        {
            bail!("`{}` and `{}` have the same shared code", twin.id, plan.id);
        }
        if !format.json {
            plan.show();
        }
        plan.send(api, true).await.with_context(|| format!("`{}` is refused, so nothing was changed", plan.id))?;
        plans.push(plan);
    }
    for plan in &plans {
        if !dry_run {
            plan.send(api, false).await.with_context(|| format!("`{}` is refused", plan.id))?;
        }
        format.remark(&format!("`{}` {} {}.", plan.id, if dry_run { "would be" } else { "is" }, plan.outcome()));
    }
    let report = |plan: &Plan| {
        let changes: Value =
            plan.changes.iter().map(|(name, now, then)| (name.clone(), json!({ "from": now, "to": then }))).collect();
        json!({ "id": plan.id, "outcome": plan.outcome(), "changes": changes })
    };
    if format.json { format.print(&Vec::from_iter(plans.iter().map(report)), &[]) } else { Ok(Exit::Success) }
}
