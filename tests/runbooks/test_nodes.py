"""Nodes that are down or destroyed, and the namespace that they keep."""

import shutil

from rigs.monitoring import Metrics
from rigs.rot import flip_where_stored
from rigs.runbook import BEFORE, OVER, RUNBOOKS, Machine, Runbook
from rigs.waiting import wait_until


def test_node_down(page, install):
    cluster, first, second, third = install(3)
    third.node.kill()
    cluster.wait_until_down(third.node)
    assert Metrics.of(first.node.endpoint).sum("o3_node_up", node=3) == 0
    page.run(BEFORE, first)
    page.run("Find the node", first)
    page.run("Start the node", third)
    third.node.wait_until_serving()
    page.run(OVER, first)

    third.node.stop()
    shutil.rmtree(third.node.data / "log")
    third.node.refusal_to_start()
    page.run("If the node does not start", third)
    page.run("Rebuild the node from the others", third)
    page.run(OVER, first)

    second.node.wipe()
    cluster.wait_until_down(second.node)
    Machine(cluster.new_node()).node.start()
    page.run("Replace the machine", first, NODE=2)
    page.run(OVER, first)
    cluster.verify_at_full_strength()
    assert cluster.voters() == cluster.others(second.node)


def test_unhealthy(page, install):
    cluster, first, _, third = install(3, repair_after="1s")
    cluster.cli("admin", "maintenance", 3)
    third.node.stop()
    Machine(cluster.new_node()).node.start()
    cluster.wait_until_down(third.node)
    metrics = Metrics.of(first.node.endpoint)
    assert metrics.sum("o3_cluster_healthy") == 0
    assert metrics.sum("o3_weak_containers") > 0
    page.run(BEFORE, first)
    page.run("Read the problems", first, repeat=True)
    page.run("End a forgotten maintenance", first, NODE=3)
    wait_until(lambda: cluster.status()["weak_containers"] == 0, "its data is rebuilt")
    Runbook(RUNBOOKS / "node-down.md").run("Start the node", third)
    page.run(OVER, first)
    cluster.verify_at_full_strength()


def test_lost_quorum(page, install):
    """Of five voters two survive, and only one of those has the last writes."""
    cluster, *machines = install(5)
    lost, (stale, fresh) = machines[:3], machines[3:]
    cluster.convert("5")
    page.run(BEFORE, *machines)

    def lose_quorum():
        for machine in lost:
            machine.node.kill()
        wait_until(lambda: fresh.node.readiness() == 503, "the quorum is missed")

    Metrics.of(fresh.node.endpoint)  # Without a quorum, a node goes by the keys that it knew at the last scrape.
    lose_quorum()
    assert Metrics.of(fresh.node.endpoint).sum("o3_cluster_reachable") == 0
    page.run("Confirm that there is no quorum", fresh)
    page.run("Bring the voters back", *lost)
    page.run(OVER, fresh)

    stale.node.stop()
    cluster.fill("missed", fresh.node)
    cluster.verify(fresh.node)
    lose_quorum()
    page.run("Stop every node", stale, fresh)

    def freshness(machine):
        row = dict(zip(*map(str.split, page.run("Pick the freshest voter", machine).splitlines()), strict=True))
        return int(row["TERM"]), int(row["INDEX"])

    assert freshness(fresh) > freshness(stale)
    page.run("Restore from that voter", fresh)
    page.run("Start the restored node", fresh, repeat=True)
    page.run("Rejoin the other survivors", stale)
    stale.node.wait_until_serving()
    replacement = Machine(cluster.new_node(join=[fresh.node.address]))
    page.run("Add the replacements", replacement)
    replacement.node.wait_until_serving()
    page.run("Give up the lost nodes", fresh, NODES="1 2 3")
    page.run(OVER, fresh)
    cluster.fill("after", replacement.node)
    cluster.verify_at_full_strength()
    assert cluster.voters() == [stale.node, fresh.node, replacement.node]


def test_restore_backup(page, install, tmp_path):
    cluster, *machines = install(3)
    first, second, third = machines
    cluster.cli("admin", "backup", tmp_path / "backup")
    first.node.request("PUT", "/data/later", b"later").ok()
    page.run(BEFORE, *machines)
    page.run("Stop every node", *machines)
    for node in cluster.nodes:
        for folder in ("log", "state"):
            shutil.rmtree(node.data / folder)

    page.run("Restore on one node", second, BACKUP=tmp_path / "backup")
    page.run("Start the restored node", second)
    page.run("Rejoin the other nodes", first, third)
    page.run(OVER, second)
    page.run("Afterwards", *machines)
    assert not [path for node in cluster.nodes for path in node.data.glob("former-*")]
    cluster.verify_at_full_strength()
    assert first.node.request("GET", "/data/later").status == 404


def test_damaged_log(page, install):
    cluster, server = install()
    server.node.stop()
    flip_where_stored(server.node.files("log"), min(cluster.objects.values(), key=len))
    server.node.refusal_to_start()
    page.run(BEFORE, server)
    page.run("Confirm that it is the log", server)
    page.run("Restore without the log", server)
    page.run(OVER, server)
    cluster.verify()
