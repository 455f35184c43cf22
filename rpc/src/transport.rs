//! The two ends of a call, whatever carries it.

use std::sync::Arc;

use bytes::Bytes;
use futures::future::BoxFuture;
use futures::stream::BoxStream;
use futures::{Stream, StreamExt};
use o3_proto::{Append, Appended, Call, CheckpointChunk, Result, Route, VoteRecord, call};

pub trait Transport: Send + Sync {
    /// Returns at once. A link connects when it is used, and again after it breaks.
    fn link(&self, address: &str, route: Route) -> Result<Box<dyn Link>>;
}

/// The calling end, to one node or disk.
pub trait Link: Send + Sync {
    /// A link to another disk of the same node, over the same connections.
    fn rerouted(&self, route: Route) -> Box<dyn Link>;
    fn exchange(&self, call: Call) -> BoxFuture<'_, Result<Bytes>>;
    fn replicate(&self, appends: Requests<Append>) -> BoxFuture<'_, Result<Replies<Appended>>>;
    fn install(&self, chunks: Requests<CheckpointChunk>) -> BoxFuture<'_, Result<VoteRecord>>;
    fn export(&self) -> BoxFuture<'_, Result<Replies<CheckpointChunk>>>;
}

pub type Requests<T> = BoxStream<'static, T>;
pub type Replies<T> = BoxStream<'static, Result<T>>;

/// The answering end. A call is `to` the node, or to one of its disks.
pub trait Service: Send + Sync + 'static {
    /// Returns the call's reply, encoded.
    fn exchange(self: Arc<Self>, from: u64, to: u64, call: call::Kind) -> BoxFuture<'static, Result<Bytes>>;
    fn replicate(&self, to: u64, appends: Requests<Append>) -> Result<Replies<Appended>>;
    fn install(self: Arc<Self>, to: u64, chunks: Requests<CheckpointChunk>) -> BoxFuture<'static, Result<VoteRecord>>;
    fn export(self: Arc<Self>, to: u64) -> BoxFuture<'static, Result<Replies<CheckpointChunk>>>;
}

/// A stream that breaks simply ends. Its messages say whether it was whole.
pub fn until_failure<T, E>(messages: impl Stream<Item = Result<T, E>>) -> impl Stream<Item = T> {
    messages.scan((), |(), message| std::future::ready(message.ok()))
}
