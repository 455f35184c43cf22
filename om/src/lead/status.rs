//! The leader's answers about the nodes: to a heartbeat, to a request for a placement, and to an operator.

use o3_proto::*;

use crate::Member;
use crate::db::Table;
use crate::plan::{Census, placement, repair, voters};

impl Member {
    pub(crate) fn heartbeat(&self, node: u64, heartbeat: Heartbeat) -> Result<Pulse> {
        let (state, group) = (self.replica.state(), self.group()?);
        let current: Option<Registration> = state.get(&Table::Registrations.at(node))?;
        // A new leader may not have applied the registration yet.
        let registered =
            heartbeat.registration > state.system.last_id || current.is_some_and(|it| it.id == heartbeat.registration);
        let mut pulse = Pulse {
            applied: state.index(),
            registered,
            catalog_version: state.catalog.version(),
            has_chores: state.has_any(Table::Chores.at(node))?,
            ..Pulse::default()
        };
        let mut roster = self.roster();
        roster.record(node, heartbeat);
        let is_critical =
            |voter: &u64| roster.report(*voter).and_then(|report| report.space).is_some_and(|it| it.critical);
        let mut any_full = false;
        for node in roster.facts(&state.catalog) {
            any_full |= node.disk_full && node.is_up();
            pulse.full |= node.is_up() && group.voters.get(&node.id).is_some_and(is_critical);
            if node.takes_data() {
                pulse.fit += 1;
            } else if node.roles.datanode {
                pulse.unfit.push(node.id);
            }
        }
        pulse.full |= any_full && pulse.fit == 0;
        Ok(pulse)
    }

    pub(crate) fn place(&self, writer: u64, request: &Place) -> Result<Placement> {
        self.group()?;
        Ok(match placement::place(&self.census(&self.replica.state())?, writer, request, &mut rand::rng()) {
            Ok(nodes) => Placement { nodes, refusal: None },
            Err(refusal) => Placement { nodes: Vec::new(), refusal: Some(refusal) },
        })
    }

    pub(crate) async fn status(&self) -> Result<Status> {
        let (state, group) = (self.current_state().await?, self.group()?);
        let census = self.census(&state)?;
        let mut status = Status { cluster: state.system.cluster, leader: group.leader, ..Status::default() };
        for node in state.catalog.nodes() {
            let (load, report) = (state.load_of(node.id)?, self.roster().report(node.id).cloned());
            if report.as_ref().is_some_and(|report| !report.serving) && census.node(node.id).is_up() {
                status.problems.push(format!("node {} is starting", node.id));
            }
            status.nodes.push(NodeStatus {
                node: Some(node.clone()),
                up: report.is_some() && census.node(node.id).is_up(),
                voter: group.voters.contains(&node.id),
                space: report.and_then(|report| report.space),
                stored_bytes: load.bytes,
                containers: load.objects,
            });
        }
        for container in repair::troubled(&census, &*state, |node| !node.is_up() || node.disk_failed)? {
            let strength = repair::strength(&census, &container);
            if container.live_blocks > 0 && strength < census.full_strength(&container) {
                status.weak_containers += 1;
                status.weak_bytes += container.live_bytes;
                status.unreadable_containers += u64::from(strength == 0);
            }
        }
        status.problems.extend(problems(&status, &census, &group));
        Ok(status)
    }
}

fn problems(status: &Status, census: &Census, group: &voters::Group) -> Vec<String> {
    let mut problems = Vec::new();
    for (node, reported) in census.nodes().zip(&status.nodes) {
        let lagging = reported.up && reported.voter && !group.caught_up.contains(&node.id);
        let troubles = [
            (!reported.up, "is down"),
            (!node.is_staying(), "is leaving"),
            (node.disk_failed, "has a failed disk"),
            (node.disk_full, "has a full disk"),
            (lagging, "is catching up with the namespace"),
        ];
        problems
            .extend(troubles.iter().filter(|(holds, _)| *holds).map(|(_, what)| format!("node {} {what}", node.id)));
    }
    if voters::plan(census, group).is_some() {
        problems.push("the voters are changing".into());
    }
    if status.weak_containers > 0 {
        problems.push(format!("containers that are short of copies: {}", status.weak_containers));
    }
    if status.unreadable_containers > 0 {
        problems.push(format!("containers with no sound copy on a live node: {}", status.unreadable_containers));
    }
    problems
}
