//! The requests that one worker has out to one receiver.
//!
//! One that many later ones have overtaken no longer counts, so it delays only itself. A receiver that is slow for all
//! has none such, and gets no more at once.

use std::collections::HashMap;
use std::time::Duration;

use tokio::task::{Id, JoinSet};
use tokio::time::{Instant, timeout_at};

const REQUESTS_AT_ONCE: usize = 32;
const OVERTAKEN_AFTER: usize = 2 * REQUESTS_AT_ONCE;
/// With those that were overtaken.
const MOST_AT_ONCE: usize = 512;
const LONGEST_WAIT: Duration = Duration::from_millis(100);

pub struct Window<T> {
    requests: JoinSet<T>,
    /// For each, how many had been answered when it began.
    began_after: HashMap<Id, usize>,
    answered: usize,
}

impl<T> Default for Window<T> {
    fn default() -> Self {
        Self { requests: JoinSet::new(), began_after: HashMap::new(), answered: 0 }
    }
}

impl<T: Send + 'static> Window<T> {
    pub fn room(&self) -> usize {
        let counted = self.began_after.values().filter(|before| self.answered - *before < OVERTAKEN_AFTER).count();
        (REQUESTS_AT_ONCE - counted).min(MOST_AT_ONCE - self.requests.len())
    }

    pub fn start(&mut self, request: impl Future<Output = T> + Send + 'static) {
        self.began_after.insert(self.requests.spawn(request).id(), self.answered);
    }

    /// Those that come until most of the window is free, or for a moment. `None` if no request is out.
    pub async fn answers(&mut self) -> Option<Vec<T>> {
        let (mut answers, deadline) = ((!self.requests.is_empty()).then(Vec::new)?, Instant::now() + LONGEST_WAIT);
        loop {
            let deadline = if answers.len() < REQUESTS_AT_ONCE / 2 { deadline } else { Instant::now() };
            let Ok(Some(joined)) = timeout_at(deadline, self.requests.join_next_with_id()).await else {
                return Some(answers);
            };
            let (id, answer) = joined.expect("a request does not panic");
            self.began_after.remove(&id);
            self.answered += 1;
            answers.push(answer);
        }
    }
}
