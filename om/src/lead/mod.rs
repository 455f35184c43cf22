//! What the leader does beside ordering commands: it watches the nodes, and carries out the planners' decisions.

mod answers;
mod inventory;
mod liveness;
mod rounds;
mod schedules;
mod status;
mod steward;
mod tidy;

pub use liveness::Liveness;
