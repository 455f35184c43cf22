//! A signed HTTP client for Ozonide.
