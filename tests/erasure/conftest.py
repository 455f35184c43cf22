import pytest

from rigs.cluster import path_of
from rigs.content import KIB, MIB, noise

# Inline, kept as copies, the least that 4+2 cuts, shards of unequal lengths, and several blocks.
SIZES = [100, 20 * KIB, 64 * KIB, 300 * KIB + 1, 2 * MIB, 5 * MIB + 3]


@pytest.fixture
def fill():
    """Stores an object of each size in a cluster, as one of its `objects`."""

    def store(cluster, prefix):
        for size in SIZES:
            path = path_of(f"{prefix}/{size}")
            cluster.objects[path] = noise(size, path)
            cluster.gateways[0].request("PUT", path, cluster.objects[path]).ok()
        return cluster

    return store


@pytest.fixture
def new_machine(new_cluster, fill):
    """Makes healthy standalone servers, each with some objects in a bucket."""
    return lambda disks, scheme, **flags: fill(new_cluster(**flags).stand_alone(disks).convert(scheme), "first")


@pytest.fixture
def machine(new_machine):
    return new_machine(6, "4+2")


@pytest.fixture
def node(machine):
    return machine.nodes[0]
