"""Lifecycle rules take what is due, at midnight UTC, and nothing else."""

from datetime import UTC, datetime

import pytest

from rigs import sdk
from rigs.content import KIB, MIB, noise
from rigs.waiting import wait_until

WITNESS = "~witness"


def march(day, hour=0, minute=0):
    return datetime(2040, 3, day, hour, minute, tzinfo=UTC)


@pytest.fixture
def bucket(timed_server):
    return timed_server.bucket("data")


def set_rules(bucket, *rules):
    rules = [{"Status": "Enabled", "Filter": {}} | rule for rule in rules]
    bucket.put_bucket_lifecycle_configuration(LifecycleConfiguration={"Rules": rules})


def wait_for_a_whole_pass(bucket, *rules):
    """Twice has a rule take a witness. The second is taken by a later pass than the first, which has then ended."""
    for _ in range(2):
        bucket.put(WITNESS)
        set_rules(bucket, *rules, {"Filter": {"Prefix": WITNESS}, "Expiration": {"Date": march(1)}})
        wait_until(lambda: WITNESS not in bucket.keys(), "the witness expires", pause=0.05)


def history(bucket):
    """Each key's versions, newest first, with None for a delete marker."""
    found = {}
    for page in bucket.pages("list_object_versions"):
        for entry in page.get("Versions", []) + page.get("DeleteMarkers", []):
            found.setdefault(entry["Key"], []).append((entry["VersionId"], entry.get("Size")))
    found.pop(WITNESS, None)
    return {key: [size for _, size in sorted(versions, reverse=True)] for key, versions in found.items()}


def test_each_filter_takes_its_objects_at_midnight(bucket, clock, timed_server):
    tags = [{"Key": "a", "Value": "1"}, {"Key": "b", "Value": "2"}]
    filters = [
        {"Prefix": "logs/"},
        {"Tag": {"Key": "scratch", "Value": "yes"}},
        {"ObjectSizeGreaterThan": MIB},
        {"And": {"Prefix": "both/", "Tags": tags, "ObjectSizeLessThan": 5}},
    ]
    rules = [{"Filter": each, "Expiration": {"Days": 2}} for each in filters]
    rules.append({"Status": "Disabled", "Expiration": {"Days": 1}})
    set_rules(bucket, *rules)
    due = {"logs/a/b": (1, ""), "tagged": (1, "scratch=yes"), "large": (MIB + 1, ""), "both/all": (4, "b=2&a=1")}
    kept = {"logs": (1, ""), "other": (1, "scratch=no"), "small": (KIB, ""), "both/a": (4, "a=1")}
    kept["both/large"] = (5, "a=1&b=2")
    for key, (size, tagging) in (due | kept).items():
        bucket.put(key, noise(size), Tagging=tagging)
    assert "Sun, 04 Mar 2040 00:00:00 GMT" in bucket.head("large")["Expiration"]

    clock.set(march(3, 23, 50))
    bucket.put("logs/young")
    wait_for_a_whole_pass(bucket, *rules)
    assert bucket.keys() == sorted([*due, *kept, "logs/young"])
    clock.set(march(4))
    wait_until(lambda: bucket.keys() == sorted([*kept, "logs/young"]), "the objects expire")
    wait_until(lambda: timed_server.disk_bytes("containers") < MIB, "their space returns")


def test_versions_markers_and_uploads(bucket, clock, timed_o3):
    bucket.put_bucket_versioning(VersioningConfiguration={"Status": "Enabled"})
    for key in ("current/a", "newest/a", "old/deleted", "old/kept"):
        for size in range(1, 6):
            bucket.put(key, bytes(size))
    bucket.delete_object(Key="old/deleted")
    stale, elsewhere = bucket.upload("old/upload", [noise(MIB)]), bucket.upload("upload")
    clock.set(march(3))
    bucket.put("old/kept", bytes(6))
    fresh = bucket.upload("old/upload")
    set_rules(
        bucket,
        {"Filter": {"Prefix": "current/"}, "Expiration": {"Days": 2}},
        {
            "Filter": {"Prefix": "newest/"},
            "NoncurrentVersionExpiration": {"NoncurrentDays": 2, "NewerNoncurrentVersions": 2},
        },
        {
            "Filter": {"Prefix": "old/"},
            "NoncurrentVersionExpiration": {"NoncurrentDays": 2},
            "Expiration": {"ExpiredObjectDeleteMarker": True},
            "AbortIncompleteMultipartUpload": {"DaysAfterInitiation": 2},
        },
    )
    clock.set(march(4))
    left = {"current/a": [None, 5, 4, 3, 2, 1], "newest/a": [5, 4, 3], "old/kept": [6, 5]}
    wait_until(lambda: history(bucket) == left, "the versions expire")
    assert [upload["UploadId"] for upload in bucket.list_multipart_uploads()["Uploads"]] == [fresh.id, elsewhere.id]
    with sdk.fails(404, "NoSuchUpload"):
        stale.complete()
    assert timed_o3.json("admin", "fsck")["clean"]


def test_a_locked_version_outlasts_its_rule_until_its_lock_ends(timed_server, clock):
    bucket = timed_server.bucket("locked")
    bucket.create_bucket(ObjectLockEnabledForBucket=True)
    bucket.put("held", b"1", ObjectLockLegalHoldStatus="ON")
    bucket.put("retained", b"1", ObjectLockMode="GOVERNANCE", ObjectLockRetainUntilDate=march(10))
    bucket.put("free", b"1")
    for key in bucket.keys():
        bucket.put(key, b"22")
    rule = {"NoncurrentVersionExpiration": {"NoncurrentDays": 1}}
    clock.set(march(5))
    wait_for_a_whole_pass(bucket, rule)
    assert history(bucket) == {"free": [2], "held": [2, 1], "retained": [2, 1]}
    clock.set(march(11))
    wait_until(lambda: history(bucket) == {"free": [2], "held": [2, 1], "retained": [2]}, "the retention ends")


def test_a_new_rule_goes_through_many_pages_at_once_and_then_nothing_is_written(bucket, timed_server, timed_o3):
    timed_o3("bench", "head", "--bucket=data", "--objects=1200", "--size=10", "--duration=1ms", "--keep")
    bucket.put("stays")
    set_rules(bucket, {"Filter": {"Prefix": "o3-bench"}, "Expiration": {"Date": march(1)}})
    wait_until(lambda: bucket.keys() == ["stays"], "the objects expire")

    def log_stays_as_it_is():
        seen.append([path.stat().st_mtime_ns for path in timed_server.files("log")])
        return seen[-8:] == [seen[-1]] * 8

    seen = []
    wait_until(log_stays_as_it_is, "the server is idle")
