//! The address book, and calls to the nodes and disks in it.

use std::collections::HashMap;
use std::sync::{Arc, OnceLock, Weak};
use std::time::Duration;

use futures::channel::mpsc::UnboundedReceiver;
use futures::stream::BoxStream;
use futures::{Stream, StreamExt, TryStreamExt};
use parking_lot::{Mutex, RwLock};
use prost::Message;
use tokio::sync::watch;
use tonic::metadata::{BinaryMetadataValue, MetadataValue};
use tonic::transport::{Channel, Endpoint};

use super::line::Line;
use super::*;
use crate::peer_client::PeerClient;
use crate::{Call, Contact, Done, NumberedCall, NumberedOutcome, Route, Rpc};

/// Who this node is.
#[derive(Clone, Debug)]
pub struct Identity {
    pub cluster: u64,
    pub generation: u64,
    pub contact: Contact,
}

pub struct Peers {
    me: Identity,
    /// Absent on a standalone server, which calls only itself.
    credentials: Option<Credentials>,
    local: OnceLock<Weak<dyn Service>>,
    own_disks: RwLock<Vec<u64>>,
    /// By the id of a node or of a disk.
    book: RwLock<HashMap<u64, Arc<Link>>>,
    book_changed: watch::Sender<()>,
}

/// The connections to one node, which its disks share. Blocks have their own, so that a vote or a commit never queues behind them.
struct Link {
    contact: Contact,
    route: BinaryMetadataValue,
    control: Channel,
    bulk: Channel,
    line: Mutex<Option<Line>>,
}

impl Peers {
    pub fn new(me: Identity, credentials: Option<Credentials>) -> Arc<Self> {
        Arc::new(Self {
            me,
            credentials,
            local: OnceLock::new(),
            own_disks: RwLock::default(),
            book: RwLock::default(),
            book_changed: watch::Sender::new(()),
        })
    }

    pub fn identity(&self) -> &Identity {
        &self.me
    }

    pub fn me(&self) -> u64 {
        self.me.contact.node
    }

    /// Sets what answers the calls that this node makes to itself.
    pub fn attach(&self, service: Weak<dyn Service>) {
        self.local.get_or_init(|| service);
    }

    /// From now on, calls to this disk are this node's to answer.
    pub fn add_own_disk(&self, disk: u64) {
        if !self.is_local(disk) {
            self.own_disks.write().push(disk);
        }
    }

    /// Whether the id is this node's, or one of its disks'.
    pub fn is_local(&self, id: u64) -> bool {
        id == self.me() || self.own_disks.read().contains(&id)
    }

    pub fn own_contact(&self) -> Contact {
        Contact { disks: self.own_disks.read().clone(), ..self.me.contact.clone() }
    }

    /// Notes a node's disks, and its address unless a later one is known.
    pub fn learn(&self, contact: &Contact) {
        let is_own = contact.node == self.me();
        if contact.node == 0 || is_own || contact.address.is_empty() || news(&self.book.read(), contact).is_none() {
            return;
        }
        let mut book = self.book.write();
        let Some(Ok(link)) = news(&book, contact).map(|contact| self.connect(contact)) else { return };
        for &disk in &link.contact.disks {
            book.insert(disk, Arc::new(link.rerouted(self.route_to(disk))));
        }
        book.insert(contact.node, Arc::new(link));
        self.book_changed.send_replace(());
    }

    pub fn forget(&self, node: u64) {
        self.book.write().retain(|_, link| link.contact.node != node);
        self.book_changed.send_replace(());
    }

    /// The other nodes.
    pub fn contacts(&self) -> Vec<Contact> {
        let book = self.book.read();
        book.iter().filter(|(id, link)| **id == link.contact.node).map(|(_, link)| link.contact.clone()).collect()
    }

    pub fn watch_contacts(&self) -> watch::Receiver<()> {
        self.book_changed.subscribe()
    }

    pub async fn call<R: Rpc>(&self, to: u64, request: R) -> Result<R::Reply> {
        let call: Call = request.into();
        if !self.is_local(to) {
            let link = self.link(to)?;
            return Ok(R::Reply::decode(link.exchange(call).await?)?);
        }
        let kind = call.kind.expect("a call is made from its kind");
        Ok(R::Reply::decode(self.local()?.exchange(self.me(), to, kind).await?)?)
    }

    pub async fn call_within<R: Rpc>(&self, limit: Duration, to: u64, request: R) -> Result<R::Reply> {
        let late = |_| ErrorKind::Unavailable.because(format!("node or disk {to} gave no answer in {limit:?}"));
        tokio::time::timeout(limit, self.call(to, request)).await.map_err(late)?
    }

    /// Calls whichever node is at an address.
    pub async fn call_address<R: Rpc>(&self, address: &str, request: R) -> Result<R::Reply> {
        let link = self.connect(Contact { address: address.to_owned(), ..Contact::default() })?;
        Ok(R::Reply::decode(link.exchange(request.into()).await?)?)
    }

    pub async fn replicate(
        &self,
        disk: u64,
        appends: impl Stream<Item = Append> + Send + 'static,
    ) -> Result<BoxStream<'static, Result<Appended>>> {
        if self.is_local(disk) {
            return self.local()?.replicate(disk, appends.boxed());
        }
        let link = self.link(disk)?;
        let replies = client(&link.control).replicate(link.request(appends)).await?;
        Ok(replies.into_inner().err_into().boxed())
    }

    /// Sends chunks up to the first that fails. Without the last, the disk installs nothing.
    pub fn install(
        &self,
        disk: u64,
        chunks: BoxStream<'static, Result<CheckpointChunk>>,
    ) -> BoxFuture<'static, Result<Ballot>> {
        if self.is_local(disk) {
            let service = self.local();
            return Box::pin(async move { service?.install(disk, until_failure(chunks).boxed()).await });
        }
        Box::pin(install(self.link(disk), until_failure(chunks)))
    }

    pub async fn export(&self, disk: u64) -> Result<BoxStream<'static, Result<CheckpointChunk>>> {
        if self.is_local(disk) {
            return self.local()?.export(disk).await;
        }
        let link = self.link(disk)?;
        Ok(client(&link.bulk).export(link.request(Done {})).await?.into_inner().err_into().boxed())
    }

    fn local(&self) -> Result<Arc<dyn Service>> {
        self.local
            .get()
            .and_then(Weak::upgrade)
            .ok_or_else(|| ErrorKind::Unavailable.because("the node is not running"))
    }

    fn link(&self, to: u64) -> Result<Arc<Link>> {
        let link = self.book.read().get(&to).cloned();
        link.ok_or_else(|| ErrorKind::Unavailable.because(format!("the address of node or disk {to} is not known")))
    }

    fn connect(&self, contact: Contact) -> Result<Link> {
        let standalone = || ErrorKind::Unavailable.because("this server has no cluster port");
        let tls = self.credentials.as_ref().ok_or_else(standalone)?.client();
        let endpoint = Endpoint::from_shared(format!("https://{}", contact.address))
            .and_then(|endpoint| endpoint.tls_config(tls))
            .map_err(|error| ErrorKind::InvalidArgument.because(format!("the address {:?}: {error}", contact.address)))?
            .connect_timeout(PING_TIMEOUT)
            .http2_keep_alive_interval(PING_INTERVAL)
            .keep_alive_timeout(PING_TIMEOUT)
            .initial_stream_window_size(STREAM_WINDOW_BYTES)
            .initial_connection_window_size(CONNECTION_WINDOW_BYTES)
            .max_frame_size(FRAME_BYTES);
        Ok(Link {
            route: self.route_to(contact.node),
            contact,
            control: endpoint.connect_lazy(),
            bulk: endpoint.connect_lazy(),
            line: Mutex::default(),
        })
    }

    fn route_to(&self, to: u64) -> BinaryMetadataValue {
        let Identity { cluster, generation, .. } = self.me;
        let route = Route { cluster, generation, group: 0, to, from: Some(self.own_contact()) };
        MetadataValue::from_bytes(&route.encode_to_vec())
    }
}

/// What the book should say of a node, if `heard` adds anything. A node may leave out a disk that is missing.
fn news(book: &HashMap<u64, Arc<Link>>, heard: &Contact) -> Option<Contact> {
    let Some(known) = book.get(&heard.node).map(|link| &link.contact) else { return Some(heard.clone()) };
    let mut new_disks = heard.disks.iter().filter(|disk| !known.disks.contains(disk)).peekable();
    let latest = if heard.incarnation > known.incarnation { heard } else { new_disks.peek().and(Some(known))? };
    Some(Contact { disks: known.disks.iter().chain(new_disks).copied().collect(), ..latest.clone() })
}

impl Link {
    fn rerouted(&self, route: BinaryMetadataValue) -> Self {
        let (contact, control, bulk) = (self.contact.clone(), self.control.clone(), self.bulk.clone());
        Self { contact, route, control, bulk, line: Mutex::default() }
    }

    fn request<T>(&self, message: T) -> tonic::Request<T> {
        let mut request = tonic::Request::new(message);
        request.metadata_mut().insert_bin(ROUTE_HEADER, self.route.clone());
        request
    }

    async fn exchange(&self, call: Call) -> Result<Bytes> {
        use call::Kind::*;
        let outcome = match call.kind {
            Some(Proposal(_) | GetReadPoint(_) | GetVote(_)) => self.call_on_line(call).await,
            Some(WriteBlock(_) | ReadBlock(_)) => Box::pin(self.call_alone(&self.bulk, call)).await,
            _ => Box::pin(self.call_alone(&self.control, call)).await,
        };
        outcome.map_err(|unreached| unreached.context(format_args!("calling {}", self.contact.address)))?
    }

    async fn call_alone(&self, channel: &Channel, call: Call) -> Result<Result<Bytes>> {
        Ok(client(channel).exchange(self.request(call)).await?.into_inner().into_result())
    }

    fn call_on_line(&self, call: Call) -> impl Future<Output = Result<Result<Bytes>>> + use<> {
        let mut line = self.line.lock();
        line.take_if(|line| line.is_broken());
        line.get_or_insert_with(|| Line::open(|calls| converse(client(&self.control), self.request(calls)))).call(call)
    }
}

async fn converse(
    mut client: PeerClient<Channel>,
    calls: tonic::Request<UnboundedReceiver<NumberedCall>>,
) -> Result<BoxStream<'static, Result<NumberedOutcome>>> {
    Ok(client.converse(calls).await?.into_inner().err_into().boxed())
}

async fn install(
    link: Result<Arc<Link>>,
    chunks: impl Stream<Item = CheckpointChunk> + Send + 'static,
) -> Result<Ballot> {
    let link = link?;
    Ok(client(&link.bulk).install(link.request(chunks)).await?.into_inner())
}

fn client(channel: &Channel) -> PeerClient<Channel> {
    PeerClient::new(channel.clone()).max_decoding_message_size(MAX_MESSAGE_BYTES)
}
