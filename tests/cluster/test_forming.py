"""Founding, joining and growing; addresses, roles, racks and the number of copies."""

import stat
import time

from rigs.cluster import BUCKET, in_blocks
from rigs.waiting import wait_until


def test_a_standalone_server_grows_to_three_nodes_and_then_four(new_cluster):
    cluster = new_cluster()
    first = cluster.new_node(cluster_listen=None, bucket=BUCKET)
    del first.env["O3_CLUSTER_SECRET"]
    # Data moves a container at a time, and each start begins a new one.
    for number in range(3):
        cluster.fill(f"alone-{number}", first.start())
        first.stop()

    first.flags["cluster_listen"] = str(first.cluster_port)
    secret = first.start().data / "cluster-secret"
    assert stat.S_IMODE(secret.stat().st_mode) == 0o600
    assert str(secret) in first.output + first.log

    def add_node():
        node = cluster.new_node()
        node.env["O3_CLUSTER_SECRET"] = secret.read_text().strip()
        return node.start()

    add_node()
    cluster.verify_at_full_strength(copies=2)
    assert cluster.voters() == [first]
    add_node()
    cluster.verify_at_full_strength()
    assert cluster.voters() == cluster.nodes

    fourth = add_node()

    def has_data():
        # A copy that is still on its way is no damage.
        cluster.clean_fsck()
        return fourth.holding(in_blocks(cluster.objects))

    wait_until(has_data, "data moves to the fourth node")
    wait_until(lambda: cluster.copies() == {3}, "the copies that moved are dropped")
    cluster.verify_at_full_strength()
    assert cluster.voters() == cluster.others(fourth)

    cluster.wipe(first)
    cluster.verify()
    cluster.fill("without-the-first")


def test_status_shows_every_node(cluster):
    status = cluster.wait_until_healthy()
    assert (status["healthy"], status["problems"], status["weak_containers"]) == (True, [], 0)
    assert sorted(row["address"] for row in status["nodes"]) == sorted(node.address for node in cluster.nodes)
    assert status["leader"] in [row["id"] for row in status["nodes"]]
    for row in status["nodes"]:
        assert (row["up"], row["voter"], row["state"]) == (True, True, "active")
        assert sorted(row["roles"]) == ["datanode", "gateway", "om"]
        assert row["version"] in cluster.cli("--version").split()
        assert 0 < row["free_bytes"] < row["total_bytes"]
        assert row["stored_bytes"] >= sum(map(len, in_blocks(cluster.objects)))
    text = cluster.cli("admin", "status")
    assert all(node.address in text for node in cluster.nodes)

    victim = cluster.follower()
    victim.kill()
    cluster.wait_until_down(victim)
    problem = f"node {cluster.row(victim)['id']} is down"
    assert problem in cluster.status()["problems"]
    assert problem in cluster.cli.refuses("admin", "status", "--wait-healthy", "--timeout", "1s")


def test_an_empty_folder_founds_no_cluster_by_itself(new_cluster):
    node = new_cluster().new_node()
    assert "--join" in node.refusal_to_start()
    node.offline("init")
    again = node.offline("init", check=False)
    assert again.returncode == 1
    assert "already belongs" in again.stderr
    assert "in use" in node.start().offline("init", check=False).stderr


def test_a_member_does_not_start_standalone(cluster):
    node = cluster.follower()
    node.stop()
    node.flags |= {"cluster_listen": None, "join": None}
    assert "--cluster-listen" in node.refusal_to_start()


def test_dns_names_and_changes_of_address(new_cluster):
    cluster = new_cluster()
    for _ in range(3):
        node = cluster.new_node()
        node.flags["advertise"] = f"localhost:{node.cluster_port.number}"
    cluster.form().fill("by-name")
    ids = [cluster.row(node)["id"] for node in cluster.nodes]

    for node in cluster.nodes:
        node.stop()
        node.flags |= {"cluster_listen": str(cluster.new_port()), "advertise": None, "join": None}
        node.start()
        cluster.wait_until_healthy()
    assert [cluster.row(node)["id"] for node in cluster.nodes] == ids
    cluster.fill("moved")
    cluster.verify_at_full_strength()


def test_roles_split_over_processes(new_cluster):
    cluster = new_cluster()
    oms = [cluster.new_node(roles="om") for _ in range(3)]
    datanodes = [cluster.new_node(roles="datanode") for _ in range(3)]
    cluster.new_node(roles="gateway")
    cluster.form().fill("split")
    assert cluster.voters() == oms
    assert all(holders == datanodes for holders in cluster.holders())
    assert not any("serving S3" in node.output for node in oms + datanodes)

    cluster.leader().kill()
    datanodes[0].kill()
    cluster.fill("short-handed")
    cluster.verify()


def test_copies_go_to_different_racks(new_cluster):
    cluster = new_cluster()
    for rack in "aaabc":
        cluster.new_node(rack=rack)
    cluster.form().fill("spread")
    assert [cluster.row(node)["rack"] for node in cluster.nodes] == list("aaabc")
    assert all({node.flags["rack"] for node in holders} == set("abc") for holders in cluster.holders())


def test_each_bucket_has_its_number_of_copies(new_cluster):
    cluster = new_cluster().form(4)
    stored = {}
    for copies in (1, 2, 4):
        cluster.cli("bucket", "create", f"/s3v/copies-{copies}", "--copies", copies)
        stored[copies] = cluster.fill("key", bucket=f"copies-{copies}")
    stored[3] = cluster.fill("default")
    wait_until(lambda: all(cluster.copies(stored[copies]) == {copies} for copies in stored), "each has its copies")

    cluster.cli("bucket", "update", "/s3v/copies-1", "--copies", 3)
    later = cluster.fill("later", bucket="copies-1")
    wait_until(lambda: cluster.copies(later) == {3}, "new objects have the new number")
    cluster.verify()
    for copies in (0, 10):
        assert "copies" in cluster.cli.refuses("bucket", "update", "/s3v/copies-1", "--copies", copies)


def test_a_node_without_a_vote_forwards(cluster):
    extra = cluster.new_node().start()
    cluster.wait_until_healthy()
    assert extra not in cluster.voters()
    for number, (writer, reader) in enumerate([(extra, cluster.nodes[0]), (cluster.nodes[1], extra)] * 10):
        writer.request("PUT", f"/{BUCKET}/key", b"%d" % number).ok()
        assert reader.request("GET", f"/{BUCKET}/key").body == b"%d" % number

    # The node that it asks for its next request has died, and another has taken over.
    cluster.leader().kill()
    cluster.fill("forwarded", extra)
    cluster.verify(extra)
    key = extra.cli.json("user", "create", "newcomer")
    assert key["access_key"] in str(cluster.cli.json("user", "info", "newcomer"))


def test_new_voters_get_a_checkpoint_once_the_log_is_trimmed(new_cluster):
    cluster = new_cluster().form(1)
    first, flushed = cluster.nodes[0], set(cluster.nodes[0].files("state"))
    cluster.fill("early")
    wait_until(lambda: any(path.suffix == ".sst" for path in set(first.files("state")) - flushed), "a flush")
    time.sleep(3)  # The trimming that follows a flush shows nowhere.

    cluster.start(cluster.new_node(), cluster.new_node())
    cluster.verify_at_full_strength()
    assert cluster.voters() == cluster.nodes
    assert all("installing a checkpoint" in node.log for node in cluster.others(first))
    for node in cluster.nodes:
        node.kill()
    cluster.start(*cluster.others(first))
    cluster.verify()
