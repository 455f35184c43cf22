"""One machine with six disks, at 4+2, loses some of them."""

import re

import pytest

from rigs import sdk
from rigs.assortment import MANAGED
from rigs.cluster import BUCKET, path_of
from rigs.content import GIB, KIB, MIB, noise
from rigs.folders import container_bytes, destroy
from rigs.load import Load
from rigs.losses import pairs_of, running_without, verify_without
from rigs.programs import Cli
from rigs.steady import SteadyWriters
from rigs.waiting import wait_until


def add_secrets(machine):
    for size in (KIB, 200 * KIB):
        machine.nodes[0].bucket(BUCKET).put(f"secret-{size}", noise(size), **MANAGED)
        machine.objects[path_of(f"secret-{size}")] = noise(size)


@pytest.mark.parametrize("pairs", [3, pytest.param(15, marks=pytest.mark.soak)])
def test_any_two_are_missing_at_a_start(machine, node, seed, pairs):
    add_secrets(machine)
    for pair in [node.disks[:2], *pairs_of(node.disks, pairs, seed)]:
        with running_without(machine, *pair):
            machine.verify()
            assert {path for path, row in node.disk_rows().items() if row["condition"] != "up"} == set(pair)
            assert not machine.status()["healthy"]
    machine.verify_when_healthy()
    assert [row["id"] for row in node.disk_rows().values()] == [1, 2, 3, 4, 5, 6]


@pytest.mark.parametrize("lost", [(0, 1), (2, 5)], ids=str)
def test_two_vanish_while_it_runs_and_are_replaced(machine, node, fill, lost):
    add_secrets(machine)
    lost = [node.disks[number] for number in lost]
    for disk in lost:
        destroy(disk)
    machine.verify()
    for disk in lost:
        node.wait_for_disk(disk, "failed")
        assert node.disk_rows()[disk]["failure"]
    machine.verify()
    assert not any(disk.exists() for disk in lost)
    said = machine.cli("bucket", "info", f"/s3v/{BUCKET}")
    assert "only 4 of the 6 disks that it needs are up: no more can be lost, and writes" in said
    assert len(re.findall("^Problem: .*has a failed disk", machine.cli("admin", "status"), re.MULTILINE)) == 2

    for disk in lost:
        node.add_disk(disk)
    fill(machine, "replaced").verify_when_healthy()
    assert "warning" not in machine.cli.json("bucket", "info", f"/s3v/{BUCKET}")
    wait_until(lambda: len(machine.status()["nodes"][0]["disks"]) == 6, "the lost disks are forgotten")
    verify_without(machine, *[disk for disk in node.disks if disk not in lost][:2])


def test_generated_keys_outlive_the_first_folder(new_server):
    server = new_server(env={}, disks=6).start()
    key = dict(line.split("=", 1) for line in (server.data / "root-key").read_text().split())

    def root():
        return server.endpoint.with_key(key["O3_ACCESS_KEY"], key["O3_SECRET_KEY"])

    Cli(root())("bucket", "create", f"/s3v/{BUCKET}", "--ec", "4+2")
    sdk.Bucket(sdk.client(root()), BUCKET).put("secret", noise(MIB), **MANAGED)
    server.kill()
    for disk in server.disks[:2]:
        destroy(disk)
    server.start()
    assert sdk.Bucket(sdk.client(root()), BUCKET).get("secret") == noise(MIB)
    (named,) = set(re.findall(r"/[^\s'\"]+/root-key", server.aws_command))
    assert named in [str(disk / "root-key") for disk in server.disks[2:]]
    assert key["O3_SECRET_KEY"] in (server.home / named).read_text()


def test_with_three_gone_the_error_says_why_and_fsck_lists_the_keys(machine, node):
    # Two voters may go, and no more.
    rows = node.disk_rows()
    by_vote = sorted(node.disks, key=lambda disk: rows[disk]["voter"])
    coded = sorted(path for path, body in machine.objects.items() if len(body) >= 64 * KIB)
    with running_without(machine, *by_vote[:3]):
        replies = {path: node.request("GET", path) for path in machine.objects}
        failed = sorted(path for path, reply in replies.items() if reply.status != 200)
        assert set(coded) <= set(failed)
        assert all(replies[path].body == body for path, body in machine.objects.items() if path not in failed)
        for path in coded:
            assert replies[path].status >= 500
            assert re.search(
                "too many shards are away: .* needs 4, and 3 can be read", replies[path].texts("Message")[0]
            )
        report = machine.fsck()
        assert sorted(report["unreadable_keys"]) == [f"/s3v{path}" for path in failed]
        assert sum(disk["error"] is not None for disk in report["disks"]) == 3
    machine.verify_when_healthy()


def on_real_disks(new_disk, new_cluster, count, size=256 * MIB, **flags):
    drives, machine = [new_disk(size) for _ in range(count)], new_cluster(reserve="8MiB", **flags)
    node = machine.new_node(cluster_listen=None)
    node.data, *node.more_disks = (drive.root for drive in drives)
    node.start().request("PUT", f"/{BUCKET}").ok()
    return machine, node, drives


def test_nothing_is_written_beneath_a_missing_mount(new_disk, new_cluster, fill):
    machine, node, drives = on_real_disks(new_disk, new_cluster, 4)
    fill(machine.convert("2+2"), "before")
    before = [row["id"] for row in node.disk_rows().values()]
    node.stop()
    with drives[0].unmounted():
        node.start()
        fill(machine, "during").verify()
        assert node.disk_rows()[drives[0].root]["condition"] == "missing"
        assert "missing" in " ".join(machine.status()["problems"])
        waited = machine.cli.refuses("admin", "status", "--wait-healthy", "--timeout", "4s")
        assert waited.count("waiting: node 1 has a missing disk") == 1
        assert "at most one disk more can be lost" in machine.cli("bucket", "info", f"/s3v/{BUCKET}")
        assert list(drives[0].root.iterdir()) == []
    node.wait_for_disk(drives[0].root, "up")
    machine.verify_when_healthy()
    assert [row["id"] for row in node.disk_rows().values()] == before


def test_a_missing_disk_is_rebuilt_elsewhere_in_time(new_machine):
    machine = new_machine(4, "2+1", repair_after="3s")
    (node,) = machine.nodes
    lost = max(node.disks, key=container_bytes)
    node.stop()
    destroy(lost)
    node.start()
    wait_until(lambda: node.disk_rows()[lost]["containers"] == 0, "its shards are rebuilt")
    machine.cli("admin", "disk", "remove", node.disk_rows()[lost]["id"], "--wait")
    assert not lost.exists()
    node.data, *node.more_disks = (disk for disk in node.disks if disk != lost)
    verify_without(machine, node.data)


def test_two_disks_return_errors_under_writes_and_one_is_swapped(new_disk, new_cluster, fill):
    machine, node, drives = on_real_disks(new_disk, new_cluster, 7)
    fill(machine.convert("4+2"), "before")
    padding = noise(100 * KIB)
    puts = [lambda key, body: node.request("PUT", path_of(key), body + padding).ok()]
    inline = SteadyWriters("small", [lambda key, body: node.request("PUT", path_of(key), body).ok()])
    coded = SteadyWriters("coded", puts)
    with inline.running(), coded.running():
        for drive in drives[:2]:
            drive.cut_power()
            node.wait_for_disk(drive.root, "failed")
            coded.wait_for_progress()
    assert inline.failures + coded.failures == []
    machine.objects |= inline.acknowledged | {path: body + padding for path, body in coded.acknowledged.items()}
    machine.verify()
    assert [row["condition"] for row in node.disk_rows().values()] == ["failed"] * 2 + ["up"] * 5

    drives[0].pull_out()
    wait_until(lambda: "unmounted" in node.disk_rows()[drives[0].root]["failure"], "it lets go of the disk")
    node.add_disk(drives[0].root)
    machine.cli("admin", "disk", "remove", node.disk_rows()[drives[1].root]["id"], "--wait")
    machine.verify_when_healthy()
    node.restart()
    machine.verify_when_healthy()


@pytest.mark.parametrize("rounds", [3, pytest.param(40, marks=pytest.mark.soak)])
def test_a_power_cut_of_all_disks_at_once(new_disk, new_cluster, seed, rounds):
    machine, node, drives = on_real_disks(new_disk, new_cluster, 3, 8 * GIB)
    machine.convert("2+1")
    load = Load(BUCKET, seed)

    def cut_power():
        node.pause()
        for drive in drives:
            drive.cut_power()
        node.kill()
        for drive in drives:
            drive.restore_power()

    for _ in range(rounds):
        load.run_until(node.endpoint, cut_power)
        load.verify(node.start().endpoint)
    machine.wait_until_healthy()
    machine.clean_fsck()
