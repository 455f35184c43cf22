"""`o3 snapshot`, and what a snapshot shows."""

import json

from rigs.content import AWKWARD_KEYS, MIB, noise
from rigs.files import IN_THE_WAY, NOT_FOUND, USAGE, Shell
from rigs.programs import O3, run, store_many
from rigs.sdk import fails
from rigs.waiting import wait_until


def status(o3, *arguments):
    return run(O3, "snapshot", *arguments, env=o3.env, check=False).returncode


def test_create_list_rename_and_delete(o3, source):
    source.write({"shared": noise(MIB, 1), "own": noise(MIB, 2)})
    assert o3("snapshot", "create", source.path, "first") == f"{source.path}/.snapshot/first\n"
    source.delete("own")
    second = o3.json("snapshot", "create", source.path)["name"]
    listed = o3.json("snapshot", "list", source.path)["snapshots"]
    assert [(one["name"], one["own_bytes"]) for one in listed] == [("first", MIB), (second, 0)]
    assert o3("snapshot", "list", source.path).splitlines()[1].split()[::2] == ["first", "1.0"]

    assert status(o3, "create", source.path, "first") == IN_THE_WAY
    assert status(o3, "delete", source.path, "missing") == NOT_FOUND
    assert status(o3, "create", source.path, "a/b") != 0
    o3("snapshot", "rename", source.path, "first", "renamed")
    o3("snapshot", "delete", source.path, second)
    assert source.snapshots() == ["renamed"]


def test_a_snapshot_reads_through_s3_and_the_shell_and_takes_no_change(source, bucket):
    keys = {f"dir/{key}": key.encode() for key in AWKWARD_KEYS} | {"dir/plain": b"old", "k" * 1024: b"longest"}
    source.write(keys)
    source.snapshot("s")
    source.write({"dir/plain": b"new"})
    assert source.at("s").holds(keys)
    assert source.holds(keys | {"dir/plain": b"new"})
    assert bucket.get("dir/.snapshot/s/plain") == b"old"
    assert Shell(source.endpoint)("cat", f"{source.path}/dir/.snapshot/s/plain") == b"old"
    with fails(403):
        bucket.delete_object(Key=".snapshot/s/dir/plain")


def test_a_diff_prints_as_hdfs_does(o3, source, files):
    source.write(dict.fromkeys(["d/moved/edited", "d/gone/a", "d/file", "outside"], b"1"))
    source.snapshot("a")
    files.rename("d/moved", "d/there")
    files("APPEND", "d/there/edited", b"2")
    files.delete("d/gone", recursive=True)
    source.write({"d/new/a": b"", "d/line\nend": b"", "outside": b"2"})
    source.snapshot("b")
    source.delete("d/file")

    wanted = {"M\t.", "R\t./moved -> ./there", "M\t./moved/edited", "-\t./gone", "+\t./new", "+\t./line\ufffdend"}
    assert set(o3("snapshot", "diff", f"{source.path}/d", "a", "b").splitlines()) == wanted
    assert o3("snapshot", "diff", source.path, "b").splitlines() in (
        ["M\t./d", "-\t./d/file"],
        ["-\t./d/file", "M\t./d"],
    )
    assert "+\t./d/file" in o3("snapshot", "diff", source.path, ".", "b")
    records = [json.loads(line) for line in o3("snapshot", "diff", "--json", source.path, "a", "b").splitlines()]
    assert {"type": "RENAME", "path": "d/moved/", "new_path": "d/there/"} in records
    assert {"type": "CREATE", "path": "d/line\nend", "new_path": "d/line\nend"} in records
    assert status(o3, "diff", source.path, "missing") == NOT_FOUND


def test_a_diff_and_a_restore_of_several_pages(o3, source):
    source.snapshot("empty")
    store_many(source.endpoint, source.bucket.name, 1200, 1)
    directory = source.bucket.keys()[0].partition("/")[0]
    lines = o3("snapshot", "diff", f"{source.path}/{directory}", "empty").splitlines()
    assert len(set(lines)) == len(lines) == 1 + len(source.bucket.keys()) > 1200
    o3("snapshot", "restore", source.path, "empty", "--no-undo")
    assert (source.bucket.keys(), source.snapshots()) == ([], ["empty"])


def test_a_restore_can_be_undone(o3, source):
    old = {"file": b"1", "dir/a": b"1", "dir/b": b"1", "other": b"1"}
    source.write(old)
    source.snapshot("s")
    source.write({"file": b"2", "dir/a": b"2", "dir/new": b"2", "other": b"2"})
    source.delete("dir/b")
    new = source.read()

    undo = o3.json("snapshot", "restore", f"{source.path}/file", "s")["undo"]
    assert source.holds(new | {"file": b"1"})
    o3("snapshot", "restore", f"{source.path}/dir", "s")
    assert source.holds(old | {"other": b"2"})
    o3("snapshot", "restore", source.path, "s", "--no-undo")
    assert source.holds(old)

    before = source.snapshots()
    assert o3.json("snapshot", "restore", source.path, "s") == {"restored": 0, "undo": None}
    assert status(o3, "restore", f"{source.path}/dir/new", "s") == NOT_FOUND
    assert source.snapshots() == before
    o3("snapshot", "restore", source.path, undo)
    assert source.holds(new)
    assert source.at("s").holds(old)


def test_a_restore_that_counts_no_key_keeps_its_undo_if_anything_changed(o3, source, files):
    source.write({"dir/a": b"1"})
    source.snapshot("s")
    files("SETPERMISSION", "dir", permission="700")
    o3("snapshot", "restore", source.path, o3.json("snapshot", "restore", source.path, "s")["undo"])
    assert files.status("dir")["permission"] == "700"


def test_a_schedule_keeps_its_newest(o3, source):
    assert status(o3, "schedule", source.path, "often", "--keep", 2) == USAGE
    o3("snapshot", "schedule", source.path, "hourly", "--keep", 24)
    schedules = o3.json("snapshot", "list", source.path)["schedules"]
    assert schedules == [{"name": "hourly", "every_seconds": 3600, "keep": 24}]
    o3("snapshot", "schedule", source.path, "often", "--every", "1s", "--keep", 1)
    seen = set()

    def has_replaced_one():
        own = [name for name in source.snapshots() if name.startswith("often-")]
        assert len(own) <= 1
        seen.update(own)
        return len(seen) > 1

    wait_until(has_replaced_one, "the schedule has run twice")
    for name in ("often", "hourly"):
        o3("snapshot", "unschedule", source.path, name)
    assert o3.json("snapshot", "list", source.path)["schedules"] == []
    assert len(source.snapshots()) == 2
