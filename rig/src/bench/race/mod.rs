//! Firstcome and its peers take turns on the same servers, with the same requests. It prints the README's table.

mod peers;

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use firstcome_common::connect::kafka::Topic;
use firstcome_rig::api::{Api, user_token};
use firstcome_rig::load::Load;
use firstcome_rig::wait;
use serde_json::json;

use self::peers::Peer;
use super::{Bench, CONNECTIONS, Crowd, Outcome, Target, ceiling, cpu, median, peak_of, post, user_id};

const ROUNDS: usize = 3;
const FLOOD: usize = 200_000;
const MANY_CONNECTIONS: usize = 4000;
const COLUMNS: [&str; 4] = ["Firstcome", "A tuned Go pipeline", "The usual Spring recipe", "axum doing nothing"];
const FIRSTCOME: usize = 0;
const TUNED: usize = 1;
const CEILING: usize = 3;

/// Each row, in the order in which it was first noted, has every round's figure for each column.
#[derive(Default)]
struct Table(Vec<(&'static str, BTreeMap<usize, Vec<f64>>)>);

impl Table {
    fn note(&mut self, row: &'static str, column: usize, figure: f64) {
        let place = self.0.iter().position(|(name, _)| *name == row).unwrap_or(self.0.len());
        self.0.extend((place == self.0.len()).then(|| (row, BTreeMap::new())));
        self.0[place].1.entry(column).or_default().push(figure);
    }

    fn print(mut self) {
        println!("| | {} |\n|{}", COLUMNS.join(" | "), "---|".repeat(COLUMNS.len() + 1));
        for (row, columns) in &mut self.0 {
            let cell = |column| match columns.get_mut(&column).map(|all| median(all)) {
                Some(figure) if figure >= 1000.0 => {
                    format!("{},{}00", (figure / 1000.0) as u64, (figure / 100.0) as u64 % 10)
                }
                Some(figure) => format!("{figure:.*}", usize::from(figure < 50.0)),
                None => String::new(),
            };
            println!("| {row} | {} |", Vec::from_iter((0..COLUMNS.len()).map(cell)).join(" | "));
        }
    }
}

struct Race {
    bench: Bench,
    /// For the columns but the last.
    targets: [Target; 3],
}

/// One contender's turn.
struct Turn {
    outcome: Outcome,
    /// After the last coupon. Only Firstcome has events.
    last_event: Duration,
    cpu_micros_each: f64,
}

pub async fn run(bench: Bench) {
    rlimit::increase_nofile_limit(3 * MANY_CONNECTIONS as u64).unwrap();
    let (tuned, recipe) = (Peer::tuned(&bench.servers).await, Peer::recipe(&bench.servers).await);
    let (race, mut table) = (Race { targets: [bench.target(), tuned.target, recipe.target], bench }, Table::default());
    // For the JVMs, Kafka's among them.
    for column in 0..CEILING {
        race.turn(column, Crowd::of(FLOOD, FLOOD / 4)).await;
        race.turn(column, Crowd { rate: Some(1000.0), ..Crowd::calm() }).await;
    }
    for _ in 0..ROUNDS {
        race.claims(&mut table).await;
    }
    let firstcome = [&race.bench.deployment.gateways[0].process, &race.bench.deployment.workers[0]];
    for (column, processes) in [&firstcome[..], &[&tuned.process], &[&recipe.process]].into_iter().enumerate() {
        table.note("Peak memory, MB", column, processes.iter().copied().map(peak_of).sum());
    }
    for _ in 0..ROUNDS {
        race.crowds(&mut table).await;
    }
    race.bench.deployment.run(&["audit"]).await.expect(0);
    table.print();
}

impl Race {
    async fn turn(&self, column: usize, crowd: Crowd<'_>) -> Turn {
        self.bench.quiet().await;
        cpu::until_quiet().await;
        let kafka = self.bench.deployment.kafka();
        let events =
            async || kafka.extent(Topic::Events).await.unwrap().partitions.iter().map(|held| held.end).sum::<i64>();
        // The campaign's own, and one for each coupon.
        let all_events = events().await + if column == FIRSTCOME { 1 + crowd.quantity as i64 } else { 0 };
        let (users, cpu_before) = (crowd.users, cpu::used());
        let outcome = match self.targets.get(column) {
            Some(target) => target.drop(&format!("race-{:x}", rand::random::<u32>()), crowd).await,
            None => {
                let answers =
                    ceiling::send(requests("/v1/campaigns/race/claims", users), crowd.connections, crowd.rate).await;
                Outcome { stored_after: answers.elapsed, answers }
            }
        };
        let stored_at = Instant::now();
        wait::until("the last event", async || events().await >= all_events).await;
        let last_event = stored_at.elapsed();
        cpu::until_quiet().await;
        let cpu_micros_each = cpu::used().saturating_sub(cpu_before).as_micros() as f64 / users as f64;
        Turn { outcome, last_event, cpu_micros_each }
    }

    async fn claims(&self, table: &mut Table) {
        for column in 0..=CEILING {
            let rush = self.turn(column, Crowd::rush()).await;
            table.note("`rush`: answers a second", column, rush.outcome.answers.per_second());
            table.note("`rush`: CPU µs a claim", column, rush.cpu_micros_each);
        }
        for column in 0..CEILING {
            let flood = self.turn(column, Crowd::of(FLOOD, FLOOD)).await;
            table.note(
                "`flood`: coupons stored a second",
                column,
                FLOOD as f64 / flood.outcome.stored_after.as_secs_f64(),
            );
            table.note("`flood`: CPU µs a claim", column, flood.cpu_micros_each);
            if column == FIRSTCOME {
                table.note(
                    "`flood`: seconds from the last coupon to its event",
                    column,
                    flood.last_event.as_secs_f64(),
                );
            }
        }
        for column in 0..=CEILING {
            let calm = self.turn(column, Crowd::calm()).await;
            table.note("`calm`: median latency, ms", column, calm.outcome.answers.millis_at(50));
            table.note("`calm`: p99 latency, ms", column, calm.outcome.answers.millis_at(99));
            table.note("`calm`: CPU µs a claim", column, calm.cpu_micros_each);
        }
    }

    async fn crowds(&self, table: &mut Table) {
        let rate = async |column, crowd| self.turn(column, crowd).await.outcome.answers.per_second();
        let browsers = Crowd { bearer: Some(&user_token), settings: json!({ "access": "users" }), ..Crowd::rush() };
        table.note("`rush` with a token for each user", FIRSTCOME, rate(FIRSTCOME, browsers).await);
        for column in [FIRSTCOME, TUNED, CEILING] {
            let many = Crowd { connections: MANY_CONNECTIONS, ..Crowd::rush() };
            table.note("`rush` over 4,000 connections", column, rate(column, many).await);
        }
        for column in [FIRSTCOME, TUNED] {
            let (address, id) = (self.targets[column].address, format!("race-{:x}", rand::random::<u32>()));
            Api::at(address).post("/v1/queues", json!({ "id": id, "rate": 1 })).await.expect("201");
            cpu::until_quiet().await;
            let joins = Load::on([address.port()], CONNECTIONS)
                .send(requests(&format!("/v1/queues/{id}/entries"), FLOOD))
                .await;
            assert_eq!(joins.statuses(), [(200, FLOOD)].into());
            table.note("Joining a queue, a second", column, joins.per_second());
        }
    }
}

fn requests(path: &str, users: usize) -> Vec<Vec<u8>> {
    (0..users).map(|number| post(path, &json!({ "user_id": user_id(number) }))).collect()
}
