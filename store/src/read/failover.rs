//! Reads a block from whichever other node gives it first, and reports the copies that turn out to be damaged.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures::StreamExt;
use futures::stream::FuturesUnordered;
use o3_proto::{Container, Error, ErrorKind, GetContainer, ReadBlock, ReportDamage, Result, Slot};
use rand::seq::SliceRandom;
use tokio::time::sleep;

use crate::node::Node;

/// A node that has not answered by then is not given up, but the next is asked too.
const HEDGE_AFTER: Duration = Duration::from_millis(250);
const READ_TIMEOUT: Duration = Duration::from_secs(30);

impl Node {
    /// For a block that this node failed to read from its own disk.
    pub(crate) async fn read_elsewhere(self: &Arc<Self>, request: ReadBlock, local_failure: Error) -> Result<Bytes> {
        let id = request.block.unwrap_or_default().container;
        if let Some(remembered) = self.containers.get(&id)
            && let Ok(bytes) = self.read_from_any(&remembered, request, local_failure.clone()).await
        {
            return Ok(bytes);
        }
        let container = self.look_up(id).await?;
        self.read_from_any(&container, request, local_failure).await
    }

    async fn look_up(&self, id: u64) -> Result<Arc<Container>> {
        let container = Arc::new(self.namespace.read().await?.ask(GetContainer { container: id }).await?);
        self.containers.insert(id, container.clone());
        Ok(container)
    }

    async fn read_from_any(
        self: &Arc<Self>,
        container: &Container,
        request: ReadBlock,
        mut failure: Error,
    ) -> Result<Bytes> {
        let me = self.peers.me();
        self.report_damage(container, me, &failure);
        let (suspects, pulse) = (self.suspects.list(), self.namespace.pulse());
        let mut slots: Vec<&Slot> = container.slots.iter().filter(|slot| slot.node != me).collect();
        slots.shuffle(&mut rand::rng());
        // An unsound copy comes last, but it comes: it may have this block.
        slots.sort_by_key(|slot| (suspects.contains(&slot.node), !slot.is_sound(), pulse.unfit.contains(&slot.node)));

        let ask = |node| async move { (node, self.peers.call_within(READ_TIMEOUT, node, request).await) };
        let (mut untried, mut asking) = (slots.iter().map(|slot| slot.node), FuturesUnordered::new());
        loop {
            let latest = untried.next();
            asking.extend(latest.map(ask));
            tokio::select! {
                reply = asking.next() => match reply {
                    None => return Err(failure),
                    Some((_, Ok(reply))) => return Ok(reply.data),
                    Some((node, Err(error))) if error.is(ErrorKind::Damaged) => self.report_damage(container, node, &error),
                    // A sound copy may be there, so it is worth the client's trying again.
                    Some((node, Err(error))) => {
                        self.suspects.add(node);
                        failure = error;
                    }
                },
                () = sleep(HEDGE_AFTER), if latest.is_some() => latest.into_iter().for_each(|node| self.suspects.add(node)),
            }
        }
    }

    fn report_damage(self: &Arc<Self>, container: &Container, holder: u64, failure: &Error) {
        let counted_on = move |container: &Container| container.slot_on(holder).is_some_and(Slot::is_sound);
        if !failure.is(ErrorKind::Damaged) || !counted_on(container) {
            return;
        }
        let (node, id, failure) = (self.clone(), container.id, failure.clone());
        tokio::spawn(async move {
            // The copy may simply have moved since it was looked up.
            if counted_on(&*node.look_up(id).await?) {
                tracing::error!("on node {holder}, {failure}");
                node.namespace.change(ReportDamage { container: id, node: holder }).await?;
            }
            Result::<()>::Ok(())
        });
    }
}
