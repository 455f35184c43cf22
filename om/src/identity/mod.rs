//! Users and keys. Permissions are evaluated by the gateway; om only keeps the records.

pub mod access_keys;
pub mod encryption_keys;
pub mod users;
