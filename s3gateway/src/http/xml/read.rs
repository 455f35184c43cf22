//! Reads a request into a small, bounded tree. Text is kept exactly, since a key may start or end with a space.

use std::fmt::Display;
use std::str::FromStr;

use o3_access::syntax::{Code, Result, S3Error};
use quick_xml::Reader;
use quick_xml::escape::resolve_xml_entity;
use quick_xml::events::Event;

const MAX_DEPTH: usize = 16;
/// Room for 10,000 parts with their numbers, ETags and checksums.
const MAX_ELEMENTS: usize = 65_536;

#[derive(Debug, Default)]
pub struct Element {
    /// Without its namespace prefix.
    pub name: String,
    pub text: String,
    pub children: Vec<Element>,
}

pub fn malformed(cause: impl Display) -> S3Error {
    Code::MalformedXML.because(format!("The XML you provided is not valid: {cause}."))
}

impl Element {
    pub fn parse(document: &[u8], root: &str) -> Result<Self> {
        let document = str::from_utf8(document).map_err(|_| malformed("it is not UTF-8"))?;
        let mut reader = Reader::from_str(document.trim_start_matches('\u{feff}'));
        reader.config_mut().expand_empty_elements = true;
        let (mut current, mut parents) = (Self::default(), Vec::new());
        let mut elements = 0;
        loop {
            match reader.read_event().map_err(malformed)? {
                Event::Start(start) => {
                    elements += 1;
                    if parents.len() == MAX_DEPTH || elements > MAX_ELEMENTS {
                        return Err(malformed("its elements are too many or too deeply nested"));
                    }
                    let child = Self { name: start.local_name().into_inner().into(), ..Self::default() };
                    parents.push(std::mem::replace(&mut current, child));
                }
                Event::End(_) => {
                    let parent = parents.pop().ok_or_else(|| malformed("an end tag has no start"))?;
                    let child = std::mem::replace(&mut current, parent);
                    current.children.push(child);
                }
                Event::Text(text) => current.text.push_str(&text.xml10_content()),
                Event::CData(text) => current.text.push_str(&text.xml10_content()),
                Event::GeneralRef(reference) => match reference.resolve_char_ref().map_err(malformed)? {
                    Some(character) => current.text.push(character),
                    None => {
                        current.text += resolve_xml_entity(&reference).ok_or_else(|| malformed("unknown entity"))?
                    }
                },
                Event::DocType(_) => return Err(malformed("a DOCTYPE is not allowed")),
                Event::Eof => break,
                _ => {}
            }
        }
        match current.children.pop() {
            Some(only) if parents.is_empty() && current.children.is_empty() && only.name == root => Ok(only),
            _ => Err(malformed(format_args!("it must be one complete {root} element"))),
        }
    }

    /// Itself, if all its children have these names. Another might be a condition that would otherwise go unjudged.
    pub fn only(&self, names: &[&str]) -> Result<&Self> {
        match self.children.iter().find(|child| !names.contains(&&*child.name)) {
            Some(child) => Err(malformed(format_args!("{} cannot hold {:.64}", self.name, child.name))),
            None => Ok(self),
        }
    }

    pub fn refuse_unimplemented(&self, names: &[&str]) -> Result<()> {
        match self.children.iter().find(|child| names.contains(&&*child.name)) {
            Some(child) => Err(Code::NotImplemented.because(format!("{} is not implemented.", child.name))),
            None => Ok(()),
        }
    }

    pub fn all<'a>(&'a self, name: &str) -> impl Iterator<Item = &'a Self> {
        self.children.iter().filter(move |child| child.name == name)
    }

    /// A child that may be there once.
    pub fn child(&self, name: &str) -> Result<Option<&Self>> {
        let mut found = self.all(name);
        match (found.next(), found.next()) {
            (child, None) => Ok(child),
            _ => Err(malformed(format_args!("{} may hold one {name}", self.name))),
        }
    }

    pub fn required_child(&self, name: &str) -> Result<&Self> {
        self.child(name)?.ok_or_else(|| self.lacks(name))
    }

    /// The text of a child that may be there once.
    pub fn optional(&self, name: &str) -> Result<Option<&str>> {
        self.child(name)?.map(|child| Ok(&*child.only(&[])?.text)).transpose()
    }

    pub fn required(&self, name: &str) -> Result<&str> {
        self.optional(name)?.ok_or_else(|| self.lacks(name))
    }

    pub fn number<T: FromStr>(&self, name: &str) -> Result<Option<T>> {
        let invalid = |_| malformed(format_args!("{name} must be a whole number within range"));
        self.optional(name)?.map(|text| text.trim().parse().map_err(invalid)).transpose()
    }

    pub fn flag(&self, name: &str) -> Result<Option<bool>> {
        let invalid = |_| malformed(format_args!("{name} must be true or false"));
        self.optional(name)?.map(|text| text.trim().to_ascii_lowercase().parse().map_err(invalid)).transpose()
    }

    /// The texts of a child that may be repeated, without the space around them.
    pub fn words(&self, name: &str) -> Vec<String> {
        self.all(name).map(|child| child.text.trim().into()).collect()
    }

    fn lacks(&self, name: &str) -> S3Error {
        malformed(format_args!("{} lacks {name}", self.name))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::http::Xml;

    #[test]
    fn documents_are_read_however_they_were_saved() {
        for document in [
            "<A><Key> a&amp;b </Key></A>",
            "\u{feff}<?xml version=\"1.0\"?>\r\n<A xmlns=\"x\">\r\n  <Key> a&#38;b </Key>\r\n</A>\r\n",
            "<s3:A xmlns:s3=\"x\"><!-- note --><s3:Key> <![CDATA[a&b]]> </s3:Key></s3:A>",
        ] {
            assert_eq!(Element::parse(document.as_bytes(), "A").unwrap().required("Key").unwrap(), " a&b ");
        }
    }

    #[test]
    fn broken_and_oversized_documents_are_refused() {
        let deep = "<A>".repeat(100) + &"</A>".repeat(100);
        let wide = format!("<A>{}</A>", "<B/>".repeat(MAX_ELEMENTS));
        let entity = "<!DOCTYPE A [<!ENTITY e \"x\">]><A>&e;</A>";
        for document in ["", "<A>", "<A><A/>", "<B/>", "<A/><A/>", "<A></B>", "<A>&e;</A>", entity, &deep, &wide] {
            assert_eq!(Element::parse(document.as_bytes(), "A").unwrap_err().code, Code::MalformedXML);
        }
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn written_text_reads_back(text in "([^\\x00]|[&<>\"\r\n\t ])*") {
            let mut xml = Xml::new("A");
            xml.text("Key", &text);
            let element = Element::parse(&xml.finish(), "A").unwrap();
            prop_assert_eq!(element.required("Key").unwrap(), text);
        }

        #[test]
        fn odd_input_is_read_or_refused(text in "(<A>|</A>|<A/>|<!\\[CDATA\\[|\\]\\]>|<!--|<\\?|&#|[<>&;x0:é ]){0,12}") {
            match Element::parse(text.as_bytes(), "A") {
                Ok(element) => prop_assert_eq!(element.name, "A"),
                Err(error) => prop_assert_eq!(error.code, Code::MalformedXML),
            }
        }
    }
}
