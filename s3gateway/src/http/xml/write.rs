//! Writes a reply straight into one buffer, because a listing is thousands of elements.

use bytes::Bytes;
use o3_access::syntax::{push_hex, push_iso_date};

pub struct Xml {
    pub(in crate::http) out: Vec<u8>,
    root: &'static str,
}

impl Xml {
    pub fn new(root: &'static str) -> Self {
        Self::start(root, r#" xmlns="http://s3.amazonaws.com/doc/2006-03-01/""#)
    }

    pub fn of_sts(root: &'static str) -> Self {
        Self::start(root, r#" xmlns="https://sts.amazonaws.com/doc/2011-06-15/""#)
    }

    pub fn without_namespace(root: &'static str) -> Self {
        Self::start(root, "")
    }

    fn start(root: &'static str, attributes: &str) -> Self {
        let mut xml = Self { out: Vec::with_capacity(512), root };
        xml.markup("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<").markup(root).markup(attributes).markup(">");
        xml
    }

    /// Ends the root element, and takes the document.
    pub fn finish(&mut self) -> Bytes {
        self.close(self.root);
        std::mem::take(&mut self.out).into()
    }

    pub fn reserve(&mut self, bytes: usize) {
        self.out.reserve(bytes);
    }

    /// Appends the server's own text as it is.
    #[inline]
    pub fn markup(&mut self, markup: &str) -> &mut Self {
        self.out.extend_from_slice(markup.as_bytes());
        self
    }

    #[inline]
    pub fn open(&mut self, name: &str) -> &mut Self {
        self.markup("<").markup(name).markup(">")
    }

    #[inline]
    pub fn close(&mut self, name: &str) -> &mut Self {
        self.markup("</").markup(name).markup(">")
    }

    /// An element of the server's own text, which needs no escapes.
    #[inline]
    pub fn plain(&mut self, name: &str, text: &str) -> &mut Self {
        self.open(name).markup(text).close(name)
    }

    #[inline]
    pub fn text(&mut self, name: &str, text: &str) -> &mut Self {
        self.open(name).escaped(text).close(name)
    }

    #[inline]
    pub fn escaped(&mut self, text: &str) -> &mut Self {
        // With no early exit, this check of the usual case takes many bytes a step.
        let has_special = text.as_bytes().iter().fold(false, |found, byte| found | is_special(byte));
        if has_special { self.with_references(text) } else { self.markup(text) }
    }

    /// Control characters become references, as on AWS: a parser would turn a bare CR into LF.
    fn with_references(&mut self, text: &str) -> &mut Self {
        let mut rest = text.as_bytes();
        while let Some(at) = rest.iter().position(is_special) {
            self.out.extend_from_slice(&rest[..at]);
            match rest[at] {
                b'&' => self.markup("&amp;"),
                b'<' => self.markup("&lt;"),
                b'>' => self.markup("&gt;"),
                b'"' => self.markup("&quot;"),
                b'\n' => self.markup("\n"),
                control => {
                    self.markup("&#x");
                    push_hex(&mut self.out, &[control]);
                    self.markup(";")
                }
            };
            rest = &rest[at + 1..];
        }
        self.out.extend_from_slice(rest);
        self
    }

    #[inline]
    pub fn number(&mut self, name: &str, number: impl itoa::Integer) -> &mut Self {
        self.plain(name, itoa::Buffer::new().format(number))
    }

    /// An element for each item of a list, or for what an option holds.
    pub fn each(&mut self, name: &str, items: impl IntoIterator<Item = impl ToString>) -> &mut Self {
        items.into_iter().fold(self, |xml, item| xml.text(name, &item.to_string()))
    }

    pub fn flag(&mut self, name: &str, flag: bool) -> &mut Self {
        self.plain(name, if flag { "true" } else { "false" })
    }

    #[inline]
    pub fn date(&mut self, name: &str, ms: u64) -> &mut Self {
        self.open(name);
        push_iso_date(&mut self.out, ms);
        self.close(name)
    }

    /// A user's name is its id and its display name.
    pub fn user(&mut self, name: &str, user: &str) -> &mut Self {
        self.open(name).text("ID", user).text("DisplayName", user).close(name)
    }
}

fn is_special(&byte: &u8) -> bool {
    (byte < b' ') | (byte == b'&') | (byte == b'<') | (byte == b'>') | (byte == b'"')
}
