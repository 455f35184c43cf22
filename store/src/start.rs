//! Brings a node up: founds a cluster, joins one, or carries on in the one that its folder names.

use std::sync::Arc;
use std::time::Duration;

use o3_om::Namespace;
use o3_proto::*;
use o3_rpc::grpc::{self, Credentials};
use o3_rpc::{Identity, Peers};
use tokio::net::TcpListener;
use tokio::sync::Semaphore;
use tokio::time::{Instant, sleep, timeout};

use crate::disks::{Disks, FORMAT, FORMER_FORMAT, Home, Label, SECRET_FILE, Site, Survey, await_missing_disks, survey};
use crate::encryption::HeldKeys;
use crate::node::Node;
use crate::write::Hashers;
use crate::{ClusterConfig, Config, duties, upgrade, upkeep};

/// Long enough for nodes that are started together to find each other.
const JOIN_PATIENCE: Duration = Duration::from_secs(30);
/// How long a start waits for new disks to get their votes.
const VOTERS_PATIENCE: Duration = Duration::from_secs(10);
const CACHED_CONTAINERS: usize = 1 << 14;

/// The bound cluster port.
struct Port {
    listener: TcpListener,
    address: String,
    credentials: Credentials,
}

pub async fn init(config: Config) -> Result<u64> {
    let survey = survey(&config.data)?;
    let Site { folder, label } = &survey.sites[0];
    if label.established || label.node > FIRST_NODE {
        return Err(folder.refuse(format!("already belongs to cluster {:016x}", label.cluster)));
    }
    credentials(&config, &Home::new(vec![folder.clone()]), true)?;
    let node = assemble(Config { cluster: None, ..config }, survey).await?;
    node.close().await?;
    Ok(node.peers.identity().cluster)
}

pub async fn open(config: Config) -> Result<Arc<Node>> {
    let survey = survey(&config.data)?;
    let node = assemble(config, survey).await?;
    let ready = tokio::select! {
        biased;
        ready = get_ready(&node) => ready,
        failure = node.failure() => Err(failure),
    };
    if let Err(error) = ready {
        let _ = node.close().await;
        return Err(error);
    }
    duties::start(&node);
    Ok(node)
}

async fn get_ready(node: &Arc<Node>) -> Result<()> {
    node.namespace.wait_until_ready().await?;
    for disk in node.disks.all().iter() {
        upkeep::check_om_is_current(node, disk).await?;
    }
    upgrade::finalize_if_alone(node).await?;
    // A wrong master key stops the start. Without one, all that is not encrypted can still be served.
    node.find_master_key().await.err().filter(|error| error.is(ErrorKind::InvalidArgument)).map_or(Ok(()), Err)?;
    let has_new_disks = node.disks.has_new().await;
    upkeep::start(node);
    // So that even the first write survives what the disks promise. Upkeep tries again, and says why, if this fails.
    if has_new_disks && node.list_disks().await.is_ok() && node.namespace.report_disks().await.is_ok() {
        node.await_voters(VOTERS_PATIENCE).await;
    }
    Ok(())
}

async fn assemble(config: Config, mut survey: Survey) -> Result<Arc<Node>> {
    survey.check_restore_is_complete()?;
    let known = survey.sites.iter().filter(|site| site.label.disk != Some(0));
    let home = Home::new(known.map(|site| site.folder.clone()).collect());
    let incarnation = survey.sites.iter().map(|site| site.label.incarnation).max().unwrap_or(0);
    let (first, mut contacts) = (&mut survey.sites[0], home.read_contacts()?);
    check_role(&config, first, &contacts)?;
    let held_keys = HeldKeys::load(&config, &home)?;
    let port = match &config.cluster {
        Some(cluster) => {
            let is_alone = first.label.node == FIRST_NODE && contacts.is_empty();
            Some(bind(cluster, credentials(&config, &home, is_alone)?).await?)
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
    let me = AddNode {
        token: label.token,
        profile: Some(profile.clone()),
        former_id: label.rejoining.then_some(label.node),
    };
    let credentials = port.as_ref().map(|port| port.credentials.clone());
    if let Some(cluster) = config.cluster.as_ref().filter(|_| label.cluster == 0 || label.rejoining) {
        let stranger = Peers::new(
            Identity { cluster: 0, ..identity(&label, &profile) },
            credentials.clone().map(|credentials| Box::new(grpc::Client(credentials)) as _),
        );
        let known = contacts.iter().map(|contact| contact.address.clone());
        let seeds: Vec<_> = cluster.join.iter().cloned().chain(known).collect();
        let request = Join { node: Some(me.clone()), cluster: label.cluster, generation: label.generation };
        let Admission { cluster, generation, node, contacts: theirs } = join(&stranger, &seeds, request).await?;
        (label, contacts) = (Label { cluster, generation, node, rejoining: false, ..label }, theirs);
        home.write_contacts(contacts.clone())?;
        first.relabel(label.clone())?;
        tracing::info!("joined cluster {cluster:016x} as node {node}");
    }

    let peers =
        Peers::new(identity(&label, &profile), credentials.map(|credentials| Box::new(grpc::Client(credentials)) as _));
    let (disks, mut members) = Disks::open(survey, label.clone(), home, &config, &peers).await?;
    contacts.iter().for_each(|contact| peers.learn(contact));
    for (site, member) in members.iter_mut().filter(|(site, _)| !site.label.established) {
        if member.me() == FIRST_NODE && label.generation == 0 {
            member.found(Found { cluster: label.cluster, founder: Some(me.clone()) }).await?;
        }
        site.relabel(Label { established: true, ..site.label.clone() })?;
    }

    let (disks, members) = (Arc::new(disks), members.into_iter().map(|(_, member)| member).collect());
    let (measured, hashers) = (disks.clone(), Hashers::start()?);
    let node = Namespace::start(
        peers.clone(),
        members,
        profile,
        move || measured.readings(),
        |namespace| {
            let node = Arc::new(Node {
                namespace,
                peers,
                disks,
                leases: Default::default(),
                hashers,
                held_keys,
                open_keys: Default::default(),
                write_buffers: Arc::new(Semaphore::new(
                    (config.write_buffer_bytes as usize).min(Semaphore::MAX_PERMITS),
                )),
                containers: quick_cache::sync::Cache::new(CACHED_CONTAINERS),
                suspects: Default::default(),
                pace: Default::default(),
                upkeep: Default::default(),
                close_port: Default::default(),
                is_ready: Default::default(),
                failure: Default::default(),
                config,
            });
            node.peers.attach(Arc::<Node>::downgrade(&node));
            node
        },
    );
    node.disks.all().iter().for_each(|disk| upkeep::start_on_disk(&node, disk));
    upkeep::keep_running(&node, "looking for missing disks", await_missing_disks);
    if let Some(Port { listener, credentials, .. }) = port {
        let serving = grpc::serve(listener, credentials, node.peers.clone(), node.clone(), node.close_port.clone());
        tokio::spawn(async { serving.await.inspect_err(|error| tracing::error!("{error}")) });
        upkeep::keep_in_touch(&node);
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
fn check_role(config: &Config, Site { folder, label }: &Site, contacts: &[Contact]) -> Result<()> {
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
fn credentials(config: &Config, home: &Home, may_generate: bool) -> Result<Credentials> {
    let secret = match (&config.cluster_secret, home.read(SECRET_FILE)?) {
        (Some(given), _) => given.clone(),
        (None, Some((_, kept))) => String::from_utf8_lossy(&kept).into_owned(),
        (None, None) if may_generate => {
            let secret = format!("{:032x}\n", rand::random::<u128>());
            let file = home.write(SECRET_FILE, secret.as_bytes())?;
            tracing::info!("other nodes need O3_CLUSTER_SECRET set to the secret in {}", file.display());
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
    [&address].into_iter().chain(&cluster.join).try_for_each(|address| grpc::check_address(address))?;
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
