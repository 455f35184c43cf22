//! Errors as replies: in S3's XML, or in the JSON of the admin API.

use http::StatusCode;
use o3_access::syntax::S3Error;
use o3_admin_api::Failure;

use super::reply::Reply;
use super::xml::Xml;

impl Reply {
    pub fn s3_error(error: S3Error, resource: &str, request_id: &str) -> Self {
        let mut xml = Xml::without_namespace("Error");
        xml.text("Code", error.code.name()).text("Message", &error.message);
        for (element, text) in &error.elements {
            xml.text(element, text);
        }
        xml.text("Resource", resource).text("RequestId", request_id);
        let mut reply = Self::new(error.code.status()).with_xml(xml);
        for (name, value) in error.headers {
            reply.set(name, value);
        }
        reply.with_cause(error.code.name(), error.message)
    }

    pub fn json_error(status: StatusCode, code: &'static str, message: String) -> Self {
        let failure = Failure { code: code.into(), message };
        Self::json(&failure).with_status(status).with_cause(code, failure.message.into())
    }
}
