//! What several kinds of setting need.

use std::collections::HashSet;

use crate::http::{Code, Element, Result, S3Error};

const MAX_RULE_ID_CHARACTERS: usize = 255;

/// A rule's id, which is made up if it has none, and must not be among those taken.
pub fn rule_id(rule: &Element, element: &str, taken: &mut HashSet<String>) -> Result<String> {
    let given = rule.optional(element)?.filter(|id| !id.is_empty());
    let id = given.map_or_else(|| hex::encode(rand::random::<[u8; 16]>()), String::from);
    if id.chars().count() > MAX_RULE_ID_CHARACTERS {
        return Err(invalid(format!("A rule's id may have {MAX_RULE_ID_CHARACTERS} characters.")));
    }
    if taken.insert(id.clone()) { Ok(id) } else { Err(invalid(format!("Two rules have the id {id:?}."))) }
}

pub fn absent(code: Code, what: &str) -> S3Error {
    code.because(format!("The bucket has no {what} configuration."))
}

pub fn invalid(message: String) -> S3Error {
    Code::InvalidArgument.because(message)
}
