//! Ozonide's HTTP front: S3 and administration.
