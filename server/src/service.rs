//! Answers the calls of other nodes, and this node's calls to itself.

use std::sync::Arc;

use bytes::Bytes;
use futures::FutureExt;
use futures::future::BoxFuture;
use o3_datanode::Record;
use o3_proto::call::Kind;
use o3_proto::*;
use o3_rpc::{Replies, Requests, Service};
use prost::Message;

use crate::node::Node;

impl Service for Node {
    fn exchange(self: Arc<Self>, from: u64, to: u64, call: Kind) -> BoxFuture<'static, Result<Bytes>> {
        async move {
            let reply = match call {
                Kind::Hello(_) => {
                    let leading = self.namespace.leading_member().and_then(|it| Some((it.me(), it.leading_term()?)));
                    let (leader, leading_term) = leading.unzip();
                    Greeting { contacts: self.om_contacts(), leading_term, leader: leader.unwrap_or(0) }.encode_to_vec()
                }
                Kind::Join(join) => Box::pin(self.admit(join)).await?.encode_to_vec(),
                Kind::WriteBlock(request) => {
                    self.store.pace().note_request();
                    self.disks.require(to)?.datanode.write(Record::parse(&request.record)?).await?;
                    Vec::new()
                }
                Kind::ReadBlock(request) => {
                    let datanode = &self.disks.require(to)?.datanode;
                    let fetch = datanode.read_ahead(request);
                    BlockBytes { data: datanode.read(request, fetch.as_slice()).await? }.encode_to_vec()
                }
                Kind::CheckCopies(_) => Box::pin(self.check_copies(&*self.disks.require(to)?)).await?.encode_to_vec(),
                Kind::CheckBlock(request) => {
                    Box::pin(self.check_block(&*self.disks.require(to)?, request)).await?.encode_to_vec()
                }
                Kind::AttachDisk(AttachDisk { path }) => {
                    // On a task of its own, so that it is not left half done if the caller goes away.
                    let attached = tokio::spawn(async move { self.disks.attach(&self.namespace, path.as_ref()).await });
                    Id { id: attached.await.map_err(std::io::Error::from)?? }.encode_to_vec()
                }
                Kind::GetJobs(_) => Jobs { jobs: self.jobs.all() }.encode_to_vec(),
                Kind::GetMasterKeys(_) => self.master_key.list().encode_to_vec(),
                Kind::OfferMasterKey(offer) => {
                    self.master_key.clone().take_offer(offer.key.unwrap_or_default()).await?;
                    Vec::new()
                }
                call => return self.namespace.member(to)?.exchange(from, call).await,
            };
            Ok(reply.into())
        }
        .boxed()
    }

    fn replicate(&self, to: u64, appends: Requests<Append>) -> Result<Replies<Appended>> {
        Ok(self.namespace.member(to)?.replicate(appends))
    }

    fn install(self: Arc<Self>, to: u64, chunks: Requests<CheckpointChunk>) -> BoxFuture<'static, Result<VoteRecord>> {
        async move { self.namespace.member(to)?.install(chunks).await }.boxed()
    }

    fn export(self: Arc<Self>, to: u64) -> BoxFuture<'static, Result<Replies<CheckpointChunk>>> {
        async move { self.namespace.member(to)?.export().await }.boxed()
    }
}

impl Node {
    async fn admit(&self, join: Join) -> Result<Admission> {
        let me = self.peers.identity();
        if join.cluster != 0 && join.cluster != me.cluster {
            return Err(ErrorKind::InvalidArgument.because(format!("that is another cluster, {:016x}", me.cluster)));
        }
        if join.cluster != 0 && join.generation >= me.generation {
            return Err(ErrorKind::Unavailable.because(format!("node {} has no restored namespace", me.contact.node)));
        }
        let Id { id } = self.namespace.change(join.node.unwrap_or_default()).await?;
        Ok(Admission { cluster: me.cluster, generation: me.generation, node: id, contacts: self.om_contacts() })
    }

    /// This node's too, whatever its roles.
    fn om_contacts(&self) -> Vec<Contact> {
        let others = self.peers.contacts().into_iter().filter(|contact| contact.om);
        others.chain([self.peers.own_contact()]).collect()
    }
}
