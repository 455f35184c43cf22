"""A cluster stores nothing new until its upgrade is finalized, and so can go back to the last release."""

from functools import partial

import pytest

from rigs import format_1, format_2, sdk
from rigs.access import Caller, allow, denied, set_policy
from rigs.cluster import BUCKET
from rigs.content import MIB
from rigs.format_3 import ARCHIVE, DISKS, STORED
from rigs.programs import O3, Cli
from rigs.releases import CURRENT_FORMAT, build_last_release, format_of, unpack
from rigs.steady import SteadyWriters
from rigs.waiting import wait_until


def format_of_backup(o3, file):
    o3("admin", "backup", file)
    return int(file.read_bytes()[:18].removeprefix(b"ozonide backup v"))


def share_with(user, bucket):
    bucket.put("by-policy", b"one")
    bucket.put("by-acl", b"two", GrantRead=f"id={user.name}")
    set_policy(
        bucket, allow(["s3:GetObject", "s3:PutObject"], "arn:aws:s3:::*/by-policy*", Principal={"AWS": user.name})
    )


def check_that_grants_follow(user, bucket, o3):
    assert [user.on(bucket).get(key) for key in ("by-policy", "by-acl")] == [b"one", b"two"]
    o3("user", "delete", user.name)
    successor = user.with_key(o3.json("user", "create", user.name))
    for key in ("by-policy", "by-acl"):
        with denied():
            successor.on(bucket).get(key)


def test_a_new_cluster_needs_no_finalizing(new_cluster):
    cluster = new_cluster().form(2)
    assert cluster.status()["finalized"]
    wait_until(lambda: {format_of(node) for node in cluster.nodes} == {CURRENT_FORMAT}, "the folders say so")


def test_finalizing_raises_the_format_and_binds_the_grants_that_are_there(new_server, tmp_path):
    server = unpack(ARCHIVE, new_server("--cluster-listen", "127.0.0.1:0", disks=DISKS), 3).start()
    o3, user = Cli(server.endpoint), Caller.create(server.endpoint)
    bucket = sdk.Bucket.create(sdk.client(server.endpoint))
    share_with(user, bucket)
    assert "o3 admin finalize" in o3("admin", "status")
    assert (format_of(server), format_of_backup(o3, tmp_path / "before")) == (3, 3)

    o3("admin", "finalize")
    assert o3.json("admin", "status")["finalized"]
    assert (format_of(server), format_of_backup(o3, tmp_path / "after")) == (CURRENT_FORMAT, CURRENT_FORMAT)
    check_that_grants_follow(user, bucket, o3)
    STORED.verify(server.endpoint)


@pytest.mark.parametrize(("version", "archive"), [(1, format_1.ARCHIVE), (2, format_2.ARCHIVE)])
def test_the_one_disk_of_an_early_format_is_known_before_and_after_finalizing(new_server, version, archive):
    server = unpack(archive, new_server("--cluster-listen", "127.0.0.1:0"), version)
    for command in ("status", "finalize", "status"):
        o3 = Cli(server.start().endpoint)
        (node,) = o3.json("admin", "status")["nodes"]
        assert [(disk["id"], disk["condition"]) for disk in node["disks"]] == [(1, "up")]
        sdk.Bucket.create(sdk.client(server.endpoint)).put("block", bytes(MIB))
        assert o3.json("admin", "fsck")["clean"]
        o3("admin", command)
        server.stop()
    assert format_of(server) == CURRENT_FORMAT


def test_a_code_keeps_its_disks_before_finalizing_too(new_server):
    server = unpack(ARCHIVE, new_server("--cluster-listen", "127.0.0.1:0", disks=DISKS), 3).start()
    o3 = Cli(server.endpoint)
    assert f"the cluster has {DISKS} in service" in o3.refuses("bucket", "create", "/s3v/wide", "--ec", f"{DISKS}+1")
    o3("bucket", "create", "/s3v/wide", "--ec", f"{DISKS - 1}+1")
    assert f"without disk 1 there would be {DISKS - 1}" in o3.refuses("admin", "disk", "remove", 1)
    assert "needs the upgrade to be finalized" in o3.refuses("admin", "disk", "remove", 1, "--lost")


@pytest.mark.soak
def test_a_loaded_cluster_goes_forward_back_and_forward_again(new_cluster):
    cluster, last_release = new_cluster(), build_last_release()
    for _ in range(3):
        cluster.new_node().binary = last_release
    cluster.form()
    cluster.fill("before")
    first, balancer = cluster.nodes[0], cluster.balancer()
    user, bucket = Caller.create(first.endpoint), first.bucket(BUCKET)
    share_with(user, bucket)

    def run(binary, nodes):
        for node in nodes:
            node.binary = binary
            node.restart()
            cluster.wait_until_healthy()
            cluster.fill(f"{binary == O3}-{node}")
            writers.wait_for_progress()

    puts = [
        sdk.Bucket(sdk.default_client(balancer), BUCKET).put,
        partial(sdk.Bucket(sdk.default_client(balancer), BUCKET).put, ServerSideEncryption="AES256", Tagging="a=b"),
    ]
    writers = SteadyWriters("steady", puts, pause=0.2)
    with writers.running():
        run(O3, cluster.nodes[:2])
        assert "runs release 0.4.0" in first.cli.refuses("admin", "finalize")
        run(O3, cluster.nodes[2:])
        run(last_release, cluster.nodes)
        cluster.objects |= writers.acknowledged
        cluster.verify()
        run(O3, cluster.nodes)
        cluster.nodes[-1].stop()
        assert "is down" in first.cli.refuses("admin", "finalize")
        cluster.nodes[-1].start()
        first.cli("admin", "finalize")
    assert writers.failures == []
    cluster.objects |= writers.acknowledged
    cluster.verify_when_healthy()
    check_that_grants_follow(user, bucket, first.cli)

    last = cluster.nodes[-1]
    wait_until(lambda: format_of(last) == CURRENT_FORMAT, "the folder has the new format")
    last.stop()
    last.binary = last_release
    assert "format 4" in last.refusal_to_start()
