//! What the leader does beside ordering commands: it watches the nodes, and carries out the planners' decisions.

mod answers;
mod inventory;
mod roster;
mod rounds;
mod schedules;
mod status;
mod steward;
mod tidy;

pub use roster::Roster;
