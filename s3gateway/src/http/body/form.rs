//! A `multipart/form-data` body, decoded without I/O: some short fields, and then a file of any size.

use bytes::{Buf, Bytes, BytesMut};
use memchr::memmem::{self, Finder};
use o3_access::syntax::{Code, Result, S3Error};
use o3_proto::limits::MAX_KEY_BYTES;

/// For all that comes before the file's bytes.
const MAX_FIELD_BYTES: usize = 32 << 10;
const MAX_FIELDS: usize = 100;
/// As RFC 2046 has it.
const MAX_BOUNDARY_BYTES: usize = 70;
const END_OF_HEADERS: &[u8] = b"\r\n\r\n";

/// The fields before the file, with their names in lower case and `${filename}` filled in.
#[derive(Debug, Default, PartialEq)]
pub struct Fields(Vec<(String, String)>);

impl Fields {
    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().map(|(name, value)| (&**name, &**value))
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        self.iter().find_map(|(given, value)| (given == name).then_some(value))
    }

    fn add(&mut self, name: String, value: &[u8]) -> Result<()> {
        if self.0.len() == MAX_FIELDS {
            return Err(too_many_fields());
        }
        if self.get(&name).is_some() {
            return Err(Code::InvalidArgument.because(format!("The form has the field {name:?} twice.")));
        }
        self.0.push((name, str::from_utf8(value).map_err(|_| malformed("a field is not UTF-8"))?.into()));
        Ok(())
    }

    /// Old browsers send a file's whole path.
    fn with_filename(mut self, path: &str) -> Result<Self> {
        let name = path.rsplit(['/', '\\']).next().unwrap_or_default();
        if name.len() > MAX_KEY_BYTES {
            return Err(malformed("the file's name is too long"));
        }
        self.0.iter_mut().for_each(|(_, value)| *value = value.replace("${filename}", name));
        Ok(self)
    }
}

pub struct FormDecoder {
    delimiter: Finder<'static>,
    state: State,
    buffer: BytesMut,
    /// How much of the buffer is known not to hold the start of what is being looked for.
    searched: usize,
    fields: Fields,
    field_bytes: usize,
}

enum State {
    /// In the value of this field, or before the first.
    Value(Option<String>),
    Headers,
    File,
    /// What follows the file is ignored, as on AWS.
    Done,
}

impl FormDecoder {
    pub fn new(content_type: &str) -> Result<Self> {
        let (kind, parameters) = content_type.split_once(';').unwrap_or((content_type, ""));
        if !kind.trim().eq_ignore_ascii_case("multipart/form-data") {
            return Err(Code::RequestIsNotMultiPartContent.because("A POST to a bucket must be multipart/form-data."));
        }
        let boundary = parameter(parameters, "boundary").filter(|text| (1..=MAX_BOUNDARY_BYTES).contains(&text.len()));
        let delimiter = format!("\r\n--{}", boundary.ok_or_else(|| malformed("its type names no boundary"))?);
        Ok(Self {
            delimiter: Finder::new(&delimiter).into_owned(),
            state: State::Value(None),
            // The first delimiter needs no line before it.
            buffer: BytesMut::from("\r\n"),
            searched: 0,
            fields: Fields::default(),
            field_bytes: 0,
        })
    }

    pub fn push(&mut self, input: &[u8]) {
        if !matches!(self.state, State::Done) {
            self.buffer.extend_from_slice(input);
        }
    }

    /// The fields, once the file has begun. None asks for more input.
    pub fn fields(&mut self) -> Result<Option<Fields>> {
        loop {
            let in_headers = matches!(self.state, State::Headers);
            if in_headers && self.buffer.starts_with(b"--") {
                return Err(Code::IncorrectNumberOfFilesInPostRequest.because("The form needs a field named file."));
            }
            let end = if in_headers { END_OF_HEADERS } else { self.delimiter.needle() };
            let found = memmem::find(&self.buffer[self.searched..], end).map(|at| self.searched + at);
            if self.field_bytes + found.map_or(self.buffer.len(), |at| at + end.len()) > MAX_FIELD_BYTES {
                return Err(too_many_fields());
            }
            let Some(length) = found else {
                self.searched = self.buffer.len().saturating_sub(end.len());
                return Ok(None);
            };
            let text = self.buffer.split_to(length);
            self.buffer.advance(end.len());
            (self.searched, self.field_bytes) = (0, self.field_bytes + length + end.len());
            match std::mem::replace(&mut self.state, State::Headers) {
                State::Value(Some(name)) => self.fields.add(name, &text)?,
                State::Value(None) => {}
                _ => match disposition(&String::from_utf8_lossy(&text))? {
                    (name, filename) if name == "file" => {
                        self.state = State::File;
                        return std::mem::take(&mut self.fields).with_filename(filename).map(Some);
                    }
                    (name, _) => self.state = State::Value(Some(name)),
                },
            }
        }
    }

    /// The next of the file's bytes. None asks for more input.
    pub fn file(&mut self) -> Option<Bytes> {
        let length = match self.delimiter.find(&self.buffer) {
            Some(at) => {
                self.state = State::Done;
                self.buffer.truncate(at);
                at
            }
            // The end may be the start of a delimiter.
            None => self.buffer.len().saturating_sub(self.delimiter.needle().len()),
        };
        (length > 0).then(|| self.buffer.split_to(length).freeze())
    }

    pub fn finish(&self) -> Result<()> {
        if matches!(self.state, State::Done) { Ok(()) } else { Err(cut_short()) }
    }

    /// Decodes a body that arrives in pieces of the given size.
    pub fn decode_all(mut self, body: &[u8], piece_bytes: usize) -> Result<(Fields, Vec<u8>)> {
        let (mut fields, mut file) = (None, Vec::new());
        for piece in body.chunks(piece_bytes) {
            self.push(piece);
            if fields.is_none() {
                fields = self.fields()?;
            }
            if fields.is_some() {
                file.extend(self.file().unwrap_or_default());
            }
        }
        self.finish().map(|()| (fields.unwrap_or_default(), file))
    }
}

/// A part's name, in lower case, and the name of its file.
fn disposition(headers: &str) -> Result<(String, &str)> {
    let mut lines = headers.split("\r\n").filter_map(|line| line.split_once(':'));
    let value = lines.find(|(name, _)| name.trim().eq_ignore_ascii_case("content-disposition"));
    let parameters = value.and_then(|(_, value)| value.split_once(';')).map_or("", |(_, parameters)| parameters);
    let name = parameter(parameters, "name").ok_or_else(|| malformed("a part has no name"))?;
    Ok((name.to_ascii_lowercase(), parameter(parameters, "filename").unwrap_or_default()))
}

/// Finds a value in `a=1; b="x;y"`. Browsers send a quote in a value as `%22`, and a backslash as it is.
fn parameter<'a>(mut rest: &'a str, wanted: &str) -> Option<&'a str> {
    loop {
        let (name, text) = rest.split_once('=')?;
        let (value, after) = match text.trim_start().strip_prefix('"') {
            Some(quoted) => quoted.split_once('"')?,
            None => text.split_once(';').map_or((text.trim(), ""), |(value, after)| (value.trim(), after)),
        };
        if name.rsplit(';').next()?.trim().eq_ignore_ascii_case(wanted) {
            return Some(value);
        }
        rest = after;
    }
}

pub fn cut_short() -> S3Error {
    malformed("it ends before its file does")
}

fn malformed(cause: &str) -> S3Error {
    Code::MalformedPOSTRequest.because(format!("The body is not valid multipart/form-data: {cause}."))
}

fn too_many_fields() -> S3Error {
    let message = format!("A form may have {MAX_FIELDS} fields, and {MAX_FIELD_BYTES} bytes, before its file.");
    Code::MaxPostPreDataLengthExceededError.because(message)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn decode(body: &str, piece_bytes: usize) -> Result<(Fields, Vec<u8>), Code> {
        let decoder = FormDecoder::new("multipart/form-data; charset=utf-8; boundary=\"xx\"").unwrap();
        decoder.decode_all(body.as_bytes(), piece_bytes).map_err(|error| error.code)
    }

    fn part(parameters: &str, value: &str) -> String {
        format!("--xx\r\nContent-Disposition: form-data; {parameters}\r\nContent-Type: a/b\r\n\r\n{value}\r\n")
    }

    #[test]
    fn broken_and_oversized_forms_are_refused() {
        let (key, file) = (part("name=key", "k"), part("name=file", "bytes"));
        for (body, code) in [
            (format!("{key}{file}"), Code::MalformedPOSTRequest),
            (format!("{key}--xx--"), Code::IncorrectNumberOfFilesInPostRequest),
            (format!("{key}{key}{file}--xx--"), Code::InvalidArgument),
            (part("filename=name", "") + &file + "--xx--", Code::MalformedPOSTRequest),
            (part("name=a", &"a".repeat(MAX_FIELD_BYTES)) + &file + "--xx--", Code::MaxPostPreDataLengthExceededError),
        ] {
            assert_eq!(decode(&body, 7), Err(code), "{body:.200}");
        }
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn a_form_decodes_however_it_arrives(file in "(\r\n|\r\n--x |--xx|-|é| ){0,20}", piece in 1..99usize) {
            prop_assume!(!file.contains("\r\n--xx"));
            let body = part("name=\"Key\"", "a/${filename}")
                + &part(r#"filename="C:\d\x;name=y"; name="file""#, &file)
                + &part("name=late", "ignored");
            let fields = Fields(vec![("key".into(), "a/x;name=y".into())]);
            prop_assert_eq!(decode(&body, piece), Ok((fields, file.into_bytes())));
        }

        #[test]
        fn odd_input_has_one_outcome(
            body in "(--xx|\r\n|\r\n\r\n|content-disposition:;name=(file|a)|[-\"=;é]){0,24}",
            piece in 1..9usize,
        ) {
            prop_assert_eq!(decode(&body, piece), decode(&body, 1000));
        }
    }
}
