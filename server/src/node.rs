//! The parts of a running node.

use std::sync::Arc;
use std::time::Duration;

use futures::future::join_all;
use o3_om::Namespace;
use o3_proto::{Assess, Catalog, Error, OmQuery, Result};
use o3_rpc::Peers;
use o3_store::Store;
use parking_lot::Mutex;
use tokio::sync::SetOnce;
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use crate::config::Config;
use crate::disks::Disks;
use crate::job_board::JobBoard;
use crate::master_key::MasterKeyHolder;

const VOTERS_POLL_INTERVAL: Duration = Duration::from_millis(20);

pub struct Node {
    pub config: Config,
    pub peers: Arc<Peers>,
    pub namespace: Arc<Namespace>,
    pub disks: Arc<Disks>,
    pub store: Store,
    pub master_key: Arc<MasterKeyHolder>,
    pub jobs: Arc<JobBoard>,
    pub job_tasks: Mutex<JoinSet<()>>,
    pub close_port: CancellationToken,
    /// Set once the node knows that its namespace can be believed. Containers are left alone until then.
    pub ready: SetOnce<()>,
    /// Set if a disk fails that the node cannot do without.
    pub failed: SetOnce<Error>,
}

impl Node {
    /// Has all that was acknowledged.
    pub async fn catalog(&self) -> Result<Arc<Catalog>> {
        Ok(self.namespace.read().await?.catalog().clone())
    }

    /// The answer, too, has all that was acknowledged.
    pub async fn ask<Q: OmQuery>(&self, query: Q) -> Result<Q::Answer> {
        self.namespace.read().await?.ask(query).await
    }

    pub async fn close(&self) -> Result<()> {
        let mut jobs = std::mem::take(&mut *self.job_tasks.lock());
        jobs.shutdown().await;
        join_all(self.namespace.members().iter().map(|member| member.step_down())).await;
        self.namespace.close().await;
        self.close_port.cancel();
        join_all(self.namespace.members().iter().map(|member| member.close())).await.into_iter().collect()
    }

    pub async fn await_voters(&self, patience: Duration) {
        let settled = async {
            while self.namespace.call_leader(Assess::default()).await.is_ok_and(|survival| survival.voters_changing) {
                sleep(VOTERS_POLL_INTERVAL).await;
            }
        };
        let _ = timeout(patience, settled).await;
    }

    pub async fn failure(&self) -> Error {
        tokio::select! {
            failure = self.failed.wait() => failure.clone(),
            expulsion = self.namespace.expulsion() => expulsion,
        }
    }
}
