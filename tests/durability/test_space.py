"""Dead data returns its disk space within a minute or so, and live data stays."""

import time

import pytest

from rigs.content import KIB, MIB, noise
from rigs.programs import store_many
from rigs.raw import RawClient
from rigs.waiting import wait_until

SIZE = 8 * MIB
SLACK = 2 * MIB


@pytest.fixture
def server(new_server):
    return new_server("--bucket", "data", "--bucket", "doomed").start()


def wait_for_space(server, live_bytes):
    wait_until(
        lambda: server.disk_bytes("containers") < live_bytes + SLACK,
        f"containers shrink to about {live_bytes} bytes",
        seconds=100,
    )


def abandon_a_put(server, client):
    before = server.disk_bytes("containers")
    connection = client.begin_put("/data/abandoned", 8 * SIZE)
    connection.send(noise(4 * SIZE))
    wait_until(lambda: server.disk_bytes("containers") > before + SIZE, "the upload reaches the disk")
    return connection


def test_every_kind_of_dead_data(server):
    bucket, client, body = server.bucket("data"), RawClient(server.endpoint), noise(SIZE)
    abandon_a_put(server, client).close()
    for key in ("deleted", "overwritten", "renamed-over", "shared"):
        bucket.put(key, body)
    bucket.delete_object(Key="deleted")
    bucket.put("overwritten", b"small")
    bucket.rename_object(Key="renamed-over", RenameSource=bucket.path("overwritten"))
    bucket.copy_object(Key="copy", CopySource=bucket.source("shared"))
    bucket.delete_object(Key="shared")

    bucket.upload("aborted", [body]).abort_multipart_upload()
    upload = bucket.upload("multipart", [body, body])
    upload.send(1, b"replaced")
    upload.complete([upload.parts[1]])
    server.bucket("doomed").upload("in-a-deleted-bucket", [body])
    server.bucket("doomed").delete_bucket()
    assert client.put("/data/bad-digest", body, {"x-amz-checksum-crc32": "AAAAAA=="}).status == 400
    still_open = bucket.upload("open", [body])

    wait_for_space(server, 2 * SIZE)
    still_open.complete()
    assert [bucket.get(key) for key in bucket.keys()] == [body, b"replaced", body, b"small"]


def test_small_objects_between_live_ones(server):
    client, size, count = RawClient(server.endpoint), 50 * KIB, 400
    for n in range(count):
        client.put(f"/data/{n}", noise(size, n)).ok()
    for n in range(1, count, 2):
        client.delete(f"/data/{n}").ok()
    wait_for_space(server, count // 2 * size)
    server.restart()
    client = RawClient(server.endpoint)
    for n in range(0, count, 2):
        assert client.get(f"/data/{n}").body == noise(size, n)


def test_what_a_crash_left_behind(server):
    client = RawClient(server.endpoint)
    for key in ("kept", "deleted"):
        client.put(f"/data/{key}", noise(SIZE, key)).ok()
    with abandon_a_put(server, client):
        client.delete("/data/deleted").ok()
        server.kill()
    wait_for_space(server.start(), SIZE)
    assert server.bucket("data").get("kept") == noise(SIZE, "kept")


def test_a_slow_get_ends_with_the_bytes_it_began_on(server):
    client, body = RawClient(server.endpoint), noise(6 * SIZE)
    client.put("/data/key", body).ok()
    client.put("/data/witness", noise(SIZE)).ok()
    with client.begin(client.sign("GET", "/data/key")) as slow:
        slow.read_head().ok()
        received = bytearray()
        client.put("/data/key", b"overwritten").ok()
        client.delete("/data/key").ok()
        client.delete("/data/witness").ok()

        # The witness died later, so once its space is back, only the reader is keeping the object.
        def witness_is_gone():
            received.extend(slow.read(64 * KIB))
            return server.disk_bytes("containers") < len(body) + SLACK

        wait_until(witness_is_gone, "the witness's space returns", seconds=100, pause=0.25)
        assert received + slow.read(len(body) - len(received)) == body
    wait_for_space(server, 0)


def test_a_slow_put_keeps_its_bytes_through_a_clean_up(server):
    client, body = RawClient(server.endpoint), noise(3 * SIZE)
    client.put("/data/witness", noise(4 * SIZE)).ok()
    with client.begin_put("/data/key", len(body)) as slow:
        sent = 2 * SIZE
        slow.send(body[:sent])
        wait_until(lambda: server.disk_bytes("containers") > 5 * SIZE, "the upload reaches the disk")
        client.delete("/data/witness").ok()

        def witness_is_gone():
            nonlocal sent
            slow.send(body[sent : sent + 16 * KIB])
            sent += 16 * KIB
            return server.disk_bytes("containers") < len(body) + SLACK

        wait_until(witness_is_gone, "the witness's space returns", seconds=100, pause=0.25)
        slow.send(body[sent:])
        slow.read_response().ok()
    assert client.get("/data/key").body == body


def test_uploads_that_take_half_a_minute(server):
    client, piece, seconds = RawClient(server.endpoint), noise(MIB + 1), 30
    size = len(piece) * (seconds + 1)
    with client.begin_put("/data/finished", size) as finished, client.begin_put("/data/abandoned", size) as abandoned:
        for _ in range(seconds):
            finished.send(piece)
            abandoned.send(piece)
            time.sleep(1)
        finished.send(piece)
        finished.read_response().ok()
    wait_for_space(server, size)
    server.kill()
    bucket = server.start().bucket("data")
    assert bucket.get("finished") == piece * (seconds + 1)
    bucket.delete_object(Key="finished")
    wait_for_space(server, 0)


def test_inline_objects(server):
    store_many(server.endpoint, "data", 6000, 4 * KIB)
    server.restart()
    assert server.disk_bytes("state") > 20 * MIB
    bucket = server.bucket("data")
    for page in bucket.pages("list_objects_v2"):
        bucket.delete_objects(Delete={"Objects": [{"Key": entry["Key"]} for entry in page["Contents"]]})
    # RocksDB preallocates 4 MiB for its manifest.
    wait_until(lambda: server.disk_bytes("state") < 4 * MIB + SLACK, "RocksDB shrinks", seconds=100)
    wait_until(lambda: server.disk_bytes("log") < 20 * MIB, "the log is down to one segment", seconds=100)
