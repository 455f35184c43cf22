"""After a crash at a random moment under load, all that was acknowledged is there, and nothing partial."""

import os
import signal
from contextlib import closing, suppress

import pytest

from rigs.content import KIB, MIB, noise
from rigs.load import Load
from rigs.raw import RawClient


@pytest.fixture(params=["quick", pytest.param("soak", marks=pytest.mark.soak)])
def rounds(request):
    return 20 if request.param == "quick" else request.config.getoption("soak_rounds")


def crash_repeatedly(server, crash, rounds, seed):
    load = Load("data", seed)
    server.start()
    for _ in range(rounds):
        load.run_until(server.endpoint, crash)
        server.start()
        load.verify(server.endpoint)
    print(f"\n{rounds} crashes, {load.acknowledged} acknowledged requests, none lost")


def test_kill(new_server, rounds, seed):
    server = new_server("--bucket", "data")
    crash_repeatedly(server, server.kill, rounds, seed)


def test_power_cut(new_server, disk, rounds, seed):
    server = new_server("--bucket", "data", "--reserve", "64MiB", data=disk.root / "data")

    def cut_power():
        # Frozen first, so that it sees no error and says no more, as in a real cut.
        server.send(signal.SIGSTOP)
        disk.cut_power()
        server.kill()
        disk.restore_power()

    crash_repeatedly(server, cut_power, rounds, seed)


def test_the_simulated_cut_loses_what_was_not_synced(disk):
    with (disk.root / "file").open("wb", buffering=0) as file:
        file.write(b"synced")
        os.fsync(file.fileno())
        file.write(b" and not synced")
    disk.cut_power()
    disk.restore_power()
    assert (disk.root / "file").read_bytes() == b"synced"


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
