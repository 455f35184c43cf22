//! Calls of the admin API. They cannot safely be repeated, so only a node that takes no connection is passed over.

use std::time::Duration;

use bytes::Bytes;
use futures::{Stream, TryStreamExt};
use http::header::CONTENT_TYPE;
use http::{HeaderMap, HeaderValue, Method};
use http_body_util::BodyExt;
use hyper::body::Incoming;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::client::{Message, collect, no_reply};
use crate::error::parse_json;
use crate::{Client, Endpoint, Error, Result};

/// A server may have to copy its whole namespace before such a reply begins.
const STREAM_TIMEOUT: Duration = Duration::from_hours(24);

impl Client {
    /// Posts JSON to a percent-encoded path, and reads JSON back. Gives up on a server that is silent for `limit`.
    pub async fn post_json<R: DeserializeOwned>(
        &self,
        path: &str,
        body: &impl Serialize,
        limit: Duration,
    ) -> Result<R> {
        let (from, reply) = self.call(Method::POST, path, to_json(body)?, limit).await?;
        parse_json(&collect(from, reply, limit).await?)
    }

    /// As [`post_json`](Self::post_json), for a request with any method and no body.
    pub async fn request_json<R: DeserializeOwned>(&self, method: Method, path: &str, limit: Duration) -> Result<R> {
        let (from, reply) = self.call(method, path, Bytes::new(), limit).await?;
        parse_json(&collect(from, reply, limit).await?)
    }

    /// Posts to a percent-encoded path, and streams the reply.
    pub async fn post_for_stream(&self, path: &str) -> Result<impl Stream<Item = Result<Bytes>> + use<'_>> {
        let (from, reply) = self.call(Method::POST, path, to_json(&())?, STREAM_TIMEOUT).await?;
        Ok(reply.into_data_stream().map_err(|error| no_reply(from, &error)))
    }

    async fn call(&self, method: Method, path: &str, body: Bytes, limit: Duration) -> Result<(&Endpoint, Incoming)> {
        let headers = HeaderMap::from_iter([(CONTENT_TYPE, HeaderValue::from_static("application/json"))]);
        let message = Message { headers, body, ..Message::new(method, path.into()) };
        let mut node = 0;
        loop {
            match self.send(&self.endpoints[node], &message, limit).await {
                Err(Error::Unreachable { .. }) if node + 1 < self.endpoints.len() => node += 1,
                reply => return Ok((&self.endpoints[node], reply?.into_body())),
            }
        }
    }
}

fn to_json(body: &impl Serialize) -> Result<Bytes> {
    Ok(serde_json::to_vec(body).map_err(|cause| Error::Config(cause.to_string()))?.into())
}
