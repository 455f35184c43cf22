"""The cluster port serves only the nodes of its own cluster."""

import socket
import ssl
from contextlib import suppress

import pytest

from rigs.cluster import in_blocks
from rigs.content import tree_digests
from rigs.network import HOST
from rigs.waiting import wait_until

WRONG_SECRET = "not the secret of this cluster"
# The preface and an empty SETTINGS frame, which an HTTP/2 server answers with a SETTINGS frame.
HTTP2_GREETING = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n" + bytes([0, 0, 0, 4, 0, 0, 0, 0, 0])
TLS_ALERT = b"\x15"


@pytest.mark.parametrize(("secret", "cause"), [(WRONG_SECRET, "secret"), ("short", "16"), (None, "O3_CLUSTER_SECRET")])
def test_joining_takes_the_secret(new_cluster, secret, cause):
    cluster = new_cluster().form(1)
    cluster.fill("private")
    stranger = cluster.new_node()
    del stranger.env["O3_CLUSTER_SECRET"]
    stranger.env |= {"O3_CLUSTER_SECRET": secret} if secret else {}
    assert cause in stranger.refusal_to_start()
    assert stranger.files("containers") == stranger.files("state") == []
    assert len(cluster.status()["nodes"]) == 1
    cluster.verify()


def test_a_member_with_the_wrong_secret_is_shut_out(cluster):
    outcast = cluster.follower()
    outcast.stop()
    containers, right = tree_digests(outcast.data / "containers"), dict(outcast.env)
    outcast.env["O3_CLUSTER_SECRET"] = WRONG_SECRET
    outcast.launch()
    wait_until(lambda: "cannot reach a quorum" in outcast.latest_log, "it gives up on the others")
    with pytest.raises(ConnectionRefusedError):
        outcast.readiness()
    cluster.fill("meanwhile", *cluster.others(outcast))
    assert tree_digests(outcast.data / "containers") == containers

    outcast.kill()
    outcast.env = right
    outcast.start()
    cluster.verify_at_full_strength()


def test_a_node_of_another_cluster_at_a_members_address(cluster, new_cluster):
    """The two share a secret, and their first nodes have the same id, so only the cluster's id tells them apart."""
    other, replaced = new_cluster().form(1), cluster.nodes[0]
    impostor = other.nodes[0]
    other.fill("foreign")
    impostor.stop()
    replaced.stop()
    impostor.flags |= {"cluster_listen": replaced.address, "join": cluster.nodes[1].address}
    impostor.start()

    cluster.fill("meanwhile")
    cluster.wait_until_down(replaced)
    assert [row["id"] for row in cluster.fsck()["nodes"] if row["error"]] == [cluster.row(replaced)["id"]]
    assert impostor.holding(in_blocks(cluster.objects)) == []
    assert all(impostor.request("GET", path).status == 404 for path in cluster.objects)
    assert (len(cluster.status()["nodes"]), len(other.status()["nodes"])) == (3, 1)
    other.verify_at_full_strength(copies=1)
    cluster.verify()


def test_a_node_of_another_cluster_cannot_rejoin_this_one(cluster, new_cluster):
    other = new_cluster().form(2)
    other.fill("foreign")
    for node in reversed(other.nodes):
        node.stop()
    stranger = other.nodes[1]
    containers = tree_digests(stranger.data / "containers")
    stranger.offline("admin", "rejoin")
    stranger.flags["join"] = cluster.nodes[0].address
    assert cluster.status()["cluster"] in stranger.refusal_to_start()
    assert tree_digests(stranger.data / "containers") == containers
    assert len(cluster.status()["nodes"]) == 3
    cluster.verify_at_full_strength()


@pytest.mark.parametrize("offer", ["no TLS", "no certificate", "another authority's certificate"])
def test_a_client_that_is_no_node(new_cluster, certificate, offer):
    cluster = new_cluster().form(1)
    cluster.fill("private")
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    context.set_alpn_protocols(["h2"])
    if offer == "another authority's certificate":
        context.load_cert_chain(certificate.chain, certificate.key)

    plain, answer = socket.create_connection((HOST, cluster.nodes[0].cluster_port.number), 60), b""
    with plain if offer == "no TLS" else context.wrap_socket(plain) as connection:
        with suppress(ssl.SSLError, ConnectionError):
            connection.sendall(HTTP2_GREETING)
            answer = connection.recv(1)
        assert answer in (b"", TLS_ALERT)
    cluster.verify()
