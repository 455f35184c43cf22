//! What the leader does beside ordering commands: it watches the nodes, and proposes what `plan` decides.

mod cluster_manager;
mod heartbeats;
mod idle_writers;
mod placement;
mod snapshot_schedules;
mod status;
mod suspects;
