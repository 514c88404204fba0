//! What the worker counts, and the backlogs as it last saw them.

use std::sync::LazyLock;

use firstcome_common::claim::settle::Tally;
use firstcome_common::recovery::vitals;
use firstcome_common::{Result, Stores};
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::registry::Registry;

type Labelled<Metric> = Family<[(&'static str, &'static str); 1], Metric>;

#[derive(Default)]
struct Metrics {
    settled: Labelled<Counter>,
    rebuilds: Labelled<Counter>,
    failures: Labelled<Counter>,
    backlog: Labelled<Gauge>,
    stock_left: Family<[(&'static str, String); 1], Gauge>,
}

static METRICS: LazyLock<Metrics> = LazyLock::new(Metrics::default);

pub fn register(registry: &mut Registry) {
    registry.register("settled", "Claims and records that this worker settled", METRICS.settled.clone());
    registry.register("rebuilds", "Gates that this worker rebuilt", METRICS.rebuilds.clone());
    registry.register("task_failures", "Steps that failed, and will be tried again", METRICS.failures.clone());
    registry.register("backlog", "What waits, in the whole installation", METRICS.backlog.clone());
    registry.register("stock_left", "Coupons that a live campaign can still give", METRICS.stock_left.clone());
    // A rate needs a series that was there before the first event.
    count_settled(Tally::default());
    for outcome in ["done", "failed"] {
        METRICS.rebuilds.get_or_create(&[("outcome", outcome)]).inc_by(0);
    }
}

pub fn count_settled(Tally { issued, refused, dead_letters }: Tally) {
    for (outcome, count) in [("issued", issued), ("refused", refused), ("dead_letter", dead_letters)] {
        METRICS.settled.get_or_create(&[("outcome", outcome)]).inc_by(count as u64);
    }
}

pub fn count_rebuild(done: bool) {
    METRICS.rebuilds.get_or_create(&[("outcome", if done { "done" } else { "failed" })]).inc();
}

/// Counts a failed step, and logs it unless it has just been.
pub fn note_failure(task: &'static str, error: &dyn std::fmt::Display) {
    METRICS.failures.get_or_create(&[("task", task)]).inc();
    firstcome_common::alarm::warn_once_a_second(task, error);
}

pub async fn measure_backlogs(stores: &Stores) -> Result<()> {
    let vitals = vitals::read(stores).await?;
    for (of, waiting) in [
        ("unsettled_records", vitals.unsettled_records),
        ("unrelayed_entries", vitals.unrelayed_entries),
        ("unannounced_records", vitals.unannounced_records),
        ("dead_letters", vitals.dead_letters),
        ("due_deliveries", vitals.due_deliveries),
    ] {
        METRICS.backlog.get_or_create(&[("of", of)]).set(waiting);
    }
    let stock = vitals::stock_left(stores).await?;
    METRICS.stock_left.clear();
    for (campaign, left) in stock {
        METRICS.stock_left.get_or_create(&[("campaign", campaign.to_string())]).set(left);
    }
    Ok(())
}
