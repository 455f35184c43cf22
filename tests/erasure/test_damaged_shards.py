"""Shards that rot or go missing are read around, and then mended."""

import pytest

from rigs.cluster import path_of
from rigs.content import KIB, MIB, noise
from rigs.folders import files_in
from rigs.losses import verify_without
from rigs.raw import RawClient
from rigs.rot import flip_where_stored
from rigs.waiting import wait_until

PATH, BODY, SHARD = path_of("fragile"), noise(MIB), 256 * KIB


def mark(shard):
    """Bytes that only this data shard has."""
    return BODY[shard * SHARD + 1000 :][:32]


def holders(node, *shards):
    """The disks on which these data shards are sound."""
    stored = {disk: b"".join(path.read_bytes() for path in files_in(disk / "containers")) for disk in node.disks}
    return [disk for shard in shards for disk in node.disks if mark(shard) in stored[disk]]


def damage(machine, *shards):
    (node,) = machine.nodes
    node.request("PUT", PATH, BODY).ok()
    machine.objects[PATH] = BODY
    machine.wait_until_healthy()
    assert len(set(holders(node, 0, 1, 2, 3))) == 4
    for shard in shards:
        flip_where_stored(node.files("containers"), mark(shard))


@pytest.mark.parametrize("finder", ["read", "scrubber", "fsck"])
def test_two_damaged_shards_are_mended(new_machine, finder):
    machine = new_machine(6, "4+2", scrub_interval="2s" if finder == "scrubber" else None)
    (node,) = machine.nodes
    damage(machine, 0, 3)
    if finder == "read":
        machine.verify()
    elif finder == "fsck":
        report = machine.fsck()
        assert (report["clean"], report["damaged_blocks"], report["unreadable_objects"]) == (False, 2, 0)
    wait_until(lambda: len(holders(node, 0, 3)) == 2, "both are mended")
    machine.verify_when_healthy()
    verify_without(machine, *holders(node, 1, 2))


def test_the_scrubber_mends_parity_which_no_read_touches(new_machine):
    machine = new_machine(6, "4+2", scrub_interval="2s")
    (node,) = machine.nodes
    damage(machine)
    with_data = holders(node, 0, 1, 2, 3)
    node.stop()
    lost = [path for disk in set(node.disks) - set(with_data) for path in disk.glob("containers/*.blocks")]
    for path in lost:
        path.unlink()
    node.start()
    wait_until(lambda: all(path.exists() for path in lost), "the files are back")
    verify_without(machine, *with_data[:2])


def test_three_damaged_shards_cost_one_key_and_a_range_needs_only_its_own(machine, node):
    damage(machine, 1, 2, 3)
    client = RawClient(node.endpoint)
    assert client.get(PATH, headers={"range": f"bytes=5-{SHARD - 1}"}).ok().body == BODY[5:SHARD]
    reply = client.get(PATH, headers={"range": f"bytes={SHARD}-{SHARD + 2000}"})
    assert reply.status >= 500
    assert "shards" in reply.texts("Message")[0]
    assert machine.fsck()["unreadable_keys"] == [f"/s3v{PATH}"]

    del machine.objects[PATH]
    machine.verify()
    client.delete(PATH).ok()
    wait_until(lambda: machine.fsck()["clean"], "the deleted object is forgotten", pause=1)
    machine.verify_when_healthy()
