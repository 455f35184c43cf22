"""Tags on objects and buckets."""

from urllib.parse import urlencode

import pytest

from rigs import sdk
from rigs.sdk import fails

TAGS = {"a b": "c+d=e&f", "empty": "", "日本語": "é" * 256}


def tag_set(tags):
    return [{"Key": key, "Value": value} for key, value in tags.items()]


def tags_of(bucket, key):
    return {tag["Key"]: tag["Value"] for tag in bucket.get_object_tagging(Key=key)["TagSet"]}


def test_tags_come_with_a_new_object_or_from_a_copys_source(bucket):
    bucket.put("put", Tagging=urlencode(TAGS))
    bucket.upload("parts", [b"part"], Tagging=urlencode(TAGS)).complete()
    source = bucket.source("put")
    bucket.copy_object(Key="kept", CopySource=source, Tagging="ignored=1", MetadataDirective="REPLACE")
    bucket.copy_object(Key="replaced", CopySource=source, Tagging="new=1", TaggingDirective="REPLACE")
    bucket.copy_object(Key="dropped", CopySource=source, TaggingDirective="REPLACE")
    expected = {"put": TAGS, "parts": TAGS, "kept": TAGS, "replaced": {"new": "1"}, "dropped": {}}
    assert {key: tags_of(bucket, key) for key in bucket.keys()} == expected
    assert bucket.get_object(Key="put")["TagCount"] == 3
    bucket.put("put")
    assert tags_of(bucket, "put") == {}


def test_changing_tags_changes_nothing_else(bucket):
    bucket.put("key", b"bytes", Tagging="old=1")
    before = bucket.list_objects_v2()["Contents"]
    bucket.put_object_tagging(Key="key", Tagging={"TagSet": tag_set(TAGS)})
    assert tags_of(bucket, "key") == TAGS
    assert sdk.status_of(bucket.delete_object_tagging(Key="key")) == 204
    assert (tags_of(bucket, "key"), bucket.get("key"), bucket.list_objects_v2()["Contents"]) == ({}, b"bytes", before)
    with fails(404, "NoSuchKey"):
        bucket.delete_object_tagging(Key="missing")


@pytest.mark.parametrize(
    "pairs",
    [
        [(str(n), "") for n in range(11)],
        [("k" * 129, "")],
        [("k", "v" * 257)],
        [("k", "1"), ("k", "2")],
        [("aws:k", "")],
    ],
    ids=["many", "long key", "long value", "twice", "reserved"],
)
def test_bad_tags_are_refused(bucket, pairs):
    bucket.put("key", b"kept", Tagging="old=1")
    with fails(400, "InvalidTag"):
        bucket.put("key", Tagging=urlencode(pairs))
    with fails(400, "InvalidTag"):
        bucket.put_object_tagging(Key="key", Tagging={"TagSet": [{"Key": k, "Value": v} for k, v in pairs]})
    assert (bucket.get("key"), tags_of(bucket, "key")) == (b"kept", {"old": "1"})


def test_a_bucket_has_up_to_fifty_tags(s3):
    bucket = sdk.Bucket(s3, sdk.unique_name())
    bucket.create_bucket(CreateBucketConfiguration={"Tags": tag_set(TAGS)})
    assert bucket.get_bucket_tagging()["TagSet"] == tag_set(TAGS)
    many = tag_set({f"{n:02}": "" for n in range(51)})
    bucket.put_bucket_tagging(Tagging={"TagSet": many[:50]})
    with fails(400, "InvalidTag"):
        bucket.put_bucket_tagging(Tagging={"TagSet": many})
    assert bucket.get_bucket_tagging()["TagSet"] == many[:50]
    bucket.delete_bucket_tagging()
    with fails(404, "NoSuchTagSet"):
        bucket.get_bucket_tagging()
