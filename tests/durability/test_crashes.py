"""After a crash at a random moment under load, all that was acknowledged is there, and nothing partial."""

import mmap
import os
import random
import time
from contextlib import closing, suppress

import pytest

from rigs.content import GIB, KIB, MIB, noise
from rigs.load import Load
from rigs.raw import RawClient
from rigs.waiting import wait_until


@pytest.fixture(params=["quick", pytest.param("soak", marks=pytest.mark.soak)])
def rounds(request):
    return 20 if request.param == "quick" else request.config.getoption("soak_rounds")


@pytest.fixture(params=["kill", "power-cut"])
def victim(request, new_server):
    """A running server, and the way to crash it."""
    if request.param == "kill":
        server = new_server("--bucket", "data")
        return server.start(), server.kill
    disk = request.getfixturevalue("new_disk")(8 * GIB)
    server = new_server("--bucket", "data", data=disk.root / "data")

    def cut_power():
        # Frozen first, so that it sees no error and says no more, as in a real cut.
        server.pause()
        disk.cut_power()
        server.kill()
        disk.restore_power()

    return server.start(), cut_power


def crash_repeatedly(server, crash, rounds, seed, next_moment=lambda: None):
    load = Load("data", seed)
    # The load soon overwrites its objects. These have to last through every later recovery and clean-up.
    keepsakes = {}
    for number in range(rounds):
        with closing(RawClient(server.endpoint)) as client:
            for size in (KIB, 20 * KIB):
                path = f"/data/keepsake-{number}-{size}"
                keepsakes[path] = noise(size, number)
                client.put(path, keepsakes[path]).ok()
        load.run_until(server.endpoint, crash, next_moment())
        load.verify(server.start().endpoint)

    # An unfinished upload holds some space too.
    live_bytes = sum(
        entry["Size"] for page in server.bucket("data").pages("list_objects") for entry in page["Contents"]
    )
    wait_until(
        lambda: server.disk_bytes("containers") < live_bytes + 12 * MIB, "dead data's space returns", seconds=100
    )
    load.verify(server.endpoint)
    with closing(RawClient(server.endpoint)) as client:
        assert [path for path, body in keepsakes.items() if client.get(path).body != body] == []
    print(f"\n{rounds} crashes, {load.acknowledged} acknowledged requests, none lost")


def test_at_random_moments(victim, rounds, seed):
    crash_repeatedly(*victim, rounds, seed)


def test_around_a_flush_of_the_namespace(victim, rounds, seed):
    """A server has to live for a while before it writes its state out and drops the log behind it."""
    server, chance = victim[0], random.Random(seed)

    def next_moment():
        before, delay, began = set(server.files("state")), chance.random() ** 3, []

        def due():
            if not began and any(path.suffix == ".sst" for path in set(server.files("state")) - before):
                began.append(time.monotonic())
            return bool(began) and time.monotonic() > began[0] + delay

        return due

    crash_repeatedly(*victim, max(1, rounds // 15), seed, next_moment)


@pytest.mark.parametrize("flags", [0, os.O_DIRECT], ids=["buffered", "direct"])
def test_the_simulated_cut_loses_what_was_not_synced(disk, flags):
    file = os.open(disk.root / "file", os.O_CREAT | os.O_WRONLY | flags)
    with mmap.mmap(-1, 4096) as page:
        page[:3] = b"old"
        os.pwrite(file, page, 0)
        os.fsync(file)
        page[:3] = b"new"
        os.pwrite(file, page, 0)
    os.close(file)
    disk.cut_power()
    disk.restore_power()
    assert (disk.root / "file").read_bytes()[:3] == b"old"


@pytest.mark.parametrize("size", [KIB, 100 * KIB, 5 * MIB])
def test_a_write_is_not_acknowledged_by_a_failed_disk(new_server, disk, size):
    server = new_server("--bucket", "data", data=disk.root / "data").start()
    with closing(RawClient(server.endpoint)) as client:
        client.put("/data/key", noise(size)).ok()
        disk.cut_power()
        with suppress(ConnectionError):
            assert client.put("/data/key", noise(size, "lost")).status >= 500
    server.close()
    disk.restore_power()
    assert server.start().bucket("data").get("key") == noise(size)
