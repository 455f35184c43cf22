//! The web console, on a port of its own.

use http::request::Parts;

use crate::body::Wire;
use crate::error::Code;
use crate::reply::Reply;
use crate::service::Exchange;

pub async fn answer(exchange: &Exchange<'_>, head: &mut Parts, _: &mut Wire<'_>) -> Reply {
    let port = exchange.gateway.s3_port;
    exchange.error_reply(head, Code::NotImplemented.because(format!("S3 is served on port {port}.")))
}
