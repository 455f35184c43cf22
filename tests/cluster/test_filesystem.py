"""A client of the filesystem may turn to any node at any time."""

from contextlib import closing

from rigs.contender import ROOT
from rigs.content import KIB, noise
from rigs.webhdfs import Files, request_id


def test_a_writer_and_a_request_id_outlive_their_node(new_cluster, cleanup):
    cluster = new_cluster().form(3)
    leader = cluster.leader()
    first, second, third = (
        cleanup.enter_context(closing(Files(node.endpoint, ROOT))) for node in [leader, *cluster.others(leader)]
    )
    writer, once, body = first.open_writer("dir/log"), request_id(), noise(200 * KIB)
    writer.write(body)
    assert first.rename("dir", "moved", requestid=once)
    [block] = third("GETFILEBLOCKLOCATIONS", "moved/log")["BlockLocations"]["BlockLocation"]
    assert sorted(block["names"]) == sorted(node.address for node in cluster.nodes)
    assert third.status("moved/log")["replication"] == 3

    leader.kill()
    cluster.wait_until_down(leader)
    assert second.rename("dir", "moved", requestid=once)
    writer.files = second
    writer.write_at(0, body)
    writer.close(b"end")
    assert third.read("moved/log") == body + b"end"
