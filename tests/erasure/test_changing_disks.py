"""A running server gains and gives up disks, and fills them evenly."""

from concurrent.futures import ThreadPoolExecutor

from rigs.cluster import BUCKET
from rigs.content import MIB
from rigs.folders import container_bytes
from rigs.losses import verify_without
from rigs.programs import O3, run, store_many
from rigs.waiting import wait_until


def test_a_server_of_one_disk_grows_until_it_survives_the_loss_of_that(new_machine):
    machine = new_machine(1, "none")
    (node,) = machine.nodes
    added = [node.add_disk(node.home / name) for name in ("second disk", "third-ü")]
    assert [(disk["id"], disk["node"]) for disk in added] == [(2, 1), (3, 1)]
    machine.verify_when_healthy()
    node.restart()
    assert [(row["condition"], row["voter"]) for row in node.disk_rows().values()] == [("up", True)] * 3

    # The flags have to name one folder that is left.
    node.more_disks = [node.home / "second disk"]
    verify_without(machine, node.data)


def test_a_disk_is_removed_only_when_another_can_take_its_shards(machine, node, fill):
    first, *staying = node.disks
    refusal = machine.cli.refuses("admin", "disk", "remove", 1)
    assert "needs 6 disks, and without disk 1 there would be 5" in refusal
    spare = node.home / "spare"
    node.add_disk(spare)
    machine.cli("admin", "disk", "remove", 1, "--wait")
    assert list(node.disk_rows()) == [*staying, spare]
    fill(machine, "after").verify_when_healthy()

    # Its flag is still there, and does not bring it back.
    node.restart()
    assert list(node.disk_rows()) == [*staying, spare]
    assert container_bytes(first) < MIB
    verify_without(machine, *staying[:2])


def test_of_several_removals_at_once_only_one_takes_the_spare_disk(new_machine):
    machine = new_machine(7, "4+2")

    def remove(disk):
        return run(O3, "admin", "disk", "remove", disk, env=machine.cli.env, check=False)

    with ThreadPoolExecutor(7) as pool:
        refusals = [removal.stderr for removal in pool.map(remove, range(1, 8)) if removal.returncode]
    assert ["needs 6 disks" in refusal for refusal in refusals] == [True] * 6
    machine.verify_when_healthy()


def test_a_folder_that_cannot_be_a_disk_is_refused_and_left_alone(new_machine, tmp_path):
    machine, other = new_machine(1, "none"), new_machine(1, "none")
    (node,) = machine.nodes
    (tmp_path / "used").mkdir()
    (tmp_path / "used/file").write_text("someone's")
    (tmp_path / "alias").symlink_to(node.data)
    (node.data / "inside").mkdir()
    folders = [tmp_path / name for name in ("absent", "used", "used/file", "alias")]
    for folder in [*folders, "relative", node.data, node.data / "inside", other.nodes[0].data]:
        assert str(folder) in machine.cli.refuses("admin", "disk", "add", 1, folder)
    assert not (tmp_path / "absent").exists()
    assert [path.name for path in (tmp_path / "used").iterdir()] == ["file"]

    assert "99" in machine.cli.refuses("admin", "disk", "add", 99, tmp_path)
    assert "99" in machine.cli.refuses("admin", "disk", "remove", 99)
    assert "last" in machine.cli.refuses("admin", "disk", "remove", 1)
    assert list(node.disk_rows()) == [node.data]
    machine.verify_when_healthy()
    other.verify_when_healthy()


def test_a_disk_is_added_through_another_node(new_cluster, fill):
    cluster = new_cluster().form(3)
    asked, _, grown = cluster.nodes
    (grown.home / "new").mkdir()
    added = asked.cli.json("admin", "disk", "add", grown.address, grown.home / "new")
    assert added["node"] == cluster.row(grown)["id"]
    fill(cluster.convert("2+2"), "coded").verify_when_healthy()
    assert container_bytes(grown.home / "new") > MIB


def test_disks_of_different_sizes_fill_evenly_and_a_new_one_gets_its_share(new_disk, new_cluster):
    *drives, late = [new_disk(size * MIB) for size in (400, 400, 400, 800, 800, 800)]
    machine = new_cluster(reserve="8MiB")
    node = machine.new_node(cluster_listen=None)
    node.data, *node.more_disks = (drive.root for drive in drives)
    node.start().cli("bucket", "create", f"/s3v/{BUCKET}", "--ec", "2+1")

    def is_even():
        fullness = [1 - row["free_bytes"] / row["total_bytes"] for row in node.disk_rows().values()]
        print("fullness:", *(f"{share:.2f}" for share in fullness))
        return max(fullness) - min(fullness) < 0.2

    store_many(node.endpoint, BUCKET, 200, 4 * MIB)
    wait_until(is_even, "the disks are about as full as each other", pause=2)
    node.add_disk(late.root)
    wait_until(is_even, "the new disk has caught up", pause=2)
    machine.wait_until_healthy()
    machine.clean_fsck()


def test_a_node_that_is_long_gone_is_no_spare(new_cluster, fill):
    cluster = fill(new_cluster(repair_after="3s").form(4).convert("2+1"), "first")
    lost = max(cluster.nodes, key=lambda node: cluster.row(node)["containers"])
    lost.kill()
    wait_until(lambda: cluster.find_leader() and cluster.row(lost)["containers"] == 0, "its shards are rebuilt")
    refusal = cluster.cli.refuses("admin", "decommission", cluster.others(lost)[0].address)
    assert "needs 3 disks" in refusal
    assert "there would be 2" in refusal
