//! Keeps a disk's replicas as om says that they should be. The jobs `replica-tasks` and `scrub` drive it.

mod holdings;
mod rebuild;
mod reconcile;
mod verify;

pub use self::holdings::check_om_is_current;
pub use self::rebuild::rebuild;
pub use self::reconcile::{reconcile, sweep};
