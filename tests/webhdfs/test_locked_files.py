"""Nothing that the filesystem shows of a locked version can be changed."""

from datetime import UTC, datetime, timedelta

import pytest

from rigs import sdk
from rigs.webhdfs import refused

UNTIL = datetime.now(UTC) + timedelta(days=1)
LOCKS = {mode: {"ObjectLockMode": mode, "ObjectLockRetainUntilDate": UNTIL} for mode in ("COMPLIANCE", "GOVERNANCE")}
LOCKS["hold"] = {"ObjectLockLegalHoldStatus": "ON"}
SETTERS = {
    "SETTIMES": {"modificationtime": 1000},
    "SETOWNER": {"owner": "mallory"},
    "SETPERMISSION": {"permission": "777"},
    "SETXATTR": {"xattr_name": "user.a"},
    "REMOVEXATTR": {"xattr_name": "user.a"},
}


@pytest.fixture
def bucket(s3):
    s3.create_bucket(Bucket=(name := sdk.unique_name()), ObjectLockEnabledForBucket=True)
    return sdk.Bucket(s3, name)


@pytest.mark.parametrize("lock", LOCKS)
def test_a_locked_version_takes_no_change(files, bucket, lock):
    bucket.put("dir/locked", b"text", **LOCKS[lock])
    bucket.put("dir/free", b"text")
    before = files.status("dir/locked")
    for operation, how in SETTERS.items():
        with refused("AccessDenied"):
            files(operation, "dir/locked", **how)
        files(operation, "dir/free", **how)
        files(operation, "dir", **how)
    for operation, path, how in [
        ("APPEND", "dir/locked", {"body": b"more"}),
        ("OPENWRITER", "dir/locked", {"mode": "append"}),
        ("TRUNCATE", "dir/locked", {"newlength": 1}),
        ("CONCAT", "dir/locked", {"sources": files.path("dir/free")}),
        ("CONCAT", "dir/free", {"sources": files.path("dir/locked")}),
    ]:
        with refused("Unsupported"):
            files(operation, path, **how)
    assert files.status("dir/locked") == before


def test_a_locked_version_takes_the_labels_that_it_has(files, bucket):
    files.create("file", permission="600", owner="ann")
    bucket.put_object_legal_hold(Key="file", LegalHold={"Status": "ON"})
    before = files.status("file")
    files("SETPERMISSION", "file", permission="600")
    files("SETOWNER", "file", owner="ann")
    with refused("AccessDenied"):
        files("SETOWNER", "file", owner="ann", group="staff")
    assert files.status("file") == before


def test_a_restore_of_older_labels_leaves_the_locked_version_as_it_is(files, bucket):
    version = bucket.put("file", b"text")["VersionId"]
    files("CREATESNAPSHOT", snapshotname="s")
    files("SETOWNER", "file", owner="ann")
    bucket.put_object_legal_hold(Key="file", LegalHold={"Status": "ON"})
    locked = files.status("file")
    files("RESTORESNAPSHOT", snapshotname="s")
    restored = bucket.head("file")["VersionId"]
    assert (files.status("file")["owner"], restored != version) == ("root", True)

    bucket.put_object_legal_hold(Key="file", LegalHold={"Status": "OFF"})
    files("SETOWNER", "file", owner="bob")
    bucket.delete_object(Key="file", VersionId=restored)
    assert files.status("file") == locked
