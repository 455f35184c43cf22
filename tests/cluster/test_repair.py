"""Copies that are missed, lost or damaged come back by themselves."""

import time

import pytest

from rigs.cluster import BUCKET, in_blocks, path_of
from rigs.content import KIB, MIB, noise
from rigs.programs import store_many
from rigs.waiting import wait_until

PATH, BODY = path_of("fragile"), noise(300 * KIB)


def test_a_returning_node_catches_up(cluster, choose_victim):
    absent = choose_victim(cluster)
    absent.kill()
    for path in list(cluster.objects)[::2]:
        cluster.gateways[0].request("DELETE", path).ok()
        del cluster.objects[path]
    cluster.fill("missed")
    absent.start()
    cluster.verify(absent)
    cluster.verify_at_full_strength()
    cluster.empty_and_check_for_leaks()


def test_a_lost_node_is_rebuilt_elsewhere(new_cluster):
    cluster = new_cluster(repair_after="5s").form(4)
    cluster.fill("first")
    lost = cluster.leader()
    cluster.wipe(lost)
    wait_until(lambda: cluster.copies() == {3}, "its copies are rebuilt")
    wait_until(lambda: cluster.voters() == cluster.others(lost), "its vote moves")
    cluster.leader().kill()
    cluster.verify()


def test_each_node_in_turn_is_wiped_and_replaced(cluster):
    original = {row["id"] for row in cluster.status()["nodes"]}
    for node in cluster.nodes:
        cluster.wipe(node)
        node.start()
        cluster.verify_at_full_strength()
    rows = cluster.status()["nodes"]
    assert [(row["id"] in original, row["voter"]) for row in rows] == [(False, True)] * 3


@pytest.mark.soak
@pytest.mark.parametrize(("count", "size"), [(256, 8 * MIB), (4096, 256 * KIB), (20_000, 16 * KIB)])
def test_measure_the_repair_rate(cluster, count, size):
    store_many(cluster.nodes[0].endpoint, BUCKET, count, size)
    victim = cluster.follower()
    cluster.wipe(victim)
    began = time.monotonic()
    victim.start()
    cluster.wait_until_healthy()
    seconds, mib = time.monotonic() - began, count * size // MIB
    assert victim.disk_bytes("containers") >= count * size
    cluster.clean_fsck()
    print(f"\n{count} objects, {mib} MiB: healthy {seconds:.1f} s after a wipe, so {mib / seconds:.0f} MiB/s")


def damage(cluster, *nodes):
    cluster.nodes[0].request("PUT", PATH, BODY).ok()
    cluster.objects[PATH] = BODY
    cluster.verify_at_full_strength()
    for node in nodes:
        node.damage(BODY)


def wait_for_repair(cluster):
    """Watches only the disks, because a read or an fsck would itself find the damage."""
    wait_until(lambda: cluster.copies({PATH: BODY}) == {3}, "the damage is repaired")
    cluster.verify_at_full_strength()


def test_damage_that_a_read_finds(cluster):
    damage(cluster, *cluster.nodes[:2])
    cluster.verify()
    wait_for_repair(cluster)


def test_damage_that_the_scrubber_finds(new_cluster):
    cluster = new_cluster(scrub_interval="2s").form(3)
    damage(cluster, cluster.nodes[1])
    wait_for_repair(cluster)


def test_damage_that_fsck_finds(cluster):
    damage(cluster, cluster.nodes[2])
    report = cluster.fsck()
    assert (report["clean"], report["damaged_blocks"], report["unreadable_objects"]) == (False, 1, 0)
    wait_for_repair(cluster)


def test_every_copy_of_a_container_is_damaged_in_another_block(cluster):
    bodies = in_blocks(cluster.fill("one-container", cluster.nodes[0]))
    cluster.verify_at_full_strength()
    for node, body in zip(cluster.nodes, bodies, strict=True):
        node.damage(body)
    cluster.verify()
    wait_until(lambda: cluster.copies() == {3}, "the copies mend each other")
    cluster.verify_at_full_strength()


def test_lost_container_files(cluster):
    victim = cluster.follower()
    victim.stop()
    for path in victim.files("containers"):
        path.unlink()
    cluster.verify(victim.start())
    wait_until(lambda: cluster.copies() == {3}, "the files are back")
    cluster.verify_at_full_strength()


def test_fsck_names_a_key_with_no_sound_copy(cluster):
    damage(cluster, *cluster.nodes)
    report = cluster.fsck()
    assert (report["clean"], report["unreadable_objects"], report["unreadable_keys"]) == (False, 1, [f"/s3v{PATH}"])
    assert cluster.nodes[0].request("GET", PATH).status >= 500

    del cluster.objects[PATH]
    cluster.verify()
    cluster.nodes[0].request("DELETE", PATH).ok()
    wait_until(lambda: cluster.fsck()["clean"], "the deleted object is forgotten", pause=1)
    cluster.verify_at_full_strength()


def test_fsck_names_the_keys_that_were_only_on_a_dead_node(cluster):
    cluster.cli("bucket", "create", "/s3v/single", "--copies", 1)
    stored, victim = cluster.fill("key", bucket="single"), cluster.follower()
    doomed = victim.holding(in_blocks(stored))
    assert doomed
    victim.kill()
    report = cluster.fsck()
    assert not report["clean"]
    assert sorted(report["unreadable_keys"]) == sorted(f"/s3v{path}" for path in stored if stored[path] in doomed)
