//! How long a request may take, and what must follow it.

use std::time::Duration;

use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use firstcome_common::ledger::relay;

use crate::App;
use crate::problem::Problem;

const REQUEST_TIMEOUT: Duration = Duration::from_secs(15);
/// Lowering a quantity reloads every holder, and an upload may have millions of rows.
const LONG_TIMEOUT: Duration = Duration::from_secs(900);
const RELAY_TIMEOUT: Duration = Duration::from_secs(5);

#[derive(Clone, Copy, PartialEq)]
pub enum RouteKind {
    Quick,
    Long,
    /// Long. It finishes even if its client hangs up, is in force on this gateway when it is answered, and
    /// sends its facts to Kafka without relying on a worker.
    Definition,
}

impl RouteKind {
    pub async fn run(self, app: App, answer: impl Future<Output = Response> + Send + 'static) -> Response {
        let late = |_| Problem::unavailable("the servers did not answer in time; repeat the request").into_response();
        let answer = tokio::time::timeout(if self == Self::Quick { REQUEST_TIMEOUT } else { LONG_TIMEOUT }, answer);
        if self != Self::Definition {
            return answer.await.unwrap_or_else(late);
        }
        let task = app.tasks.spawn(async move {
            let response = answer.await.unwrap_or_else(late);
            if response.status().is_success() {
                app.tasks.spawn(tokio::time::timeout(RELAY_TIMEOUT, relay::flush(&app.stores.ledger)));
                let _ = app.view.refresh().await;
            } else if response.status() == StatusCode::NOT_FOUND
                // A standby that has just been promoted may lack it, and not be fenced yet.
                && let Err(error) = app.stores.ledger.check().await
            {
                return Problem::from(error).into_response();
            }
            response
        });
        task.await.unwrap_or_else(|_| StatusCode::INTERNAL_SERVER_ERROR.into_response())
    }
}
