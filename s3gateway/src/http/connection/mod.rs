//! What guards a connection: the limit on their number, TLS, and the watchdog for slow clients.

mod limit;
mod tls;
mod watchdog;

pub use limit::{Admission, ConnectionLimit, Handle};
pub use tls::{Tls, TlsFiles};
pub use watchdog::Watchdog;
