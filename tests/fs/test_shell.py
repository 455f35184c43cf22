"""The `o3 fs` commands that move no local files."""

import re

import pytest

from rigs.content import MIB, noise
from rigs.files import DENIED, IN_THE_WAY, NO_ANSWER, NOT_FOUND, USAGE, Shell
from rigs.network import Port
from rigs.programs import Cli


def paths(fs, *arguments):
    return [entry["path"] for entry in fs.json(*arguments)]


def test_ls_stat_and_du_describe_what_s3_wrote(fs, bucket, root):
    etag = bucket.put("a/b/file", b"123456789")["ETag"].strip('"')
    bucket.put("top", b"x")
    assert paths(fs, "ls", root) == [f"{root}/a", f"{root}/top"]
    assert paths(fs, "ls", "-R", root) == [f"{root}/{key}" for key in ("a", "a/b", "a/b/file", "top")]
    line = fs("ls", f"{root}/top").decode()
    assert re.fullmatch(rf"-rw-r--r-- \S+ +\S+ +1 \d{{4}}-\d\d-\d\dT\d\d:\d\d:\d\dZ {root}/top\n", line)
    assert "/s3v" in paths(fs, "ls")

    [file] = fs.json("stat", f"{root}/a/b/file")
    assert file.items() >= {"type": "file", "length": 9, "etag": etag, "crc32c": "e3069283", "open": False}.items()
    assert b"e3069283" in fs("stat", f"{root}/a/b/file")
    assert fs.json("du", root) == [{"path": root, "length": 10, "files": 2, "directories": 3}]
    assert [entry["length"] for entry in fs.json("du", "--each", root)] == [9, 1]


def test_uris_name_the_same_files(server, bucket, root):
    bucket.put("a b%20", b"found")
    elsewhere = Shell(server.endpoint)
    elsewhere.env["O3_ENDPOINT"] = f"http://{Port()}"
    host = server.endpoint.host
    assert elsewhere("cat", f"ofs://{host}{root}/a b%20", f"o3fs://{bucket.name}.s3v.{host}/a b%20") == b"foundfound"
    assert "different servers" in elsewhere.fails(1, "cp", f"ofs://{host}{root}/a b%20", f"{root}/copy")
    assert Shell(server.endpoint)("cat", f"o3fs://{bucket.name}.s3v/a b%20") == b"found"


def test_https(tls_server):
    secure = Shell(tls_server.endpoint)
    secure("mkdir", "/s3v/over-tls")
    secure("put", "-", "/s3v/over-tls/file", feed=noise(5 * MIB))
    assert secure("cat", "/s3v/over-tls/file") == noise(5 * MIB)


def test_exit_codes_tell_failures_apart(fs, server, new_user, bucket, root):
    bucket.put("dir/file", b"x")
    assert "/VOLUME/BUCKET" in fs.fails(USAGE, "ls", "bucket/key")
    fs.fails(USAGE, "ls", f"{root}/../other")
    assert f"{root}/absent" in fs.fails(NOT_FOUND, "stat", f"{root}/absent")
    fs.fails(IN_THE_WAY, "cat", f"{root}/dir")
    Shell(new_user()).fails(DENIED, "cat", f"{root}/dir/file")
    Shell(server.endpoint.with_key("test-root", "wrong secret")).fails(DENIED, "ls", root)
    fs.fails(NO_ANSWER, "ls", root, "--endpoint", f"http://{Port()}")
    assert fs.exits(NOT_FOUND, "cat", f"{root}/absent", f"{root}/dir/file")[0] == b"x"


def test_every_command_passes_over_a_node_that_is_down(server, bucket, root):
    shell, cli = Shell(server.endpoint), Cli(server.endpoint)
    shell.env["O3_ENDPOINT"] = f"http://{Port()},{server.endpoint.url}"
    shell("mkdir", f"{root}/made")
    assert bucket.keys() == ["made/"]
    cli.env["O3_ENDPOINT"] = f"{server.endpoint.url},http://{Port()}"
    assert cli.json("bucket", "info", root)["name"] == bucket.name


def test_names_cannot_steer_a_terminal(fs, bucket, root):
    name = "a\x1b[2J\x9b\x7f\nb"
    bucket.put(name)
    outputs = [fs(*command, f"{root}/{name}").decode() for command in (["ls"], ["du"], ["ls", "--json"])]
    for text in [*outputs, fs.fails(NOT_FOUND, "cat", f"{root}/{name}.absent")]:
        assert text[:-1].isprintable()
    assert paths(fs, "ls", root) == [f"{root}/{name}"]


def test_a_reader_that_leaves_is_no_error(fs, bucket, root):
    bucket.put("large", noise(MIB))
    with fs.start("cat", f"{root}/large") as cat:
        cat.stdout.read(1)
        cat.stdout.close()
        assert (cat.wait(), cat.stderr.read()) == (0, b"")


def test_mkdir(fs, bucket, root):
    fs.fails(NOT_FOUND, "mkdir", f"{root}/a/b")
    fs("mkdir", "-p", f"{root}/a/b", f"{root}/a/b")
    fs.fails(IN_THE_WAY, "mkdir", f"{root}/a/b")
    bucket.put("file")
    fs.fails(IN_THE_WAY, "mkdir", "-p", f"{root}/file/below")
    assert paths(fs, "ls", "-R", f"{root}/a") == [f"{root}/a/b"]


def test_mv_renames_or_moves_into_and_replaces_only_by_force(fs, bucket, root):
    for key in ("one", "two", "three", "dir/sub/file"):
        bucket.put(key, key.encode())
    fs("mv", f"{root}/dir", f"{root}/new")
    fs.fails(IN_THE_WAY, "mv", f"{root}/one", f"{root}/two")
    fs.fails(USAGE, "mv", f"{root}/one", f"{root}/two", f"{root}/three")
    fs.fails(NOT_FOUND, "mv", f"{root}/one", f"{root}/absent/")
    fs("mv", "--force", f"{root}/one", f"{root}/two")
    fs("mv", f"{root}/two", f"{root}/three", f"{root}/new")
    assert {key: bucket.get(key) for key in bucket.keys()} == {
        "new/sub/file": b"dir/sub/file",
        "new/three": b"three",
        "new/two": b"one",
    }


def test_rm_takes_a_directory_or_a_bucket_only_when_told(fs, bucket, root):
    bucket.put("dir/file")
    bucket.put("file")
    assert "--recursive" in fs.fails(IN_THE_WAY, "rm", f"{root}/dir")
    assert "--skip-trash" in fs.fails(USAGE, "rm", "-r", root)
    fs.fails(USAGE, "rm", "-r", "--skip-trash", "/")
    fs.fails(NOT_FOUND, "rm", f"{root}/absent")
    fs("rm", "-rf", f"{root}/absent", f"{root}/dir")
    assert bucket.keys() == ["file"]
    fs("rm", "-r", "--skip-trash", root)
    fs.fails(NOT_FOUND, "ls", root)


def test_rm_uses_the_buckets_trash(fs, o3, bucket, root):
    o3("bucket", "update", root, "--trash", "1d")

    def trashed(key, body):
        bucket.put(key, body)
        [moved] = fs.json("rm", f"{root}/{key}")
        return moved["trash"]

    first, second = trashed("a", b"1"), trashed("a", b"2")
    assert re.fullmatch(rf"{root}/\.Trash/[^/]+/Current{root}/a", first)
    assert re.fullmatch(rf"{first}\d+", second)
    below_a_files_name = trashed("a/b", b"3")
    assert fs("cat", first, second, below_a_files_name) == b"123"

    bucket.put("gone")
    assert [entry["trash"] for entry in fs.json("rm", "--skip-trash", f"{root}/gone") + fs.json("rm", first)] == [
        None
    ] * 2
    fs.fails(NOT_FOUND, "stat", first)


@pytest.mark.parametrize("ending", [b"", b"\n"])
def test_tail_counts_lines_and_bytes(fs, bucket, root, ending):
    text = b"\n".join(b"%0100d" % number for number in range(2000)) + ending
    bucket.put("log", text)
    lines = text.splitlines(keepends=True)
    assert fs("tail", f"{root}/log") == b"".join(lines[-10:])
    for count in (0, 1, 1500, 2000, 2001):
        assert fs("tail", "-n", count, f"{root}/log") == b"".join(lines[max(0, 2000 - count) :])
    assert fs("tail", "-c", 7, f"{root}/log") == text[-7:]


def test_tail_follows_appends_and_then_the_name(fs, bucket, root, cleanup):
    bucket.put("log", b"one\n")
    tail = cleanup.enter_context(fs.start("tail", "-f", f"{root}/log"))
    cleanup.callback(tail.kill)
    assert tail.stdout.readline() == b"one\n"
    bucket.put("log", b"two\n", WriteOffsetBytes=4)
    assert tail.stdout.readline() == b"two\n"
    bucket.put("log", b"a longer file\n")
    assert tail.stdout.readline() == b"a longer file\n"
    assert b"replaced" in tail.stderr.readline()
