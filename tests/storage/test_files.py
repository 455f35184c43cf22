"""What the server does for files by itself: it empties the trash, coalesces small appends, and returns space."""

from contextlib import closing
from datetime import UTC, datetime

import pytest

from rigs.content import KIB, MIB, noise
from rigs.waiting import wait_until
from rigs.webhdfs import Files

CUSTOMER = {"SSECustomerAlgorithm": "AES256", "SSECustomerKey": bytes(32)}


@pytest.fixture
def files(timed_server, cleanup):
    return cleanup.enter_context(closing(Files(timed_server.endpoint, "/s3v/data")))


@pytest.fixture(params=["plain", "encrypted"])
def bucket(request, timed_server):
    bucket = timed_server.bucket("data")
    if request.param == "encrypted":
        rules = [{"ApplyServerSideEncryptionByDefault": {"SSEAlgorithm": "AES256"}}]
        bucket.put_bucket_encryption(ServerSideEncryptionConfiguration={"Rules": rules})
    return bucket


def wait_for_space(server, live_bytes):
    wait_until(lambda: server.disk_bytes("containers") < live_bytes + 128 * KIB, f"about {live_bytes} bytes are left")


def test_the_trash_is_checkpointed_each_hour_and_kept_for_its_time(timed_server, timed_o3, files, clock):
    def pass_to(hour, minute=0):
        clock.set(datetime(2040, 3, 1, hour, minute, tzinfo=UTC))

    def trash_of(user):
        """A checkpoint's name is cut after its minute."""
        return [name[:10] for name in files.names(f".Trash/{user}")]

    timed_o3("bucket", "create", "/s3v/other")
    timed_o3("bucket", "update", "/s3v/data", "--trash", "2h")
    strays = ["/s3v/other/.Trash/ann/Current/a", "/s3v/other/.Trash/ann/200101000000/a", "a/.Trash/ann/200101000000/a"]
    strays += [".Trash/bob/200101000000", ".Trash/bob/notes/a"]
    for path in strays:
        files.create(path)
    pass_to(12, 30)
    files.create(".Trash/ann/Current/dir/first", noise(MIB))

    pass_to(13)
    wait_until(lambda: trash_of("ann") == ["4003011300"], "Current becomes a checkpoint")
    assert files.read(f".Trash/ann/{files.names('.Trash/ann')[0]}dir/first") == noise(MIB)
    files.create(".Trash/ann/Current/second")
    pass_to(14, 59)
    wait_until(lambda: trash_of("ann") == ["4003011300", "4003011459"], "there is a second checkpoint")
    pass_to(15, 1)
    wait_until(lambda: trash_of("ann") == ["4003011459"], "the first one goes")
    assert [files.status(path)["type"] for path in strays] == ["FILE"] * len(strays)
    wait_for_space(timed_server, 0)


def test_many_small_appends_are_coalesced_with_no_visible_change(timed_server, timed_o3, files, bucket, clock):
    # Each takes two pages of the disk, though it fills little more than one.
    chunks = [noise(4 * KIB + 1, number) for number in range(150)]
    writer = files.open_writer("log")
    for chunk in chunks:
        writer.write(chunk)
    writer.close()
    for offset in range(70):
        bucket.put("customer", b"x", WriteOffsetBytes=offset, **CUSTOMER)
    assert files.rename("log", "moved")
    before = files.status("moved")
    assert timed_server.disk_bytes("containers") >= len(chunks) * 8 * KIB

    clock.advance(minutes=2)
    wait_for_space(timed_server, before["length"])
    assert files.status("moved") == before
    assert files.read("moved") == b"".join(chunks)
    assert bucket.get("customer", **CUSTOMER) == b"x" * 70
    assert timed_o3.json("admin", "fsck")["clean"]
    assert "WARN o3_store::duties" not in timed_server.log


def test_space_returns_after_every_kind_of_edit(timed_server, timed_o3, files, bucket):
    body, small = noise(3 * MIB), noise(100)
    for name in ("cut", "joined", "source", "tree/a/b", "tree/c"):
        files.create(name, body)
    for name in ("cut", "source", "tree/c"):
        files("APPEND", name, body)
    files("TRUNCATE", "cut", newlength=MIB + 7)
    files("APPEND", "cut", small)
    files("TRUNCATE", "cut", newlength=MIB + 57)
    files.concat("joined", "source")
    files("TRUNCATE", "joined", newlength=3 * MIB + 5)
    abandoned = files.open_writer("abandoned", hidden=True)
    abandoned.write(body)
    abandoned.abandon()
    assert files.delete("tree", recursive=True)

    versioned = timed_server.bucket("versioned")
    versioned.create_bucket()
    versioned.put_bucket_versioning(VersioningConfiguration={"Status": "Enabled"})
    for version in [versioned.put("key", body)["VersionId"] for _ in range(3)]:
        versioned.delete_object(Key="key", VersionId=version)

    # A truncation keeps the whole of the block that it cuts.
    wait_for_space(timed_server, 2 * MIB + 5 * MIB)
    expected = {"cut": body[: MIB + 7] + small[:50], "joined": body + body[:5]}
    assert {name: files.read(name) for name in files.names()} == expected
    assert timed_o3.json("admin", "fsck")["clean"]

    for name in expected:
        files("TRUNCATE", name, newlength=0)
    wait_for_space(timed_server, 0)
    report = timed_o3.json("admin", "fsck")
    assert (report["clean"], report["bytes"], report["dead_contents"]) == (True, 0, 0)
