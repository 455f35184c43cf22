"""Transfers and a mount go on when the node that they talk to is killed."""

import errno
import os

import pytest

from rigs.cluster import BUCKET
from rigs.content import MIB, noise
from rigs.files import Shell, fails_with

ROOT = f"/s3v/{BUCKET}"


@pytest.mark.parametrize("role", ["leader", "follower"])
def test_one_node_of_three_dies(new_cluster, new_mount, cleanup, role):
    cluster = new_cluster().form(3)
    victim = getattr(cluster, role)()
    fs = Shell(*(node.endpoint for node in [victim, *cluster.others(victim)]))
    content, half = noise(28 * MIB), 10 * MIB
    fs("put", "-", f"{ROOT}/old", feed=content)

    written = cleanup.enter_context(open(new_mount(path=ROOT, shell=fs).folder / "mounted", "wb"))  # noqa: SIM115
    put, cat = fs.start("put", "-", f"{ROOT}/put"), fs.start("cat", f"{ROOT}/old")
    for process in (put, cat):
        cleanup.callback(process.kill)
    first = os.read(cat.stdout.fileno(), 1)
    for stream in (put.stdin, written):
        stream.write(content[:half])
    victim.kill()

    written.write(content[half:])
    written.close()
    assert (put.communicate(content[half:]), put.returncode) == ((b"", b""), 0)
    assert (first + cat.communicate()[0] == content, cat.returncode) == (True, 0)
    assert fs("cat", f"{ROOT}/put", f"{ROOT}/mounted") == content * 2


def test_a_mount_outlasts_its_only_server(new_cluster, new_mount):
    [node] = new_cluster().form(1).nodes
    mount = new_mount("--retry-for", "100ms", path=ROOT, shell=Shell(node.endpoint))
    (mount.folder / "file").write_bytes(b"old")
    node.kill()
    with fails_with(errno.EIO):
        (mount.folder / "file").write_bytes(b"new")
    assert "no reply from" in mount.log
    node.start()
    assert (mount.folder / "file").read_bytes() == b"old"
