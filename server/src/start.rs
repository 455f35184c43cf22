//! Brings a node up: founds a cluster, joins one, or carries on in the one that its folder names.

use std::sync::Arc;
use std::time::Duration;

use o3_om::Namespace;
use o3_proto::*;
use o3_rpc::grpc::{self, Credentials};
use o3_rpc::{Identity, Peers};
use o3_store::{Cluster, Hashers, Store};
use tokio::net::TcpListener;
use tokio::sync::mpsc;
use tokio::time::{Instant, sleep, timeout};

use crate::config::{ClusterConfig, Config};
use crate::disks::{Discovery, Disks, FORMAT, FORMER_FORMAT, Label, LabelledFolder, NodeFiles, SECRET_FILE, discover};
use crate::job_board::JobBoard;
use crate::master_key::{self, MasterKeyHolder};
use crate::node::Node;
use crate::{jobs, repair};

/// Long enough for nodes that are started together to find each other.
const JOIN_PATIENCE: Duration = Duration::from_secs(30);
/// How long a start waits for new disks to get their votes.
const VOTERS_PATIENCE: Duration = Duration::from_secs(10);

/// The bound cluster port.
struct Port {
    listener: TcpListener,
    address: String,
    credentials: Credentials,
}

/// Founds a cluster in an empty folder, and returns its id.
pub async fn init(config: Config) -> Result<u64> {
    let discovery = discover(&config.data)?;
    let LabelledFolder { folder, label } = &discovery.folders[0];
    if label.established || label.node > FIRST_NODE {
        return Err(folder.refuse(format!("already belongs to cluster {:016x}", label.cluster)));
    }
    credentials(&config, &NodeFiles::new(vec![folder.clone()]), true)?;
    let node = assemble(Config { cluster: None, ..config }, discovery).await?;
    node.close().await?;
    Ok(node.peers.identity().cluster)
}

pub async fn open(config: Config) -> Result<Arc<Node>> {
    let discovery = discover(&config.data)?;
    let node = assemble(config, discovery).await?;
    let ready = tokio::select! {
        biased;
        ready = get_ready(&node) => ready,
        failure = node.failure() => Err(failure),
    };
    if let Err(error) = ready {
        let _ = node.close().await;
        return Err(error);
    }
    Ok(node)
}

async fn get_ready(node: &Arc<Node>) -> Result<()> {
    node.namespace.wait_until_ready().await?;
    for disk in node.disks.all().iter() {
        repair::check_om_is_current(node, disk).await?;
    }
    // A standalone server has no other node to wait for.
    if node.config.cluster.is_none() && !node.catalog().await?.is_finalized() {
        node.namespace.change(FinalizeUpgrade {}).await?;
    }
    // A wrong master key stops the start. Without one, all that is not encrypted can still be served.
    node.master_key.find().await.err().filter(|error| error.is(ErrorKind::InvalidArgument)).map_or(Ok(()), Err)?;
    let has_new_disks = node.disks.has_new().await;
    let _ = node.ready.set(());
    jobs::start_when_ready(node);
    // So that even the first write survives what the disks promise. A job tries again, and says why, if this fails.
    if has_new_disks
        && node.disks.list_new(&node.namespace).await.is_ok()
        && node.namespace.report_disks().await.is_ok()
    {
        node.await_voters(VOTERS_PATIENCE).await;
    }
    Ok(())
}

async fn assemble(config: Config, mut discovery: Discovery) -> Result<Arc<Node>> {
    discovery.check_restore_is_complete()?;
    let known = discovery.folders.iter().filter(|labelled| labelled.label.disk != Some(0));
    let node_files = NodeFiles::new(known.map(|labelled| labelled.folder.clone()).collect());
    let incarnation = discovery.folders.iter().map(|labelled| labelled.label.incarnation).max().unwrap_or(0);
    let (first, mut contacts) = (&mut discovery.folders[0], node_files.read_contacts()?);
    check_role(&config, first, &contacts)?;
    let master_keys = master_key::load(&config.master_key, &node_files)?;
    let port = match &config.cluster {
        Some(cluster) => {
            let is_alone = first.label.node == FIRST_NODE && contacts.is_empty();
            Some(bind(cluster, credentials(&config, &node_files, is_alone)?).await?)
        }
        None => None,
    };
    let format = if port.is_some() { first.label.format.max(FORMER_FORMAT) } else { FORMAT };
    let mut label = Label { format, incarnation: incarnation + u64::from(port.is_some()), ..first.label.clone() };
    if label.cluster == 0 && port.is_none() {
        (label.cluster, label.node) = (rand::random_range(1..=u64::MAX), FIRST_NODE);
    }
    if !label.established {
        first.relabel(label.clone())?;
    }

    let profile = profile(&config, port.as_ref(), &label);
    let former_id = label.rejoining.then_some(label.node);
    let me = AddNode { token: label.token, profile: Some(profile.clone()), former_id };
    let transport = || port.as_ref().map(|port| Box::new(grpc::Client(port.credentials.clone())) as _);
    if let Some(cluster) = config.cluster.as_ref().filter(|_| label.cluster == 0 || label.rejoining) {
        let stranger = Peers::new(Identity { cluster: 0, ..identity(&label, &profile) }, transport());
        let known = contacts.iter().map(|contact| contact.address.clone());
        let seeds: Vec<_> = cluster.join.iter().cloned().chain(known).collect();
        let request = Join { node: Some(me.clone()), cluster: label.cluster, generation: label.generation };
        let Admission { cluster, generation, node, contacts: theirs } = join(&stranger, &seeds, request).await?;
        (label, contacts) = (Label { cluster, generation, node, rejoining: false, ..label }, theirs);
        node_files.write_contacts(contacts.clone())?;
        first.relabel(label.clone())?;
        tracing::info!("joined cluster {cluster:016x} as node {node}");
    }

    let peers = Peers::new(identity(&label, &profile), transport());
    let (opened, opened_disks) = mpsc::unbounded_channel();
    let (disks, mut members) = Disks::open(discovery, label.clone(), node_files, &config, &peers, opened).await?;
    contacts.iter().for_each(|contact| peers.learn(contact));
    for (labelled, member) in members.iter_mut().filter(|(labelled, _)| !labelled.label.established) {
        if member.me() == FIRST_NODE && label.generation == 0 {
            member.bootstrap(Bootstrap { cluster: label.cluster, founder: Some(me.clone()) }).await?;
        }
        labelled.relabel(Label { established: true, ..labelled.label.clone() })?;
    }

    let (disks, members) = (Arc::new(disks), members.into_iter().map(|(_, member)| member).collect());
    let (board, hashers) = (Arc::new(JobBoard::default()), Hashers::start()?);
    let (measured, jobs) = (disks.clone(), board.clone());
    let report = move || Heartbeat { disks: measured.reports(), failing_jobs: jobs.failing(), ..Heartbeat::default() };
    let with_namespace = |namespace: Arc<Namespace>| {
        let given = config.master_key.clone();
        let master_key = MasterKeyHolder::new(namespace.clone(), peers.clone(), disks.clone(), given, master_keys);
        let cluster = Cluster::new(namespace.clone(), peers.clone(), disks.clone());
        let store = Store::new(cluster, master_key.clone(), hashers, config.write_buffer_bytes);
        let (peers, jobs) = (peers.clone(), board.clone());
        let (job_tasks, close_port, ready, failed) = Default::default();
        let node =
            Node { config, peers, namespace, disks, store, master_key, jobs, job_tasks, close_port, ready, failed };
        let node = Arc::new(node);
        node.peers.attach(Arc::<Node>::downgrade(&node));
        node
    };
    let node = Namespace::start(peers.clone(), members, profile, report, with_namespace);
    jobs::start_early(&node, opened_disks);
    if let Some(Port { listener, credentials, .. }) = port {
        let serving = grpc::serve(listener, credentials, node.peers.clone(), node.clone(), node.close_port.clone());
        tokio::spawn(async { serving.await.inspect_err(|error| tracing::error!("{error}")) });
    }
    Ok(node)
}

fn profile(config: &Config, port: Option<&Port>, label: &Label) -> Profile {
    Profile {
        address: port.map_or_else(String::new, |port| port.address.clone()),
        incarnation: label.incarnation,
        rack: config.rack.clone(),
        roles: Some(config.roles),
        version: env!("CARGO_PKG_VERSION").into(),
        protocol: PROTOCOL,
    }
}

/// Refuses to start in a way that could split the cluster or lose what the node has promised.
fn check_role(config: &Config, LabelledFolder { folder, label }: &LabelledFolder, contacts: &[Contact]) -> Result<()> {
    let refusal = match &config.cluster {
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
fn credentials(config: &Config, node_files: &NodeFiles, may_generate: bool) -> Result<Credentials> {
    let secret = match (&config.cluster_secret, node_files.read(SECRET_FILE)?) {
        (Some(given), _) => given.clone(),
        (None, Some((_, kept))) => String::from_utf8_lossy(&kept).into_owned(),
        (None, None) if may_generate => {
            let secret = format!("{:032x}\n", rand::random::<u128>());
            let file = node_files.write(SECRET_FILE, secret.as_bytes())?;
            tracing::info!("other nodes need O3_CLUSTER_SECRET set to the secret in {}", file.display());
            secret
        }
        (None, None) => return Err(ErrorKind::InvalidArgument.because("set O3_CLUSTER_SECRET to the cluster's secret")),
    };
    Credentials::from_secret(secret.trim_start_matches('\u{feff}').trim())
}

async fn bind(cluster: &ClusterConfig, credentials: Credentials) -> Result<Port> {
    let failed = |error| Error::from(error).context(format_args!("listening on {}", cluster.listen));
    let listener = TcpListener::bind(&cluster.listen).await.map_err(failed)?;
    let bound = listener.local_addr()?;
    let address = match &cluster.advertise {
        Some(address) => address.clone(),
        None if bound.ip().is_unspecified() => {
            let why = format!("other nodes cannot call {bound}: give --advertise");
            return Err(ErrorKind::InvalidArgument.because(why));
        }
        None => bound.to_string(),
    };
    [&address].into_iter().chain(&cluster.join).try_for_each(|address| grpc::check_address(address))?;
    Ok(Port { listener, address, credentials })
}

async fn join(peers: &Peers, seeds: &[String], request: Join) -> Result<Admission> {
    let deadline = Instant::now() + JOIN_PATIENCE;
    let own_address = &peers.identity().contact.address;
    let mut failure = ErrorKind::InvalidArgument.because("--join names no node but this one");
    for (attempt, seed) in seeds.iter().filter(|&seed| seed != own_address).cycle().enumerate() {
        let reply = timeout(JOIN_PATIENCE / 3, peers.call_address(seed, request.clone())).await;
        failure = match reply {
            Ok(Ok(admission)) => return Ok(admission),
            Ok(Err(failure)) => failure,
            Err(_) => ErrorKind::Unavailable.because(format!("{seed} does not answer")),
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
