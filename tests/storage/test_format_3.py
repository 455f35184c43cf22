"""What release 0.3.0 stored on several disks opens whole, with or without one of them."""

import pytest

from rigs.folders import destroy
from rigs.format_3 import ARCHIVE, DISKS, STORED
from rigs.programs import O3, Cli, run
from rigs.releases import unpack


@pytest.fixture
def server(new_server):
    return unpack(ARCHIVE, new_server(disks=DISKS), 3)


@pytest.mark.parametrize("source", ["folder", "backup"])
def test_it_opens_whole(server, source):
    if source == "backup":
        # A start notes where the disks now are, which a restore has to know.
        server.start().stop()
        run(O3, "admin", "restore", "--data", server.data, server.home / "backup")
    STORED.verify(server.start().endpoint)
    STORED.finish_the_upload(server.endpoint)
    assert Cli(server.endpoint).json("admin", "fsck")["clean"]


@pytest.mark.parametrize("lost", range(DISKS))
def test_its_shards_and_copies_stand_in_for_a_lost_disk(server, lost):
    server.start().stop()
    destroy(server.disks[lost])
    STORED.verify(server.start().endpoint)
