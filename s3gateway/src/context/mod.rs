//! What all of the APIs share: the server's `State`, the `Exchange` that carries one request, and the steps that S3 and
//! WebHDFS both take. Nothing here calls an API.

mod capacity;
mod domains;
mod exchange;
mod faults;
mod namespace;
mod rename;
mod state;
mod telemetry;

pub use capacity::Capacity;
pub use domains::Domains;
pub use exchange::{Exchange, MAX_JSON_BYTES};
pub use faults::Faults;
pub use namespace::{MayBeRace, next_marker, present, retry_races};
pub use rename::RenamedObjects;
pub use state::{Config, DEFAULT_REGION, State};
pub use telemetry::{Api, AuditFields, BOUNDS_MICROS, Counts, Label, Record, RecordedBody, Recorder, Telemetry};
