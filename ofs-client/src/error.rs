//! What can go wrong with a request.

use http::StatusCode;
use serde::Deserialize;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// Nothing was sent.
    #[error("{0}")]
    Config(String),
    /// A change may or may not have taken effect.
    #[error("no reply from {endpoint}: {cause}")]
    NoReply { endpoint: String, cause: String },
    /// The server answered with an error.
    #[error("{message} ({code})")]
    Refused { status: StatusCode, code: String, message: String },
    #[error("the reply is not one of Ozonide's: {0}")]
    BadReply(String),
}

/// The admin API sends it as JSON, and S3 as XML.
#[derive(Deserialize)]
struct ErrorBody {
    #[serde(alias = "Code")]
    code: String,
    #[serde(alias = "Message", default)]
    message: String,
}

impl Error {
    /// Whether the same request may succeed later.
    pub fn is_transient(&self) -> bool {
        matches!(self, Self::NoReply { .. } | Self::Refused { status: StatusCode::SERVICE_UNAVAILABLE, .. })
    }

    /// The error that a reply with this status and body stands for.
    pub fn refused(status: StatusCode, body: &[u8]) -> Self {
        let parsed = serde_json::from_slice(body).or_else(|_| quick_xml::de::from_reader(body));
        let ErrorBody { code, message } = parsed.unwrap_or_else(|_| ErrorBody {
            code: status.to_string(),
            message: "the server gave an unexpected status and no reason".into(),
        });
        Self::Refused { status, code, message }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_refusal_is_read_from_json_or_xml() {
        let shown = |body: &str| Error::refused(StatusCode::FORBIDDEN, body.as_bytes()).to_string();
        assert_eq!(shown(r#"{"code":"No","message":"a & b"}"#), "a & b (No)");
        let xml = "<?xml version=\"1.0\"?><Error><Code>No</Code><Message>a &amp; b</Message><Key>k</Key></Error>";
        assert_eq!(shown(xml), "a & b (No)");
        assert!(shown("<html>a proxy</html>").ends_with("(403 Forbidden)"));
    }
}
