"""Making, reading and changing files."""

import base64

import pytest

from rigs.content import KIB, MIB, checksum, etag, noise
from rigs.webhdfs import refused

SIZES = [0, 1, 4 * KIB, 4 * KIB + 1, 2 * MIB + 7]
BLOCK_SIZE = 128 * MIB


def assert_holds(files, path, body):
    crc = base64.b64decode(checksum("CRC32C", body)).hex()
    assert files.read(path) == body
    assert files("GETFILECHECKSUM", path)["FileChecksum"] == {
        "algorithm": "COMPOSITE-CRC32C",
        "bytes": crc,
        "length": 4,
    }
    status = files.status(path)
    assert (status["length"], status["crc32c"]) == (len(body), crc)


@pytest.mark.parametrize("size", SIZES)
def test_a_created_file_is_an_ordinary_object(server, files, bucket, size):
    body = noise(size)
    created = files.create("a/b", body)
    assert created == files.status("a/b")
    assert (created["type"], created["pathSuffix"], created["blockSize"]) == ("FILE", "", BLOCK_SIZE)
    assert (created["owner"], created["permission"]) == ("root", "644")
    assert created["replication"] == min(3, len(server.disks))
    assert bucket.head("a/b")["ETag"] == f'"{created["etag"]}"' == etag(body)
    assert bucket.get("a/b") == body
    assert_holds(files, "a/b", body)


@pytest.mark.parametrize("name", ["a+b c", "100%41", "k=v&w?#", "é/日本語/🙂", 'q"\\\t\n\x01', "a:b", "...", " "])
def test_awkward_names(files, bucket, name):
    files.create(name, b"x")
    assert bucket.keys() == files.tree() == [name]
    assert files.rename(name, f"{name}+ %")
    assert files.read(f"{name}+ %") == b"x"


def test_what_stops_a_create(files):
    first = files.create("dir/file", b"first")
    with refused("AlreadyExists", 403, "FileAlreadyExistsException"):
        files.create("dir/file")
    for directory in ("dir", "", "/s3v", "/"):
        with refused("IsDirectory", 403, "FileAlreadyExistsException"):
            files.create(directory, overwrite=True)
    with refused("NotDirectory", 403, "ParentNotDirectoryException"):
        files.create("dir/file/a/b")
    with refused("NotFound", 404, "FileNotFoundException"):
        files.create("missing/file", createparent=False)
    with refused("NotFound"):
        files.create("/s3v/no-such-bucket/file")
    with refused("NameTooLong", 400, "IllegalArgumentException"):
        files.create("x" * 1025)
    for name in ("a/../b", "./a"):
        with refused("Invalid", 400, "IllegalArgumentException"):
            files.create(name)
    assert files.tree() == ["dir/file"]
    assert files.read("dir/file") == b"first"
    for how in ({"overwrite": True}, {"createflag": "create,overwrite", "createparent": False}):
        assert files.create("dir/file", b"second", **how)["lineage"] != first["lineage"]


@pytest.mark.parametrize("operation", ["CREATE", "APPEND", "WRITE"])
@pytest.mark.parametrize(("header", "algorithm"), [("x-amz-checksum-crc32c", "CRC32C"), ("content-md5", "MD5")])
def test_a_body_is_checked(files, operation, header, algorithm):
    body, writer = noise(9000), files.open_writer("file")
    if operation != "WRITE":
        writer.close()
    how = {"writer": writer.id, "offset": 0, "overwrite": True, "headers": {header: checksum(algorithm, body)}}
    with refused("Invalid"):
        files(operation, "file", body[::-1], **how)
    assert files.read("file") == b""
    files(operation, "file", body, **how)
    assert files.read("file") == body


def test_ranges(files):
    body = noise(3 * MIB)
    lineage = files.create("file", body)["lineage"]
    for offset, length in [(0, 0), (1, 1), (2 * MIB - 1, 2), (len(body) - 3, 10), (len(body), 5), (7, 2**64 - 1)]:
        reply = files.request("OPEN", "file", offset=offset, length=length)
        assert reply.body == body[offset : offset + length]
        assert (reply.headers["x-o3-length"], reply.headers["x-o3-lineage"]) == (str(len(body)), lineage)
    with refused("EndOfFile", 403, "EOFException"):
        files.read("file", offset=len(body) + 1)
    for wrong in ({"offset": -1}, {"length": -1}, {"offset": "x"}):
        with refused("Invalid"):
            files.read("file", **wrong)


@pytest.mark.parametrize("operation", ["OPEN", "GETFILECHECKSUM", "GETFILEBLOCKLOCATIONS", "APPEND", "TRUNCATE"])
def test_what_is_not_a_file(files, operation):
    files.create("dir/file")
    for path in ("dir", "", "/s3v", "/"):
        with refused("IsDirectory", 404, "FileNotFoundException"):
            files(operation, path, newlength=0)
    for path in ("missing", "dir/file/below", "x" * 2000, "/s3v/No_Bucket/a", "/No_Volume"):
        with refused("NotFound", 404, "FileNotFoundException"):
            files(operation, path, newlength=0)


def test_a_lineage_lasts_while_the_bytes_that_were_seen_do(files, bucket):
    lineage = files.create("a", b"one")["lineage"]
    files("APPEND", "a", b"two")
    files.rename("a", "b")
    assert files.read("b", lineage=lineage) == b"onetwo"
    for change in (lambda: files("TRUNCATE", "b", newlength=2), lambda: bucket.put("b", b"on")):
        lineage = files.status("b")["lineage"]
        change()
        with refused("Changed", 412):
            files.read("b", lineage=lineage)


def test_appends(files, bucket):
    body, etags = b"", {files.create("file")["etag"]}
    for size in [*SIZES[1:], 3]:
        files("APPEND", "file", noise(size))
        body += noise(size)
        assert_holds(files, "file", body)
        etags.add(bucket.head("file")["ETag"])
    assert len(etags) == len(SIZES) + 1
    assert bucket.get("file") == body


def test_truncating_on_either_side_of_the_middle(files):
    body = noise(5 * MIB)
    files.create("file", body)
    with refused("Invalid"):
        files("TRUNCATE", "file", newlength=len(body) + 1)
    for length in (5 * MIB, 5 * MIB - 1, 3 * MIB, MIB + 1, 4 * KIB, 4 * KIB - 1, 1, 0):
        assert files("TRUNCATE", "file", newlength=length) == {"boolean": True}
        assert_holds(files, "file", body[:length])
    files("APPEND", "file", b"again")
    assert_holds(files, "file", b"again")


def test_concat(files):
    parts = {f"parts/{size},x": noise(size) for size in SIZES}
    for path, body in parts.items():
        files.create(path, body)
    files.create("whole", b"start")
    first = next(iter(parts))
    for code, sources in [
        ("NotFound", [first, "missing"]),
        ("IsDirectory", ["parts"]),
        ("Invalid", [first, first]),
        ("Invalid", ["whole"]),
        ("CrossBucket", ["/s3v"]),
    ]:
        with refused(code):
            files.concat("whole", *sources)
    files.concat("whole", *parts)
    assert_holds(files, "whole", b"start" + b"".join(parts.values()))
    assert files.tree() == ["parts/", "whole"]


def test_block_locations(files, bucket, server):
    files.create("part", noise(16 * MIB))
    files.create("large", b"x")
    for number in range(8):
        bucket.copy_object(Key=str(number), CopySource=bucket.source("part"))
    files.concat("large", *map(str, range(8)))
    files.create("empty")

    def blocks(path, **span):
        found = files("GETFILEBLOCKLOCATIONS", path, **span)["BlockLocations"]["BlockLocation"]
        assert all((block["hosts"], block["names"]) == (["127.0.0.1"], [server.endpoint.host]) for block in found)
        return [(block["offset"], block["length"]) for block in found]

    assert blocks("large") == blocks("large", offset=BLOCK_SIZE - 1, length=2) == [(0, BLOCK_SIZE), (BLOCK_SIZE, 1)]
    assert blocks("large", length=BLOCK_SIZE) == [(0, BLOCK_SIZE)]
    assert blocks("large", offset=BLOCK_SIZE) == [(BLOCK_SIZE, 1)]
    assert blocks("large", offset=BLOCK_SIZE + 1) == blocks("empty") == []


def test_requests_that_make_no_sense(files):
    with refused("Invalid"):
        files("")
    for operation in ("DISALLOWSNAPSHOT", "GETDELEGATIONTOKEN", "GETACLSTATUS", "NOSUCHTHING"):
        with refused("Unsupported", 400, "UnsupportedOperationException"):
            files(operation)
    files.create("file")
    head = files.raw.sign("GET", f"/webhdfs/v1{files.path('file')}", {"op": "DELETE"})
    with refused("Invalid"):
        files.send(head)
    with refused("Invalid"):
        files.create("file", b"x", overwrite="yes")
    for header in ("x-amz-server-side-encryption", "x-amz-object-lock-mode", "x-amz-acl", "if-match", "if-none-match"):
        with refused("Unsupported"):
            files.create("file", b"x", overwrite=True, headers={header: "x"})
    assert files.read("file") == b""
