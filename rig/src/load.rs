//! Sends prepared HTTP/1.1 requests as fast as they are answered, or on a timetable.
//!
//! It shares the machine with what it measures, so it does as little as it can.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::sync::Semaphore;
use tokio::task::JoinSet;

const RUN_LIMIT: Duration = Duration::from_secs(900);
const BACKLOG: usize = 1000;

pub fn request(method: &str, path: &str, secret: &str, more_headers: &str, body: &str) -> Vec<u8> {
    let head =
        format!("{method} {path} HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {secret}\r\n{more_headers}");
    format!("{head}Content-Type: application/json\r\nContent-Length: {}\r\n\r\n{body}", body.len()).into_bytes()
}

pub struct Load {
    /// Connections take these in turn.
    pub addresses: Vec<SocketAddr>,
    pub connections: usize,
    /// Requests a second. A request that has to wait for a connection counts that as latency.
    pub rate: Option<f64>,
}

pub struct Results {
    pub began: Instant,
    pub elapsed: Duration,
    /// The status and the latency of each request, in order. The status is 0 if no answer came.
    pub answers: Vec<(u16, Duration)>,
}

impl Results {
    pub fn per_second(&self) -> f64 {
        self.answers.len() as f64 / self.elapsed.as_secs_f64()
    }

    pub fn statuses(&self) -> BTreeMap<u16, usize> {
        let mut counts = BTreeMap::new();
        self.answers.iter().for_each(|(status, _)| *counts.entry(*status).or_default() += 1);
        counts
    }

    pub fn latencies(&self) -> String {
        format!("p50 {:.2} ms, p99 {:.2} ms", self.millis_at(50), self.millis_at(99))
    }

    pub fn millis_at(&self, percentile: usize) -> f64 {
        let mut latencies: Vec<_> = self.answers.iter().map(|(_, latency)| *latency).collect();
        latencies.select_nth_unstable((self.answers.len() - 1) * percentile / 100).1.as_secs_f64() * 1000.0
    }
}

struct Plan {
    requests: Vec<Vec<u8>>,
    next: AtomicUsize,
    began: Instant,
    rate: Option<f64>,
    /// One permit for each request that has fallen due.
    due: Semaphore,
}

impl Plan {
    fn due_at(&self, index: usize) -> Option<Instant> {
        self.rate.map(|rate| self.began + Duration::from_secs_f64(index as f64 / rate))
    }

    /// On a thread, because tokio's timers tick once a millisecond.
    fn keep_time(&self) {
        for due_at in (0..self.requests.len()).map_while(|index| self.due_at(index)) {
            if let Some(early) = due_at.checked_duration_since(Instant::now()) {
                // Behind a backlog no request could be sent on time, and waking for each would slow the rest.
                let is_behind = self.due.available_permits() > BACKLOG;
                std::thread::sleep(if is_behind { early.max(Duration::from_millis(1)) } else { early });
            }
            self.due.add_permits(1);
        }
        self.due.add_permits(Semaphore::MAX_PERMITS / 2);
    }
}

impl Load {
    pub fn on(ports: impl IntoIterator<Item = u16>, connections: usize) -> Self {
        Self {
            addresses: ports.into_iter().map(|port| ([127, 0, 0, 1], port).into()).collect(),
            connections,
            rate: None,
        }
    }

    /// Runs on a thread of its own.
    pub async fn send(self, requests: Vec<Vec<u8>>) -> Results {
        let runtime = || tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        let run = move || runtime().block_on(async { tokio::time::timeout(RUN_LIMIT, self.run(requests)).await });
        tokio::task::spawn_blocking(run).await.unwrap().expect("the load ends in time")
    }

    async fn run(self, requests: Vec<Vec<u8>>) -> Results {
        let mut streams = Vec::new();
        for address in self.addresses.iter().cycle().take(self.connections) {
            streams.push((*address, connect(*address).await));
        }
        let mut answers = vec![(0, Duration::ZERO); requests.len()];
        let plan =
            Arc::new(Plan { requests, next: 0.into(), began: Instant::now(), rate: self.rate, due: Semaphore::new(0) });
        let timekeeper = plan.clone();
        std::thread::spawn(move || timekeeper.keep_time());

        let clients: JoinSet<_> =
            streams.into_iter().map(|(address, stream)| client(plan.clone(), address, stream)).collect();
        let by_client = clients.join_all().await;
        let elapsed = plan.began.elapsed();
        by_client.into_iter().flatten().for_each(|(index, answer)| answers[index] = answer);
        Results { began: plan.began, elapsed, answers }
    }
}

async fn connect(address: SocketAddr) -> TcpStream {
    let stream = TcpStream::connect(address).await.unwrap();
    stream.set_nodelay(true).unwrap();
    stream
}

async fn client(plan: Arc<Plan>, address: SocketAddr, mut stream: TcpStream) -> Vec<(usize, (u16, Duration))> {
    let (mut answers, mut buffer) = (Vec::new(), Vec::with_capacity(1024));
    loop {
        plan.due.acquire().await.unwrap().forget();
        let index = plan.next.fetch_add(1, Ordering::Relaxed);
        let Some(request) = plan.requests.get(index) else { return answers };
        let due_at = plan.due_at(index).unwrap_or_else(Instant::now);
        let status = exchange(&mut stream, request, &mut buffer).await;
        answers.push((index, (status.unwrap_or(0), due_at.elapsed())));
        if status.is_none() {
            stream = connect(address).await;
        }
    }
}

async fn exchange(stream: &mut TcpStream, request: &[u8], buffer: &mut Vec<u8>) -> Option<u16> {
    stream.write_all(request).await.ok()?;
    buffer.clear();
    loop {
        stream.read_buf(buffer).await.ok().filter(|length| *length > 0)?;
        let mut headers = [httparse::EMPTY_HEADER; 24];
        let mut head = httparse::Response::new(&mut headers);
        let httparse::Status::Complete(body_start) = head.parse(buffer).ok()? else { continue };
        let is_whole = match head.headers.iter().find(|header| header.name.eq_ignore_ascii_case("content-length")) {
            Some(length) => buffer.len() - body_start >= str::from_utf8(length.value).ok()?.parse().ok()?,
            None => head.code == Some(204) || buffer.ends_with(b"0\r\n\r\n"),
        };
        if is_whole {
            return head.code;
        }
    }
}
