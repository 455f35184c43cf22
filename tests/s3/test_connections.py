import random
import select
import socket
import time

import pytest

from rigs import sdk
from rigs.content import GIB, KIB, MIB, noise
from rigs.raw import RawClient
from rigs.waiting import wait_until
from rigs.wire import Connection


def assert_closed_or_reusable(connection, reply, raw):
    if reply.headers.get("connection") == "close":
        assert connection.read_until_closed() == b""
    else:
        connection.send(bytes(raw.sign("GET", "/")))
        assert connection.read_response().ok().xml.tag == "ListAllMyBucketsResult"


def test_an_empty_put_that_expects_100_gets_it_or_a_close(bucket, raw):
    with raw.begin(raw.sign("PUT", bucket.path("key"), None, {"content-length": 0, "expect": "100-continue"})) as link:
        reply = link.read_response()
        if reply.status == 100:
            reply = link.read_response()
        else:
            assert reply.headers.get("connection") == "close"
        assert_closed_or_reusable(link, reply.ok(), raw)


def test_boto3_uploads_after_an_empty_file(either_endpoint, tmp_path):
    bucket = sdk.Bucket.create(sdk.client(either_endpoint, read_timeout=20))
    for number, body in enumerate([b"", b"next", b"", b"", b"last"]):
        (tmp_path / "file").write_bytes(body)
        with (tmp_path / "file").open("rb") as file:
            bucket.put_object(Key=str(number), Body=file)
        assert bucket.get(str(number)) == body


def test_a_refused_put_is_not_asked_for_its_body(raw):
    head = raw.sign("PUT", "/never-made/key", None, {"content-length": MIB, "expect": "100-continue"})
    with raw.begin(head) as connection:
        assert connection.read_response().error == (404, "NoSuchBucket")


@pytest.mark.parametrize("padding", [0, 60 * KIB, 8 * MIB])
def test_the_body_of_a_refused_put_is_never_taken_for_a_request(bucket, raw, padding):
    bucket.put("key")
    body = bytes(raw.sign("DELETE", bucket.path("key"))) + b"\n" * padding
    with raw.begin(raw.sign("PUT", "/never-made/key", None, {"content-length": len(body)}), body) as connection:
        reply = connection.read_response()
        assert reply.error == (404, "NoSuchBucket")
        assert_closed_or_reusable(connection, reply, raw)
    assert bucket.keys() == ["key"]


@pytest.mark.parametrize("size", [100, 5 * MIB])
def test_a_short_body_leaves_the_old_object(bucket, raw, size):
    bucket.put("key", b"old")
    with raw.begin_put(bucket.path("key"), size) as connection:
        connection.send(noise(size - 1))
        connection.finish_sending()
        assert connection.read_until_closed()[:12] in (b"", b"HTTP/1.1 400")
    assert bucket.get("key") == b"old"


def test_pipelined_requests_are_answered_in_order(bucket, raw):
    put = raw.sign("PUT", bucket.path("key"), None, {"content-length": 4})
    later = [bytes(raw.sign(method, bucket.path("key"))) for method in ("GET", "DELETE", "GET")]
    with raw.begin(put, b"body" + b"".join(later)) as connection:
        assert [connection.read_response().status for _ in range(4)] == [200, 200, 204, 404]


def test_headers_are_bounded(bucket, raw):
    for headers in ({"x-long": "x" * MIB}, {f"x-{n}": n for n in range(5000)}):
        assert raw.put(bucket.path("key"), headers=headers).status in (400, 431)
    assert bucket.keys() == []


@pytest.mark.parametrize("operation", ["create", "delete", "complete"])
def test_an_xml_body_is_bounded(bucket, raw, operation):
    method, path, query = {
        "create": ("PUT", f"/{sdk.unique_name()}", {}),
        "delete": ("POST", bucket.path(), {"delete": ""}),
        "complete": ("POST", bucket.path("key"), {"uploadId": bucket.upload("key").id}),
    }[operation]
    head = raw.sign(method, path, query, {"content-length": GIB, "content-md5": "1B2M2Y8AsgTpgAmY7PhCfg=="})
    with raw.begin(head, b" " * (32 * MIB)) as connection:
        assert connection.read_response().status == 400


def test_idle_and_stalled_connections_are_closed(server, tls_server, bucket, raw, cleanup):
    bucket.put("large", noise(32 * MIB))
    unread = cleanup.enter_context(raw.begin(raw.sign("GET", bucket.path("large"))))
    silent, half_a_head = Connection(server.endpoint), Connection(server.endpoint)
    half_a_head.send(b"GET / HTTP/1.1\r\nhost: ")
    idle = raw.begin(raw.sign("GET", "/"))
    idle.read_response().ok()
    half_a_body = raw.begin_put(bucket.path("key"), MIB)
    half_a_body.send(b"only this")
    no_handshake = cleanup.enter_context(socket.create_connection(tls_server.endpoint.address, 120))
    stalled = [cleanup.enter_context(each) for each in (silent, half_a_head, idle, half_a_body)]

    wait_until(lambda: all(each.has_news() for each in stalled), "the server gives up on each", seconds=150)
    for each in stalled:
        assert each.read_until_closed()[:12] in (b"", b"HTTP/1.1 400", b"HTTP/1.1 408")
    assert no_handshake.recv(1) == b""
    assert bucket.keys() == ["large"]
    # Its wait may have begun a moment after the others', and reading would end it.
    time.sleep(10)
    assert len(unread.read_until_closed()) < 32 * MIB


def test_connections_past_the_limit_wait_their_turn(new_server, cleanup):
    client = RawClient(new_server("--max-connections", 2, "--bucket", "data").start().endpoint)
    first, _ = (cleanup.enter_context(client.begin_put(f"/data/{key}", 1)) for key in "ab")
    with client.begin(client.sign("GET", "/data/a")) as waiting:
        assert not select.select([waiting.socket], [], [], 1)[0]
        first.send(b"a")
        first.read_response().ok()
        first.close()
        assert waiting.read_response().body == b"a"


def test_the_tls_port_does_not_speak_plain_http(tls_server):
    with socket.create_connection(tls_server.endpoint.address, 60) as connection:
        connection.sendall(b"GET /_o3/health/ready HTTP/1.1\r\nhost: localhost\r\n\r\n")
        assert not connection.recv(100).startswith(b"HTTP/1.1 200")


ODD_VALUES = ["", " ", "-1", "0", "1", "9" * 30, "18446744073709551615", "%", "%ff", "é", "*", '"', "/", "a" * 1500]
ODD_VALUES += [
    "bytes=-",
    "bytes=0-18446744073709551615",
    "bytes=-18446744073709551616",
    "Thu, 01 Jan 1970 00:00:00 GMT",
]
PARAMETERS = """attributes continuation-token delete delimiter encoding-type key-marker list-type marker max-keys
    max-parts max-uploads part-number-marker partNumber prefix renameObject response-expires start-after
    upload-id-marker uploadId uploads version-id-marker versionId versions"""
HEADERS = """content-encoding content-md5 if-match if-modified-since if-none-match if-range range
    x-amz-checksum-algorithm x-amz-checksum-crc32 x-amz-checksum-type x-amz-client-token x-amz-copy-source
    x-amz-copy-source-range x-amz-decoded-content-length x-amz-if-match-size x-amz-max-parts x-amz-meta-
    x-amz-mp-object-size x-amz-object-attributes x-amz-part-number-marker x-amz-rename-source x-amz-trailer"""


def test_odd_requests_are_answered_without_a_fault(new_server, seed):
    server, chance = new_server("--bucket", "odd").start(), random.Random(seed)
    client = RawClient(server.endpoint)
    client.put("/odd/anchor", b"keeps the bucket from being deleted").ok()
    values = [*ODD_VALUES, "/odd/anchor", client.create_upload("/odd/key")]

    def some(names):
        return {name: chance.choice(values) for name in chance.sample(names.split(), chance.randint(0, 3))}

    for _ in range(1500):
        method = chance.choice(["GET", "GET", "HEAD", "PUT", "PUT", "POST", "DELETE", "PATCH"])
        head = client.sign(
            method, chance.choice(["/", "/odd", "/odd/key", "/odd/key"]), some(PARAMETERS), some(HEADERS)
        )
        reply = client.send(head, chance.choice([b"", b"<a>"]) if method in ("PUT", "POST") else b"")
        assert reply.status < 500 or reply.status == 501, (bytes(head), reply)
    server.stop()


@pytest.mark.parametrize("key", ["%ff", "%c3%28", "%ed%a0%80"])
def test_a_key_must_be_utf8(bucket, raw, key):
    head = raw.sign("PUT", bucket.path("placeholder"))
    head.target = head.target.replace("placeholder", key)
    assert raw.send(head).status in (400, 403)
    assert bucket.keys() == []
