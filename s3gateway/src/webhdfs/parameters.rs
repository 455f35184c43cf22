//! A request's parameters, read as leniently as Hadoop reads them: in any case, and with an empty one absent.

use std::str::FromStr;

use super::error::{Code, FsError, Result};
use crate::http::{Query, parse_number};

pub struct Parameters<'a>(Query<'a>);

impl<'a> Parameters<'a> {
    pub fn parse(text: &'a str) -> Result<Self> {
        Ok(Self(Query::parse_repeating(text, &["xattr.name", "delegation"])?))
    }

    pub fn query(&self) -> &Query<'a> {
        &self.0
    }

    pub fn all<'s>(&'s self, name: &'s str) -> impl Iterator<Item = &'s str> {
        let is_wanted = move |given: &str, value: &str| given.eq_ignore_ascii_case(name) && !value.is_empty();
        self.0.iter().filter_map(move |(given, value)| is_wanted(given, value).then_some(value))
    }

    pub fn get(&self, name: &'static str) -> Option<&str> {
        self.all(name).next()
    }

    pub fn required(&self, name: &'static str) -> Result<&str> {
        self.get(name).ok_or_else(|| missing(name))
    }

    pub fn number<T: FromStr>(&self, name: &'static str) -> Result<Option<T>> {
        Ok(self.get(name).map(|text| parse_number(name, text)).transpose()?)
    }

    pub fn required_number<T: FromStr>(&self, name: &'static str) -> Result<T> {
        self.number(name)?.ok_or_else(|| missing(name))
    }

    /// False if it is absent.
    pub fn flag(&self, name: &'static str) -> Result<bool> {
        self.flag_or(name, false)
    }

    pub fn flag_or(&self, name: &'static str, default: bool) -> Result<bool> {
        Ok(self.choice(name, &[("true", true), ("false", false)])?.unwrap_or(default))
    }

    pub fn choice<T: Copy>(&self, name: &'static str, choices: &[(&str, T)]) -> Result<Option<T>> {
        self.get(name).map(|text| choose(name, text, choices)).transpose()
    }

    /// For a list with commas, as Hadoop sends a set of options.
    pub fn choices<T: Copy>(&self, name: &'static str, choices: &[(&str, T)]) -> Result<Vec<T>> {
        self.get(name).into_iter().flat_map(|text| text.split(',')).map(|item| choose(name, item, choices)).collect()
    }
}

fn choose<T: Copy>(name: &str, text: &str, choices: &[(&str, T)]) -> Result<T> {
    let found = choices.iter().find(|(spelling, _)| spelling.eq_ignore_ascii_case(text.trim()));
    found.map(|(_, value)| *value).ok_or_else(|| {
        let spellings: Vec<_> = choices.iter().map(|(spelling, _)| *spelling).collect();
        Code::Invalid.because(format!("{name} must be {}, not {text:.64}.", spellings.join(" or ")))
    })
}

fn missing(name: &str) -> FsError {
    Code::Invalid.because(format!("The parameter {name} is needed."))
}
