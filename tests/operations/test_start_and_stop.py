import random
import re
import signal
import socket
import time

import pytest

from rigs import sdk
from rigs.content import MIB, noise, tree_digests
from rigs.programs import Cli
from rigs.raw import RawClient
from rigs.server import RefusedToStart
from rigs.waiting import wait_until


def port_is_closed(endpoint):
    with socket.socket() as probe:
        return probe.connect_ex(endpoint.address) != 0


def test_everything_survives_a_restart(new_server):
    server = new_server().start()
    o3 = Cli(server.endpoint)
    o3("volume", "create", "team", "--object-quota", 7)
    key = o3.json("user", "create", "ann", "--volume", "team")

    def as_ann():
        return sdk.client(server.endpoint.with_key(key["access_key"], key["secret_key"]))

    bucket = sdk.Bucket.create(as_ann())
    bucket.put("small", b"small", Metadata={"a": "1"})
    bucket.put("large", noise(3 * MIB))
    upload = bucket.upload("open", [noise(MIB)])
    before = bucket.list_objects_v2()["Contents"], o3.json("volume", "info", "team")

    server.restart()
    bucket.s3 = as_ann()
    assert (bucket.list_objects_v2()["Contents"], Cli(server.endpoint).json("volume", "info", "team")) == before
    upload.complete()
    assert [bucket.get(key) for key in ("small", "large", "open")] == [b"small", noise(3 * MIB), noise(MIB)]
    assert bucket.head("small")["Metadata"] == {"a": "1"}


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT], ids=lambda number: number.name)
def test_a_stop_finishes_the_requests_in_flight(new_server, number):
    server, body = new_server("--bucket", "data").start(), noise(24 * MIB)
    client = RawClient(server.endpoint)
    client.put("/data/old", body).ok()
    with client.begin_put("/data/new", len(body)) as put, client.begin(client.sign("GET", "/data/old")) as get:
        put.send(body[:MIB])
        get.read_head().ok()
        server.send(number)
        wait_until(lambda: port_is_closed(server.endpoint), "the server stops taking connections")
        put.send(body[MIB:])
        put.read_response().ok()
        assert get.read(len(body)) == body
    # The client's first connection is still open, but idle.
    assert server.wait() == 0
    assert server.start().bucket("data").get("new") == body


def test_a_second_server_on_one_folder_is_refused(new_server):
    first = new_server("--bucket", "data").start()
    first.bucket("data").put("before", noise(MIB))
    with pytest.raises(RefusedToStart, match=re.escape(str(first.data))):
        new_server(data=first.data).start()
    first.bucket("data").put("after")
    first.restart()
    assert first.bucket("data").keys() == ["after", "before"]
    assert first.bucket("data").get("before") == noise(MIB)


def test_a_newer_data_format_is_refused_and_left_alone(new_server):
    server = new_server().start()
    server.stop()
    marker = server.data / "o3.toml"
    newer, changes = re.subn(r"(?m)^(format\w*) = \d+", r"\1 = 999", marker.read_text())
    assert changes == 1
    marker.write_text(newer)
    before = tree_digests(server.data)
    with pytest.raises(RefusedToStart, match="999"):
        server.start()
    assert tree_digests(server.data) == before


def test_a_first_start_may_be_killed_at_any_moment(new_server, seed):
    chance = random.Random(seed)
    for _ in range(8):
        server = new_server("--bucket", "data")
        server.launch()
        wait_until(server.data.exists, "the data folder is made", pause=0.001)
        time.sleep(chance.uniform(0, 0.5) ** 2)
        server.kill()
        client = RawClient(server.start().endpoint)
        client.put("/data/key", noise(5000)).ok()
        assert client.get("/data/key").body == noise(5000)
        server.kill()
