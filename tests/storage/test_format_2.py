"""What release 0.2.0 stored opens whole, and takes more disks and an erasure code."""

import pytest

from rigs.assortment import FILES, VERSIONS
from rigs.folders import destroy
from rigs.format_2 import ARCHIVE, FLUSHED, ONLY_IN_THE_LOG
from rigs.programs import O3, Cli, run
from rigs.releases import CURRENT_FORMAT, format_of, unpack


@pytest.fixture
def server(new_server):
    return unpack(ARCHIVE, new_server(), 2)


def check_objects(server):
    FLUSHED.verify(server.endpoint)
    late = server.bucket("late")
    assert {key: late.get(key) for key in late.keys()} == ONLY_IN_THE_LOG


@pytest.mark.parametrize("source", ["folder", "backup"])
def test_it_opens_whole_and_is_closed_to_that_release(server, source):
    if source == "backup":
        run(O3, "admin", "restore", "--data", server.data, server.home / "backup")
    o3 = Cli(server.start().endpoint)
    assert format_of(server) == CURRENT_FORMAT
    check_objects(server)
    FLUSHED.finish_the_upload(server.endpoint)
    assert o3.json("bucket", "info", "/s3v/late")["copies"] == 2
    assert o3.json("admin", "fsck")["clean"]


def test_once_converted_it_survives_the_loss_of_its_own_folder_and_another(server):
    server.more_disks = [server.home / f"new-{number}" for number in range(5)]
    o3 = Cli(server.start().endpoint)
    for bucket in (FILES, VERSIONS, "late"):
        o3("bucket", "update", f"/s3v/{bucket}", "--ec", "4+2", "--wait")
    o3("admin", "status", "--wait-healthy")
    assert o3.json("admin", "fsck")["clean"]
    server.stop()
    for disk in server.disks[:2]:
        destroy(disk)
    check_objects(server.start())
    FLUSHED.finish_the_upload(server.endpoint)
