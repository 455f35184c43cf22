"""`.snapshot` in the shell and in a mount."""

import errno
import os
from contextlib import closing

import pytest

from rigs.files import DENIED, fails_with, read_tree
from rigs.webhdfs import Files


@pytest.fixture(autouse=True)
def snapshot(server, bucket, root):
    """`monday`, since which one file has changed and another has gone."""
    for key in ("dir/same", "dir/changed", "dir/gone"):
        bucket.put(key, b"old")
    with closing(Files(server.endpoint, root)) as files:
        files("CREATESNAPSHOT", snapshotname="monday")
    bucket.put("dir/changed", b"newer")
    bucket.delete_object(Key="dir/gone")


OLD = {"same": b"old", "changed": b"old", "gone": b"old"}


def test_the_shell_reads_and_copies_from_a_snapshot(fs, bucket, root, tmp_path):
    monday = f"{root}/dir/.snapshot/monday"
    assert [entry["path"] for entry in fs.json("ls", f"{root}/dir/.snapshot")] == [monday]
    assert fs.json("du", monday)[0]["length"] == 9
    fs("get", "-r", monday, tmp_path / "out")
    assert read_tree(tmp_path / "out") == OLD
    fs.fails(DENIED, "rm", f"{monday}/same")
    fs("cp", "-rf", f"{monday}/.", f"{root}/dir")
    assert {key: bucket.get(f"dir/{key}") for key in OLD} == OLD


def test_a_mount_shows_snapshots_unlisted_and_read_only(mnt):
    live, monday = mnt / "dir", mnt / "dir/.snapshot/monday"
    for number in range(5):
        assert not (live / f"absent-{number}").exists()
    assert read_tree(monday) == read_tree(mnt / ".snapshot/monday/dir") == OLD
    assert read_tree(live) == {"same": b"old", "changed": b"newer"}
    assert os.listdir(monday.parent) == ["monday"]
    assert not (monday / "same").samefile(live / "same")
    for change in [
        lambda: (monday / "same").write_bytes(b"x"),
        lambda: (monday / "new").write_bytes(b"x"),
        lambda: (monday / "same").chmod(0o600),
        lambda: (monday / "same").unlink(),
        lambda: (monday / "gone").rename(live / "gone"),
        lambda: (live / "same").rename(monday / "same"),
        lambda: (monday.parent / "tuesday").mkdir(),
    ]:
        with fails_with(errno.EROFS):
            change()
