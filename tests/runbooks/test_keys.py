"""Keys and certificates that are lost or wrong."""

import shutil
from dataclasses import replace

from rigs.content import KIB, noise
from rigs.monitoring import Metrics
from rigs.programs import Cli
from rigs.runbook import BEFORE, OVER
from rigs.server import Certificate
from rigs.waiting import wait_until


def test_root_key(page, install):
    cluster, first, second = install(2)
    secret = page.run("Give one node a new key", first).strip()
    page.run("Update the other nodes' files", second, SECRET=secret)
    first.node.wait_until_serving()
    page.run(OVER, first, second)
    for node in cluster.nodes:
        assert node.request("GET", "/data").status == 403
        node.endpoint = node.endpoint.with_key(node.endpoint.access_key, secret)
        node.cli = Cli(node.endpoint)
    cluster.verify_when_healthy()


def test_master_key(page, install, tmp_path):
    cluster, server = install()
    node, body = server.node, noise(100 * KIB)
    node.bucket("data").put("secret", body, ServerSideEncryption="AES256")
    cluster.objects["/data/secret"] = body
    node.stop()
    copy = (node.data / "master-key").rename(tmp_path / "copy")
    node.start()
    page.run(BEFORE, server, OBJECT="/s3v/data/secret")
    page.run("Confirm that the key is missing", server)
    page.run("Put the key back", server, COPY=copy)
    page.run(OVER, server, repeat=True)
    cluster.verify()


def test_certificate(page, install, tmp_path):
    cluster, server = install()
    node, old, new = server.node, Certificate.issue(server.etc), Certificate.issue(tmp_path)
    node.flags |= {"tls_cert": old.chain, "tls_key": old.key}
    node.restart()
    node.endpoint = replace(node.endpoint, url=f"https://{node.s3_port}", authority=old.authority)
    shutil.copy(new.chain, old.chain)
    wait_until(lambda: Metrics.of(node.endpoint).sum("o3_tls_reload_failing") == 1, "the reload fails")
    page.run(BEFORE, server, ADDRESS=str(node.s3_port), CERT=old.chain, KEY=old.key)
    page.run("Read why it fails", server)
    page.run("Put a good pair in place", server, NEW_CERT=new.chain, NEW_KEY=new.key)
    page.run(OVER, server, repeat=True)
    node.endpoint = replace(node.endpoint, authority=new.authority)
    assert Metrics.of(node.endpoint).sum("o3_tls_reload_failing") == 0
    cluster.verify()
