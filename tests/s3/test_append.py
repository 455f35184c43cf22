"""PutObject with x-amz-write-offset-bytes."""

import base64
from concurrent.futures import ThreadPoolExecutor

import pytest

from rigs.content import KIB, MIB, checksum, noise
from rigs.raw import RawClient
from rigs.sdk import fails


@pytest.mark.parametrize("options", [{}, {"ServerSideEncryption": "AES256"}], ids=["plain", "encrypted"])
def test_appends_of_any_size_read_back_as_one_object(bucket, options):
    whole, etags = b"", set()
    for size in (3, 5 * KIB, 1, 3 * MIB, 4 * KIB):
        reply = bucket.put("log", noise(size), WriteOffsetBytes=len(whole), **options)
        whole += noise(size)
        assert (reply["Size"], reply["ETag"]) == (len(whole), bucket.head("log")["ETag"])
        etags.add(reply["ETag"])
    assert len(etags) == 5
    assert bucket.get("log") == whole
    assert bucket.get("log", Range="bytes=2-6000") == whole[2:6001]
    headers = bucket.head("log", Range="bytes=0-0", ChecksumMode="ENABLED")["ResponseMetadata"]["HTTPHeaders"]
    assert headers["x-o3-crc32c"] == base64.b64decode(checksum("CRC32C", whole)).hex()


def test_an_append_keeps_what_the_object_has_and_leaves_its_copies_alone(bucket):
    bucket.put("log", b"a", ContentType="text/plain", Metadata={"m": "1"}, Tagging="t=1")
    bucket.copy_object(Key="copy", CopySource=bucket.source("log"))
    bucket.put("log", b"b", WriteOffsetBytes=1)
    found = bucket.get_object(Key="log", ChecksumMode="ENABLED")
    assert (found["ContentType"], found["Metadata"], found["TagCount"]) == ("text/plain", {"m": "1"}, 1)
    assert (found["Body"].read(), bucket.get("copy")) == (b"ab", b"a")


@pytest.mark.parametrize(
    ("options", "status", "code"),
    [
        ({"WriteOffsetBytes": 0}, 400, "InvalidWriteOffset"),
        ({"WriteOffsetBytes": 5}, 400, "InvalidWriteOffset"),
        ({"WriteOffsetBytes": -1}, 400, "InvalidArgument"),
        ({"Key": "missing"}, 404, "NoSuchKey"),
        ({"Body": b""}, 400, "InvalidRequest"),
        ({"Metadata": {"a": "b"}}, 400, "InvalidRequest"),
        ({"Tagging": "a=b"}, 400, "InvalidRequest"),
        ({"ACL": "public-read"}, 400, "InvalidRequest"),
        ({"ServerSideEncryption": "AES256"}, 400, "EncryptionTypeMismatch"),
        ({"IfMatch": "another"}, 412, "PreconditionFailed"),
        ({"ChecksumCRC32": "AAAAAA=="}, 400, "BadDigest"),
    ],
    ids=str,
)
def test_a_refused_append_changes_nothing(bucket, options, status, code):
    bucket.put("key", b"kept")
    with fails(status, code):
        bucket.put_object(**{"Key": "key", "Body": b"more", "WriteOffsetBytes": 4} | options)
    assert (bucket.keys(), bucket.get("key")) == (["key"], b"kept")


@pytest.mark.parametrize("offset", [0, 4], ids=["new", "existing"])
def test_of_two_appends_at_one_offset_one_wins(server, bucket, offset):
    if offset:
        bucket.put("key", b"head")
    path, headers = bucket.path("key"), {"x-amz-write-offset-bytes": offset}
    begun = {body: RawClient(server.endpoint).begin_put(path, 1, headers) for body in (b"a", b"b")}

    def finish(body):
        with begun[body] as connection:
            connection.send(body)
            return connection.read_response().error

    with ThreadPoolExecutor() as pool:
        outcomes = dict(zip(pool.map(finish, begun), begun, strict=True))
    assert outcomes.keys() == {(200, None), (400, "InvalidWriteOffset")}
    assert bucket.get("key") == b"head"[:offset] + outcomes[200, None]


def test_a_versioned_bucket_takes_no_appends(versioned):
    versioned.put("key", b"kept")
    with fails(501, "NotImplemented"):
        versioned.put("key", b"more", WriteOffsetBytes=4)
    assert versioned.get("key") == b"kept"
