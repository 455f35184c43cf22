import pytest

from rigs.cluster import Cluster


@pytest.fixture
def cluster(new_cluster):
    """Three healthy nodes, with some objects stored through each."""
    cluster = new_cluster().form(3)
    cluster.fill("first")
    return cluster


@pytest.fixture(params=["leader", "follower"])
def choose_victim(request):
    return getattr(Cluster, request.param)
