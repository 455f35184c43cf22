"""A full disk refuses writes, allows reads and deletes, and recovers without a restart."""

import time
from itertools import count

import pytest

from rigs.content import KIB, MIB, noise
from rigs.programs import store_many
from rigs.raw import RawClient
from rigs.waiting import wait_until

FULL = (507, "InsufficientStorage")
NUMBERS = count()


@pytest.fixture
def server(new_server, disk):
    return new_server("--bucket", "data", data=disk.root / "data").start()


def is_accepted(client, size, stored):
    """Notes the size of an object that is acknowledged."""
    key = f"{size}-{next(NUMBERS)}"
    reply = client.put(f"/data/{key}", noise(size, key))
    if reply.status == 200:
        stored[key] = size
    else:
        assert reply.error == FULL
    return reply.status == 200


def write_until_refused(client, size, most, stored):
    assert not all(is_accepted(client, size, stored) for _ in range(most)), f"{most} of {size} bytes were accepted"


def write_until_inline_is_refused(client, size, most, inline_size, stored):
    """Inline writes learn of a full disk from a heartbeat. By then a refused upload's space may have come back."""

    def is_refused():
        write_until_refused(client, size, most, stored)
        return not is_accepted(client, inline_size, stored)

    wait_until(is_refused, "an inline write is refused", seconds=20)


def assert_holds(client, stored):
    assert client.get("/data", {"list-type": 2}).ok().texts("Contents/Key") == sorted(stored)
    for key, size in stored.items():
        assert client.get(f"/data/{key}").ok().body == noise(size, key)


def wait_until_writable(client):
    def writable():
        reply = client.put("/data/again", noise(8 * MIB, "again"))
        assert reply.status == 200 or reply.error == FULL
        return reply.status == 200

    wait_until(writable, "writes are accepted again", seconds=120, pause=1)
    return {"again": 8 * MIB}


def test_filled_by_the_server(server, disk):
    client, stored = RawClient(server.endpoint), {}
    write_until_refused(client, 16 * MIB, 32, stored)
    assert len(stored) >= 8
    write_until_inline_is_refused(client, MIB, 100, 4 * KIB, stored)
    assert disk.free_bytes() > 64 * MIB

    server.restart()
    client = RawClient(server.endpoint)
    assert_holds(client, stored)
    for key in list(stored)[:6]:
        client.delete(f"/data/{key}").ok()
        del stored[key]
    assert_holds(client, stored | wait_until_writable(client))


@pytest.mark.parametrize("interruption", ["none", "stop", "kill"])
def test_filled_by_another_program(server, disk, interruption):
    client = RawClient(server.endpoint)
    stored = {f"old-{n}": size for n, size in enumerate([KIB, 50 * KIB, 3 * MIB] * 10)}
    for key, size in stored.items():
        client.put(f"/data/{key}", noise(size, key)).ok()

    filler = disk.fill()
    write_until_inline_is_refused(client, 3 * MIB, 20, KIB, stored)
    if interruption != "none":
        getattr(server, interruption)()
        client = RawClient(server.start().endpoint)
    for key in list(stored)[:6]:
        client.delete(f"/data/{key}").ok()
        del stored[key]
    assert_holds(client, stored)

    filler.unlink()
    stored |= wait_until_writable(client)
    server.kill()
    assert_holds(RawClient(server.start().endpoint), stored)


def test_filled_while_much_of_the_namespace_is_unflushed(server, disk):
    bucket = server.bucket("data")
    store_many(server.endpoint, "data", 11_000, 4 * KIB)
    keys = bucket.keys()
    filler = disk.fill()
    # Long enough for a flush to be tried.
    for key in keys[:50]:
        bucket.delete_object(Key=key)
        time.sleep(0.5)
    assert len(bucket.get(keys[-1])) == 4 * KIB

    filler.unlink()
    wait_until_writable(RawClient(server.endpoint))
    server.restart()
    assert server.bucket("data").keys() == sorted([*keys[50:], "again"])
