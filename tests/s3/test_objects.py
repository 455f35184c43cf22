from datetime import UTC, datetime, timedelta

import pytest

from rigs.content import AWKWARD_KEYS, GIB, KIB, MIB, checksum, etag, noise
from rigs.raw import RawClient
from rigs.sdk import fails, status_of

CONTENT_HEADERS = {
    "CacheControl": "max-age=60",
    "ContentDisposition": 'attachment; filename="a b.txt"',
    "ContentEncoding": "gzip",
    "ContentLanguage": "en-GB",
    "ContentType": "text/plain; charset=utf-8",
}


# Each side of the inline size, a checksummed span and a block.
@pytest.mark.parametrize(
    "size", [0, 1, *(edge + by for edge in (4 * KIB, 64 * KIB, 2 * MIB) for by in (-1, 0, 1)), 9 * MIB]
)
def test_round_trip(bucket, size):
    body = noise(size)
    assert bucket.put("key", body)["ETag"] == etag(body)
    got = bucket.get_object(Key="key")
    assert got["Body"].read() == body
    for reply in (got, bucket.head("key")):
        assert (reply["ContentLength"], reply["ETag"], reply["AcceptRanges"]) == (size, etag(body), "bytes")
        assert abs(reply["LastModified"] - datetime.now(UTC)) < timedelta(minutes=5)


def test_awkward_keys_are_stored_as_given(bucket):
    for key in AWKWARD_KEYS:
        bucket.put(key, key.encode())
    assert [bucket.get(key).decode() for key in AWKWARD_KEYS] == AWKWARD_KEYS
    assert bucket.keys() == sorted(AWKWARD_KEYS)
    for key in AWKWARD_KEYS:
        bucket.delete_object(Key=key)
    assert bucket.keys() == []


@pytest.mark.parametrize(
    "key", ["k" * 1024, "é" * 512, "d/" * 512, "/" * 1024], ids=["flat", "utf8", "deep", "slashes"]
)
def test_a_key_has_at_most_1024_bytes(bucket, key):
    bucket.put(key, b"fits")
    with fails(400, "KeyTooLongError"):
        bucket.put(key + "x")
    assert bucket.get(key) == b"fits"
    assert bucket.keys() == [key]


def test_an_overwrite_replaces_bytes_and_metadata(bucket):
    bucket.put("key", noise(MIB), Metadata={"old": "1"}, **CONTENT_HEADERS)
    bucket.put("key", b"new")
    got = bucket.get_object(Key="key")
    assert (got["Body"].read(), got["Metadata"]) == (b"new", {})
    assert got["ContentType"] in ("binary/octet-stream", "application/octet-stream")
    assert "CacheControl" not in got


def test_a_missing_key(bucket, raw):
    reply = raw.get(bucket.path("<missing>&"))
    assert reply.error == (404, "NoSuchKey")
    assert reply.headers["content-type"] == "application/xml"
    assert reply.texts("RequestId") == [reply.headers["x-amz-request-id"]]
    assert status_of(bucket.delete_object(Key="missing")) == 204


@pytest.mark.parametrize("key", ["dir", "dir/"])
def test_a_directory_is_not_an_object(bucket, key):
    bucket.put("dir/x", b"kept")
    with fails(404):
        bucket.head(key)
    bucket.delete_object(Key=key)
    assert bucket.get("dir/x") == b"kept"


def test_content_headers_and_metadata_come_back(bucket):
    metadata = {"plain": "value", "spaced": "two  spaces", "empty": "", "under_score": "<&>"}
    bucket.put("key", Metadata=metadata, Expires=datetime(2040, 1, 1, tzinfo=UTC), **CONTENT_HEADERS)
    for reply in (bucket.head("key"), bucket.get_object(Key="key")):
        assert {name: reply[name] for name in CONTENT_HEADERS} == CONTENT_HEADERS
        assert reply["ExpiresString"] == "Sun, 01 Jan 2040 00:00:00 GMT"
        assert reply["Metadata"] == metadata


def test_metadata_names_come_back_in_lower_case(bucket, raw):
    raw.put(bucket.path("key"), headers={"x-amz-meta-SHA256": "MixedCase"}).ok()
    assert ("x-amz-meta-sha256", "MixedCase") in raw.get(bucket.path("key")).fields


def test_metadata_has_at_most_2_kib(bucket):
    bucket.put("key", Metadata={"name": "v" * (2048 - 4)})
    with fails(400, "MetadataTooLarge"):
        bucket.put("key", Metadata={"name": "v" * (2049 - 4)})
    with fails(400, "MetadataTooLarge"):
        bucket.upload("key", Metadata={"a": "v" * 1100, "b": "v" * 1100})


def test_response_overrides(bucket):
    bucket.put("key", ContentType="stored/type")
    overrides = {f"Response{name}": value for name, value in CONTENT_HEADERS.items()}
    for read in (bucket.get_object, bucket.head_object):
        reply = read(Key="key", ResponseExpires=datetime(2040, 1, 1, tzinfo=UTC), **overrides)
        assert {name: reply[name] for name in CONTENT_HEADERS} == CONTENT_HEADERS
        assert reply["ExpiresString"] == "Sun, 01 Jan 2040 00:00:00 GMT"
    assert bucket.head("key")["ContentType"] == "stored/type"


def test_an_override_cannot_add_a_header(bucket, raw):
    bucket.put("key")
    reply = raw.get(bucket.path("key"), {"response-content-type": "a/b\r\nx-added: 1"})
    assert reply.status < 500
    assert "x-added" not in reply.headers


@pytest.mark.parametrize("size", [1000, 5 * MIB], ids=["inline", "blocks"])
def test_ranges(bucket, raw, size):
    body, last = noise(size), size - 1
    bucket.put("key", body)
    spans = {"0-0": (0, 0), "10-": (10, last), "-10": (size - 10, last), f"{last}-": (last, last)}
    spans |= {f"5-{size * 2}": (5, last), f"-{size * 2}": (0, last)}
    spans |= {f"{a}-{b}": (a, b) for a, b in [(65535, 65536), (2 * MIB - 1, 4 * MIB), (2 * MIB, 2 * MIB)] if b < size}
    for text, (first, final) in spans.items():
        reply = raw.get(bucket.path("key"), headers={"range": f"bytes={text}"})
        assert (reply.status, reply.headers["content-range"]) == (206, f"bytes {first}-{final}/{size}")
        assert reply.body == body[first : final + 1]
    assert bucket.head("key", Range="bytes=3-7")["ContentLength"] == 5


@pytest.mark.parametrize(("body", "span"), [(b"12345", "5-"), (b"12345", "9-20"), (b"12345", "-0"), (b"", "0-0")])
def test_a_range_outside_the_object(bucket, body, span):
    bucket.put("key", body)
    with fails(416, "InvalidRange"):
        bucket.get("key", Range=f"bytes={span}")


@pytest.mark.parametrize("header", ["bytes=3-1", "bytes=a-b", "lines=0-1", "bytes=0-0,2-3"])
def test_a_range_that_s3_does_not_understand_is_ignored(bucket, header):
    bucket.put("key", b"12345")
    reply = bucket.get_object(Key="key", Range=header)
    assert (status_of(reply), reply["Body"].read()) == (200, b"12345")


def test_a_plain_object_is_its_own_first_part(bucket):
    bucket.put("key", b"12345")
    assert bucket.get("key", PartNumber=1) == b"12345"
    with fails(400, "InvalidPart"):
        bucket.get("key", PartNumber=2)
    with fails(400, "InvalidRequest"):
        bucket.get("key", PartNumber=1, Range="bytes=0-1")


def test_attributes(bucket):
    bucket.put("key", b"12345", ChecksumAlgorithm="SHA256")
    reply = bucket.get_object_attributes(Key="key", ObjectAttributes=["ETag", "Checksum", "ObjectSize", "StorageClass"])
    assert (reply["ETag"], reply["ObjectSize"], reply["StorageClass"]) == (etag(b"12345").strip('"'), 5, "STANDARD")
    assert reply["Checksum"] == {"ChecksumSHA256": checksum("SHA256", b"12345"), "ChecksumType": "FULL_OBJECT"}
    assert "ETag" not in bucket.get_object_attributes(Key="key", ObjectAttributes=["ObjectSize"])
    with fails(404, "NoSuchKey"):
        bucket.get_object_attributes(Key="missing", ObjectAttributes=["ETag"])


def test_a_put_over_5_gib_is_refused_before_its_body(bucket, raw):
    with raw.begin(raw.sign("PUT", bucket.path("key"), None, {"content-length": 5 * GIB + 1})) as connection:
        assert connection.read_response().error == (400, "EntityTooLarge")


def test_a_put_needs_a_length(bucket, raw):
    with raw.begin(raw.sign("PUT", bucket.path("key"))) as connection:
        assert connection.read_response().error == (411, "MissingContentLength")


def test_the_null_version_is_the_object_and_no_other_is(bucket, raw):
    bucket.put("key", b"kept")
    for method in ("GET", "DELETE"):
        assert raw.request(method, bucket.path("key"), {"versionId": "other"}).error == (400, "InvalidArgument")
    assert bucket.get("key", VersionId="null") == b"kept"
    bucket.delete_object(Key="key", VersionId="null")
    assert bucket.keys() == []


@pytest.mark.soak
def test_the_largest_single_put(request, new_server):
    server = new_server("--bucket", "soak").start()
    client, size_mib = RawClient(server.endpoint), min(request.config.getoption("soak_file_mib"), 5 * 1024)
    with client.begin_put("/soak/key", size_mib * MIB) as put:
        for number in range(size_mib):
            put.send(noise(MIB, number))
        put.read_response().ok()
    with client.begin(client.sign("GET", "/soak/key")) as get:
        get.read_head().ok()
        assert all(get.read(MIB) == noise(MIB, number) for number in range(size_mib))
    print(f"\n{size_mib} MiB in one request; the server's peak memory is {server.peak_memory_bytes() / MIB:.0f} MiB")
