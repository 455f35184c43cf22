//! Ozonide's objects as byte streams.
