"""After nine in ten small objects are deleted at random, the disks hold little more than the rest need."""

import random

import pytest

from rigs.cluster import BUCKET
from rigs.content import KIB
from rigs.folders import space_of
from rigs.programs import store_many
from rigs.waiting import wait_until


def used_bytes(node):
    """Blocks and rows. The Raft log, the ballast and RocksDB's manifest take the same whatever is stored."""
    return space_of([*node.files("containers"), *(it for it in node.files("state") if it.suffix in (".sst", ".blob"))])


def stocked(new_cluster, count, size):
    machine = new_cluster().stand_alone(6).convert("4+2")
    (node,) = machine.nodes
    store_many(node.endpoint, BUCKET, count, size)
    node.restart()  # Flushes the rows.
    return machine, node


@pytest.mark.parametrize(("size", "count"), [(2 * KIB, 3000), (16 * KIB, 1000), (100 * KIB, 500)])
def test_space_returns(new_cluster, seed, size, count):
    _, fresh = stocked(new_cluster, count // 10, size)
    needed = used_bytes(fresh)
    fresh.stop()

    machine, node = stocked(new_cluster, count, size)
    bucket, full = node.bucket(BUCKET), used_bytes(node)
    assert full > 8 * needed
    doomed = random.Random(seed).sample(bucket.keys(), count - count // 10)
    for first in range(0, len(doomed), 1000):
        bucket.delete_objects(Delete={"Objects": [{"Key": key} for key in doomed[first : first + 1000]]})
    try:
        wait_until(lambda: used_bytes(node) <= 1.3 * needed, "the space returns", seconds=120, pause=1)
    finally:
        used, theirs = used_bytes(node), count // 10 * size
        print(f"{used} of {full} bytes: {used / needed:.2f}x a fresh store, {used / theirs / 1.5:.2f}x 1.5 of theirs")
    assert machine.clean_fsck()["objects"] == count // 10
