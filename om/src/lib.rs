//! Ozonide's namespace: a RocksDB state machine behind Raft.
