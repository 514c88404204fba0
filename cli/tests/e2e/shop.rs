//! The fixture: an installation on servers that the tests share.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::{Deref, DerefMut, Range};
use std::path::Path;
use std::sync::{Arc, LazyLock, Mutex, Weak};

use firstcome_rig::api::Answer;
use firstcome_rig::deployment::Deployment;
use firstcome_rig::servers::Servers;
use futures_util::{StreamExt, stream};

/// `FIRSTCOME_TEST_PROGRAM` names another build, to see that a new test fails on it.
pub fn program() -> &'static Path {
    static OTHER: LazyLock<Option<String>> = LazyLock::new(|| std::env::var("FIRSTCOME_TEST_PROGRAM").ok());
    Path::new(OTHER.as_deref().unwrap_or(env!("CARGO_BIN_EXE_firstcome")))
}

pub struct Shop {
    deployment: Deployment,
    pub servers: Arc<Servers>,
}

impl Shop {
    /// Two gateways and two workers.
    pub async fn open() -> Self {
        Self::with(2, 2).await
    }

    pub async fn with(gateways: usize, workers: usize) -> Self {
        Self::unmigrated().await.start(gateways, workers).await
    }

    pub async fn unmigrated() -> Self {
        // The last test to let go of the servers stops them and removes their folder.
        static SHARED: Mutex<Weak<Servers>> = Mutex::new(Weak::new());
        let servers = {
            let mut shared = SHARED.lock().unwrap();
            shared.upgrade().unwrap_or_else(|| {
                let servers = Arc::new(Servers::for_tests());
                *shared = Arc::downgrade(&servers);
                servers
            })
        };
        Self::on(servers).await
    }

    pub async fn on(servers: Arc<Servers>) -> Self {
        Self { deployment: Deployment::new(program(), servers.new_installation().await), servers }
    }

    pub async fn start(self, gateways: usize, workers: usize) -> Self {
        Self { deployment: self.deployment.start(gateways, workers).await, ..self }
    }

    pub async fn replayed(&mut self, exit: i32) -> String {
        self.deployment.replayed(&self.servers, exit).await
    }
}

impl Deref for Shop {
    type Target = Deployment;

    fn deref(&self) -> &Deployment {
        &self.deployment
    }
}

impl DerefMut for Shop {
    fn deref_mut(&mut self) -> &mut Deployment {
        &mut self.deployment
    }
}

/// Each user's final answer.
pub struct Race(pub Vec<(String, Answer)>);

/// The users `u<number>` claim at once, through all the gateways.
pub async fn race(deployment: &Deployment, campaign: &str, users: Range<usize>) -> Race {
    let claim =
        async |number| (format!("u{number}"), deployment.api(number).insist(campaign, &format!("u{number}")).await);
    Race(stream::iter(users).map(claim).buffer_unordered(200).collect().await)
}

impl Race {
    pub fn winners(&self) -> BTreeSet<String> {
        self.0.iter().filter(|(_, answer)| answer.status < 300).map(|(user, _)| user.clone()).collect()
    }

    /// Checks how many won, and that all the others were told `sold_out`.
    #[track_caller]
    pub fn expect_winners(&self, count: usize) -> BTreeSet<String> {
        let losers = self.0.iter().filter(|(_, answer)| answer.gist() == "409 sold_out").count();
        let gists = tally(self.0.iter().map(|(_, answer)| answer));
        assert_eq!((self.winners().len(), losers), (count, self.0.len() - count), "{gists:?}");
        self.winners()
    }
}

pub fn tally<'a>(answers: impl IntoIterator<Item = &'a Answer>) -> BTreeMap<String, usize> {
    let mut counts = BTreeMap::new();
    answers.into_iter().for_each(|answer| *counts.entry(answer.gist()).or_default() += 1);
    counts
}

pub fn counts<const N: usize>(expected: [(&str, usize); N]) -> BTreeMap<String, usize> {
    expected.into_iter().map(|(gist, count)| (gist.to_owned(), count)).collect()
}

pub fn texts(rows: &[serde_json::Value], field: &str) -> Vec<String> {
    rows.iter().map(|row| row[field].as_str().unwrap().to_owned()).collect()
}
