use firstcome_rig::servers;
use firstcome_stack::Signal;

use crate::commands::rehearse_on_dev;

#[tokio::test]
async fn dev_keeps_its_state_and_leaves_no_server_behind_even_when_killed() {
    let folder = servers::scratch_folder();
    assert_eq!(rehearse_on_dev(folder.path(), "kafka", Signal::SIGINT).await, 1);
    assert_eq!(rehearse_on_dev(folder.path(), "kafka", Signal::SIGKILL).await, 2);
}
