"""Retentions, legal holds and a bucket's default retention."""

from datetime import UTC, datetime, timedelta

import pytest

from rigs.sdk import fails
from rigs.waiting import wait_until

UNTIL = datetime(2140, 1, 1, 2, 3, 4, tzinfo=UTC)
DAY = timedelta(days=1)


def retained(mode, until=UNTIL):
    return {"ObjectLockMode": mode, "ObjectLockRetainUntilDate": until}


def default_retention(**retention):
    return {"ObjectLockEnabled": "Enabled", "Rule": {"DefaultRetention": retention}}


def write_each_way(bucket, **options):
    bucket.put("source", b"bytes")
    return {
        "put": bucket.put("put", b"bytes", **options)["VersionId"],
        "copy": bucket.copy_object(Key="copy", CopySource=bucket.source("source"), **options)["VersionId"],
        "parts": bucket.upload("parts", [b"bytes"], **options).complete()["VersionId"],
    }


@pytest.mark.parametrize(
    ("options", "yields_to_bypass"),
    [(retained("GOVERNANCE"), True), (retained("COMPLIANCE"), False), ({"ObjectLockLegalHoldStatus": "ON"}, False)],
    ids=["governance", "compliance", "hold"],
)
def test_a_locked_version_outlasts_puts_and_deletes(locked, options, yields_to_bypass):
    for key, version in write_each_way(locked, **options).items():
        named = {"Key": key, "VersionId": version}
        assert options.items() <= locked.head(key).items()
        assert locked.put(key, b"newer")["VersionId"] != version
        assert locked.delete_object(Key=key)["DeleteMarker"]
        with fails(403, "AccessDenied"):
            locked.delete_object(**named)
        assert locked.get(key, VersionId=version) == b"bytes"
        reply = locked.delete_objects(Delete={"Objects": [named]}, BypassGovernanceRetention=True)
        assert [error["Code"] for error in reply.get("Errors", [])] == ([] if yields_to_bypass else ["AccessDenied"])


@pytest.mark.parametrize("mode", ["GOVERNANCE", "COMPLIANCE"])
def test_a_retention_grows_freely_and_shrinks_only_by_bypassing_governance(locked, mode):
    locked.put("key", **retained(mode))
    longer = {"Mode": mode, "RetainUntilDate": UNTIL + timedelta(milliseconds=1)}
    locked.put_object_retention(Key="key", Retention=longer)
    for weaker in ({"Mode": mode, "RetainUntilDate": UNTIL}, {}):
        with fails(403, "AccessDenied"):
            locked.put_object_retention(Key="key", Retention=weaker)
    assert locked.get_object_retention(Key="key")["Retention"] == longer
    if mode == "COMPLIANCE":
        with fails(403, "AccessDenied"):
            locked.put_object_retention(Key="key", Retention={}, BypassGovernanceRetention=True)
    else:
        locked.put_object_retention(Key="key", Retention={}, BypassGovernanceRetention=True)
        with fails(404, "NoSuchObjectLockConfiguration"):
            locked.get_object_retention(Key="key")


def test_a_version_is_free_once_its_hold_is_lifted_and_its_time_is_up(locked):
    until = datetime.now(UTC) + timedelta(seconds=3)
    version = locked.put("key", ObjectLockLegalHoldStatus="ON", **retained("COMPLIANCE", until))["VersionId"]
    wait_until(lambda: datetime.now(UTC) > until, "the retention ends")
    with fails(403, "AccessDenied"):
        locked.delete_object(Key="key", VersionId=version)
    locked.put_object_legal_hold(Key="key", LegalHold={"Status": "OFF"})
    assert locked.get_object_legal_hold(Key="key")["LegalHold"] == {"Status": "OFF"}
    locked.delete_object(Key="key", VersionId=version)
    locked.delete_bucket()


def test_the_default_retention_goes_to_each_new_version(versioned):
    configuration = default_retention(Mode="COMPLIANCE", Days=2)
    versioned.put_object_lock_configuration(ObjectLockConfiguration=configuration)
    assert versioned.get_object_lock_configuration()["ObjectLockConfiguration"] == configuration
    for key in write_each_way(versioned):
        found = versioned.head(key)
        assert found["ObjectLockMode"] == "COMPLIANCE"
        assert abs(found["ObjectLockRetainUntilDate"] - found["LastModified"] - 2 * DAY) < timedelta(seconds=1)
    with fails(409, "InvalidBucketState"):
        versioned.put_bucket_versioning(VersioningConfiguration={"Status": "Suspended"})


def test_a_copy_does_not_inherit_a_lock(locked):
    locked.put("key", ObjectLockLegalHoldStatus="ON", **retained("COMPLIANCE"))
    version = locked.copy_object(Key="copy", CopySource=locked.source("key"))["VersionId"]
    assert not [name for name in locked.head("copy") if name.startswith("ObjectLock")]
    locked.delete_object(Key="copy", VersionId=version)


def test_a_bucket_without_the_lock_refuses_to_pretend(bucket):
    bucket.put("key")
    for request in (
        lambda: bucket.put("other", **retained("COMPLIANCE")),
        lambda: bucket.upload("other", ObjectLockLegalHoldStatus="ON"),
        lambda: bucket.put_object_legal_hold(Key="key", LegalHold={"Status": "ON"}),
        lambda: bucket.put_object_retention(Key="key", Retention={"Mode": "COMPLIANCE", "RetainUntilDate": UNTIL}),
    ):
        with fails(400, "InvalidRequest"):
            request()
    with fails(409, "InvalidBucketState"):
        bucket.put_object_lock_configuration(ObjectLockConfiguration={"ObjectLockEnabled": "Enabled"})
    with fails(409, "BucketAlreadyOwnedByYou"):
        bucket.create_bucket(ObjectLockEnabledForBucket=True)


def test_a_lock_that_makes_no_sense_is_refused(locked):
    for options in (
        {"ObjectLockMode": "COMPLIANCE"},
        {"ObjectLockRetainUntilDate": UNTIL},
        {"ObjectLockLegalHoldStatus": "on"},
        retained("compliance"),
        retained("COMPLIANCE", datetime.now(UTC) - DAY),
    ):
        with fails(400, "InvalidArgument"):
            locked.put("key", **options)
    for period, code in [
        ({"Days": 0}, "InvalidRetentionPeriod"),
        ({"Years": 101}, "InvalidRetentionPeriod"),
        ({"Days": 1, "Years": 1}, "MalformedXML"),
    ]:
        with fails(400, code):
            locked.put_object_lock_configuration(ObjectLockConfiguration=default_retention(Mode="GOVERNANCE", **period))
    assert locked.keys() == []
