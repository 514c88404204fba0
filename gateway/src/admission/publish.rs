//! Publishes a gate batch, and answers its claims when Kafka has it.
//!
//! A publish that fails never gives a place back, because the record may be in the topic.

use std::sync::atomic::Ordering;
use std::time::Duration;

use firstcome_common::alarm::warn_once_a_second;
use firstcome_common::claim::record::ClaimRecord;

use super::inbox::{News, Work};
use super::{Decision, Waiter};
use crate::App;

/// After this its claims are answered `pending`, and new ones are turned away until it is through.
const OVERDUE_AFTER: Duration = Duration::from_secs(2);
const RETRY_PAUSE: Duration = Duration::from_millis(200);

pub(super) fn spawn(app: App, record: ClaimRecord, entries: Vec<i64>, waiters: Vec<(Waiter, Decision)>) {
    let first_try = record.publish(&app.stores.kafka);
    app.tasks.spawn(async move {
        let epoch = record.epoch;
        let mut publishing = Box::pin(async {
            let mut outcome = first_try.await;
            while let Err(error) = outcome {
                warn_once_a_second("publishing claims again", &error);
                tokio::time::sleep(RETRY_PAUSE).await;
                outcome = record.publish(&app.stores.kafka).await;
            }
        });

        let published = tokio::time::timeout(OVERDUE_AFTER, &mut publishing).await.is_ok();
        let overdue = &app.admissions.overdue_publishes;
        overdue.fetch_add(usize::from(!published), Ordering::Relaxed);
        for (waiter, mut decision) in waiters {
            decision.outcome.iter_mut().for_each(|(placed, _)| placed.published = published);
            waiter.answer(Ok(decision));
        }
        if !published {
            (&mut publishing).await;
            overdue.fetch_sub(1, Ordering::Relaxed);
        }
        drop(publishing);
        super::send(app, &record.campaign, Work::News(News::Published { epoch, entries }));
    });
}
