//! The usual ways to guard a hot row. Each sale takes one unit and stores its order, durably.
//!
//! They call PostgreSQL directly, so unlike Firstcome they pay nothing for HTTP.

use std::sync::Arc;
use std::time::{Duration, Instant};

use futures_util::StreamExt;
use redis::aio::MultiplexedConnection;
use sqlx::postgres::PgPoolOptions;
use sqlx::{Executor, PgExecutor, PgPool};
use tokio::sync::Notify;
use tokio::task::JoinSet;
use tokio_util::task::AbortOnDropHandle;

use super::{Bench, CONNECTIONS, user_id};

const STOCK: i64 = 3000;
const SPIN_PAUSE: Duration = Duration::from_millis(10);
const READ: &str = "SELECT available, version FROM plain_stock WHERE id = 1";
const UNLOCK: &str = "if redis.call('GET', KEYS[1]) == ARGV[1] then redis.call('DEL', KEYS[1]) redis.call('PUBLISH', 'unlocked', '') end";

#[derive(Clone, Copy, Debug)]
pub enum Guard {
    RowLock,
    VersionColumn,
    AdvisoryLock,
    RedisSpinLock,
    RedisPubSubLock,
    ConditionalUpdate,
}

impl Guard {
    pub const ALL: [Self; 6] = [
        Self::RowLock,
        Self::VersionColumn,
        Self::AdvisoryLock,
        Self::RedisSpinLock,
        Self::RedisPubSubLock,
        Self::ConditionalUpdate,
    ];
}

#[derive(Clone)]
struct Shop {
    pool: PgPool,
    redis: MultiplexedConnection,
    unlocked: Arc<Notify>,
}

/// Takes a unit and stores its order in one statement, if `$condition` holds.
macro_rules! sale {
    ($new_count:literal, $condition:literal) => {
        sqlx::query(concat!(
            "WITH taken AS (UPDATE plain_stock SET version = version + 1, available = ",
            $new_count,
            " WHERE id = 1 AND ",
            $condition,
            " RETURNING id) INSERT INTO plain_orders SELECT $1, id FROM taken"
        ))
    };
}

/// Sales a second, with the clients sharing `pool_size` connections. Panics unless exactly the stock is sold.
pub async fn run(bench: &Bench, guard: Guard, pool_size: u32) -> f64 {
    let deployment = &bench.deployment;
    let tables = "DROP TABLE IF EXISTS plain_stock, plain_orders;
        CREATE TABLE plain_stock (id int PRIMARY KEY, available bigint, version bigint);
        CREATE TABLE plain_orders (id text PRIMARY KEY, item int)";
    deployment.execute(&format!("{tables}; INSERT INTO plain_stock VALUES (1, {STOCK}, 0)")).await;
    let pool = PgPoolOptions::new().min_connections(pool_size).max_connections(pool_size).test_before_acquire(false);
    let client = redis::Client::open(&*deployment.settings.redis_url).unwrap();
    let shop = Shop {
        pool: pool.connect(&deployment.settings.database_url).await.unwrap(),
        redis: client.get_multiplexed_async_connection().await.unwrap(),
        unlocked: Arc::default(),
    };
    let (mut subscription, unlocked) = (client.get_async_pubsub().await.unwrap(), shop.unlocked.clone());
    subscription.subscribe("unlocked").await.unwrap();
    let wake_one = subscription.into_on_message().map(move |_| unlocked.notify_one()).count();
    let _listening = AbortOnDropHandle::new(tokio::spawn(wake_one));

    let began = Instant::now();
    let buy_until_sold_out = |client: usize| {
        let mut shop = shop.clone();
        async move {
            let mut orders = (client..).step_by(CONNECTIONS);
            while shop.sell(guard, &user_id(orders.next().unwrap())).await {}
        }
    };
    (0..CONNECTIONS).map(buy_until_sold_out).collect::<JoinSet<_>>().join_all().await;
    let rate = STOCK as f64 / began.elapsed().as_secs_f64();

    shop.pool.close().await;
    assert_eq!(deployment.number("SELECT count(*) FROM plain_orders").await, STOCK, "{guard:?}");
    assert_eq!(deployment.number("SELECT available FROM plain_stock").await, 0, "{guard:?}");
    rate
}

impl Shop {
    /// Returns whether there was a unit left.
    async fn sell(&mut self, guard: Guard, order: &str) -> bool {
        match guard {
            Guard::RowLock | Guard::AdvisoryLock => {
                let mut transaction = self.pool.begin().await.unwrap();
                let read = if matches!(guard, Guard::RowLock) {
                    "SELECT available, version FROM plain_stock WHERE id = 1 FOR UPDATE"
                } else {
                    transaction.execute("SELECT pg_advisory_xact_lock(1)").await.unwrap();
                    READ
                };
                let (available, _): (i64, i64) = sqlx::query_as(read).fetch_one(&mut *transaction).await.unwrap();
                let sold = write_blindly(&mut *transaction, order, available).await;
                transaction.commit().await.map(|()| sold).unwrap()
            }
            Guard::VersionColumn => loop {
                let mut connection = self.pool.acquire().await.unwrap();
                let (available, version): (i64, i64) = sqlx::query_as(READ).fetch_one(&mut *connection).await.unwrap();
                let sale = sale!("available - 1", "version = $2").bind(order).bind(version);
                if available == 0 || sale.execute(&mut *connection).await.unwrap().rows_affected() == 1 {
                    return available > 0;
                }
            },
            Guard::RedisSpinLock | Guard::RedisPubSubLock => self.sell_under_redis_lock(guard, order).await,
            Guard::ConditionalUpdate => {
                sale!("available - 1", "available > 0").bind(order).execute(&self.pool).await.unwrap().rows_affected()
                    == 1
            }
        }
    }

    async fn sell_under_redis_lock(&mut self, guard: Guard, order: &str) -> bool {
        let mut lock = redis::cmd("SET");
        lock.arg(&["lock", order, "NX", "PX", "10000"]);
        while !lock.query_async::<bool>(&mut self.redis).await.unwrap() {
            match guard {
                Guard::RedisSpinLock => tokio::time::sleep(SPIN_PAUSE).await,
                _ => self.unlocked.notified().await,
            }
        }
        let (available, _): (i64, i64) = sqlx::query_as(READ).fetch_one(&self.pool).await.unwrap();
        let sold = write_blindly(&self.pool, order, available).await;
        redis::cmd("EVAL").arg(&[UNLOCK, "1", "lock", order]).exec_async(&mut self.redis).await.unwrap();
        sold
    }
}

/// Right only under a lock.
async fn write_blindly(executor: impl PgExecutor<'_>, order: &str, available: i64) -> bool {
    available > 0 && sale!("$2", "true").bind(order).bind(available - 1).execute(executor).await.is_ok()
}
