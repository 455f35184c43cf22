//! Linearizable reads. Those that arrive together share one round to the leader.

use std::sync::Arc;
use std::time::Duration;

use o3_proto::*;
use tokio::sync::{mpsc, oneshot};

use super::pins::{Era, Pin};
use super::{Namespace, ReadFrom, stopped};
use crate::migration::read_catalog;
use crate::state_machine::queries;

/// A voter that takes longer than this to apply a read point forwards its reads until it has caught up.
const MAX_APPLY_WAIT: Duration = Duration::from_millis(300);

/// Sees all that was acknowledged before it began. While it lives, no content that it can find is freed.
pub struct ReadView {
    namespace: Arc<Namespace>,
    source: ReadFrom,
    _era: Arc<Era>,
}

impl ReadView {
    pub fn catalog(&self) -> &Arc<Catalog> {
        match &self.source {
            ReadFrom::Local(state) => &state.catalog,
            ReadFrom::Leader { catalog, .. } => catalog,
        }
    }

    pub fn ask<Q: OmQuery>(&self, query: Q) -> impl Future<Output = Result<Q::Answer>> {
        self.ask_and_amend(query, |_| {})
    }

    /// Lets the caller change an answer of any kind, while it is still in its envelope.
    pub async fn ask_and_amend<Q: OmQuery>(&self, query: Q, amend: impl FnOnce(&mut Answer)) -> Result<Q::Answer> {
        let mut answer = match &self.source {
            ReadFrom::Local(state) => queries::answer_without_blocking(state, query.into()).await?,
            &ReadFrom::Leader { min_index, .. } => {
                Box::pin(self.namespace.call_leader(RunQuery { query: Some(query.into()), min_index })).await?
            }
        };
        amend(&mut answer);
        unpack::<Q>(answer)
    }

    /// Keeps a content that was found here from being freed, after this view has ended too.
    pub fn pin(&self, content: u64) -> Pin {
        self.namespace.pins.pin(content)
    }
}

fn unpack<Q: OmQuery>(answer: Answer) -> Result<Q::Answer> {
    Q::unpack(answer).ok_or_else(|| ErrorKind::Internal.because("om answered another query"))
}

impl Namespace {
    pub async fn read(self: &Arc<Self>) -> Result<ReadView> {
        let era = self.pins.era();
        let sole_state = self.members.load().iter().find_map(|member| member.sole_state());
        let source = match sole_state {
            Some(state) => ReadFrom::Local(state),
            None => Box::pin(self.wait_for_round()).await?,
        };
        Ok(ReadView { namespace: self.clone(), source, _era: era })
    }

    /// For rows of which an old copy will do, such as pinned content: this node's copy is asked first, with no round.
    pub async fn ask_local_first<Q: OmQuery>(self: &Arc<Self>, query: Q) -> Result<Q::Answer> {
        if let Some(state) = self.freshest_member().map(|member| member.local.state())
            && let Ok(answer) = queries::answer_without_blocking(&state, query.clone().into()).await
        {
            return unpack::<Q>(answer);
        }
        self.read().await?.ask(query).await
    }

    async fn wait_for_round(&self) -> Result<ReadFrom> {
        self.check_in_touch()?;
        let (admit, admitted) = oneshot::channel();
        let _ = self.readers.send(admit);
        self.unless_cut_off(async { admitted.await.map_err(|_| stopped()) }).await
    }

    pub(super) async fn admit_readers(
        self: Arc<Self>,
        mut waiting: mpsc::UnboundedReceiver<oneshot::Sender<ReadFrom>>,
    ) {
        let mut rounds = ReadIndexRounds { namespace: &self, unreached_index: 0, catalog: Arc::default() };
        let mut readers = Vec::new();
        loop {
            if readers.is_empty() && waiting.recv_many(&mut readers, usize::MAX).await == 0 {
                return;
            }
            // A round counts only for the readers that came before it began.
            readers.extend(std::iter::from_fn(|| waiting.try_recv().ok()));
            match rounds.run().await {
                Ok(Some(source)) => readers.drain(..).for_each(|reader| drop(reader.send(source.clone()))),
                Ok(None) => {}
                Err(_) => self.pause_after_failure().await,
            }
            readers.retain(|reader| !reader.is_closed());
        }
    }
}

struct ReadIndexRounds<'a> {
    namespace: &'a Namespace,
    /// The last read point that this node's copy did not reach in time.
    unreached_index: u64,
    /// The leader's, for a node that forwards.
    catalog: Arc<Catalog>,
}

impl ReadIndexRounds<'_> {
    /// Gives nothing if this node's copy turns out to lag.
    async fn run(&mut self) -> Result<Option<ReadFrom>> {
        let member = self.namespace.freshest_member();
        let member = member.filter(|member| member.is_voter() && member.local.state().index() >= self.unreached_index);
        let request = match &member {
            Some(member) => GetReadPoint { vote: member.log.vote(), forwarding: false, voter: member.me() },
            None => GetReadPoint { forwarding: true, ..GetReadPoint::default() },
        };
        let ReadPoint { index, catalog_version } = self.namespace.try_leader(request).await?;
        if let (Some(member), None) = (member, catalog_version) {
            let state = tokio::time::timeout(MAX_APPLY_WAIT, member.local.state_at(index)).await;
            if state.is_err() {
                self.unreached_index = index;
            }
            return Ok(state.ok().map(ReadFrom::Local));
        }
        if Some(self.catalog.version) < catalog_version {
            let answer =
                self.namespace.try_leader(RunQuery { query: Some(GetCatalog {}.into()), min_index: index }).await?;
            self.catalog = Arc::new(read_catalog(unpack::<GetCatalog>(answer)?));
        }
        Ok(Some(ReadFrom::Leader { min_index: index.max(self.catalog.version), catalog: self.catalog.clone() }))
    }
}
