//! The program as an operator types it.

use std::process::Command;

use firstcome_rig::deployment::finish;
use firstcome_rig::{servers, wait};
use firstcome_stack::{Process, Signal};
use serde_json::json;

use crate::shop::{Shop, program};

#[tokio::test]
async fn an_operator_runs_a_campaign_from_the_command_line() {
    let shop = Shop::with(1, 1).await;
    let run = async |line: &str| shop.run(&line.split(' ').collect::<Vec<_>>()).await;

    let created = run("campaign create spring --quantity 2 --access users --json").await.json(0);
    assert_eq!(json!([created["name"], created["per_user_limit"]]), json!(["spring", 1]));
    let token = run("token kim").await.expect(0);
    shop.api(0).as_bearer(token.trim()).waiting().claim("spring", "kim").await.expect("201 issued");
    assert_eq!(run("campaign edit spring --quantity 5 --json").await.json(0)["remaining"], 4);
    assert!(run("campaign pause spring").await.expect(0).contains("paused"));
    assert!(run("campaign cancel spring").await.expect(1).contains("--yes"));
    assert!(run("campaign cancel spring --dry-run").await.expect(0).contains("Would cancel"));
    assert!(run("campaign list").await.expect(0).contains("paused"));
    assert!(run("campaign close spring --yes").await.expect(0).contains("closed"));
    assert!(run("campaign show nothing").await.expect(1).contains("no campaign `nothing`"));

    let key = run("key create --role read --name reports --json").await.json(0);
    assert!(run("key list").await.expect(0).contains("reports"));
    run(&format!("key revoke {} --yes", key["id"].as_str().unwrap())).await.expect(0);
    assert_eq!(run("key list --json").await.json(0), json!([]));
}

#[tokio::test]
async fn migrate_can_run_twice_at_once() {
    let shop = Shop::unmigrated().await;

    let (first, second) = tokio::join!(shop.run(&["migrate"]), shop.run(&["migrate"]));

    first.expect(0);
    second.expect(0);
    shop.run(&["audit"]).await.expect(0);
}

/// Starts `dev` in `folder`, rehearses a drop with its `env` file, ends it with `signal`, and returns
/// the campaigns that it had.
pub async fn rehearse_on_dev(folder: &std::path::Path, broker: &str, signal: Signal) -> usize {
    let mut dev = Command::new(program());
    dev.args(["dev", "--broker", broker, "--listen", "127.0.0.1:0", "--dir"]).arg(folder.join("state"));
    let mut dev = Process::new(dev, folder.join("dev.log"), "Ready at", Signal::SIGKILL);
    dev.start().unwrap();
    let env = std::fs::read_to_string(folder.join("state/env")).unwrap();
    let run = async |arguments: &[&str]| {
        let mut command = Command::new(program());
        command.args(arguments).arg("--json").envs(env.lines().map(|line| line.split_once('=').unwrap()));
        finish(command).await.json(0)
    };

    let result = run(&["drop", "--quantity", "20", "--users", "300"]).await;
    assert_eq!(json!([result["accepted"], result["sold_out"], result["issued"]]), json!([20, 280, 20]));
    let campaigns = run(&["campaign", "list"]).await.as_array().unwrap().len();

    // It drains and then stops three servers in turn, which can take longer than `stop` allows one process.
    dev.signal(signal);
    wait::until("its end", async || !dev.is_running()).await;
    let status = dev.stop(signal).unwrap();
    assert_eq!(status.success(), signal != Signal::SIGKILL, "{status}: {}", dev.output());
    let ports = env.lines().filter_map(|line| line.split_once("127.0.0.1:")?.1.split('/').next()?.parse::<u16>().ok());
    for port in ports.collect::<Vec<_>>() {
        wait::until("its servers to go", async || tokio::net::TcpStream::connect(("127.0.0.1", port)).await.is_err())
            .await;
    }
    campaigns
}

#[tokio::test]
async fn dev_runs_a_drop_on_the_in_process_broker() {
    assert_eq!(rehearse_on_dev(servers::scratch_folder().path(), "memory", Signal::SIGINT).await, 1);
}

#[tokio::test]
async fn a_rehearsal_of_a_definition_uses_tokens_and_leaves_nothing_to_spend() {
    let shop = Shop::with(1, 1).await;
    let tier = |id, quantity| json!({ "id": id, "quantity": quantity, "discount": { "percent": 10 } });
    let week = json!({
        "id": "week", "name": "Week", "quantity": 1000, "access": "users", "time_zone": "Asia/Seoul",
        "opens_at": "2090-03-01T00:00:00Z", "rounds": { "at": ["10:00"], "days": ["mon"] },
        "tiers": [tier("few", 5), tier("many", 500)], "eligible": { "grade": ["vip"] },
    });
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, week.to_string()).unwrap();

    let outcome = shop.run(&["drop", "--file", file.path().to_str().unwrap(), "--users", "41", "--json"]).await.json(0);

    assert_eq!((&outcome["issued"], &outcome["sold_out"]), (&json!(25), &json!(16)));
    std::fs::write(&file, json!({ "quantity": 9, "per_user_limit": 3 }).to_string()).unwrap();
    shop.run(&["drop", "--file", file.path().to_str().unwrap(), "--users", "20"]).await.expect(0);
    assert_eq!(shop.texts("SELECT switch FROM campaigns").await, ["cancelled"; 2]);
}
