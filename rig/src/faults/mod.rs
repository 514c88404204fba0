//! Breaks real processes under live load, and judges the result by what clients were told.

mod crowd;
mod databases;
mod fair_start;
mod fault;
pub mod history;
mod operator;
mod orders;
mod payments;
mod promotion;
pub mod safeguards;
mod seats;
mod world;

use std::path::Path;
use std::time::{Duration, Instant};

use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};

use self::crowd::Crowd;
pub use self::fault::Fault;
use self::history::Judgement;
use self::world::World;

const ROUNDS_PER_REST: usize = 4;

pub struct Run {
    /// Fixes the faults, their targets and the claims. Timing is the machine's.
    pub seed: u64,
    /// The faults of a round overlap.
    pub rounds: Vec<Vec<Fault>>,
    pub brokers: usize,
    pub claims_per_second: u32,
    /// The load goes on after the last round until this many were sent.
    pub min_claims: usize,
}

/// Rounds of one to three faults that can overlap, `count` faults in all.
pub fn random_rounds(seed: u64, count: usize) -> Vec<Vec<Fault>> {
    let (mut random, mut rounds, mut left) = (StdRng::seed_from_u64(seed), Vec::new(), count);
    while left > 0 {
        let mut round: Vec<Fault> = Vec::new();
        for _ in 0..random.random_range(1..=3).min(left) {
            let fits: Vec<_> =
                Fault::ALL.iter().filter(|fault| round.iter().all(|other| fault.can_overlap(*other))).collect();
            round.extend(fits.choose_weighted(&mut random, |fault| fault.weight()).ok().map(|fault| **fault));
        }
        left -= round.len();
        rounds.push(round);
    }
    rounds
}

impl Run {
    /// Panics unless every promise held.
    pub async fn judge(&self, program: &Path) -> Judgement {
        println!("seed {}", self.seed);
        let mut random = StdRng::seed_from_u64(self.seed);
        let mut world = World::start(program, self.brokers).await;
        let crowd = Crowd::start(&world.deployment, random.random(), self.claims_per_second).await;
        crowd.sees_a_win().await;
        crowd.sees_purchases().await;
        crate::wait::until("a sold-out period", async || world.is_in_a_sold_out_period().await).await;

        let began = Instant::now();
        let mut in_sold_out_period = 0;
        for (number, round) in (1_usize..).zip(&self.rounds) {
            println!("{:>5} s {:>8} claims  {round:?}", began.elapsed().as_secs(), crowd.claims_sent());
            in_sold_out_period += usize::from(world.is_in_a_sold_out_period().await);
            let mut repairs = Vec::new();
            for fault in round {
                repairs.push(fault.inflict(&mut world, &crowd, &mut random).await);
            }
            let outage = round.iter().map(|fault| fault.lasts(&mut random)).max().unwrap_or_default();
            tokio::time::sleep(outage).await;
            // Services need their servers in order to start.
            repairs.sort_by_key(|repair| repair.needs_servers());
            for repair in repairs {
                repair.carry_out(&mut world).await;
            }
            crowd.sees_a_win().await;
            if number.is_multiple_of(ROUNDS_PER_REST) || number == self.rounds.len() {
                crowd.asks_for_what_is_left(&world.deployment).await;
            }
        }
        println!("{in_sold_out_period} rounds began while gateways turned a crowd away by themselves");
        assert!(in_sold_out_period > 0);
        while crowd.claims_sent() < self.min_claims {
            tokio::time::sleep(Duration::from_millis(100)).await;
        }

        let history = crowd.finish().await;
        world.deployment.at_rest().await;
        let mut judgement = history.judge(&world.ledger().await);
        let confirmed = world.deployment.texts("SELECT id FROM holds WHERE state = 'confirmed'").await;
        history.judge_seats(&confirmed.into_iter().collect(), &mut judgement);
        history.judge_promotion(&promotion::ledger(&world.deployment).await, &mut judgement);
        history.judge_orders(&orders::ledger(&world.deployment).await, &mut judgement);
        history.judge_places(&fair_start::ledger(&world.deployment).await, &mut judgement);
        assert!(judgement.violations.is_empty(), "seed {}: {judgement}", self.seed);
        let Judgement { redemptions, orders, holds, places, prizes, .. } = judgement;
        assert!(![redemptions, orders, holds, places, prizes].contains(&0), "something was never tried: {judgement}");
        judgement
    }
}
