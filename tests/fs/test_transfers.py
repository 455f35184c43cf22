"""`o3 fs put`, `get` and `cp`."""

import os
import pty
import signal
from contextlib import closing, suppress
from threading import Event

import pytest

from rigs import sdk
from rigs.content import MIB, noise
from rigs.files import IN_THE_WAY, NOT_FOUND, USAGE, Shell, read_tree, write_tree
from rigs.network import Port, Relay
from rigs.waiting import wait_until


def test_a_tree_goes_up_across_and_down_unchanged(fs, s3, bucket, root, tree, tmp_path):
    sent = fs.json("put", "-r", tree, root)
    files = {name: content for name, content in read_tree(tree).items() if content is not None}
    assert {entry["destination"]: entry["length"] for entry in sent} == {
        f"{root}/tree/{name}": len(content) for name, content in files.items()
    }
    assert {name: bucket.get(f"tree/{name}") for name in files} == files

    other = f"/s3v/{sdk.Bucket.create(s3).name}"
    fs("cp", "-r", f"{root}/tree", f"{other}/copy")
    fs("get", "-r", "--jobs", 3, f"{other}/copy", tmp_path / "back")
    assert read_tree(tmp_path / "back") == read_tree(tree)


def test_the_destination_is_read_as_cp_reads_it(fs, bucket, root, tmp_path):
    source = write_tree(tmp_path / "dir", {"a": b"a", "b": b"b"})
    fs("put", source / "a", f"{root}/renamed")
    fs("put", source / "a", f"{root}/new/")
    fs("put", source / "b", f"{root}/new")
    fs("put", "-r", f"{source}/.", root)
    assert bucket.keys() == ["a", "b", "new/a", "new/b", "renamed"]
    fs.fails(USAGE, "put", source / "a", source / "b", f"{root}/renamed")
    fs.fails(USAGE, "put", "-", root)
    assert "--recursive" in fs.fails(IN_THE_WAY, "put", source, root)
    assert "itself" in fs.fails(USAGE, "cp", "-r", f"{root}/new", f"{root}/new/deeper")

    fs("get", f"{root}/a", f"{root}/renamed", f"{tmp_path}/out/")
    fs("get", "-r", f"{root}/new/.", f"{tmp_path}/out/contents/.")
    assert read_tree(tmp_path / "out") == {"a": b"a", "renamed": b"a", "contents": None} | {
        "contents/a": b"a",
        "contents/b": b"b",
    }


def test_a_mistyped_bucket_is_not_made(fs, root, tmp_path):
    fs.fails(NOT_FOUND, "put", "-r", write_tree(tmp_path / "dir", {"empty": None, "file": b""}), f"{root}x/dir")
    fs.fails(NOT_FOUND, "ls", f"{root}x")


@pytest.mark.parametrize("size", [10, 5 * MIB])
def test_a_file_is_replaced_only_by_force(fs, bucket, root, tmp_path, size):
    bucket.put("file", b"old")
    fs.fails(IN_THE_WAY, "put", "-", f"{root}/file", feed=noise(size))
    assert bucket.get("file") == b"old"
    fs("put", "--force", "-", f"{root}/file", feed=noise(size))

    local = write_tree(tmp_path / "out", {"file": b"mine"}) / "file"
    local.chmod(0o660)
    assert "--force" in fs.fails(IN_THE_WAY, "get", f"{root}/file", local)
    assert local.read_bytes() == b"mine"
    fs("get", "--force", f"{root}/file", local)
    assert (read_tree(local.parent), local.stat().st_mode & 0o777) == ({"file": noise(size)}, 0o660)


def test_put_goes_on_after_what_it_cannot_send(fs, bucket, root, tmp_path):
    source = write_tree(tmp_path / "dir", {"good": b"x", os.fsdecode(b"latin\xe9"): b""})
    os.mkfifo(source / "pipe")
    (source / "linked").symlink_to("good")
    (source / "loop").symlink_to(".")
    errors = fs.fails(1, "put", "-r", source, root)
    assert len(errors.splitlines()) == 3
    assert bucket.keys() == ["dir/good", "dir/linked"]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_an_interrupted_put_leaves_the_old_file(fs, bucket, root, number):
    bucket.put("file", b"old")
    with fs.start("put", "--force", "-", f"{root}/file") as put:
        put.stdin.write(noise(13 * MIB))
        put.stdin.flush()
        assert bucket.get("file") == b"old"
        # Ctrl-C ends the program that fills the pipe too.
        put.send_signal(number)
        put.stdin.close()
        assert put.wait() == (-number if number == signal.SIGKILL else 128 + number)
    assert (bucket.keys(), bucket.get("file")) == (["file"], b"old")
    fs("put", "--force", "-", f"{root}/file", feed=noise(5 * MIB))


def test_a_put_over_quota_leaves_the_old_file(fs, o3, bucket, root):
    bucket.put("file", b"old")
    o3("bucket", "update", root, "--space-quota", "1MiB")
    assert "QuotaExceeded" in fs.fails(1, "put", "--force", "-", f"{root}/file", feed=noise(9 * MIB))
    assert bucket.get("file") == b"old"


@pytest.fixture
def paused_get(new_server, tmp_path, cleanup):
    """A `get` of a large file over an old one, whose replies are held back once it has begun to write."""
    port, resumed, out = Port(), Event(), write_tree(tmp_path / "out", {"file": b"old"})
    server = new_server("--bucket", "data", listen=str(port)).start()
    server.bucket("data").put("file", noise(30 * MIB))

    def has_begun():
        with suppress(FileNotFoundError):
            return any(path.stat().st_size for path in out.glob(".o3-*"))

    relay = cleanup.enter_context(closing(Relay([port], lambda _: lambda _: has_begun() and resumed.wait())))
    cleanup.callback(resumed.set)
    arguments = ("get", "--force", "/s3v/data/file", out, "--endpoint", f"http://{relay.address}")
    get = cleanup.enter_context(Shell(server.endpoint).start(*arguments))
    cleanup.callback(get.kill)
    wait_until(has_begun, "the download begins", pause=0.01)
    return get, server.bucket("data"), resumed, out


def test_an_interrupted_get_leaves_the_old_file(paused_get):
    get, _, _, out = paused_get
    get.send_signal(signal.SIGINT)
    assert (get.wait(), read_tree(out)) == (130, {"file": b"old"})


def test_a_get_does_not_mix_two_files(paused_get):
    get, bucket, resumed, out = paused_get
    bucket.put("file", noise(30 * MIB, "other"))
    resumed.set()
    assert (get.wait(), read_tree(out)) == (1, {"file": b"old"})
    assert b"Changed" in get.stderr.read()


def test_get_stays_in_its_folder(fs, bucket, root, tmp_path):
    for key in ("../up", "a/../../up", "/rooted", "link/through", "linked-file", "fine", "nul\0"):
        bucket.put(f"dir/{key}", b"theirs")
    area = write_tree(tmp_path / "area", {"out": None, "elsewhere/file": b"mine"})
    (area / "out/link").symlink_to("../elsewhere")
    (area / "out/linked-file").symlink_to("../elsewhere/file")
    process = fs.start("get", "-rf", f"{root}/dir/.", area / "out")
    assert len(process.communicate()[1].splitlines()) == 4
    assert {name: content for name, content in read_tree(area).items() if content} == {
        "elsewhere/file": b"mine",
        "out/linked-file": b"mine",
        "out/fine": b"theirs",
    }


def test_progress_shows_only_on_a_terminal(fs, root, tree):
    assert fs.exits(0, "put", "-r", tree, f"{root}/quiet") == (b"", "")
    fs.env["TERM"] = "xterm"
    screen, terminal = pty.openpty()
    shown = b""
    with fs.start("put", "-r", tree, f"{root}/shown", stderr=terminal) as put, suppress(OSError):
        os.close(terminal)
        while more := os.read(screen, 4096):
            shown += more
    os.close(screen)
    assert put.returncode == 0
    assert b" left" in shown


def test_objects_that_no_path_names_fail_a_copy_of_the_rest(fs, bucket, root, tmp_path):
    for key in ["w/a", "w/a/b", "w//x", "w/ok"]:
        bucket.put(key, b"1")
    assert "2 objects below it" in fs.fails(1, "get", "-r", f"{root}/w", tmp_path / "w")
    assert read_tree(tmp_path / "w") == read_tree(write_tree(tmp_path / "wanted", {"a/b": b"1", "ok": b"1"}))


def test_no_source_takes_the_place_of_another_and_a_dot_takes_no_directory(fs, bucket, root):
    for key in (keys := ["1/x", "2/x", "out/"]):
        bucket.put(key)
    for command in ("cp", "mv"):
        fs.fails(USAGE, command, "-f", f"{root}/1/x", f"{root}/2/x", f"{root}/out")
    fs.fails(USAGE, "rm", "-r", f"{root}/1/.")
    fs.fails(USAGE, "mv", f"{root}/1/.", f"{root}/out")
    assert bucket.keys() == keys


def test_get_makes_the_folders_above_a_file(fs, bucket, root, tmp_path):
    bucket.put("a", b"1")
    fs("get", f"{root}/a", tmp_path / "new/deeper/a")
    assert (tmp_path / "new/deeper/a").read_bytes() == b"1"
