//! Faults that bring a second database, or an older one, into play.

use std::process::Stdio;
use std::time::Duration;

use rand::RngExt;
use rand::rngs::StdRng;

use super::crowd::Crowd;
use super::fault::Repair;
use super::world::World;
use crate::deployment::Deployment;
use crate::wait;

/// Some of them are in Kafka, and some may not be.
async fn wait_for_new_coupons(deployment: &Deployment) {
    let coupons = async || deployment.number("SELECT sum(issued)::bigint FROM campaigns").await;
    let before = coupons().await;
    wait::until("coupons that the copy lacks", async || coupons().await > before + 100).await;
    deployment.relayed().await;
    wait::until("more coupons", async || coupons().await > before + 200).await;
}

pub async fn restore_old_dump(world: &mut World, crowd: &Crowd, random: &mut StdRng) -> Repair {
    let dump = world.servers.dump(&world.deployment.settings);
    if random.random_bool(0.5) {
        compact(world, random).await;
    }
    let World { servers, deployment, .. } = world;
    wait_for_new_coupons(deployment).await;

    crowd.note_database_loss();
    servers.lose_database(&deployment.settings).await;
    servers.restore(&deployment.settings, &dump);
    deployment.run(&["replay", "--yes"]).await.expect(0);
    Repair::Nothing
}

pub async fn promote_stale_standby(world: &mut World, crowd: &Crowd) -> Repair {
    let standby = world.servers.stack.postgres.copy_to(&world.new_folder()).unwrap();
    wait_for_new_coupons(&world.deployment).await;

    crowd.note_database_loss();
    world.to_postgres.iter().for_each(|proxy| proxy.point_at(standby.port));
    world.deployment.settings.database_url = standby.url(&world.deployment.settings.namespace);
    world.servers.stack.postgres = standby;
    // Long enough for the standby to take over by itself, if it wrongly would.
    tokio::time::sleep(Duration::from_secs(5)).await;
    world.deployment.run(&["replay", "--yes"]).await.expect(0);
    Repair::Nothing
}

/// Staging on the same Kafka, whose operator follows the advice to replay.
pub async fn start_live_copy(world: &mut World) -> Repair {
    let settings = world.servers.copy_of(&world.deployment.settings).await;
    let copy = world.deployment.elsewhere(settings).start(1, 1).await;
    copy.run(&["replay", "--yes"]).await;
    Repair::RemoveCopy(Box::new(copy))
}

pub async fn remove_copy(world: &World, copy: Deployment) {
    let settings = copy.settings.clone();
    drop(copy);
    world.servers.lose_database(&settings).await;
}

/// One that is killed at some point, and one that ends.
pub async fn compact(world: &World, random: &mut StdRng) -> Repair {
    let mut killed = world.deployment.command(&["compact", "--yes"]).stdout(Stdio::null()).spawn().unwrap();
    tokio::time::sleep(Duration::from_millis(random.random_range(100..1000))).await;
    killed.kill().and_then(|()| killed.wait()).unwrap();
    world.deployment.run(&["compact", "--yes"]).await.expect(0);
    Repair::Nothing
}
