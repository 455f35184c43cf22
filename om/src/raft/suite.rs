//! openraft's own tests of a log and a state machine.

use openraft::StorageError;
use openraft::testing::log::{StoreBuilder, Suite};
use tempfile::TempDir;

use super::*;

struct InNewFolder;

impl StoreBuilder<Types, Log, StateMachine, TempDir> for InNewFolder {
    async fn build(&self) -> Result<(TempDir, Log, StateMachine), StorageError<Types>> {
        let folder = tempfile::tempdir().unwrap();
        let log = Log::open(&folder.path().join("log")).unwrap();
        let machine = StateMachine(LocalState::open(&folder.path().join("state"), None).unwrap());
        Ok((folder, log, machine))
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn the_log_and_the_state_machine_keep_openrafts_contract() {
    Suite::test_all(InNewFolder).await.unwrap();
}
