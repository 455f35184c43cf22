//! A policy's JSON. A repeated or unknown name is refused, since dropping it could drop a restriction.

use std::collections::BTreeMap;
use std::fmt;

use serde::de::{self, Deserialize, Deserializer, MapAccess, SeqAccess, Visitor};

use crate::syntax::Result;

/// The error says what is wrong, for a person.
pub type Parsed<T> = std::result::Result<T, String>;

pub enum Json {
    /// Numbers and booleans mean the same with quotes or without.
    Text(String),
    List(Vec<Json>),
    Object(Object),
}

pub struct Object(BTreeMap<String, Json>);

impl Json {
    pub fn parse(text: &str) -> Parsed<Self> {
        serde_json::from_str(text.trim_start_matches('\u{feff}')).map_err(|error| format!("in its JSON, {error}"))
    }

    pub fn object(self, what: &str) -> Parsed<Object> {
        match self {
            Self::Object(object) => Ok(object),
            _ => Err(format!("{what:.64} must be a JSON object")),
        }
    }

    fn text(self, what: &str) -> Parsed<String> {
        match self {
            Self::Text(text) => Ok(text),
            _ => Err(format!("{what:.64} must be text")),
        }
    }

    /// A list of one can be written without brackets.
    pub fn items(self) -> Vec<Self> {
        match self {
            Self::List(items) => items,
            only => vec![only],
        }
    }

    /// One text or more, each parsed.
    pub fn each<T>(self, what: &str, mut parse: impl FnMut(&str) -> Parsed<T>) -> Parsed<Vec<T>> {
        let items = self.items();
        if items.is_empty() {
            return Err(format!("{what:.64} is empty"));
        }
        items.into_iter().map(|item| parse(&item.text(what)?)).collect()
    }
}

impl Object {
    pub fn take(&mut self, name: &str) -> Option<Json> {
        self.0.remove(name)
    }

    pub fn text(&mut self, name: &str) -> Parsed<Option<String>> {
        self.take(name).map(|value| value.text(name)).transpose()
    }

    pub fn entries(self) -> impl Iterator<Item = (String, Json)> {
        self.0.into_iter()
    }

    /// Refuses whatever has not been taken.
    pub fn finish(self) -> Parsed<()> {
        self.0.keys().next().map_or(Ok(()), |name| Err(format!("the element {name:.64} is unknown")))
    }
}

impl<'de> Deserialize<'de> for Json {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(JsonVisitor)
    }
}

struct JsonVisitor;

macro_rules! as_text {
    ($($visit:ident: $type:ty),*) => {$(
        fn $visit<E>(self, value: $type) -> Result<Json, E> {
            Ok(Json::Text(value.to_string()))
        }
    )*};
}

impl<'de> Visitor<'de> for JsonVisitor {
    type Value = Json;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("text, a list or an object")
    }

    as_text!(visit_str: &str, visit_bool: bool, visit_u64: u64, visit_i64: i64, visit_f64: f64);

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Json, A::Error> {
        std::iter::from_fn(|| items.next_element().transpose()).collect::<Result<_, _>>().map(Json::List)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Json, A::Error> {
        let mut object = BTreeMap::new();
        while let Some((name, value)) = entries.next_entry::<String, Json>()? {
            if object.contains_key(&name) {
                return Err(de::Error::custom(format_args!("{name:.64} is given twice")));
            }
            object.insert(name, value);
        }
        Ok(Json::Object(Object(object)))
    }
}
