//! Ozonide's block containers on disk.
