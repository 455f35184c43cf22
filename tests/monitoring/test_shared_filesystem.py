from rigs.monitoring import Metrics


def test_folders_of_one_filesystem_count_its_space_once(new_cluster):
    machine = new_cluster().stand_alone(3)
    [row] = machine.status()["nodes"]
    assert [disk["total_bytes"] for disk in row["disks"]] == [row["total_bytes"]] * 3
    assert Metrics.of(machine.nodes[0].endpoint).sum("o3_cluster_size_bytes") == row["total_bytes"]
