//! How S3 spells errors, headers, URLs, times, locks and encryption. The gateway's APIs use these too.

mod error;
mod headers;
mod protection;
mod time;
pub mod url;

pub use error::{Code, Result, S3Error};
pub use headers::{Headers, parse_number, push_hex};
pub use protection::{
    LEGAL_HOLD, LOCK_MODE, RETAIN_UNTIL, SSE, SSE_CUSTOMER_ALGORITHM, SSE_KEY_ID, encryption_headers, legal_hold_name,
    lock_mode_name,
};
pub use time::{
    amz_date, http_date, parse_amz_date, parse_date, parse_iso_ms, precise_iso_date, push_iso_date, short_iso_date,
};
pub use url::{COMPONENT, PATH, Query, decode, decode_component, encode};
