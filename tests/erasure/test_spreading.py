"""Shards and voters spread over racks and nodes, so that what the commands claim holds."""

from rigs.cluster import BUCKET


def test_shards_spread_over_racks(new_cluster):
    cluster = new_cluster()
    for rack in "aabbcc":
        cluster.new_node(rack=rack)
    said = cluster.form().cli("bucket", "update", f"/s3v/{BUCKET}", "--ec", "4+2")
    assert "the loss of any 2 disks, of any 2 nodes, or of any one rack" in said
    cluster.convert("2+1").fill("narrow")
    cluster.wait_until_healthy()
    for rack in (cluster.nodes[:2], cluster.nodes[2:4], cluster.nodes[4:]):
        for node in rack:
            node.stop()
        cluster.wait_until_down(rack[0])
        cluster.verify(cluster.gateways[0])
        cluster.start(*rack)
        cluster.wait_until_healthy()


def test_no_node_gets_a_majority_of_the_voters(new_cluster):
    cluster = new_cluster()
    for disks in (4, 1, 1):
        cluster.new_node(disks)
    cluster.form().convert("3").fill("first")
    assert [sum(disk["voter"] for disk in row["disks"]) for row in cluster.status()["nodes"]] == [1, 1, 1]
    said = cluster.cli("bucket", "info", f"/s3v/{BUCKET}")
    assert "the loss of any one disk, or of any one node" in said
    assert "the namespace has only 3 voters" in said
    cluster.nodes[0].kill()
    cluster.wait_until_down(cluster.nodes[0])
    cluster.verify()


def test_shards_that_crowded_while_a_node_was_away_spread_again(new_cluster, fill):
    cluster = new_cluster().form(3, disks=2).convert("2+1")
    away = next(node for node in cluster.nodes[1:] if node != cluster.leader())
    # Too briefly for the leader to count it as down.
    away.kill()
    fill(cluster, "crowded")
    away.start()
    fill(cluster, "returned")
    for node in cluster.others(away):
        cluster.wait_until_healthy()
        node.stop()
        cluster.wait_until_down(node)
        cluster.verify()
        node.start()
