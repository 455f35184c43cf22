"""Names that reach beyond the caller's live buckets: `VOLUME:BUCKET`, and keys under `.snapshot/`."""

import pytest

from rigs import sdk
from rigs.raw import RawClient
from rigs.sdk import fails

OLD = ".snapshot/before/dir/key"


def test_a_bucket_of_another_volume_is_reached_by_its_full_name_and_its_own_rights(bucket, raw, o3, new_user):
    volume = sdk.unique_name("volume")
    o3("volume", "create", volume)
    o3("bucket", "create", f"/{volume}/{bucket.name}")
    far = f"/{volume}:{bucket.name}/key"
    raw.put(far, b"far").ok()
    assert bucket.keys() == []
    raw.put(bucket.path("key"), headers={"x-amz-copy-source": far}).ok()
    assert bucket.get("key") == raw.get(f"/:{bucket.name}/key").body == b"far"
    assert raw.get(f"/absent:{bucket.name}").error == (404, "NoSuchBucket")
    assert raw.put(f"/{volume}:new").error == (400, "InvalidBucketName")
    stranger = RawClient(new_user())
    assert stranger.get(far).error == (403, "AccessDenied")
    stranger.close()


@pytest.fixture
def snapshotted(bucket, raw):
    bucket.put("dir/key", b"old bytes", Metadata={"age": "old"}, Tagging="a=b", ServerSideEncryption="AES256")
    raw.request("PUT", f"/webhdfs/v1/s3v/{bucket.name}", {"op": "CREATESNAPSHOT", "snapshotname": "before"}).ok()
    bucket.put("dir/key", b"new")
    bucket.put("dir/later")
    return bucket


def test_a_snapshot_is_read_listed_and_copied_from(snapshotted):
    bucket = snapshotted
    assert bucket.get(OLD) == bucket.get("dir/.snapshot/before/key") == b"old bytes"
    assert (bucket.get(OLD, Range="bytes=4-"), bucket.head(OLD)["Metadata"]) == (b"bytes", {"age": "old"})
    assert (bucket.keys(Prefix=".snapshot/before/"), bucket.keys()) == ([OLD], ["dir/key", "dir/later"])
    assert [entry["Key"] for entry in bucket.list_object_versions(Prefix=".snapshot/before/")["Versions"]] == [OLD]
    with fails(404, "NoSuchKey"):
        bucket.get(".snapshot/before/dir/later")
    bucket.copy_object(Key="copy", CopySource=bucket.source(OLD))
    upload = bucket.upload("parts")
    upload.copy(1, bucket.source(OLD))
    upload.complete()
    assert bucket.get("copy") == bucket.get("parts") == b"old bytes"


def test_nothing_changes_a_snapshot_or_goes_through_it_to_the_live_key(snapshotted):
    bucket = snapshotted
    for change in (
        lambda: bucket.put(OLD),
        lambda: bucket.put(OLD, b"more", WriteOffsetBytes=9),
        lambda: bucket.upload(OLD),
        lambda: bucket.copy_object(Key=OLD, CopySource=bucket.source("dir/key")),
        lambda: bucket.rename_object(Key=OLD, RenameSource="dir/key"),
        lambda: bucket.rename_object(Key="out", RenameSource=OLD),
        lambda: bucket.delete_object(Key=OLD),
        lambda: bucket.delete_object(Key=OLD, VersionId="null"),
        lambda: bucket.put_object_tagging(Key=OLD, Tagging={"TagSet": []}),
        lambda: bucket.delete_object_tagging(Key=OLD),
        lambda: bucket.put_object_acl(Key=OLD, ACL="public-read"),
    ):
        with fails(403, "AccessDenied"):
            change()
    assert bucket.delete_objects(Delete={"Objects": [{"Key": OLD}]})["Errors"][0]["Code"] == "AccessDenied"
    assert (bucket.get(OLD), bucket.get("dir/key")) == (b"old bytes", b"new")
    assert bucket.get_object_tagging(Key=OLD)["TagSet"] == [{"Key": "a", "Value": "b"}]
