//! What can go wrong, and how each is put right. No repair touches Firstcome's own state, except that
//! a restored database is replayed.

use std::time::Duration;

use firstcome_common::connect::kafka::Topic;
use firstcome_stack::{Process, Redis, Signal};
use rand::RngExt;
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;

use super::crowd::Crowd;
use super::databases;
use super::history::{CampaignPlan, SCARCE};
use super::world::World;
use crate::deployment::Deployment;
use crate::proxy::Link;
use crate::wait;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Target {
    Gateway,
    Worker,
    Redis,
    Kafka,
    Postgres,
    /// It needs everything else to work while it is set up.
    All,
}

macro_rules! faults {
    ($($name:ident => $target:ident,)+) => {
        #[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
        pub enum Fault { $($name,)+ }

        impl Fault {
            pub const ALL: &[Self] = &[$(Self::$name,)+];

            fn target(self) -> Target {
                match self { $(Self::$name => Target::$target,)+ }
            }
        }
    };
}

faults! {
    GatewayKilled => Gateway,
    GatewayFrozen => Gateway,
    WorkerKilled => Worker,
    WorkerFrozen => Worker,
    RebuilderKilled => All,
    RebuilderFrozen => All,
    RedisFlushed => Redis,
    RedisKeyDeleted => Redis,
    RedisOldSnapshot => Redis,
    RedisOutOfMemory => Redis,
    RedisFailover => Redis,
    RedisDeposedPrimary => Redis,
    RedisRepliesDropped => Redis,
    BrokerKilled => Kafka,
    KafkaDown => Kafka,
    KafkaRepliesDropped => Kafka,
    TopicRecreated => All,
    PostgresDownForAMinute => Postgres,
    PostgresCrashed => Postgres,
    PostgresRepliesDropped => Postgres,
    PostgresRestored => All,
    StaleStandby => All,
    LiveCopy => All,
    Compacted => All,
    GatewayCutOffOnDeposedRedis => All,
    PowerCut => All,
    WrongClocks => All,
}

pub(super) enum Repair {
    Nothing,
    /// By their place among the gateways and then the workers.
    Restart(Vec<usize>),
    Thaw(Vec<usize>),
    RaiseMemoryLimit,
    RetireDeposed(Box<Redis>),
    MendLinks,
    RestartBrokers(Vec<usize>),
    RestartPostgres,
    RemoveCopy(Box<Deployment>),
}

impl Fault {
    pub(super) fn can_overlap(self, other: Self) -> bool {
        self.target() != other.target() && self.target() != Target::All && other.target() != Target::All
    }

    pub(super) fn weight(self) -> u32 {
        if self == Self::PostgresDownForAMinute { 1 } else { 5 }
    }

    pub(super) fn lasts(self, random: &mut StdRng) -> Duration {
        Duration::from_millis(match self {
            Self::PostgresDownForAMinute => 60_000,
            // On either side of the epoch lease, and of a consumer's session.
            Self::GatewayFrozen | Self::WorkerFrozen | Self::RedisDeposedPrimary => random.random_range(1500..8000),
            Self::GatewayCutOffOnDeposedRedis => random.random_range(4000..7000),
            Self::LiveCopy | Self::PowerCut => random.random_range(1000..3000),
            _ if self.target() == Target::All => 0,
            _ => random.random_range(500..3000),
        })
    }

    pub(super) async fn inflict(self, world: &mut World, crowd: &Crowd, random: &mut StdRng) -> Repair {
        let (gateway, worker) = (vec![random.random_range(0..2)], vec![random.random_range(2..4)]);
        match self {
            Self::GatewayKilled => Repair::Restart(signal(world, gateway, Signal::SIGKILL)),
            Self::GatewayFrozen => Repair::Thaw(signal(world, gateway, Signal::SIGSTOP)),
            Self::WorkerKilled => Repair::Restart(signal(world, worker, Signal::SIGKILL)),
            Self::WorkerFrozen => Repair::Thaw(signal(world, worker, Signal::SIGSTOP)),
            Self::RebuilderKilled => Repair::Restart(mid_rebuild(world, random, Signal::SIGKILL).await),
            Self::RebuilderFrozen => {
                let frozen = mid_rebuild(world, random, Signal::SIGSTOP).await;
                world.deployment.add_worker(&[]);
                crowd.sees_a_win().await;
                world.deployment.workers.pop().unwrap().stop(Signal::SIGTERM);
                Repair::Thaw(frozen)
            }
            Self::BrokerKilled => kill_brokers(world, vec![random.random_range(0..world.to_kafka.len())]),
            Self::KafkaDown => kill_brokers(world, (0..world.to_kafka.len()).collect()),
            Self::KafkaRepliesDropped => {
                world.to_kafka.iter().for_each(|proxy| proxy.set(Link::DropsReplies(0.1)));
                Repair::MendLinks
            }
            Self::TopicRecreated => {
                let _quiet = crowd.hold_back().await;
                world.deployment.at_rest().await;
                world.deployment.relayed().await;
                world.deployment.recreate_topic(Topic::Claims).await;
                Repair::Nothing
            }
            Self::PostgresDownForAMinute | Self::PostgresCrashed => {
                world.servers.stack.postgres.process.kill();
                Repair::RestartPostgres
            }
            Self::PostgresRepliesDropped => {
                world.to_postgres.iter().for_each(|proxy| proxy.set(Link::DropsReplies(0.05)));
                Repair::MendLinks
            }
            Self::PostgresRestored => databases::restore_old_dump(world, crowd, random).await,
            Self::StaleStandby => databases::promote_stale_standby(world, crowd).await,
            Self::LiveCopy => databases::start_live_copy(world).await,
            Self::Compacted => databases::compact(world, random).await,
            Self::PowerCut => cut_power(world, crowd).await,
            Self::WrongClocks => {
                for seconds in [random.random_range(-60..60), 200_000] {
                    world.clocks.iter().zip([seconds, -seconds]).for_each(|(clock, ahead)| clock.set_ahead(ahead));
                    crowd.sees_everybody_win().await;
                }
                world.clocks.iter().for_each(|clock| clock.set_ahead(0));
                Repair::Nothing
            }
            _ => self.inflict_on_redis(world, crowd, random).await,
        }
    }

    async fn inflict_on_redis(self, world: &mut World, crowd: &Crowd, random: &mut StdRng) -> Repair {
        let writes_to_lose = tokio::time::sleep(Duration::from_millis(random.random_range(200..1000)));
        match self {
            Self::RedisFlushed => world.redis(&["FLUSHALL", "ASYNC"]).await,
            Self::RedisKeyDeleted => {
                let key = ["meta", "count", "holders", "outbox", "by_user"].choose(random).unwrap();
                world.redis(&["UNLINK", &world.deployment.gate_key(&crowd.campaign(), key)]).await
            }
            Self::RedisOldSnapshot => {
                world.redis::<()>(&["SAVE"]).await;
                writes_to_lose.await;
                world.servers.stack.redis.process.start().unwrap();
            }
            Self::RedisOutOfMemory => {
                world.redis::<()>(&["CONFIG", "SET", "maxmemory", "1"]).await;
                return Repair::RaiseMemoryLimit;
            }
            Self::RedisRepliesDropped => {
                world.to_redis.iter().for_each(|proxy| proxy.set(Link::DropsReplies(0.2)));
                return Repair::MendLinks;
            }
            _ => {
                let promoted = world.promoted_replica().await;
                // The primary's own stamp changed when the replica attached; a sound gate is the harder case.
                crowd.may_see_a_win().await;
                writes_to_lose.await;
                if self == Self::GatewayCutOffOnDeposedRedis {
                    world.to_postgres[0].set(Link::Cut);
                }
                world.to_redis[1].point_at(promoted.port);
                let deposed = std::mem::replace(&mut world.servers.stack.redis, promoted);
                if self != Self::RedisFailover {
                    return Repair::RetireDeposed(Box::new(deposed));
                }
                world.to_redis[0].point_at(world.servers.stack.redis.port);
            }
        }
        Repair::Nothing
    }
}

impl Repair {
    pub fn needs_servers(&self) -> bool {
        matches!(self, Self::Restart(_))
    }

    pub async fn carry_out(self, world: &mut World) {
        match self {
            Self::Nothing => {}
            Self::Restart(services) => {
                for index in services {
                    // As a supervisor would: a service refuses to start while a server is still away.
                    wait::until("a restart", async || service(world, index).start().is_ok()).await;
                }
            }
            Self::Thaw(services) => drop(signal(world, services, Signal::SIGCONT)),
            Self::RaiseMemoryLimit => world.redis(&["CONFIG", "SET", "maxmemory", "0"]).await,
            Self::RetireDeposed(_deposed) => {
                world.to_redis[0].point_at(world.servers.stack.redis.port);
                world.to_postgres[0].set(Link::Sound);
            }
            Self::RemoveCopy(copy) => databases::remove_copy(world, *copy).await,
            Self::MendLinks => {
                let proxies = world.to_kafka.iter().chain(&world.to_redis).chain(&world.to_postgres);
                proxies.for_each(|proxy| proxy.set(Link::Sound));
            }
            Self::RestartBrokers(killed) => {
                let brokers = &mut world.servers.kafka().brokers;
                killed.iter().for_each(|index| brokers[*index].spawn().unwrap());
                killed.iter().for_each(|index| brokers[*index].wait_until_ready().unwrap());
            }
            Self::RestartPostgres => world.servers.stack.postgres.process.start().unwrap(),
        }
    }
}

fn service(world: &mut World, index: usize) -> &mut Process {
    let gateways = world.deployment.gateways.iter_mut().map(|gateway| &mut gateway.process);
    gateways.chain(&mut world.deployment.workers).nth(index).unwrap()
}

fn signal(world: &mut World, services: Vec<usize>, signal: Signal) -> Vec<usize> {
    services.iter().for_each(|index| service(world, *index).signal(signal));
    services
}

fn kill_brokers(world: &mut World, brokers: Vec<usize>) -> Repair {
    brokers.iter().for_each(|index| world.servers.kafka().brokers[*index].kill());
    Repair::RestartBrokers(brokers)
}

/// Signals both workers at some point of a rebuild: often near its end, where it writes.
async fn mid_rebuild(world: &mut World, random: &mut StdRng, how: Signal) -> Vec<usize> {
    world.redis::<()>(&["FLUSHALL", "ASYNC"]).await;
    let rebuilding = "SELECT count(*) FROM campaigns WHERE oldest_open_epoch < epoch";
    wait::until("a rebuild", async || world.deployment.number(rebuilding).await > 0).await;
    if random.random_bool(0.5) {
        wait::until("its last step", async || world.deployment.number(rebuilding).await == 0).await;
    }
    signal(world, vec![2, 3], how)
}

/// Redis comes back with stock that has since been given out, to gateways that remember nothing and before any worker.
async fn cut_power(world: &mut World, crowd: &Crowd) -> Repair {
    let quiet = crowd.hold_back().await;
    crowd.restock_scarce().await;
    world.redis::<()>(&["SAVE"]).await;
    drop(quiet);
    let left = format!("SELECT quantity - issued FROM campaigns WHERE id = '{}'", CampaignPlan::name(SCARCE));
    wait::until("that stock to go", async || world.deployment.number(&left).await == 0).await;

    signal(world, vec![0, 1, 2, 3], Signal::SIGKILL);
    world.servers.stack.redis.process.start().unwrap();
    Repair::Restart(vec![0, 1]).carry_out(world).await;
    Repair::Restart(vec![2, 3])
}
