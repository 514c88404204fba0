//! One short seeded run of each fault, under live load.

use firstcome_rig::faults::{Fault, Run};

use crate::shop::program;

/// Each has servers and a crowd of its own. More at once only starve each other on a small machine.
static TURNS: tokio::sync::Semaphore = tokio::sync::Semaphore::const_new(2);

macro_rules! runs {
    ($($name:ident: $brokers:literal, [$($fault:ident),+];)+) => {
        $(#[tokio::test(flavor = "multi_thread")]
        async fn $name() {
            let _turn = TURNS.acquire().await;
            let rounds = vec![$(vec![Fault::$fault]),+];
            let run = Run { seed: 1, rounds, brokers: $brokers, claims_per_second: 100, min_claims: 0 };
            run.judge(program()).await;
        })+

        #[test]
        fn every_fault_has_a_run() {
            let run = [$($(Fault::$fault),+),+];
            assert!(Fault::ALL.iter().all(|fault| run.contains(fault)));
        }
    };
}

runs! {
    services: 1, [GatewayKilled, GatewayFrozen, WorkerKilled, WorkerFrozen, RebuilderKilled, RebuilderFrozen];
    redis_loses_data: 1, [RedisFlushed, RedisKeyDeleted, RedisOldSnapshot, RedisFailover, RedisDeposedPrimary];
    servers_misbehave: 1, [RedisOutOfMemory, RedisRepliesDropped, KafkaRepliesDropped, PostgresRepliesDropped];
    three_brokers: 3, [BrokerKilled, KafkaDown, TopicRecreated];
    other_databases: 1, [StaleStandby, LiveCopy, Compacted];
    split_and_skewed: 1, [GatewayCutOffOnDeposedRedis, PowerCut, WrongClocks];
    postgres: 1, [PostgresCrashed, PostgresRestored, PostgresDownForAMinute];
}
