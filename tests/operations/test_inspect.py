"""`o3 admin inspect` tells which stopped disk has the freshest copy of the namespace."""

import json
import os
import shutil

import pytest

from rigs.cluster import path_of
from rigs.programs import O3, run


def inspect(*folders):
    done = run(O3, "admin", "inspect", "--json", "--data", *folders, check=False)
    return json.loads(done.stdout or "[]"), done


def test_a_voter_that_stopped_early_is_behind_and_all_start_again(new_cluster):
    cluster = new_cluster().form(3)
    early = cluster.follower()
    early.kill()
    cluster.fill("late")
    for node in cluster.others(early):
        node.kill()
    rows = {node: inspect(*node.disks)[0][0] for node in cluster.nodes}
    assert all(row["voter"] for row in rows.values())
    assert all(rows[early]["index"] < rows[node]["index"] for node in cluster.others(early))
    cluster.start(*cluster.nodes)
    cluster.verify_when_healthy()


def test_one_folder_leads_to_all_disks_and_a_bad_one_holds_up_no_other(new_cluster, tmp_path):
    (node,) = new_cluster().stand_alone(4).nodes
    node.request("PUT", path_of("key")).ok()
    voters = {str(disk) for disk, row in node.disk_rows().items() if row["voter"]}
    assert "in use by another server" in inspect(node.disks[0])[1].stderr
    node.stop()

    rows, done = inspect(tmp_path / "absent", node.disks[3])
    assert {row["folder"] for row in rows} == set(map(str, node.disks))
    assert {row["folder"] for row in rows if row["voter"]} == voters
    assert (done.returncode, "no data folder" in done.stderr, (tmp_path / "absent").exists()) == (1, True, False)


def test_a_disk_is_listed_once_however_its_path_is_spelt(new_cluster, tmp_path):
    (node,) = new_cluster().stand_alone(2).nodes
    node.stop()
    (tmp_path / "link").symlink_to(node.disks[0])
    assert sorted(row["disk"] for row in inspect(tmp_path / "link")[0]) == [1, 2]


def test_it_shows_a_restore_and_a_namespace_that_has_gone(new_cluster):
    (node,) = new_cluster().stand_alone(1).nodes
    node.stop()
    assert inspect(*node.disks)[0][0]["restored"] is None
    run(O3, "admin", "restore", "--data", node.disks[0])
    assert inspect(*node.disks)[0][0]["restored"]
    shutil.rmtree(node.disks[0] / "state")
    rows, done = inspect(*node.disks)
    assert (rows, done.returncode, "has lost its namespace" in done.stderr) == ([], 1, True)


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a file away")
def test_it_leaves_no_files_of_roots_in_another_users_folder(new_cluster):
    (node,) = new_cluster().stand_alone(1).nodes
    node.stop()
    run("chown", "-R", "12345", node.disks[0])
    assert "the user who owns the folder" in inspect(node.disks[0])[1].stderr
    assert {path.stat().st_uid for path in node.disks[0].rglob("*")} == {12345}
