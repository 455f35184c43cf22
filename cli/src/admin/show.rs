//! Replies as people read them.

use std::iter::once;

use o3_admin_api::Done;

use crate::output::{fields, table};

pub trait Show {
    fn show(&self) -> Option<String>;
}

/// Shown alone as a field on each line, and in a list as a row of a table.
pub trait Record {
    const FIELDS: &[&str];
    fn values(&self) -> Vec<String>;

    /// Those that are not empty.
    fn named_values(&self) -> Vec<(&'static str, String)> {
        Self::FIELDS.iter().copied().zip(self.values()).filter(|(_, value)| !value.is_empty()).collect()
    }
}

impl<R: Record> Show for R {
    fn show(&self) -> Option<String> {
        Some(fields(self.named_values()))
    }
}

impl<R: Record> Show for Vec<R> {
    fn show(&self) -> Option<String> {
        let heading = R::FIELDS.iter().map(|field| field.to_uppercase()).collect();
        Some(table(once(heading).chain(self.iter().map(R::values))))
    }
}

impl Show for Done {
    fn show(&self) -> Option<String> {
        None
    }
}
