"""Decommission, maintenance, backup, and recovery from the loss of a quorum or of the namespace."""

import stat
import time

from rigs.cluster import BUCKET, in_blocks
from rigs.rot import flip
from rigs.waiting import wait_until


def decommission(cluster, node, name):
    cluster.others(node)[-1].cli("admin", "decommission", name, "--wait")
    node.wait()
    assert "decommissioned" in node.output + node.log
    assert node.address not in [row["address"] for row in cluster.status()["nodes"]]


def test_decommission_moves_data_and_vote(cluster, choose_victim):
    cluster.new_node().start()
    leaving = choose_victim(cluster)
    decommission(cluster, leaving, leaving.address)
    cluster.verify_at_full_strength()
    assert cluster.voters() == cluster.others(leaving)
    assert "decommissioned" in leaving.refusal_to_start()


def test_a_cluster_shrinks_to_one_node_and_no_further(cluster):
    for node in cluster.nodes[:2]:
        decommission(cluster, node, cluster.row(node)["id"])
    assert "last" in cluster.cli.refuses("admin", "decommission", cluster.nodes[2].address)
    assert "99" in cluster.cli.refuses("admin", "decommission", 99)
    cluster.fill("alone")
    cluster.verify_at_full_strength(copies=1)


def test_maintenance(new_cluster):
    cluster = new_cluster(repair_after="4s").form(4)
    before, resting = cluster.fill("before"), cluster.leader()
    cluster.cli("admin", "maintenance", resting.address)
    assert cluster.row(resting)["state"] == "maintenance"
    wait_until(lambda: cluster.find_leader() not in (resting, None), "it hands over the lead")

    def is_spared():
        return not resting.holding(in_blocks(cluster.fill(f"during-{time.monotonic()}", resting)))

    wait_until(is_spared, "it takes no new data")
    assert not resting.holding(in_blocks(cluster.fill("during")))

    resting.stop()
    holders = cluster.holders(before)
    cluster.wait_until_down(resting)
    time.sleep(20)  # Past --repair-after and the end of its leases, when a lost node would have been rebuilt.
    assert cluster.holders(before) == holders
    assert resting in cluster.voters()

    resting.start().cli("admin", "activate", resting.address)
    assert cluster.row(resting)["state"] == "active"
    cluster.verify_at_full_strength()


def rebuild_around(cluster, restored):
    restored.start()
    for node in cluster.others(restored):
        node.offline("admin", "rejoin")
    cluster.start(*cluster.others(restored))


def test_backup_and_restore(cluster, tmp_path):
    backup, key = tmp_path / "backup", cluster.cli.json("user", "create", "alice")
    cluster.follower().cli("admin", "backup", backup)
    assert stat.S_IMODE(backup.stat().st_mode) == 0o600
    later = cluster.fill("later")
    for node in cluster.nodes:
        node.kill()

    cluster.nodes[1].offline("admin", "restore", backup)
    rebuild_around(cluster, cluster.nodes[1])
    for path in later:
        assert cluster.nodes[0].request("GET", path).status == 404
        del cluster.objects[path]
    assert key["access_key"] in str(cluster.cli.json("user", "info", "alice"))
    cluster.fill("restored")
    cluster.verify_at_full_strength()
    assert cluster.voters() == cluster.nodes
    cluster.empty_and_check_for_leaks()


def test_a_restore_keeps_data_that_has_moved_to_a_node_that_the_backup_does_not_know(new_cluster, tmp_path):
    cluster, backup = new_cluster().form(1), tmp_path / "backup"
    cluster.fill("before")
    cluster.cli("admin", "backup", backup)
    later = cluster.new_node().start()
    cluster.verify_at_full_strength(copies=2)
    for node in cluster.nodes:
        node.kill()

    later.offline("admin", "restore", backup)
    later.start()

    def has_taken_stock():
        rows = later.cli.json("admin", "status")["nodes"]
        return [row["containers"] > 0 for row in rows] == [True, True]

    wait_until(has_taken_stock, "the node's own copies are counted")
    later.cli("admin", "decommission", "1", "--wait")
    cluster.verify(later)


def test_a_node_that_is_no_voter_cannot_be_restored_from(cluster):
    outsider = cluster.new_node().start()
    outsider.stop()
    assert "no voter" in outsider.offline("admin", "restore", check=False).stderr
    cluster.verify(outsider.start())


def test_a_bad_backup_changes_nothing(new_cluster, tmp_path):
    cluster, good, foreign = new_cluster().form(1), tmp_path / "good", tmp_path / "foreign"
    node = cluster.nodes[0]
    cluster.fill("before")
    node.cli("admin", "backup", good)
    new_cluster().form(1).cli("admin", "backup", foreign)
    cluster.fill("after")
    assert "in use" in node.offline("admin", "restore", good, check=False).stderr
    node.stop()

    content = good.read_bytes()
    for name, damaged in {"empty": b"", "cut": content[:-10], "flipped": content}.items():
        (tmp_path / name).write_bytes(damaged)
    flip(tmp_path / "flipped", len(content) // 2)
    for name in ("absent", "empty", "cut", "flipped", "foreign"):
        assert node.offline("admin", "restore", tmp_path / name, check=False).returncode == 1, name
    cluster.verify(node.start())


def test_recovery_from_a_lost_quorum(cluster, choose_victim):
    survivor = choose_victim(cluster)
    cluster.verify_at_full_strength()
    for node in cluster.others(survivor):
        cluster.wipe(node)
    wait_until(lambda: survivor.readiness() == 503, "the quorum is missed")
    survivor.stop()
    survivor.offline("admin", "restore")
    cluster.verify(survivor.start())

    cluster.start(*cluster.others(survivor))
    cluster.verify_at_full_strength()
    assert cluster.voters() == cluster.nodes
    cluster.fill("recovered")


def test_nodes_that_were_not_told_of_a_restore_cannot_undo_it(cluster):
    restored = cluster.follower()
    for node in cluster.nodes:
        node.stop()
    restored.offline("admin", "restore")
    restored.start().request("PUT", f"/{BUCKET}/new", b"new").ok()
    cluster.start(*cluster.others(restored))
    assert [row["address"] for row in restored.cli.json("admin", "status")["nodes"] if row["up"]] == [restored.address]
    cluster.verify(restored)

    for node in cluster.others(restored):
        node.stop()
    restored.stop()
    rebuild_around(cluster, restored)
    cluster.objects[f"/{BUCKET}/new"] = b"new"
    cluster.verify_at_full_strength()
