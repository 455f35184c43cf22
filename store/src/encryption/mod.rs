//! Encryption at rest. The master key wraps named keys. A named key, or a customer's, gives each piece its own.

mod cipher;
mod conditions;
mod crc;
mod customer_key;
mod digests;
mod keyring;
pub mod master_key;

pub use self::cipher::{Cipher, PieceKey, SEGMENT_BYTES, stored_range};
pub use self::customer_key::CustomerKey;
pub use self::keyring::{KeyChoice, Keyring};
pub use self::master_key::DEFAULT_KEY;
