//! Brings a node up: founds a cluster, joins one, or carries on in the one that its folder names.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use o3_datanode::{Datanode, Gauge};
use o3_om::{Member, MemberConfig, Namespace};
use o3_proto::net::{self, Credentials, Identity, PROTOCOL, Peers};
use o3_proto::*;
use tokio::net::TcpListener;
use tokio::sync::Semaphore;
use tokio::time::{Instant, sleep, timeout};

use crate::encryption::HeldKeys;
use crate::folder::{CONTAINERS, FLUSHED_MARK, FORMAT, Folder, LOG, Label, SECRET_FILE, STATE};
use crate::node::Node;
use crate::write::Hashers;
use crate::{ClusterConfig, Config, duties, upkeep};

/// Long enough for nodes that are started together to find each other.
const JOIN_PATIENCE: Duration = Duration::from_secs(30);
const CACHED_CONTAINERS: usize = 1 << 14;

/// The bound cluster port.
struct Port {
    listener: TcpListener,
    address: String,
    credentials: Credentials,
}

pub async fn init(config: Config) -> Result<u64> {
    let folder = Folder::lock(&config.data)?;
    let label = folder.read_label()?;
    if label.established || label.node > FIRST_NODE {
        return Err(folder.refuse(format!("already belongs to cluster {:016x}", label.cluster)));
    }
    credentials(&config, &folder, true)?;
    let node = assemble(Config { cluster: None, ..config }, folder).await?;
    node.close().await?;
    Ok(node.peers.identity().cluster)
}

pub async fn open(config: Config) -> Result<Arc<Node>> {
    let folder = Folder::lock(&config.data)?;
    let node = assemble(config, folder).await?;
    let ready = async {
        node.namespace.wait_until_ready().await?;
        upkeep::check_om_is_current(&node).await?;
        // A wrong master key stops the start. Without one, all that is not encrypted can still be served.
        match node.find_master_key().await {
            Err(error) if error.is(ErrorKind::InvalidArgument) => Err(error),
            _ => Ok(()),
        }
    };
    let ready = tokio::select! {
        ready = ready => ready,
        failure = node.member.failure() => Err(failure),
    };
    if let Err(error) = ready {
        let _ = node.close().await;
        return Err(error);
    }
    upkeep::start(&node);
    duties::start(&node);
    Ok(node)
}

async fn assemble(config: Config, folder: Folder) -> Result<Arc<Node>> {
    let (mut label, mut contacts) = (folder.read_label()?, folder.read_contacts()?);
    check_role(&config, &folder, &label, &contacts)?;
    let held_keys = HeldKeys::load(&config, &folder)?;
    let gauge = Arc::new(Gauge::new(folder.path(), config.reserve_bytes));
    gauge.measure();
    let port = match &config.cluster {
        Some(cluster) => {
            Some(bind(cluster, credentials(&config, &folder, label.node == FIRST_NODE && contacts.is_empty())?).await?)
        }
        None => None,
    };
    label.incarnation += u64::from(port.is_some());
    let profile = Profile {
        address: port.as_ref().map_or_else(String::new, |port| port.address.clone()),
        incarnation: label.incarnation,
        rack: config.rack.clone(),
        roles: Some(config.roles),
        version: env!("CARGO_PKG_VERSION").into(),
        protocol: PROTOCOL,
    };
    let me = AddNode {
        token: label.token,
        profile: Some(profile.clone()),
        former_id: label.rejoining.then_some(label.node),
    };
    let credentials = port.as_ref().map(|port| port.credentials.clone());

    if label.cluster == 0 && port.is_none() {
        (label.cluster, label.node) = (rand::random_range(1..=u64::MAX), FIRST_NODE);
    }
    if port.is_some() || !label.established || label.format < FORMAT {
        label.format = FORMAT;
        folder.write_label(&label)?;
    }
    if let Some(cluster) = config.cluster.as_ref().filter(|_| label.cluster == 0 || label.rejoining) {
        let stranger = Peers::new(Identity { cluster: 0, ..identity(&label, &profile) }, credentials.clone());
        let known = contacts.iter().map(|contact| contact.address.clone());
        let seeds: Vec<_> = cluster.join.iter().cloned().chain(known).collect();
        let request = Join { node: Some(me.clone()), cluster: label.cluster, generation: label.generation };
        let admission = join(&stranger, &seeds, request).await?;
        (label.cluster, label.generation, label.node) = (admission.cluster, admission.generation, admission.node);
        label.rejoining = false;
        contacts = admission.contacts;
        folder.write_contacts(contacts.clone())?;
        folder.write_label(&label)?;
        tracing::info!("joined cluster {:016x} as node {}", label.cluster, label.node);
    }

    let peers = Peers::new(identity(&label, &profile), credentials);
    contacts.iter().for_each(|contact| peers.learn(contact));
    let datanode = Datanode::open(&folder.join(CONTAINERS), label.cluster, label.node, gauge.clone())?;
    let member = Member::open(member_config(&config, folder.path()), peers.clone()).await?;
    if !label.established {
        if label.node == FIRST_NODE && label.generation == 0 {
            member.found(Found { cluster: label.cluster, founder: Some(me) }).await?;
        }
        folder.write_label(&Label { established: true, ..label })?;
    }

    let node = Arc::new(Node {
        namespace: Namespace::start(peers.clone(), member.clone(), profile, move || gauge.measure()),
        peers,
        member,
        datanode,
        leases: Default::default(),
        hashers: Hashers::start()?,
        held_keys,
        open_keys: Default::default(),
        write_buffers: Arc::new(Semaphore::new((config.write_buffer_bytes as usize).min(Semaphore::MAX_PERMITS))),
        containers: quick_cache::sync::Cache::new(CACHED_CONTAINERS),
        suspects: Default::default(),
        pace: Default::default(),
        upkeep: Default::default(),
        close_port: Default::default(),
        config,
        folder,
    });
    node.peers.attach(Arc::<Node>::downgrade(&node));
    if let Some(Port { listener, credentials, .. }) = port {
        let serving = net::serve(listener, credentials, node.peers.clone(), node.clone(), node.close_port.clone());
        tokio::spawn(async { serving.await.inspect_err(|error| tracing::error!("{error}")) });
        upkeep::keep_in_touch(&node);
    }
    Ok(node)
}

pub fn member_config(config: &Config, folder: &Path) -> MemberConfig {
    let (log_folder, state_folder) = (folder.join(LOG), folder.join(STATE));
    MemberConfig {
        mark_file: folder.join(FLUSHED_MARK),
        log_folder,
        state_folder,
        cache_bytes: config.cache_bytes,
        lost_after: config.repair_after,
    }
}

/// Refuses to start in a way that could split the cluster or lose what the node has promised.
fn check_role(config: &Config, folder: &Folder, label: &Label, contacts: &[Contact]) -> Result<()> {
    let refusal = match &config.cluster {
        _ if label.established && !folder.has_files_in(LOG) => "has lost its Raft log, in log/",
        None if !contacts.is_empty() || label.rejoining => {
            "belongs to a node of a cluster, which needs --cluster-listen"
        }
        None if !(config.roles.om && config.roles.datanode) => {
            "is a standalone server's, which needs the om and datanode roles"
        }
        Some(cluster) if label.cluster == 0 && cluster.join.is_empty() => {
            "is empty: give --join to join a cluster, or run `o3 init` on it to found one"
        }
        _ => return Ok(()),
    };
    Err(folder.refuse(refusal))
}

fn identity(label: &Label, profile: &Profile) -> Identity {
    Identity { cluster: label.cluster, generation: label.generation, contact: profile.contact(label.node) }
}

/// Only a node that has no others yet may make up the secret.
fn credentials(config: &Config, folder: &Folder, may_generate: bool) -> Result<Credentials> {
    let secret = match (&config.cluster_secret, folder.read(SECRET_FILE)?) {
        (Some(given), _) => given.clone(),
        (None, Some(kept)) => String::from_utf8_lossy(&kept).into_owned(),
        (None, None) if may_generate => {
            let secret = format!("{:032x}\n", rand::random::<u128>());
            folder.write(SECRET_FILE, secret.as_bytes())?;
            tracing::info!(
                "other nodes need O3_CLUSTER_SECRET set to the secret in {}",
                folder.join(SECRET_FILE).display()
            );
            secret
        }
        (None, None) => return Err(ErrorKind::InvalidArgument.because("set O3_CLUSTER_SECRET to the cluster's secret")),
    };
    Credentials::from_secret(secret.trim_start_matches('\u{feff}').trim())
}

async fn bind(cluster: &ClusterConfig, credentials: Credentials) -> Result<Port> {
    let listener = TcpListener::bind(&cluster.listen).await;
    let listener =
        listener.map_err(|error| Error::from(error).context(format_args!("listening on {}", cluster.listen)))?;
    let bound = listener.local_addr()?;
    let address = match &cluster.advertise {
        Some(address) => address.clone(),
        None if bound.ip().is_unspecified() => {
            return Err(
                ErrorKind::InvalidArgument.because(format!("other nodes cannot call {bound}: give --advertise"))
            );
        }
        None => bound.to_string(),
    };
    [&address].into_iter().chain(&cluster.join).try_for_each(|address| net::check_address(address))?;
    Ok(Port { listener, address, credentials })
}

async fn join(peers: &Peers, seeds: &[String], request: Join) -> Result<Admission> {
    let deadline = Instant::now() + JOIN_PATIENCE;
    let own_address = &peers.identity().contact.address;
    let mut failure = ErrorKind::InvalidArgument.because("--join names no node but this one");
    for (attempt, seed) in seeds.iter().filter(|&seed| seed != own_address).cycle().enumerate() {
        let reply = timeout(JOIN_PATIENCE / 3, peers.call_address(seed, request.clone())).await;
        failure = match reply.unwrap_or_else(|_| Err(ErrorKind::Unavailable.because(format!("{seed} does not answer"))))
        {
            Ok(admission) => return Ok(admission),
            Err(failure) => failure,
        };
        if !failure.is(ErrorKind::Unavailable) || Instant::now() > deadline {
            break;
        }
        if attempt == 0 {
            tracing::warn!("cannot join yet, and will keep trying: {failure}");
        }
        sleep(Duration::from_millis(200)).await;
    }
    Err(failure.context("joining the cluster"))
}
