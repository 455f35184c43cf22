//! Who sent a request, and what they may do. It knows no storage and no socket.
//!
//! `signature` verifies a request and names its `Caller`. `evaluator` then allows or refuses each action, for all of
//! the gateway's APIs, by asking `policy` and `acl`; it denies by default. `syntax`, at the bottom, is S3's notation.

pub mod acl;
mod action;
mod evaluator;
#[doc(hidden)]
pub mod fuzz;
mod origin;
pub mod policy;
mod principal;
mod properties;
mod public;
mod request_context;
mod resource;
pub mod signature;
pub mod syntax;
#[cfg(test)]
mod tests;
mod volumes;

pub use action::Action;
pub use evaluator::Caller;
pub use origin::{Origin, origin, parse_network};
pub use policy::{Pattern, Syntax};
pub use principal::{ANONYMOUS, RequestInfo, user_arn};
pub use public::{is_public, is_public_bucket};
pub use request_context::{Listing, RequestContext, lock_value, request_tag_values};
pub use resource::Resource;

/// Property tests try the same cases on each run, unless `PROPTEST_RNG_SEED` picks others.
#[cfg(test)]
fn seeded() -> proptest::test_runner::Config {
    use proptest::test_runner::{Config, RngSeed};
    Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}
