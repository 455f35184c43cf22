"""A server of several disks starts right, or not at all, after mounts come late or shift, copies, and restores."""

import re
import shutil
import time

import pytest

from rigs.assortment import MANAGED
from rigs.cluster import BUCKET, path_of
from rigs.content import KIB, noise
from rigs.folders import taken_away
from rigs.losses import verify_without
from rigs.programs import O3, run
from rigs.server import RefusedToStart
from rigs.waiting import wait_until


@pytest.fixture
def machine(new_machine):
    return new_machine(3, "2+1")


def start_late(node, *late):
    """It must wait for these disks, and serve once they appear."""
    with taken_away(*late):
        node.launch()
        wait_until(lambda: all(str(disk) in node.latest_log for disk in late), "it names the missing disks")
        time.sleep(3)  # Long enough for the other disks to elect a leader, if they could.
        assert "is serving" not in node.output
    node.wait_until_serving()


def test_with_most_of_its_voters_missing_it_waits_for_them(machine, node):
    node.stop()
    start_late(node, *node.disks[:2])
    machine.verify_when_healthy()


def test_mounts_that_shift_are_followed_and_no_mount_point_becomes_a_disk(machine, node):
    before, vacated, moved = node.disk_rows(), node.more_disks[-1], node.home / "moved"
    node.stop()
    vacated.rename(moved)
    vacated.mkdir()
    node.more_disks.append(moved)
    for _ in range(2):
        node.start()
        machine.verify_when_healthy()
        after = node.disk_rows()
        assert (list(after), after[moved]["id"]) == ([*node.disks[:2], moved], before[vacated]["id"])
        assert list(vacated.iterdir()) == []
        node.stop()
    assert node.start().add_disk(vacated)["condition"] == "up"


def test_a_copy_of_one_disk_does_not_take_the_originals_others(machine, node, new_server):
    node.stop()
    copy = new_server(env=node.env)
    shutil.copytree(node.data, copy.data, ignore=shutil.ignore_patterns("ballast"))
    with pytest.raises(RefusedToStart, match="has moved, or is a copy"):
        copy.start()
    assert "has moved, or is a copy" in run(O3, "admin", "restore", "--data", copy.data, check=False).stderr
    assert [path for disk in node.disks for path in disk.glob("former-*")] == []
    node.start()
    machine.verify_when_healthy()


@pytest.mark.parametrize("garbage", [b"", b"\xff garbled"])
def test_a_damaged_key_file_is_mended_from_another_disk(machine, node, garbage):
    node.bucket(BUCKET).put("secret", noise(100 * KIB), **MANAGED)
    machine.objects[path_of("secret")] = noise(100 * KIB)
    key = (node.data / "master-key").read_bytes()
    for disk in node.disks:
        node.stop()
        (disk / "master-key").write_bytes(garbage)
        node.start()
        machine.verify()
        assert (disk / "master-key").read_bytes() == key


@pytest.mark.parametrize("garbage", [b"", b"\xff garbled"])
def test_damaged_contacts_do_not_keep_a_node_from_its_cluster(new_cluster, garbage):
    cluster = new_cluster().form(3, disks=2)
    cluster.fill("first", cluster.nodes[0])
    node = cluster.nodes[2]
    node.stop()
    (node.data / "contacts").write_bytes(garbage)
    node.flags["join"] = None
    cluster.verify(node.start())
    assert (node.data / "contacts").read_bytes() != garbage


def test_a_restore_sets_the_other_disks_aside_and_the_server_waits_for_the_restored_one(machine, node, tmp_path):
    node.cli("admin", "backup", tmp_path / "backup")
    node.request("PUT", path_of("later"), b"later").ok()
    node.stop()
    kept = re.findall(
        r"is kept in (.*)/former-namespace-", node.offline("admin", "restore", tmp_path / "backup").stdout
    )
    assert sorted(kept) == sorted(map(str, node.disks))
    start_late(node, node.data)
    assert node.request("GET", path_of("later")).status == 404
    machine.verify_when_healthy()
    verify_without(machine, node.data)


def test_a_disk_that_the_backup_does_not_know_is_taken_back_even_late(machine, node, tmp_path):
    node.cli("admin", "backup", tmp_path / "backup")
    added = node.home / "added"
    number = node.add_disk(added)["id"]
    machine.wait_until_healthy()
    node.stop()
    node.offline("admin", "restore", tmp_path / "backup")
    with taken_away(added):
        node.start()
        machine.verify()
    node.wait_for_disk(added, "up")
    assert node.disk_rows()[added]["id"] == number
    machine.verify_when_healthy()
