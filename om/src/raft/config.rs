//! The types and the timing that openraft is given.

use o3_proto::{Error, ErrorKind, Receipt, Result, Stamped};

openraft::declare_raft_types!(pub Types: D = Stamped, R = Result<Receipt>, Node = openraft::EmptyNode);

/// Whatever Raft refuses may succeed later, or on another node.
pub fn unavailable(error: impl std::fmt::Display) -> Error {
    ErrorKind::Unavailable.because(error)
}

pub fn config() -> openraft::Config {
    openraft::Config {
        heartbeat_interval: 100,
        // A follower waits out the leader's lease, which is the maximum, and then its own timeout: about a second.
        election_timeout_min: 350,
        election_timeout_max: 550,
        enable_pre_vote: Some(true),
        // A leader that hears no quorum falls silent, so that one it can still talk to is free to elect another.
        quorum_loss_probe_interval: Some(1500),
        backoff: Some("20ms 50ms 100ms 200ms".into()),
        install_snapshot_timeout: 3_600_000,
        max_payload_entries: 1024,
        // `Member::trim_log` decides both, by bytes.
        snapshot_policy: openraft::SnapshotPolicy::Never,
        max_in_snapshot_log_to_keep: u64::MAX,
        ..openraft::Config::default()
    }
}
