//! Answers many waiting requests with one call to a server. The next call starts when the last has
//! returned, so an idle gateway adds no delay and a busy one makes few round trips.

use std::time::Duration;

use firstcome_common::Server;
use tokio::sync::{mpsc, oneshot};

use crate::problem::{Problem, Result};

const MAX_BATCH: usize = 1000;
const MAX_WAITING: usize = 16_384;
/// Above the time for which a transaction waits for a lock.
const CALL_TIMEOUT: Duration = Duration::from_secs(12);

pub struct Batcher<Question, Answer>(mpsc::Sender<(Question, oneshot::Sender<Result<Answer>>)>);

impl<Question: Send + 'static, Answer: Send + 'static> Batcher<Question, Answer> {
    /// `answer` gets a copy of `state`, and gives one answer for each question, in order.
    pub fn on<State, F>(state: State, answer: impl Fn(State, Vec<Question>) -> F + Send + 'static) -> Self
    where
        State: Clone + Send + 'static,
        F: Future<Output = firstcome_common::Result<Vec<Answer>>> + Send,
    {
        let (sender, mut receiver) = mpsc::channel::<(_, oneshot::Sender<_>)>(MAX_WAITING);
        tokio::spawn(async move {
            let mut batch = Vec::new();
            while receiver.recv_many(&mut batch, MAX_BATCH).await > 0 {
                let (questions, waiters): (Vec<_>, Vec<_>) =
                    batch.drain(..).filter(|(_, waiter)| !waiter.is_closed()).unzip();
                match Server::Postgres
                    .within(CALL_TIMEOUT, answer(state.clone(), questions))
                    .await
                    .map_err(Problem::from)
                {
                    Ok(answers) => {
                        waiters.into_iter().zip(answers).for_each(|(waiter, answer)| drop(waiter.send(Ok(answer))))
                    }
                    Err(problem) => waiters.into_iter().for_each(|waiter| drop(waiter.send(Err(problem.clone())))),
                }
            }
        });
        Self(sender)
    }

    pub async fn ask(&self, question: Question) -> Result<Answer> {
        let (waiter, answer) = oneshot::channel();
        self.0.try_send((question, waiter)).map_err(|_| overloaded())?;
        answer.await.map_err(|_| overloaded())?
    }
}

pub fn overloaded() -> Problem {
    Problem::unavailable("too many requests are waiting; repeat this one")
}
