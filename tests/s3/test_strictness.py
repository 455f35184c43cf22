"""Parts of edited files, dates and ETags that caches send, and checksums that are named but wrong or absent."""

import time
from contextlib import closing
from email.utils import formatdate

import pytest

from rigs.content import MIB, checksum, composite_checksum, etag, noise
from rigs.sdk import fails
from rigs.webhdfs import Files

BODY = b"current"


@pytest.fixture
def files(server, bucket):
    with closing(Files(server.endpoint, f"/s3v/{bucket.name}")) as files:
        yield files


@pytest.fixture(params=["fs put", "writer", "append", "concat", "truncate"])
def edited(request, bucket, files, o3, tmp_path):
    """Makes the key `key` in one of the ways that have no MD5, and gives its bytes."""
    head, tail = noise(20 * MIB if request.param == "fs put" else 5000), noise(70)
    match request.param:
        case "fs put":
            (tmp_path / "local").write_bytes(head + tail)
            o3("fs", "put", tmp_path / "local", files.path("key"))
        case "writer":
            writer = files.open_writer("key")
            writer.write(head)
            writer.close(tail)
        case "append":
            bucket.upload("key", [head]).complete()
            bucket.put("key", tail, WriteOffsetBytes=len(head))
        case "concat":
            files.create("key", head)
            files.create("tail", tail)
            files.concat("key", "tail")
        case "truncate":
            bucket.upload("key", [head + tail + b"cut"]).complete()
            files("TRUNCATE", "key", newlength=len(head + tail))
    return head + tail


def test_an_edited_file_is_the_one_part_that_its_etag_announces(bucket, edited):
    size, got = len(edited), bucket.get_object(Key="key", PartNumber=1, ChecksumMode="ENABLED")
    assert got["Body"].read() == edited
    for reply in got, bucket.head("key", PartNumber=1):
        assert reply["ETag"].endswith('-1"')
        assert (reply["PartsCount"], reply["ContentLength"]) == (1, size)
        assert reply["ContentRange"] == f"bytes 0-{size - 1}/{size}"
    parts = bucket.get_object_attributes(Key="key", ObjectAttributes=["ObjectParts"])["ObjectParts"]
    assert (parts["TotalPartsCount"], parts["Parts"]) == (1, [{"PartNumber": 1, "Size": size}])
    with fails(400, "InvalidPart"):
        bucket.get("key", PartNumber=2)


@pytest.mark.parametrize(
    ("name", "value", "status"),
    [
        ("if-modified-since", "tomorrow", 200),
        ("if-none-match", f"W/{etag(BODY)}", 304),
        ("if-none-match", f'W/"other", W/{etag(BODY)}', 304),
        ("if-none-match", 'W/"other"', 200),
        ("if-match", f"W/{etag(BODY)}", 412),
    ],
)
def test_future_dates_are_ignored_and_only_if_none_match_takes_weak_etags(bucket, raw, name, value, status):
    bucket.put("key", BODY)
    value = formatdate(time.time() + 86400, usegmt=True) if value == "tomorrow" else value
    for method in ("GET", "HEAD"):
        assert raw.request(method, bucket.path("key"), headers={name: value}).status == status
    source, of_change = {"x-amz-copy-source": bucket.path("key")}, 200 if status == 200 else 412
    assert raw.put(bucket.path("copy"), headers=source | {f"x-amz-copy-source-{name}": value}).status == of_change
    assert raw.put(bucket.path("key"), b"new", {name: value}).status == of_change
    assert bucket.get("key") == (b"new" if status == 200 else BODY)


def test_a_repeated_complete_is_checked_as_the_first_was(bucket):
    upload = bucket.upload("key", ChecksumAlgorithm="SHA256")
    upload.send(1, BODY, ChecksumAlgorithm="SHA256")
    right, wrong = composite_checksum("SHA256", [BODY]), checksum("SHA256", b"other")
    first = upload.complete(ChecksumSHA256=right)
    with fails(400, "BadDigest"):
        upload.complete(ChecksumSHA256=f"{wrong}-1")
    with fails(400, "InvalidPart"):
        upload.complete([upload.parts[1] | {"ChecksumSHA256": wrong}])
    with fails(400, "InvalidRequest"):
        upload.complete(MpuObjectSize=len(BODY) + 1)
    again = upload.complete(ChecksumSHA256=right)
    assert (again["ETag"], again["ChecksumSHA256"]) == (first["ETag"], right)


def test_a_repeated_complete_cannot_add_a_wrong_checksum(bucket):
    upload = bucket.upload("key")
    upload.send(1, BODY, ChecksumAlgorithm="CRC32")
    upload.complete()
    with fails(400, "BadDigest"):
        upload.complete(ChecksumCRC32=checksum("CRC32", b"other"))
    assert "ChecksumCRC32" not in upload.complete(ChecksumCRC32=checksum("CRC32", BODY))


def test_a_named_algorithm_needs_its_checksum(bucket, raw):
    named, path = {"x-amz-sdk-checksum-algorithm": "SHA256"}, bucket.path("key")
    assert raw.put(path, BODY, named).error == (400, "InvalidRequest")
    assert raw.put(path, BODY, named | {"x-amz-checksum-crc32": checksum("CRC32", BODY)}).error == (400, "BadDigest")
    part = {"uploadId": raw.create_upload(path), "partNumber": 1}
    assert raw.request("PUT", path, part, named, BODY).error == (400, "InvalidRequest")
    assert bucket.keys() == []
    raw.put(path, BODY, named | {"x-amz-checksum-sha256": checksum("SHA256", BODY)}).ok()
