//! Percent-encoding, and the query string.

use std::borrow::Cow;
use std::str::FromStr;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};

use super::error::{Code, Result};
use super::headers::parse_number;

/// All but the unreserved characters of RFC 3986.
pub const COMPONENT: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');
pub const PATH: &AsciiSet = &COMPONENT.remove(b'/');

const MAX_PARAMETERS: usize = 100;

pub fn encode<'a>(text: &'a str, set: &'static AsciiSet) -> Cow<'a, str> {
    utf8_percent_encode(text, set).into()
}

/// Decodes a path, in which `+` stands for itself.
pub fn decode(text: &str) -> Result<Cow<'_, str>> {
    if !text.contains('%') {
        return Ok(text.into());
    }
    percent_decode_str(text)
        .decode_utf8()
        .map_err(|_| Code::InvalidURI.because("The URI is not UTF-8 once it is percent-decoded.").with("URI", text))
}

/// Decodes a query's name or value, or a copy source, in which `+` is a space.
pub fn decode_component(text: &str) -> Result<Cow<'_, str>> {
    if text.contains('+') { Ok(decode(&text.replace('+', " "))?.into_owned().into()) } else { decode(text) }
}

/// Decoded parameters. One without a value has the empty value.
pub struct Query<'a>(Vec<(Cow<'a, str>, Cow<'a, str>)>);

impl<'a> Query<'a> {
    pub fn parse(text: &'a str) -> Result<Self> {
        Self::parse_repeating(text, &[])
    }

    /// The names in `may_repeat` are of parameters whose values are a set.
    pub fn parse_repeating(text: &'a str, may_repeat: &[&str]) -> Result<Self> {
        let mut query = Self(Vec::new());
        for parameter in text.split('&').filter(|parameter| !parameter.is_empty()) {
            let (name, value) = parameter.split_once('=').unwrap_or((parameter, ""));
            let (name, value) = (decode_component(name)?, decode_component(value)?);
            // A signature does not cover their order, so the order must not matter.
            if query.get(&name).is_some_and(|earlier| earlier != value) && !may_repeat.contains(&&*name) {
                return Err(Code::InvalidArgument.because(format!("The query parameter {name:?} is given twice.")));
            }
            if query.0.len() == MAX_PARAMETERS {
                return Err(Code::InvalidURI.because(format!("A query may have {MAX_PARAMETERS} parameters at most.")));
            }
            query.0.push((name, value));
        }
        Ok(query)
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().map(|(name, value)| (name.as_ref(), value.as_ref()))
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        self.iter().find_map(|(given, value)| (given == name).then_some(value))
    }

    pub fn has(&self, name: &str) -> bool {
        self.get(name).is_some()
    }

    /// The value, or the empty string.
    pub fn text(&self, name: &str) -> &str {
        self.get(name).unwrap_or_default()
    }

    pub fn number<T: FromStr>(&self, name: &str) -> Result<Option<T>> {
        self.get(name).filter(|text| !text.is_empty()).map(|text| parse_number(name, text)).transpose()
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn a_plus_is_a_space_in_a_query_but_not_in_a_path() {
        assert_eq!(decode("a+b%20c").unwrap(), "a+b c");
        let query = Query::parse("prefix=a+b%2Bc=d&&uploads").unwrap();
        assert_eq!(query.iter().collect::<Vec<_>>(), [("prefix", "a b+c=d"), ("uploads", "")]);
    }

    #[test]
    fn ambiguous_queries_are_refused() {
        for (text, code) in [("a=1&a=2", Code::InvalidArgument), ("a=%FF", Code::InvalidURI)] {
            assert_eq!(Query::parse(text).err().map(|error| error.code), Some(code));
        }
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn any_value_survives_encoding(value in ".*") {
            let text = format!("v={}", encode(&value, COMPONENT));
            let query = Query::parse(&text).unwrap();
            prop_assert_eq!(query.text("v"), &value);
        }
    }
}
