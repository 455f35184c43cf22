"""Volumes and buckets as the top two levels."""

import pytest

from rigs.sdk import unique_name
from rigs.webhdfs import names_of, refused


@pytest.fixture
def volume(new_files):
    files = new_files(f"/{unique_name()}")
    files("MKDIRS")
    return files


def test_mkdirs_makes_them_and_delete_removes_them(new_files, o3):
    files = new_files(f"/{unique_name()}")
    with refused("NotFound"):
        files("MKDIRS", "one", createparent=False)
    with refused("Invalid"):
        files("MKDIRS", "No_Bucket")
    assert files.delete() is False

    files("MKDIRS", "one/a/b")
    assert files("MKDIRS", "two", exclusive=True)["FileStatus"] == files.status("two")
    assert [bucket["name"] for bucket in o3.json("bucket", "list", files.root)] == ["one", "two"]
    assert files.root[1:] + "/" in files.names("/")
    for path in ("", "two", "/"):
        assert files("MKDIRS", path)["boolean"]
        with refused("AlreadyExists"):
            files("MKDIRS", path, exclusive=True)
    for path, recursive in [("", True), ("one", False), ("/", False)]:
        with refused("NotEmpty"):
            files.delete(path, recursive=recursive)
    assert files.delete("/", recursive=True) is False
    assert files.delete("one", recursive=True)
    assert files.delete("two")
    assert files.delete()
    with refused("NotFound"):
        files.status()


def test_listings_across_buckets(volume):
    for path in ("abc/d", "abc-d", "abd/x/y"):
        volume("MKDIRS", path)
    volume.create("abc/d/file", b"123")
    assert volume.names() == ["abc-d/", "abc/", "abd/"]
    assert names_of(next(volume.pages("LISTSTATUS_BATCH", startAfter="abc-d"))) == ["abc/", "abd/"]
    assert volume.tree() == ["abc-d/", "abc/", "abc/d/", "abc/d/file", "abd/", "abd/x/y/"]
    summary = volume("GETCONTENTSUMMARY")["ContentSummary"]
    assert (summary["length"], summary["fileCount"], summary["directoryCount"]) == (3, 1, 7)
    assert [status["fileId"] for status in volume.statuses()] == [volume.status(n)["fileId"] for n in volume.names()]
    ids = [volume.status(path)["fileId"] for path in ("/", "", *volume.tree())]
    assert len(set(ids)) == len(ids)


def test_a_user_sees_only_what_is_theirs(new_files, new_user, volume, bucket):
    files, name = new_files(endpoint=new_user()), unique_name()
    files("MKDIRS", f"/s3v/{name}/dir")
    assert files.tree("/") == ["s3v/", f"s3v/{name}/", f"s3v/{name}/dir/"]
    assert files.names("/s3v") == [f"{name}/"]
    for operation, path in [
        ("MKDIRS", f"/{unique_name()}"),
        ("MKDIRS", volume.path("new")),
        ("MKDIRS", f"/s3v/{bucket.name}"),
        ("GETFILESTATUS", volume.root),
        ("LISTSTATUS", volume.root),
        ("GETQUOTAUSAGE", volume.root),
        ("DELETE", volume.root),
        ("DELETE", f"/s3v/{bucket.name}"),
    ]:
        with refused("AccessDenied"):
            files(operation, path)


def test_emptying_a_bucket_takes_what_paths_cannot_reach(files, bucket):
    for key in ("a", "a/b", "/c", "./d", "..", "e/"):
        bucket.put(key)
    with refused("NotEmpty"):
        files.delete(keeproot=True)
    assert files.delete(recursive=True, keeproot=True)
    assert files.delete(keeproot=True)
    assert bucket.keys() == []


def test_a_link_is_followed_but_deleted_alone(files, volume, o3):
    o3("bucket", "link", files.root, volume.path("link"))
    volume.create("link/a", b"x")
    assert volume.tree() == ["link/", "link/a"]
    assert volume.rename("link/a", files.path("b"))
    volume("MKDIRS", "other")
    with refused("CrossBucket", 403):
        volume.rename("link/b", "other/b")
    assert volume.delete("link", recursive=True)
    assert files.read("b") == b"x"


def test_quotas(files, o3):
    unlimited = files("GETSTATUS")["FsStatus"]
    assert 1000 < unlimited["remaining"] <= unlimited["capacity"]
    o3("bucket", "update", files.root, "--space-quota", "1000", "--object-quota", "2")
    files.create("file", bytes(600))
    assert files("GETSTATUS", "file")["FsStatus"] == {"capacity": 1000, "used": 600, "remaining": 400}
    usage = {"fileAndDirectoryCount": 1, "quota": 2, "spaceQuota": 1000, "spaceConsumed": 600}
    assert files("GETQUOTAUSAGE") == {"QuotaUsage": usage}
    for operation in ("APPEND", "CREATE"):
        with refused("QuotaExceeded", 403, "QuotaExceededException"):
            files(operation, "file", bytes(1001), overwrite=True)


def test_what_clients_ask_of_the_server(server, files):
    assert files("GETHOMEDIRECTORY", "/") == {"Path": "/user/root"}
    assert files("GETTRASHROOT", "any/path") == {"Path": files.path(".Trash/root")}
    for path in ("/", "missing"):
        defaults = files("GETSERVERDEFAULTS", path)["FsServerDefaults"]
        assert (defaults["trashInterval"], defaults["versioned"]) == (0, False)
        assert defaults["replication"] == min(3, len(server.disks))
