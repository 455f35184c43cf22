"""A copy by `o3 fs cp` is no less locked, no less encrypted and no more public than its source."""

from contextlib import closing
from datetime import UTC, datetime, timedelta

import pytest

from rigs import sdk
from rigs.access import Caller, allow, arn, deny, set_policy
from rigs.content import MIB, noise
from rigs.files import DENIED, Shell
from rigs.webhdfs import Files, refused

UNTIL = datetime.now(UTC).replace(microsecond=0) + timedelta(days=2)
LOCKED = {"ObjectLockMode": "COMPLIANCE", "ObjectLockRetainUntilDate": UNTIL}
HELD = {"ObjectLockLegalHoldStatus": "ON"}
ENCRYPTED = {"ServerSideEncryption": "AES256"}
NAMED = {"ServerSideEncryption": "aws:kms"}


def path(bucket, key=""):
    return f"/s3v/{bucket.name}/{key}"


def protection(bucket, key):
    return {name: value for name, value in bucket.head(key).items() if name in LOCKED | HELD | ENCRYPTED}


@pytest.fixture
def new_vault(s3):
    def make():
        vault = sdk.Bucket(s3, sdk.unique_name())
        vault.create_bucket(ObjectLockEnabledForBucket=True)
        return vault

    return make


@pytest.mark.parametrize("size", [0, 100, 4 * MIB + 1])
def test_a_copy_has_its_lock_hold_and_encryption(fs, new_vault, size):
    source, target = new_vault(), new_vault()
    kinds = {"locked": LOCKED, "held": HELD, "encrypted": ENCRYPTED, "all": LOCKED | HELD | NAMED, "plain": {}}
    for key, options in kinds.items():
        source.put(key, noise(size), **options)
    fs("cp", "-r", path(source, "."), path(target))
    assert {key: protection(target, key) for key in kinds} == kinds
    assert target.get("all") == noise(size)

    fs("cp", "--no-locks", path(source, "all"), path(target, "unlocked"))
    fs("cp", "--no-encryption", path(source, "all"), path(target, "clear"))
    assert [protection(target, key) for key in ("unlocked", "clear")] == [NAMED, LOCKED | HELD]


def test_a_copy_from_a_snapshot_stays_encrypted(fs, o3, bucket):
    bucket.put("key", b"secret", **ENCRYPTED)
    o3("snapshot", "create", path(bucket), "monday")
    bucket.delete_object(Key="key")
    fs("cp", path(bucket, ".snapshot/monday/key"), path(bucket))
    assert (bucket.get("key"), protection(bucket, "key")) == (b"secret", ENCRYPTED)


def test_a_locked_file_is_left_out_of_a_bucket_that_cannot_lock_it(fs, new_vault, bucket):
    source = new_vault()
    source.put("locked", b"1", **LOCKED)
    source.put("plain", b"2")
    assert "--no-locks" in fs.fails(1, "cp", "-r", path(source, "."), path(bucket))
    assert bucket.keys() == ["plain"]
    fs("cp", "--no-locks", path(source, "locked"), path(bucket))
    assert bucket.get("locked") == b"1"


@pytest.mark.parametrize("days", [1, 30])
def test_the_longer_of_its_retention_and_the_default_holds(fs, new_vault, days):
    source, target = new_vault(), new_vault()
    rule = {"DefaultRetention": {"Mode": "COMPLIANCE", "Days": days}}
    target.put_object_lock_configuration(ObjectLockConfiguration={"ObjectLockEnabled": "Enabled", "Rule": rule})
    source.put("key", b"1", **LOCKED)
    fs("cp", path(source, "key"), path(target))
    assert (target.head("key")["ObjectLockRetainUntilDate"] - UNTIL).days == max(0, days - 2)


def test_a_private_file_is_not_published_unasked(fs, bucket):
    set_policy(bucket, allow("s3:GetObject", arn(bucket, "public/*"), Principal="*"))
    bucket.put("private", b"1")
    assert "--allow-public" in fs.fails(1, "cp", path(bucket, "private"), path(bucket, "public/a"))
    assert bucket.keys() == ["private"]
    fs("cp", "--allow-public", path(bucket, "private"), path(bucket, "public/a"))
    fs("cp", path(bucket, "public/a"), path(bucket, "public/b"))
    assert bucket.get("public/b") == b"1"


def test_a_copy_needs_the_rights_that_its_protection_would(server, new_vault, cleanup):
    vault, user = new_vault(), Caller.create(server.endpoint)
    for key, options in {"locked": LOCKED, "encrypted": NAMED, "unreadable": {}}.items():
        vault.put(key, b"1", **options)
    who = {"Principal": {"AWS": user.name}}
    with_kms = {"StringEquals": {"s3:x-amz-server-side-encryption": "aws:kms"}}
    set_policy(
        vault,
        allow(["s3:Get*", "s3:PutObject", "s3:ListBucket"], [arn(vault), arn(vault, "*")], **who),
        deny("s3:PutObject", arn(vault, "*"), Condition=with_kms, **who),
        deny("s3:GetObject", arn(vault, "unreadable"), **who),
    )
    fs, files = Shell(user.endpoint), cleanup.enter_context(closing(Files(user.endpoint, f"/s3v/{vault.name}")))
    assert "s3:PutObjectRetention" in fs.fails(DENIED, "cp", path(vault, "locked"), path(vault, "copy"))
    fs.fails(DENIED, "cp", path(vault, "encrypted"), path(vault, "copy"))
    with refused("AccessDenied"):
        files.create("copy", b"1", copyof=path(vault, "unreadable"))
    with refused("Changed"):
        files.create("copy", b"1", copyof=path(vault, "locked"), lineage="1.0")
    fs("cp", "--no-locks", path(vault, "locked"), path(vault, "copy"))
