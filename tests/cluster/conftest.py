import pytest

from rigs.cluster import Cluster

CLUSTERS = pytest.StashKey[list[Cluster]]()


def pytest_addoption(parser):
    parser.addoption("--soak-seconds", type=int, default=1800, help="how long faults go on in a cluster")
    parser.addoption("--soak-rate", type=int, default=60, help="the most requests a second meanwhile")
    parser.addoption("--soak-nodes", type=int, default=3, help="the size of that cluster")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if report.failed:
        for node in (node for cluster in item.stash.get(CLUSTERS, []) for node in cluster.nodes):
            if (node.home / "stderr").exists():
                report.sections.append((f"end of the log in {node.home}", node.log[-3000:]))
    return report


@pytest.fixture
def new_cluster(request, tmp_path, cleanup):
    """Makes clusters with no nodes yet."""
    clusters = request.node.stash.setdefault(CLUSTERS, [])

    def make(cuttable=False, **flags):
        clusters.append(Cluster(tmp_path / f"cluster-{len(clusters)}", cleanup, flags, cuttable))
        return clusters[-1]

    return make


@pytest.fixture
def cluster(new_cluster):
    """Three healthy nodes, with some objects stored through each."""
    cluster = new_cluster().form(3)
    cluster.fill("first")
    return cluster


@pytest.fixture(params=["leader", "follower"])
def choose_victim(request):
    return getattr(Cluster, request.param)
