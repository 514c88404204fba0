//! A file for each command.

mod audit;
mod campaign;
mod changes;
mod compact;
mod completions;
mod coupon;
mod dead_letters;
mod dev;
mod doctor;
mod draw;
mod drop;
mod fork;
mod gateway;
mod grant;
mod import;
mod inventory;
mod key;
mod migrate;
mod order;
mod queue;
mod rebuild;
mod replay;
mod token;
mod user;
mod webhook;
mod worker;

use crate::output::Exit;

macro_rules! commands {
    ($($(#[$help:meta])* $name:ident = $module:ident,)+) => {
        #[derive(clap::Subcommand)]
        pub enum Command {
            $($(#[$help])* #[command(after_help = $module::EXAMPLES)] $name($module::Arguments),)+
        }

        impl Command {
            pub async fn run(self) -> anyhow::Result<Exit> {
                match self {
                    $(Self::$name(arguments) => $module::run(arguments).await,)+
                }
            }
        }
    };
}

commands! {
    /// Run PostgreSQL, Redis, Kafka, a gateway and a worker on this machine, until Ctrl-C
    Dev = dev,
    /// Rehearse a drop through the HTTP API, and audit it
    Drop = drop,
    /// Create or upgrade the schema and the topics
    Migrate = migrate,
    /// Serve the HTTP API
    Gateway = gateway,
    /// Settle claims into PostgreSQL, and keep the stores together
    Worker = worker,
    /// Create, read and steer campaigns
    Campaign = campaign,
    /// Look up, export and correct coupons, and manage pools of codes
    Coupon = coupon,
    /// Price a cart, and lock, redeem and refund an order
    Order = order,
    /// Create, read and restock inventories of stock or seats
    Inventory = inventory,
    /// Create, read and steer waiting rooms
    Queue = queue,
    /// Read a draw, give its public number, and check its result
    Draw = draw,
    /// Give a coupon to each user of a list or a table
    Grant = grant,
    /// Bring in coupons that already have owners
    Import = import,
    /// Create webhooks, and read and resend their deliveries
    Webhook = webhook,
    /// Create, list and revoke API keys
    Key = key,
    /// Block, unblock and erase users
    User = user,
    /// Show who changed what
    Changes = changes,
    /// Sign a user's token with the shared secret
    Token = token,
    /// Check the three servers for what the promises need
    Doctor = doctor,
    /// Compare Redis, Kafka and PostgreSQL, user by user
    Audit = audit,
    /// Refill gates from the ledger
    Rebuild = rebuild,
    /// Bring a restored or empty database up to date from Kafka
    Replay = replay,
    /// Write a snapshot into the facts topic, and cut what came before
    Compact = compact,
    /// Give a copy of a database its own namespace, with webhooks off
    Fork = fork,
    /// List and retry records that no worker could use
    DeadLetters = dead_letters,
    /// Print the script that completes these commands in a shell
    Completions = completions,
}
