//! The address book, and calls to the nodes and disks in it.

use std::collections::HashMap;
use std::sync::{Arc, OnceLock, Weak};
use std::time::Duration;

use futures::StreamExt;
use o3_proto::{Append, Appended, Call, CheckpointChunk, Contact, ErrorKind, Result, Route, Rpc, VoteRecord};
use parking_lot::RwLock;
use prost::Message;
use tokio::sync::watch;

use crate::transport::{Link, Replies, Requests, Service, Transport, until_failure};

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
    transport: Option<Box<dyn Transport>>,
    local: OnceLock<Weak<dyn Service>>,
    own_disks: RwLock<Vec<u64>>,
    /// By the id of a node or of a disk.
    book: RwLock<HashMap<u64, Arc<Peer>>>,
    book_changed: watch::Sender<()>,
}

struct Peer {
    contact: Contact,
    link: Box<dyn Link>,
}

impl Peers {
    pub fn new(me: Identity, transport: Option<Box<dyn Transport>>) -> Arc<Self> {
        Arc::new(Self {
            me,
            transport,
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
        let Some(contact) = news(&book, contact) else { return };
        let Ok(link) = self.link(&contact.address, contact.node) else { return };
        for &disk in &contact.disks {
            book.insert(disk, Arc::new(Peer { contact: contact.clone(), link: link.rerouted(self.route_to(disk)) }));
        }
        book.insert(contact.node, Arc::new(Peer { contact, link }));
        self.book_changed.send_replace(());
    }

    /// Checks that a call is meant for this node. Returns the caller's node id, and the node or disk that it calls.
    pub fn admit(&self, route: Route, joining: bool) -> Result<(u64, u64), String> {
        let me = &self.me;
        let refusal = if joining && route.cluster == 0 {
            return Ok((0, 0));
        } else if route.cluster != me.cluster {
            format!("this node is of cluster {:016x}, and the caller of cluster {:016x}", me.cluster, route.cluster)
        } else if route.generation != me.generation {
            let (mine, theirs) = (me.generation, route.generation);
            format!("the namespace was restored: this node has generation {mine}, and the caller {theirs}")
        } else if route.to != 0 && !self.is_local(route.to) {
            format!("this is node {}, not node {} or the one with that disk", me.contact.node, route.to)
        } else {
            let from = route.from.unwrap_or_default();
            self.learn(&from);
            return Ok((from.node, route.to));
        };
        Err(refusal)
    }

    pub fn forget(&self, node: u64) {
        self.book.write().retain(|_, peer| peer.contact.node != node);
        self.book_changed.send_replace(());
    }

    /// The other nodes.
    pub fn contacts(&self) -> Vec<Contact> {
        let book = self.book.read();
        book.iter().filter(|(id, peer)| **id == peer.contact.node).map(|(_, peer)| peer.contact.clone()).collect()
    }

    pub fn watch_contacts(&self) -> watch::Receiver<()> {
        self.book_changed.subscribe()
    }

    pub async fn call<R: Rpc>(&self, to: u64, request: R) -> Result<R::Reply> {
        let call: Call = request.into();
        if !self.is_local(to) {
            return Ok(R::Reply::decode(self.peer(to)?.link.exchange(call).await?)?);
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
        let link = self.link(address, 0)?;
        Ok(R::Reply::decode(link.exchange(request.into()).await?)?)
    }

    pub async fn replicate(&self, disk: u64, appends: Requests<Append>) -> Result<Replies<Appended>> {
        if self.is_local(disk) {
            return self.local()?.replicate(disk, appends);
        }
        self.peer(disk)?.link.replicate(appends).await
    }

    /// Sends chunks up to the first that fails. Without the last, the disk installs nothing.
    pub async fn install(&self, disk: u64, chunks: Replies<CheckpointChunk>) -> Result<VoteRecord> {
        let chunks = until_failure(chunks).boxed();
        if self.is_local(disk) {
            return self.local()?.install(disk, chunks).await;
        }
        self.peer(disk)?.link.install(chunks).await
    }

    pub async fn export(&self, disk: u64) -> Result<Replies<CheckpointChunk>> {
        if self.is_local(disk) {
            return self.local()?.export(disk).await;
        }
        self.peer(disk)?.link.export().await
    }

    fn local(&self) -> Result<Arc<dyn Service>> {
        let service = self.local.get().and_then(Weak::upgrade);
        service.ok_or_else(|| ErrorKind::Unavailable.because("the node is not running"))
    }

    fn peer(&self, to: u64) -> Result<Arc<Peer>> {
        let peer = self.book.read().get(&to).cloned();
        peer.ok_or_else(|| ErrorKind::Unavailable.because(format!("the address of node or disk {to} is not known")))
    }

    fn link(&self, address: &str, to: u64) -> Result<Box<dyn Link>> {
        let standalone = || ErrorKind::Unavailable.because("this server has no cluster port");
        self.transport.as_ref().ok_or_else(standalone)?.link(address, self.route_to(to))
    }

    fn route_to(&self, to: u64) -> Route {
        let Identity { cluster, generation, .. } = self.me;
        Route { cluster, generation, group: 0, to, from: Some(self.own_contact()) }
    }
}

/// What the book should say of a node, if `heard` adds anything. A node may leave out a disk that is missing.
fn news(book: &HashMap<u64, Arc<Peer>>, heard: &Contact) -> Option<Contact> {
    let Some(known) = book.get(&heard.node).map(|peer| &peer.contact) else { return Some(heard.clone()) };
    let mut new_disks = heard.disks.iter().filter(|disk| !known.disks.contains(disk)).peekable();
    let latest = if heard.incarnation > known.incarnation { heard } else { new_disks.peek().and(Some(known))? };
    Some(Contact { disks: known.disks.iter().chain(new_disks).copied().collect(), ..latest.clone() })
}
