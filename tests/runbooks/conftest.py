import pytest

from rigs.cluster import BUCKET
from rigs.runbook import RUNBOOKS, Machine, Runbook


@pytest.fixture
def page(request):
    """The runbook that the test is named after. The test has to run all of its commands."""
    name = request.node.name.removeprefix("test_").replace("_", "-")
    return Runbook(RUNBOOKS / f"{name}.md")


@pytest.hookimpl(wrapper=True)
def pytest_pyfunc_call(pyfuncitem):
    result = yield
    if page := pyfuncitem.funcargs.get("page"):
        assert [block.heading for block in page.not_run()] == [], "the test has not run these commands"
    return result


@pytest.fixture
def install(new_cluster):
    """Returns a healthy cluster that holds some objects, and its machines in the order of their ids."""

    def make(nodes=1, disks=1, **flags):
        cluster = new_cluster(**flags)
        machines = [Machine(cluster.new_node(disks)) for _ in range(nodes)]
        if nodes == 1:
            cluster.nodes[0].flags["cluster_listen"] = None
            cluster.nodes[0].start().request("PUT", f"/{BUCKET}").ok()
        else:
            cluster.form()
            cluster.nodes = sorted(cluster.nodes, key=lambda node: cluster.row(node)["id"])
            for node in cluster.nodes:
                node.flags["join"] = [other.address for other in cluster.nodes]
        cluster.fill("before", cluster.nodes[0])
        cluster.wait_until_healthy()
        return cluster, *sorted(machines, key=lambda machine: cluster.nodes.index(machine.node))

    return make
