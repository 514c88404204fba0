//! Compares Redis, Kafka and PostgreSQL holder by holder. It only reads, and can run under load.
//!
//! A claim moves from the gate's outbox to Kafka to the ledger. The audit looks in that order, so a
//! claim that is on its way is always seen somewhere. That is lag; all else is drift.

mod checkout;
mod inventory;
mod lines;
mod report;

use std::collections::{BTreeMap, HashMap, HashSet};
use std::pin::pin;

use futures_util::TryStreamExt;
use futures_util::future::try_join;
use schemars::JsonSchema;
use serde::Deserialize;

pub use self::report::{CampaignReport, Finding, Findings, Verdict};
use crate::campaign::{AdmissionMode, Campaign, store};
use crate::claim::offsets::Offsets;
use crate::claim::record::{ClaimRecord, Decoded};
use crate::claim::{compensate, outcome, redelivery};
use crate::connect::kafka::Topic;
use crate::draw::Subject;
use crate::gate::{Health, Holder, MAX_BATCH, OpenGate, Ticket};
use crate::ids::{CampaignId, InventoryId};
use crate::rebuild::{archive, diagnose};
use crate::text::json;
use crate::time::{self, Time};
use crate::{Error, Result, Stores, coupon, page};

const PAGE_ROWS: i64 = 5000;

struct Audit {
    campaign: Campaign,
    report: CampaignReport,
    /// Holders in the gate who had no coupon and were not in the outbox.
    suspects: HashSet<Holder>,
    /// As it was when the audit began.
    gate: Option<OpenGate>,
}

/// What to look at. With neither, everything.
#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Subjects {
    /// Only this campaign
    pub campaign: Option<CampaignId>,
    /// Only this inventory
    pub inventory: Option<InventoryId>,
}

pub async fn audit(stores: &Stores, Subjects { campaign, inventory }: &Subjects) -> Result<Findings> {
    stores.ledger.check().await?;
    let mut findings = Findings::default();
    if campaign.is_some() || inventory.is_none() {
        let only = campaign.as_ref();
        (findings.campaigns, findings.checkout) =
            try_join(campaigns(stores, only), checkout::audit(&stores.ledger, only)).await?;
    }
    if inventory.is_some() || campaign.is_none() {
        findings.inventories = inventory::audit(&stores.ledger, inventory.as_ref()).await?;
    }
    let subjects = campaign.iter().cloned().map(Subject::Campaign).chain(inventory.clone().map(Subject::Inventory));
    let everything = (campaign.is_none() && inventory.is_none()).then_some(None);
    for only in subjects.map(|subject| Some(subject.path())).chain(everything) {
        findings.wrong_lines.extend(lines::audit(&stores.ledger, only).await?);
    }
    Ok(findings)
}

async fn campaigns(stores: &Stores, only: Option<&CampaignId>) -> Result<Vec<CampaignReport>> {
    let ledger = &stores.ledger;
    let campaigns = match only {
        Some(id) => vec![store::get(ledger, id).await?],
        None => {
            page::walk(PAGE_ROWS, async |paging| store::list(ledger, Default::default(), &paging).await)
                .try_concat()
                .await?
        }
    };
    let mut audits = Vec::new();
    for campaign in campaigns {
        let begun = async {
            // A live one is read again, because its gate is judged against it and the list may be old by now.
            let campaign = if campaign.rules.archived { campaign } else { store::get(ledger, &campaign.id).await? };
            Audit::begin(stores, campaign).await
        };
        match begun.await {
            // It was deleted meanwhile.
            Err(Error::NotFound(_)) if only.is_none() => {}
            audit => audits.push(audit?),
        }
    }
    let mut in_kafka = unsettled_claims(stores, only).await?;
    let mut reports = Vec::new();
    for audit in audits {
        let records = in_kafka.remove(&audit.campaign.id).unwrap_or_default();
        reports.push(audit.finish(stores, records).await?);
    }
    Ok(reports)
}

/// By campaign, then by epoch.
async fn unsettled_claims(
    stores: &Stores,
    only: Option<&CampaignId>,
) -> Result<HashMap<CampaignId, HashMap<i64, Vec<Ticket>>>> {
    let extent = stores.kafka.extent(Topic::Claims).await?;
    let mut claims: HashMap<_, HashMap<_, Vec<_>>> = HashMap::new();
    for (partition, offsets) in Offsets::read(&stores.ledger, extent.id).await?.unsettled(&extent) {
        let mut reader = stores.kafka.read(Topic::Claims, partition, offsets);
        while let Some(records) = reader.next().await? {
            for record in records {
                if let Decoded::Claims(batch) = ClaimRecord::decode(&record.payload)
                    && only.is_none_or(|only| *only == batch.campaign)
                {
                    claims.entry(batch.campaign).or_default().entry(batch.epoch).or_default().extend(batch.tickets);
                }
            }
        }
    }
    Ok(claims)
}

impl Audit {
    async fn begin(stores: &Stores, campaign: Campaign) -> Result<Self> {
        let report = CampaignReport {
            campaign: campaign.id.clone(),
            verdict: Verdict::Agree,
            quantity: campaign.rules.policy.quantity,
            admitted: None,
            issued: campaign.progress.issued,
            problem: None,
            findings: BTreeMap::new(),
        };
        let mut audit = Self { campaign, report, suspects: HashSet::new(), gate: None };
        if audit.campaign.rules.archived {
            if archive::is_premature(&audit.campaign) {
                let mend = format!("run `firstcome rebuild --campaign {}`", audit.campaign.id);
                audit.report.note_problem(format!("it is archived, though it has neither ended nor sold out: {mend}"));
            }
            audit.compare_ledger(stores).await?;
            return Ok(audit);
        }
        let health = stores.gates.inspect(&audit.campaign.id).await?;
        if let Err(problem) = diagnose::at_a_glance(&audit.campaign, health) {
            audit.report.note_problem(problem);
        }
        let rows = audit.compare_ledger(stores).await?;
        if let Health::Open(gate) = health {
            (audit.report.admitted, audit.gate) = (Some(gate.admitted), Some(gate));
            audit.compare_buckets(stores, gate).await?;
            // The gate has every coupon's holder, so with equal counts it has nobody else.
            if gate.admitted == rows && audit.report.verdict == Verdict::Agree {
                return Ok(audit);
            }
        }
        audit.compare_gate(stores, matches!(health, Health::Open(_))).await?;
        Ok(audit)
    }

    /// Returns how many coupons there are.
    async fn compare_ledger(&mut self, stores: &Stores) -> Result<i64> {
        let Self { campaign, report, .. } = self;
        let mut rows = 0;
        if campaign.rules.archived {
            rows = coupon::read::count(&stores.ledger, &campaign.id).await?;
        } else {
            let pages =
                page::walk(PAGE_ROWS, |paging| coupon::read::holders::<Holder>(&stores.ledger, &campaign.id, paging));
            let ask_gate =
                async |holders: Vec<_>| Ok((stores.gates.are_holders(&campaign.id, &holders).await?, holders));
            // Redis looks one page up while PostgreSQL reads the next.
            let mut pages = pin!(pages.map_ok(ask_gate).try_buffered(2));
            while let Some((held, holders)) = pages.try_next().await? {
                rows += holders.len() as i64;
                holders
                    .iter()
                    .zip(held)
                    .filter(|(_, held)| !held)
                    .for_each(|(lost, _)| report.note(Finding::Forgotten, lost));
            }
        }
        let issued_since = store::get(&stores.ledger, &campaign.id).await?.progress.issued;
        if !(report.issued..=issued_since).contains(&rows) {
            report.note_problem(format!("the campaign counts {issued_since} coupons but has {rows} rows"));
        }
        Ok(rows)
    }

    /// The gate counts at least the ledger's coupons in each and, with nothing on its way, no more.
    async fn compare_buckets(&mut self, stores: &Stores, gate: OpenGate) -> Result<()> {
        let Self { campaign: Campaign { id, rules, .. }, report, .. } = self;
        if !rules.policy.has_buckets() {
            return Ok(());
        }
        let issued = store::issued_by_bucket(&stores.ledger, id, Time::UNIX_EPOCH..=time::LATEST).await?;
        let taken = stores.gates.taken(id, issued.keys()).await?;
        let Health::Open(now) = stores.gates.inspect(id).await? else { return Ok(()) };
        let is_at_rest = now.is_unmoved_since(&gate) && gate.admitted == report.issued;
        let is_wrong = |((_, issued), taken): &((_, &i64), i64)| taken < *issued || (is_at_rest && taken > *issued);
        let mut wrong = issued.iter().zip(taken).filter(is_wrong);
        if let Some(((bucket, issued), taken)) = wrong.next().filter(|_| now.epoch == gate.epoch) {
            let (bucket, count) = (json(bucket), 1 + wrong.count());
            let among = if count > 1 { format!(" (the first of {count} that differ)") } else { String::new() };
            report.note_problem(format!("the gate counts {taken} places in {bucket}, and the ledger {issued}{among}"));
        }
        Ok(())
    }

    async fn compare_gate(&mut self, stores: &Stores, is_open: bool) -> Result<()> {
        let id = &self.campaign.id;
        let mut cursor = 0;
        loop {
            let holders = stores.gates.scan_holders(id, &mut cursor).await?;
            self.suspects.extend(
                outcome::without_coupon(&stores.ledger, id, holders).await?.into_iter().map(|(holder, _)| holder),
            );
            if cursor == 0 {
                break;
            }
        }
        if !is_open {
            return Ok(());
        }
        loop {
            for ticket in stores.gates.scan_unpublished(id, &mut cursor).await?.1.concat() {
                if self.suspects.remove(&ticket.holder) {
                    self.report.note(Finding::Unpublished, &ticket.holder);
                }
            }
            if cursor == 0 {
                return Ok(());
            }
        }
    }

    async fn finish(mut self, stores: &Stores, in_kafka: HashMap<i64, Vec<Ticket>>) -> Result<CampaignReport> {
        let id = &self.campaign.id;
        for (epoch, tickets) in in_kafka.into_iter().filter(|(epoch, _)| *epoch >= self.campaign.oldest_open_epoch) {
            for tickets in tickets.chunks(MAX_BATCH) {
                // The gate first: a place that goes back has its refusal in the ledger by then.
                let holders: Vec<_> = tickets.iter().map(|ticket| ticket.holder.clone()).collect();
                let held = stores.gates.are_holders(id, &holders).await?;
                let held: HashMap<_, _> = holders.iter().zip(held).collect();
                let mut connection = stores.ledger.pool()?.acquire().await?;
                for Ticket { holder, .. } in redelivery::new_to_ledger(&mut connection, epoch, tickets.to_vec()).await?
                {
                    let known = held[&holder] || self.campaign.rules.archived;
                    self.suspects.remove(&holder);
                    self.report.note(if known { Finding::Unsettled } else { Finding::Forgotten }, &holder);
                }
            }
        }

        let suspects: Vec<_> = self.suspects.into_iter().collect();
        for suspects in suspects.chunks(MAX_BATCH) {
            let (holders, refused): (Vec<_>, Vec<_>) =
                outcome::without_coupon(&stores.ledger, id, suspects.to_vec()).await?.into_iter().collect();
            let owing = compensate::debt(&stores.ledger, id).await? > 0;
            let held = stores.gates.are_holders(id, &holders).await?;
            for ((holder, refused), _) in holders.iter().zip(refused).zip(held).filter(|(_, held)| *held) {
                self.report.note(if refused && owing { Finding::Uncompensated } else { Finding::Stranded }, holder);
            }
        }
        if let Some(before) = self.gate.filter(|_| self.campaign.rules.policy.admission == AdmissionMode::Leased)
            && let Health::Open(now) = stores.gates.inspect(id).await?
            && (before.leased > 0 || now.sequence != before.sequence)
        {
            self.report.excuse_blocks();
        }
        Ok(self.report)
    }
}
