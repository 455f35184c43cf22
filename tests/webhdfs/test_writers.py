"""A file's one writer."""

import random
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest

from rigs import sdk
from rigs.content import KIB, MIB, etag, noise
from rigs.programs import Cli
from rigs.waiting import wait_until
from rigs.webhdfs import Refused, Writer, refused


def test_a_reader_tails_a_writer(files, bucket):
    writer, body = files.open_writer("dir/log"), b""
    assert (writer.opened["hidden"], writer.opened["leaseSeconds"]) == (False, 60)
    status = files.status("dir/log")
    assert (status["length"], status["open"]) == (0, True)
    for size in (1, 5 * KIB, 3, 3 * MIB):
        writer.write(noise(size))
        assert files.read("dir/log", offset=len(body), lineage=status["lineage"]) == noise(size)
        body += noise(size)
        assert bucket.get("dir/log") == body
    assert writer.write_at(2**63) == {"length": len(body)}
    assert writer.close() == files.status("dir/log")
    assert "open" not in files.status("dir/log")
    with refused("LeaseLost", 403, "LeaseExpiredException"):
        writer.write(b"late")


@pytest.mark.parametrize("hidden", [False, True])
def test_a_file_written_at_once_has_an_ordinary_etag(files, bucket, hidden):
    files.open_writer("file", hidden=hidden).close(noise(MIB))
    assert bucket.head("file")["ETag"] == etag(noise(MIB))


def test_modes(files):
    files.create("dir/file", b"old")
    for code, status, path, mode in [
        ("AlreadyExists", 403, "dir/file", "create"),
        ("IsDirectory", 403, "dir", "overwrite"),
        ("IsDirectory", 404, "dir", "append"),
        ("NotFound", 404, "missing", "append"),
        ("Invalid", 400, "new", "sideways"),
    ]:
        with refused(code, status):
            files.open_writer(path, mode=mode)
    files.open_writer("dir/file", mode="append").close(b"er")
    assert files.read("dir/file") == b"older"
    files.open_writer("dir/file", mode="overwrite", permission=600).close(b"new")
    assert (files.read("dir/file"), files.status("dir/file")["permission"]) == (b"new", "600")


def test_there_is_one_writer_until_its_lease_is_recovered(files):
    files.create("other")
    writer = files.open_writer("file")
    writer.write(b"kept")
    for change in (
        lambda: files.open_writer("file", mode="append"),
        lambda: files("APPEND", "file", b"x"),
        lambda: files("TRUNCATE", "file", newlength=0),
        lambda: files.concat("other", "file"),
    ):
        with refused("Busy", 403, "AlreadyBeingCreatedException"):
            change()
    assert files("RECOVERLEASE", "file") == files("RECOVERLEASE", "file") == {"boolean": True}
    successor = files.open_writer("file", mode="append")
    with refused("LeaseLost"):
        writer.write(noise(3 * MIB))
    writer.abandon()
    successor.close(b" and more")
    assert files.read("file") == b"kept and more"


@pytest.mark.soak
def test_a_lease_lapses_unless_it_is_renewed(files):
    idle, renewed = files.open_writer("idle"), files.open_writer("renewed")

    def is_taken():
        renewed.write()
        with suppress(Refused):
            return files.open_writer("idle", mode="append")
        return None

    wait_until(is_taken, "the idle writer's lease lapses", seconds=120, pause=1)
    with refused("LeaseLost"):
        idle.write(b"late")
    with refused("Busy"):
        files.open_writer("renewed", mode="append")


@pytest.mark.parametrize(
    "take",
    [
        lambda files, bucket: files.create("dir/file", overwrite=True),
        lambda files, bucket: files.open_writer("dir/file", mode="overwrite"),
        lambda files, bucket: files.delete("dir/file"),
        lambda files, bucket: files.delete("dir", recursive=True),
        lambda files, bucket: bucket.put("dir/file"),
        lambda files, bucket: bucket.delete_object(Key="dir/file"),
    ],
)
def test_a_writer_is_fenced_when_its_file_goes(files, bucket, take):
    writer = files.open_writer("dir/file")
    take(files, bucket)
    with refused("LeaseLost"):
        writer.write(b"late")
    assert not any(bucket.get(key) for key in bucket.keys())


def test_bytes_follow_a_rename(files):
    writer = files.open_writer("a/file")
    writer.write(b"1")
    files.rename("a/file", "a/renamed")
    writer.write(b"2")
    files.rename("a", "b")
    files.create("a/file", b"another")
    writer.close(b"3")
    assert (files.read("b/renamed"), files.read("a/file")) == (b"123", b"another")


def test_writes_in_parallel_and_twice(files, new_files, seed):
    writer, size = files.open_writer("file"), 70 * KIB
    body = noise(32 * size)
    offsets = list(range(size, len(body), size)) * 2
    random.Random(seed).shuffle(offsets)

    def send(offset):
        return Writer(new_files(files.root), "file", writer.opened).write_at(offset, body[offset : offset + size])

    with ThreadPoolExecutor(8) as pool:
        assert {reply["length"] for reply in pool.map(send, offsets)} == {0}
    with refused("Invalid"):
        writer.write_at(len(body), close=True)
    assert files.read("file") == b""
    assert send(0) == send(size) == {"length": len(body)}
    writer.write_at(len(body), close=True)
    assert files.read("file") == body


def test_writes_that_do_not_fit(files):
    writer = files.open_writer("file")
    writer.write(b"12")
    with refused("Invalid"):
        writer.write_at(1, b"xx")
    for offset in range(3, 35):
        writer.write_at(offset, b"a")
    with refused("Invalid"):
        writer.write_at(35, b"a")
    writer.abandon()
    assert files.read("file") == b"12"
    assert files("GETQUOTAUSAGE")["QuotaUsage"]["spaceConsumed"] == 2


def test_a_hidden_writer(files):
    files.create("file", b"old")
    dropped, kept = (files.open_writer("file", mode="overwrite", hidden=True, modificationtime=7) for _ in range(2))
    for writer in (dropped, kept):
        writer.write(noise(9 * KIB))
    dropped.abandon()
    assert files.read("file") == b"old"
    assert kept.close(b"end")["modificationTime"] == 7
    assert files.read("file") == noise(9 * KIB) + b"end"

    loser = files.open_writer("new", hidden=True)
    files.create("new")
    with refused("AlreadyExists"):
        loser.close(b"x")


def test_a_writer_belongs_to_its_user_and_path(new_files, new_user):
    files = new_files(f"/s3v/{sdk.unique_name()}", new_user())
    files("MKDIRS")
    writer = files.open_writer("file")
    for thief in (Writer(new_files(files.root), "file", writer.opened), Writer(files, "other", writer.opened)):
        with refused("AccessDenied"):
            thief.write(b"x")
        with refused("AccessDenied"):
            thief.abandon()
    assert writer.close()["length"] == 0


def test_a_flush_and_its_lease_outlive_a_crash(new_server, new_files):
    server = new_server("--bucket", "logs").start()
    writer = new_files("/s3v/logs", server.endpoint).open_writer("log")
    body = b""
    for size in (10, 300 * KIB):
        writer.write(noise(size))
        body += noise(size)
        server.kill()
        writer.files = new_files("/s3v/logs", server.start().endpoint)
        assert writer.files.read("log") == body
    writer.close(b"end")
    assert server.bucket("logs").get("log") == body + b"end"
    assert Cli(server.endpoint).json("admin", "fsck")["clean"]
