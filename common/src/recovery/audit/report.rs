//! What an audit found.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::checkout::CheckoutReport;
use super::inventory::InventoryReport;
use crate::gate::Holder;
use crate::ids::{CampaignId, UserId};
use crate::text::words;

const MAX_NAMED_USERS: usize = 100;

words!(Verdict { Agree = "agree", Lag = "lag", Drift = "drift" });
words!(Finding {
    /// Has a place, which a gateway or the sweeper is about to publish.
    Unpublished = "unpublished",
    /// In Kafka, waiting for a worker.
    Unsettled = "unsettled",
    /// Refused, and the place is about to go back.
    Uncompensated = "uncompensated",
    /// Won from a block that its gateway has yet to return.
    Unreported = "unreported",
    /// Has a place in the gate and nothing anywhere else.
    Stranded = "stranded",
    /// Has a coupon, or a claim in Kafka, that the gate does not know.
    Forgotten = "forgotten",
});

#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Users {
    pub count: usize,
    /// The first hundred.
    pub named: Vec<UserId>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct CampaignReport {
    pub campaign: CampaignId,
    pub verdict: Verdict,
    pub quantity: i64,
    /// `None` for a gate that is closed or archived.
    pub admitted: Option<i64>,
    pub issued: i64,
    /// What is wrong with the campaign as a whole.
    pub problem: Option<String>,
    pub findings: BTreeMap<Finding, Users>,
}

impl CampaignReport {
    pub(super) fn note(&mut self, finding: Finding, holder: &Holder) {
        let drift = matches!(finding, Finding::Stranded | Finding::Forgotten);
        self.verdict = self.verdict.max(if drift { Verdict::Drift } else { Verdict::Lag });
        let users = self.findings.entry(finding).or_default();
        users.count += 1;
        if users.named.len() < MAX_NAMED_USERS {
            users.named.push(holder.user_id.clone());
        }
    }

    /// The gate hears of a block's winners only when the block is back.
    pub(super) fn excuse_blocks(&mut self) {
        if let Some(users) = self.findings.remove(&Finding::Forgotten) {
            self.findings.insert(Finding::Unreported, users);
        }
        let drift = self.problem.is_some() || self.findings.contains_key(&Finding::Stranded);
        self.verdict = if drift { Verdict::Drift } else { Verdict::Lag };
    }

    pub(super) fn note_problem(&mut self, problem: String) {
        let all = Vec::from_iter(self.problem.take().into_iter().chain([problem]));
        (self.verdict, self.problem) = (Verdict::Drift, Some(all.join("; ")));
    }
}

#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Findings {
    pub campaigns: Vec<CampaignReport>,
    pub checkout: CheckoutReport,
    pub inventories: Vec<InventoryReport>,
    /// Queues, waiting lists and draws whose rows disagree, by their paths.
    pub wrong_lines: Vec<String>,
}

impl Findings {
    pub fn verdict(&self) -> Verdict {
        let campaigns = self.campaigns.iter().map(|report| report.verdict);
        let lines = self.wrong_lines.iter().map(|_| Verdict::Drift);
        campaigns
            .chain(lines)
            .chain(self.inventories.iter().map(|report| report.verdict))
            .fold(self.checkout.verdict(), Ord::max)
    }
}
