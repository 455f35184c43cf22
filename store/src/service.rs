//! Answers the calls of other nodes, and this node's calls to itself.

use std::sync::Arc;

use bytes::Bytes;
use futures::FutureExt;
use futures::future::BoxFuture;
use futures::stream::BoxStream;
use o3_datanode::Record;
use o3_proto::call::Kind;
use o3_proto::net::Service;
use o3_proto::*;
use prost::Message;

use crate::node::Node;

impl Service for Node {
    fn exchange(self: Arc<Self>, from: u64, call: Kind) -> BoxFuture<'static, Result<Bytes>> {
        async move {
            let reply = match call {
                Kind::Hello(_) => {
                    Greeting { contacts: self.om_contacts(), leading_term: self.member.leading_term() }.encode_to_vec()
                }
                Kind::Join(join) => Box::pin(self.admit(join)).await?.encode_to_vec(),
                Kind::WriteBlock(request) => {
                    self.pace.note_request();
                    self.datanode.write(Record::parse(&request.record)?).await?;
                    Vec::new()
                }
                Kind::ReadBlock(request) => BlockBytes { data: self.datanode.read(request, 0).await? }.encode_to_vec(),
                Kind::CheckCopies(_) => Box::pin(self.check_copies()).await?.encode_to_vec(),
                Kind::GetMasterKeys(_) => self.held_keys.list().encode_to_vec(),
                Kind::OfferMasterKey(offer) => {
                    self.take_offer(offer.key.unwrap_or_default()).await?;
                    Vec::new()
                }
                call => return self.member.exchange(from, call).await,
            };
            Ok(reply.into())
        }
        .boxed()
    }

    fn replicate(&self, appends: BoxStream<'static, Append>) -> Result<BoxStream<'static, Result<Appended>>> {
        Ok(self.member.replicate(appends))
    }

    fn install(self: Arc<Self>, chunks: BoxStream<'static, CheckpointChunk>) -> BoxFuture<'static, Result<Ballot>> {
        async move { self.member.install(chunks).await }.boxed()
    }

    fn export(self: Arc<Self>) -> BoxFuture<'static, Result<BoxStream<'static, Result<CheckpointChunk>>>> {
        async move { self.member.export().await }.boxed()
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
        others.chain([self.peers.identity().contact.clone()]).collect()
    }
}
