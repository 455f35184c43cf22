"""Disks that fail or fill up, and the data on them."""

import os
import re
import shutil

from rigs.cluster import BUCKET, in_blocks
from rigs.content import MIB, noise
from rigs.folders import destroy
from rigs.monitoring import Metrics
from rigs.rot import flip_where_stored
from rigs.runbook import BEFORE, OVER, Machine
from rigs.waiting import wait_until


def test_lost_disk(page, install):
    cluster, server = install(disks=4)
    node, data = server.node, server.node.disks[2]
    cluster.convert("2+1")
    node.stop()
    server.execute(f"umount {data.parent}")
    node.start().wait_for_disk(data, "missing")
    assert Metrics.of(node.endpoint).sum("o3_disk_condition", path=data, condition="missing") == 1
    page.run(BEFORE, server)
    page.run("Find the disk", server, NODE=1, DISK=3, DATA=data, MOUNT=data.parent)
    page.run("Mount a missing disk", server)
    page.run(OVER, server)

    def fail():
        destroy(data)
        node.wait_for_disk(data, "failed")

    fail()
    page.run("Unmount the old drive", server)
    page.run("Mount the new drive", server)
    page.run("Add the new disk", server)
    page.run(OVER, server)

    server.execute(f"DISK={node.disk_rows()[data]['id']}")
    fail()
    page.run("Remove the disk without a replacement", server)
    page.run(OVER, server)
    assert data not in node.disk_rows()
    cluster.verify_when_healthy()


def test_damaged_data(page, install):
    cluster, server = install(disks=4)
    body = in_blocks(cluster.objects)[1]
    bad = next(path for path in server.node.files("containers") if body[:32] in path.read_bytes())
    flip_where_stored([bad], body[:32])
    page.run(BEFORE, server)
    page.run("Check all the data", server)
    page.run("Retire a disk that keeps damaging data", server, DISK=server.node.disk_rows()[bad.parents[1]]["id"])
    page.run(OVER, server)
    cluster.verify()


def test_unreadable_data(page, new_cluster, tmp_path):
    """The only copies of two objects are on a node that is destroyed, and the node that stays loses a disk too."""
    cluster = new_cluster()
    gateway = Machine(cluster.new_node(roles="om,gateway"))
    holder = Machine(cluster.new_node(roles="datanode"))
    cluster.form().cli("bucket", "create", "/s3v/scratch", "--copies", 1)
    for key in ("report.pdf", "run-7.log"):
        gateway.node.request("PUT", f"/scratch/{key}", noise(MIB, key)).ok()
    holder.node.stop()
    shutil.rmtree(holder.node.data)
    other = Machine(cluster.new_node(2, roles="datanode")).node.start()
    cluster.wait_until_down(holder.node)
    assert Metrics.of(gateway.node.endpoint).sum("o3_unreadable_containers") > 0
    disk = gateway.node.disk_rows()[other.disks[1]]["id"]
    destroy(other.disks[1])
    gateway.node.wait_for_disk(other.disks[1], "failed")

    page.run(BEFORE, gateway)
    page.run("List what cannot be read", gateway)
    page.run("Bring back the disks", gateway, DISK=2)
    page.run("Give up what will never return", gateway, NODE=2)
    page.run("For a disk of a node that runs", gateway, DISK=disk)
    cluster.objects["/scratch/report.pdf"] = noise(MIB, "report.pdf")
    (tmp_path / "copy").write_bytes(noise(MIB, "report.pdf"))
    page.run("Upload what you have elsewhere", gateway, FILE=tmp_path / "copy", KEY="/s3v/scratch/report.pdf")
    page.run("Clear the rest", gateway, CLUSTER=cluster.status()["cluster"])
    page.run(OVER, gateway)
    assert re.findall(r"^lost  (\S+)", (gateway.node.home / "cleared.txt").read_text()) == ["/s3v/scratch/run-7.log"]
    cluster.verify_when_healthy()


def test_full_disk(page, new_disk, new_cluster):
    small, cluster = new_disk(256 * MIB), new_cluster(reserve="64MiB", cluster_listen=None)
    server = Machine(cluster.new_node(3))
    node, new = server.node, server.node.home / "mnt/4/data"
    node.data = small.root / "data"
    node.start()
    for bucket in (BUCKET, "scratch"):
        node.request("PUT", f"/{bucket}").ok()
    cluster.fill("before")
    node.request("PUT", "/scratch/2025/large", noise(8 * MIB)).ok()

    def share_free():
        metrics = Metrics.of(node.endpoint)
        return metrics.sum("o3_disk_free_bytes", disk=1) / metrics.sum("o3_disk_size_bytes", disk=1)

    with (small.root / "old-logs").open("wb") as foreign:
        os.posix_fallocate(foreign.fileno(), 0, small.free_bytes() - 70 * MIB)
    wait_until(lambda: share_free() < 0.1, "the disk is nearly full")
    page.run(BEFORE, server)
    page.run("Find what takes the space", server, MOUNT=small.root)
    (small.root / "old-logs").unlink()
    page.run("Delete objects", server, UNWANTED="/s3v/scratch/2025")
    assert node.bucket("scratch").keys() == []
    new.parent.mkdir()
    page.run("Add a disk", server, NODE=1, NEW=new)
    page.run(OVER, server)
    wait_until(lambda: share_free() > 0.1, "the alert ends")
    cluster.verify_when_healthy()


def test_quota(page, install):
    cluster, server = install()
    cluster.cli("bucket", "create", "/s3v/photos", "--space-quota", "1MiB")
    for year in (2026, 2027):
        cluster.objects[f"/photos/{year}/1.jpg"] = noise(500_000, year)
        server.node.request("PUT", f"/photos/{year}/1.jpg", noise(500_000, year)).ok()

    def share_used():
        metrics = Metrics.of(server.node.endpoint)
        return metrics.sum("o3_bucket_used_bytes", bucket="photos") / metrics.sum("o3_bucket_quota_bytes")

    assert share_used() > 0.9
    page.run(BEFORE, server, BUCKET="/s3v/photos")
    page.run("See what takes the space", server)
    page.run("Raise the quota", server, QUOTA="2MiB")
    page.run(OVER, server)
    assert share_used() < 0.9
    cluster.verify()
