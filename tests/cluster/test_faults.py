"""Under faults of every kind, a cluster stays linearizable, loses nothing and leaks nothing."""

import pytest

from rigs.history import rejected_groups
from rigs.nemesis import Nemesis
from rigs.waiting import wait_until
from rigs.workload import Workload

# On two disks a node, each of these survives the loss of one node of three. The bucket starts with the last.
SCHEMES = ["4+2", "3", "2+1", "2+2", "none", "3+2"]


def run_faults(new_cluster, folder, seed, nodes, seconds, per_second, schemes=()):
    # Soon enough that scrubbing, and the rebuilding of a node that then returns, happen among the faults.
    cluster = new_cluster(cuttable=True, repair_after="10s", scrub_interval="1m").form(nodes, 2 if schemes else 1)
    if schemes:
        cluster.convert(schemes[-1])
    workload, nemesis = Workload(cluster.nodes, seed, per_second), Nemesis(cluster, seed, schemes)
    cluster.fill("before-the-faults")
    try:
        with workload.running():
            nemesis.run(seconds, carry_on=lambda: not workload.wrongs)
        assert workload.wrongs == []
        for node in cluster.nodes:
            node.wait_until_serving()
        cluster.wait_until_healthy()
        workload.read_everything_back()
    finally:
        rejected = rejected_groups(workload.history, folder / "history.jsonl")
        print(f"\nseed {seed}\n{nemesis.summary()}\n{workload.summary()}\ngroups that the checker rejects: {rejected}")
    assert rejected == {}, f"see {folder}/history.jsonl.*.html"
    assert workload.wrongs == []
    through_s3 = ["get", "list", "put", "put If-Match", "put If-None-Match", "delete", "rename"]
    for label in [*through_s3, "append", "rename-directory", "delete-directory", "snapshot"]:
        assert workload.tally[label, "done"] > 0
    if schemes:
        cluster.convert("4+2").verify_when_healthy()
        with cluster.leader().paused():
            wait_until(cluster.find_leader, "another node leads")
            cluster.verify()
        cluster.wait_until_healthy()
    else:
        cluster.verify_at_full_strength()
    workload.delete_snapshots()
    cluster.empty_and_check_for_leaks()


def test_a_short_run(new_cluster, tmp_path, seed):
    run_faults(new_cluster, tmp_path, seed, nodes=3, seconds=40, per_second=60)


def test_a_short_run_with_codes_and_disks(new_cluster, tmp_path, seed):
    run_faults(new_cluster, tmp_path, seed, nodes=3, seconds=40, per_second=60, schemes=SCHEMES)


@pytest.mark.soak
@pytest.mark.parametrize("schemes", [(), SCHEMES], ids=["copies", "codes"])
def test_a_long_run(new_cluster, tmp_path, seed, pytestconfig, schemes):
    nodes, seconds, rate = (pytestconfig.getoption(f"soak_{name}") for name in ("nodes", "seconds", "rate"))
    run_faults(new_cluster, tmp_path, seed, nodes, seconds, rate, schemes)
