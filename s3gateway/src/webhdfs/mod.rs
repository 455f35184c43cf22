//! The filesystem face.

use http::request::Parts;

use crate::body::Wire;
use crate::error::Code;
use crate::reply::Reply;
use crate::service::Exchange;

pub async fn answer(exchange: &Exchange<'_>, head: &Parts, _: &mut Wire<'_>) -> Reply {
    exchange.error_reply(head, Code::NotImplemented.because("WebHDFS is not implemented."))
}
