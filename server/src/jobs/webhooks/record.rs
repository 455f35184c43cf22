//! An event in the JSON that S3 sends.

use jiff::Timestamp;
use o3_proto::{Event, version_text};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

/// S3 encodes a key as a form's field, but leaves its slashes.
const ESCAPED: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'/').remove(b'-').remove(b'_').remove(b'.').remove(b'*').remove(b' ');

pub fn message(event: &Event, region: &str) -> Value {
    let mut object = json!({
        "key": utf8_percent_encode(&event.key, ESCAPED).to_string().replace(' ', "+"),
        "sequencer": format!("{:016X}", event.sequence),
    });
    if !event.etag.is_empty() {
        (object["size"], object["eTag"]) = (event.size.into(), event.etag.as_str().into());
    }
    if let Some(version) = event.version {
        object["versionId"] = version_text(version).into();
    }
    let time = Timestamp::from_millisecond(event.time_ms as i64).unwrap_or_default();
    json!({"Records": [{
        "eventVersion": "2.1",
        "eventSource": "aws:s3",
        "awsRegion": region,
        "eventTime": format!("{time:.3}"),
        "eventName": event.name,
        // The namespace does not know the request. Typed readers need these fields to be there.
        "userIdentity": {"principalId": ""},
        "requestParameters": {"sourceIPAddress": "0.0.0.0"},
        "responseElements": {"x-amz-request-id": "", "x-amz-id-2": ""},
        "s3": {
            "s3SchemaVersion": "1.0",
            "configurationId": event.rule,
            "bucket": {
                "name": event.bucket,
                "volume": event.volume,
                "ownerIdentity": {"principalId": event.bucket_owner},
                "arn": format!("arn:aws:s3:::{}", event.bucket),
            },
            "object": object,
        },
    }]})
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_is_form_encoded_and_a_removal_has_no_size() {
        let event = Event { key: "a b/c+d=é\"".into(), sequence: 255, time_ms: 1000, ..Event::default() };
        let record = &message(&event, "here")["Records"][0];
        assert_eq!(record["eventTime"], "1970-01-01T00:00:01.000Z");
        assert_eq!(record["s3"]["object"], json!({"key": "a+b/c%2Bd%3D%C3%A9%22", "sequencer": "00000000000000FF"}));
    }
}
