"""Six nodes with a disk each, at 4+2."""

import pytest

from rigs.cluster import BUCKET, path_of
from rigs.content import MIB, noise
from rigs.losses import pairs_of
from rigs.waiting import wait_until


@pytest.fixture
def cluster(new_cluster):
    return new_cluster().form(6).convert("4+2")


def verify_without(cluster, *nodes):
    cluster.wait_until_healthy()
    for node in nodes:
        node.kill()
    cluster.wait_until_down(nodes[0])
    cluster.verify()
    cluster.start(*nodes)


@pytest.mark.parametrize("pairs", [3, pytest.param(15, marks=pytest.mark.soak)])
def test_large_objects_take_half_the_space_and_survive_any_two_nodes(cluster, fill, seed, pairs):
    assert len(cluster.voters()) == 5
    assert "the loss of any 2 disks, or of any 2 nodes" in cluster.cli("bucket", "info", f"/s3v/{BUCKET}")
    for node in cluster.nodes[:3]:
        path = path_of(f"large/{node}")
        cluster.objects[path] = noise(4 * MIB + 12345, path)
        node.request("PUT", path, cluster.objects[path]).ok()
    cluster.wait_until_healthy()
    factor = cluster.container_bytes() / sum(map(len, cluster.objects.values()))
    print(f"large objects take {factor:.3f} times their size")
    assert 1.5 <= factor <= 1.6

    fill(cluster, "each-size")
    for pair in pairs_of(cluster.nodes, pairs, seed):
        verify_without(cluster, *pair)
    cluster.verify_when_healthy()


def test_writes_go_on_with_one_node_down_and_are_refused_with_two(cluster, fill):
    first = cluster.leader()
    second, *others = cluster.others(first)
    first.kill()
    cluster.wait_until_down(first)
    fill(cluster, "one-down")
    second.kill()
    cluster.wait_until_down(second)
    cluster.verify()
    assert others[0].request("PUT", path_of("refused"), noise(MIB)).error == (503, "ServiceUnavailable")
    assert others[0].request("GET", path_of("refused")).status == 404

    cluster.start(first, second)
    # These reads need the shards that the first node missed.
    verify_without(cluster, *others[:2])
    cluster.verify_when_healthy()
    cluster.empty_and_check_for_leaks()


def test_a_node_leaves_only_when_another_can_take_its_shards(cluster, fill):
    leaving, *staying = fill(cluster, "first").nodes
    refusal = cluster.cli.refuses("admin", "decommission", leaving.address)
    assert f"/s3v/{BUCKET} is coded 4+2, which needs 6 disks, and without node 1 there would be 5" in refusal
    assert cluster.row(leaving)["state"] == "active"

    cluster.new_node().start().cli("admin", "decommission", leaving.address, "--wait")
    leaving.wait()
    verify_without(cluster, *staying[:2])
    cluster.verify_when_healthy()


def test_a_dead_node_may_be_decommissioned_before_it_is_replaced(cluster, fill):
    *staying, dead = fill(cluster, "first").nodes
    dead.wipe()
    cluster.wait_until_down(dead)
    cluster.cli("admin", "decommission", dead.address)
    cluster.new_node().start()
    wait_until(lambda: len(cluster.status()["nodes"]) == 6, "the dead node is forgotten")
    verify_without(cluster, *staying[:2])
    cluster.verify_when_healthy()
