//! The real program against real servers. One binary, because linking is slow.
//!
//! Each test has a database, a namespace and processes of its own. Those under `real_kafka` need more
//! than the in-process broker can do; the ones that break a server also start their own.
#![allow(clippy::unwrap_used)]

mod access;
mod bad_input;
mod budgets;
mod campaigns;
mod changes;
mod checkout;
mod claims;
mod clocks;
mod codes;
mod commands;
mod connections;
mod corrections;
mod draws;
mod drift;
mod files;
mod generations;
mod grants;
mod holds;
mod http;
mod imports;
mod inventories;
mod late_payments;
mod leases;
mod money;
mod observing;
mod orders;
mod queues;
mod readiness;
mod real_kafka;
mod receivers;
mod reports;
mod rounds;
mod seats;
mod settling;
mod shop;
mod staff;
mod tutorial;
mod typed_codes;
mod waiting_lists;
mod webhooks;
