"""The operations on snapshots, and reading through `.snapshot`."""

import re

import pytest

from rigs.programs import store_many
from rigs.waiting import wait_until
from rigs.webhdfs import refused, request_id


@pytest.fixture
def changed(files):
    """`old` is a snapshot from before some changes, and `new` one from after."""
    for path in ("top/dir/kept", "top/dir/grown", "top/gone", "outside"):
        files.create(path, b"old")
    files("CREATESNAPSHOT", snapshotname="old")
    files.rename("top/dir", "top/moved")
    files("APPEND", "top/moved/grown", b"er")
    files.delete("top/gone")
    files.create("top/made/file")
    files.create("outside", b"new", overwrite=True)
    files("CREATESNAPSHOT", snapshotname="new")


def snapshot_names(files):
    return [snapshot["name"] for snapshot in files("LISTSNAPSHOTS")["Snapshots"]]


def differences(files, path, **how):
    while True:
        page = files("DIFFSNAPSHOTS", path, **how)
        yield from ((it["type"], it["path"], it["newPath"]) for it in page["differences"])
        if "cursor" not in page:
            return
        how["cursor"] = page["cursor"]


def report(files, path, **how):
    entries = files("GETSNAPSHOTDIFF", path, **how)["SnapshotDiffReport"]["diffList"]
    return {(entry["type"], entry["sourcePath"], entry.get("targetPath")) for entry in entries}


def restore(files, path, name):
    pages = [files("RESTORESNAPSHOT", path, snapshotname=name)]
    while "cursor" in pages[-1]:
        pages.append(files("RESTORESNAPSHOT", path, snapshotname=name, cursor=pages[-1]["cursor"]))
    return sum(page["restored"] for page in pages)


def test_taking_renaming_and_deleting(files):
    files.create("dir/file")
    files("ALLOWSNAPSHOT", "dir")
    assert files("CREATESNAPSHOT", "dir", snapshotname="one") == {"Path": files.path("dir/.snapshot/one")}
    once = request_id()
    unnamed = files("CREATESNAPSHOT", requestid=once)
    assert re.fullmatch(re.escape(files.path(".snapshot/s")) + r"\d{8}-\d{6}\.\d{3}", unnamed["Path"])
    assert files("CREATESNAPSHOT", requestid=once) == unnamed
    for code, operation, path, name in [
        ("AlreadyExists", "CREATESNAPSHOT", "", "one"),
        ("Invalid", "CREATESNAPSHOT", "", "a/b"),
        ("Invalid", "CREATESNAPSHOT", "/s3v", "two"),
        ("Invalid", "CREATESNAPSHOT", ".snapshot/one", "two"),
        ("NotFound", "CREATESNAPSHOT", "missing", "two"),
        ("NotDirectory", "CREATESNAPSHOT", "dir/file", "two"),
        ("NotFound", "DELETESNAPSHOT", "", "two"),
        ("NotFound", "RESTORESNAPSHOT", "", "two"),
        ("NotFound", "GETSNAPSHOTDIFF", "", "two"),
        ("NotFound", "GETFILESTATUS", ".snapshot/two", ""),
        ("NotEmpty", "DELETE", "", ""),
    ]:
        with refused(code):
            files(operation, path, snapshotname=name, recursive=True)
    assert files.tree() == ["dir/file"]
    files("RENAMESNAPSHOT", oldsnapshotname="one", snapshotname="two")
    files("DELETESNAPSHOT", snapshotname=unnamed["Path"].rpartition("/")[2])
    assert snapshot_names(files) == ["two"]


@pytest.mark.usefixtures("changed")
def test_reading(files):
    assert files.names() == ["outside", "top/"]
    assert (files.names(".snapshot"), files.names("top/dir/.snapshot")) == (["new/", "old/"], ["old/"])
    assert files.tree("top/.snapshot/old") == ["dir/grown", "dir/kept", "gone"]
    assert files.read("top/dir/.snapshot/old/grown") == files.read(".snapshot/old/top/dir/grown") == b"old"
    assert files("GETCONTENTSUMMARY", ".snapshot/old")["ContentSummary"]["length"] == 12
    [listed] = files("GETSNAPSHOTLIST", "top/dir")["SnapshotList"]
    assert (listed["fullPath"], listed["dirStatus"]["pathSuffix"]) == (files.path("top/dir/.snapshot/old"), "old")
    old, new = files("LISTSNAPSHOTS", space=True)["Snapshots"]
    assert (old["name"], old["ownBytes"] >= len(b"old") * 2, new["ownBytes"]) == ("old", True, 0)


@pytest.mark.usefixtures("changed")
def test_nothing_in_a_snapshot_can_be_changed(files):
    inside, how = ".snapshot/old/outside", {"newlength": 0, "owner": "ann", "xattr_name": "user.a", "overwrite": True}
    for operation in ("CREATE", "MKDIRS", "OPENWRITER", "APPEND", "TRUNCATE", "DELETE", "SETOWNER", "SETXATTR"):
        for path in (inside, ".snapshot/old", "top/.snapshot"):
            with refused("AccessDenied"):
                files(operation, path, recursive=True, **how)
    for source, destination in [(inside, "taken"), ("outside", inside), ("outside", ".snapshot/old")]:
        with refused("AccessDenied"):
            files.rename(source, destination)
    with refused("AccessDenied"):
        files.concat("outside", inside)
    assert files.read(inside) == b"old"


@pytest.mark.usefixtures("changed")
def test_diffs(files, bucket):
    wanted = {
        ("MODIFY", "", ""),
        ("RENAME", "dir/", "moved/"),
        ("MODIFY", "dir/grown", "moved/grown"),
        ("DELETE", "gone", "gone"),
        ("CREATE", "made/", "made/"),
    }
    assert set(differences(files, "top", to="new", **{"from": "old"})) == wanted
    assert set(differences(files, "top", **{"from": "old"})) == wanted
    with refused("Invalid"):
        files("DIFFSNAPSHOTS", to="old", cursor="nonsense")

    bucket.put("top/..")
    assert report(files, "top", oldsnapshotname="old") == {
        (kind, old.rstrip("/"), new.rstrip("/") if kind == "RENAME" else None) for kind, old, new in wanted
    }
    with refused("Unsupported", 400, "RpcNoSuchMethodException"):
        files("GETSNAPSHOTDIFFLISTING", oldsnapshotname="old", snapshotname="new")


@pytest.mark.usefixtures("changed")
def test_restoring(files):
    assert restore(files, "top/gone", "old") == 1
    assert restore(files, "top", "old") == 5
    assert files.tree("top") == files.tree("top/.snapshot/old")
    assert (files.read("top/dir/grown"), files.read("outside")) == (b"old", b"new")
    assert [restore(files, "", "old") for _ in range(2)] == [1, 0]


def test_more_than_a_page(files, server, bucket):
    store_many(server.endpoint, bucket.name, 1100, 1)
    keys = bucket.keys()
    files("CREATESNAPSHOT", snapshotname="full")
    for first in (1, 1001):
        bucket.delete_objects(Delete={"Objects": [{"Key": key} for key in keys[first : first + 1000]]})
    deleted = [path for kind, path, _ in differences(files, "", **{"from": "full"}) if kind == "DELETE"]
    assert sorted(deleted) == keys[1:]
    assert {path for kind, path, _ in report(files, "", oldsnapshotname="full") if kind == "DELETE"} == set(keys[1:])
    assert restore(files, "", "full") == len(keys) - 1
    assert bucket.keys() == keys


def test_schedules(files):
    with refused("Invalid"):
        files("SETSNAPSHOTSCHEDULE", name="often", keep=2)
    files("SETSNAPSHOTSCHEDULE", name="often", everyseconds=1, keep=2)
    wait_until(lambda: snapshot_names(files), "the schedule takes a snapshot")
    listed = files("LISTSNAPSHOTS")
    assert listed["Schedules"] == [{"name": "often", "everySeconds": 1, "keep": 2}]
    assert listed["Snapshots"][0]["schedule"] == "often"
    files("SETSNAPSHOTSCHEDULE", name="often", keep=0)
    assert files("LISTSNAPSHOTS")["Schedules"] == []
