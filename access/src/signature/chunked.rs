//! The `aws-chunked` framing, decoded without I/O and without gathering a chunk, which may be of any size.

use bytes::{Buf, Bytes};

use super::signing::ChunkVerifier;
use crate::syntax::{Code, Result, S3Error};

const MAX_LINE_BYTES: usize = 256;
/// A checksum, a signature, and the blank lines that clients put around them.
const MAX_TRAILER_LINES: u8 = 8;

/// A trailing header's name, in lower case, and its value.
type Trailer = (String, String);

pub struct ChunkDecoder {
    state: State,
    line: Vec<u8>,
    verifier: Option<Box<ChunkVerifier>>,
    /// Of the chunk being read, and at the end of the trailer.
    signature: String,
    has_trailer: bool,
    trailer: Option<Trailer>,
}

#[derive(Clone, Copy)]
enum State {
    Size,
    Data { remaining: u64 },
    EndOfData,
    Trailer { lines: u8 },
}

impl ChunkDecoder {
    pub fn new(verifier: Option<Box<ChunkVerifier>>, has_trailer: bool) -> Self {
        Self { state: State::Size, line: Vec::new(), verifier, signature: String::new(), has_trailer, trailer: None }
    }

    /// Takes the next of the body's own bytes from the input. None means that the input is used up.
    pub fn decode(&mut self, input: &mut Bytes) -> Result<Option<Bytes>> {
        while !input.is_empty() {
            if let State::Data { remaining } = self.state {
                let bytes = input.split_to(remaining.min(input.len() as u64) as usize);
                if let Some(verifier) = &mut self.verifier {
                    verifier.update(&bytes);
                }
                let remaining = remaining - bytes.len() as u64;
                self.state = if remaining == 0 { State::EndOfData } else { State::Data { remaining } };
                return Ok(Some(bytes));
            }
            let end = input.iter().position(|&byte| byte == b'\n');
            let taken = end.map_or(input.len(), |end| end + 1);
            if self.line.len() + taken > MAX_LINE_BYTES {
                return Err(misframed("a line is too long"));
            }
            self.line.extend_from_slice(&input[..taken]);
            input.advance(taken);
            if end.is_some() {
                self.end_line()?;
            }
        }
        Ok(None)
    }

    pub fn finish(mut self) -> Result<Option<Trailer>> {
        if !matches!(self.state, State::Trailer { .. }) {
            return Err(incomplete());
        }
        self.end_line()?;
        if let Some(verifier) = self.verifier.as_mut().filter(|_| self.has_trailer) {
            if let Some((name, value)) = &self.trailer {
                verifier.update(format!("{name}:{value}\n").as_bytes());
            }
            verifier.end_trailer(&self.signature)?;
        }
        Ok(self.trailer)
    }

    /// Decodes a body that arrives in pieces of the given size.
    pub fn decode_all(mut self, body: &[u8], piece_bytes: usize) -> Result<(Vec<u8>, Option<Trailer>), Code> {
        let mut decoded = Vec::new();
        for mut input in body.chunks(piece_bytes).map(Bytes::copy_from_slice) {
            while let Some(bytes) = self.decode(&mut input).map_err(|error| error.code)? {
                decoded.extend_from_slice(&bytes);
            }
        }
        Ok((decoded, self.finish().map_err(|error| error.code)?))
    }

    fn end_line(&mut self) -> Result<()> {
        let mut line = std::mem::take(&mut self.line);
        let text = str::from_utf8(&line).map_err(|_| misframed("a line is not text"))?.trim_ascii();
        self.state = match self.state {
            State::Size => self.start_chunk(text)?,
            State::Trailer { lines } if lines < MAX_TRAILER_LINES => {
                self.read_trailer(text)?;
                State::Trailer { lines: lines + 1 }
            }
            State::Trailer { .. } => return Err(misframed("it goes on after its last chunk")),
            _ if line == b"\r\n" => {
                self.end_chunk()?;
                State::Size
            }
            _ => return Err(misframed("a chunk is not of the size that it declares")),
        };
        line.clear();
        self.line = line;
        Ok(())
    }

    fn start_chunk(&mut self, line: &str) -> Result<State> {
        let (size, extension) = line.split_once(';').unwrap_or((line, ""));
        self.signature.push_str(extension.strip_prefix("chunk-signature=").unwrap_or_default());
        match u64::from_str_radix(size, 16).map_err(|_| misframed("a chunk's size is not a hexadecimal number"))? {
            0 => self.end_chunk().map(|()| State::Trailer { lines: 0 }),
            remaining => Ok(State::Data { remaining }),
        }
    }

    fn end_chunk(&mut self) -> Result<()> {
        if let Some(verifier) = &mut self.verifier {
            verifier.end_chunk(&self.signature)?;
        }
        self.signature.clear();
        Ok(())
    }

    fn read_trailer(&mut self, line: &str) -> Result<()> {
        match line.split_once(':').map(|(name, value)| (name.to_ascii_lowercase(), value.trim_ascii().to_owned())) {
            None if line.is_empty() => {}
            Some((name, value)) if name == "x-amz-trailer-signature" => self.signature = value,
            Some(trailer) if self.has_trailer && self.trailer.is_none() => self.trailer = Some(trailer),
            _ => return Err(Code::MalformedTrailerError.because("The body has a trailer that was not declared.")),
        }
        Ok(())
    }
}

fn misframed(cause: &str) -> S3Error {
    Code::IncompleteBody.because(format!("The body is not valid aws-chunked data: {cause}."))
}

pub fn incomplete() -> S3Error {
    Code::IncompleteBody.because("The body does not have the number of bytes that the request declared.")
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;

    use super::*;

    fn decode(body: &[u8], piece_bytes: usize) -> Result<(Vec<u8>, Option<Trailer>), Code> {
        ChunkDecoder::new(None, true).decode_all(body, piece_bytes)
    }

    #[test]
    fn bad_framing_is_refused() {
        let (long, endless) = ("0".repeat(1000), format!("0\r\n{}", "\r\n".repeat(100)));
        for body in ["", "3\r\nab", "3\r\nabc\r\n", "2\r\nabc\r\n0\r\n", "4\r\nabc\r\n0\r\n", "x\r\n", &long, &endless]
        {
            assert_eq!(decode(body.as_bytes(), 7), Err(Code::IncompleteBody), "{body:?}");
        }
        assert_eq!(decode(b"0\r\na:1\r\nb:2\r\n\r\n", 7), Err(Code::MalformedTrailerError));
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn chunks_decode_however_they_arrive(chunks in vec(vec(any::<u8>(), 1..400), 0..5), piece in 1..500usize) {
            let mut body = Vec::new();
            for chunk in &chunks {
                body.extend([format!("{:x}\r\n", chunk.len()).as_bytes(), chunk, b"\r\n"].concat());
            }
            body.extend(b"0\r\nX-Amz-Checksum-Crc32: abc=\r\n\r\n");
            let trailer = ("x-amz-checksum-crc32".into(), "abc=".into());
            prop_assert_eq!(decode(&body, piece), Ok((chunks.concat(), Some(trailer))));
        }

        #[test]
        fn odd_input_has_one_outcome(body in "([0-3]\r\n|\r\n|f{16}|[0-9a-f;:é\n-]){0,16}", piece in 1..9usize) {
            prop_assert_eq!(decode(body.as_bytes(), piece), decode(body.as_bytes(), 1000));
        }
    }
}
