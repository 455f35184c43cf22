from urllib.parse import quote

import pytest

from rigs import sdk
from rigs.content import AWKWARD_KEYS, MIB, MIN_PART, checksum, etag, noise
from rigs.sdk import Bucket, fails


def rename(bucket, source, key, **options):
    return bucket.rename_object(Key=key, RenameSource=quote(bucket.path(source)), **options)


@pytest.mark.parametrize("size", [0, 100, 3 * MIB])
def test_a_copy_outlives_its_source(s3, bucket, size):
    body, other = noise(size), Bucket.create(s3)
    bucket.put("source", body, Metadata={"a": "1"}, ContentType="a/b")
    result = other.copy_object(Key="copy", CopySource=bucket.source("source"), Metadata={"ignored": "1"})
    bucket.delete_object(Key="source")
    bucket.delete_bucket()
    got = other.get_object(Key="copy")
    assert (got["Body"].read(), got["Metadata"], got["ContentType"]) == (body, {"a": "1"}, "a/b")
    assert result["CopyObjectResult"]["ETag"] == got["ETag"] == etag(body)


def test_awkward_keys_as_sources(bucket):
    for key in AWKWARD_KEYS:
        bucket.put(key, key.encode())
        bucket.copy_object(Key="copy", CopySource=bucket.source(key))
        rename(bucket, key, "renamed")
        assert bucket.get("copy") == bucket.get("renamed") == key.encode()
    assert bucket.keys() == ["copy", "renamed"]


@pytest.mark.parametrize("size", [100, MIB])
def test_a_copy_onto_itself_must_change_something(bucket, size):
    bucket.put("key", noise(size), Metadata={"old": "1"})
    itself = {"Key": "key", "CopySource": bucket.source("key")}
    with fails(400, "InvalidRequest"):
        bucket.copy_object(**itself)
    bucket.copy_object(**itself, MetadataDirective="REPLACE", Metadata={"new": "2"}, ContentType="a/b")
    got = bucket.get_object(Key="key")
    assert (got["Body"].read(), got["Metadata"], got["ContentType"]) == (noise(size), {"new": "2"}, "a/b")


def test_a_copy_keeps_its_checksum_or_takes_a_new_one(bucket):
    body = noise(MIB)
    bucket.put("source", body, ChecksumAlgorithm="SHA1")
    bucket.copy_object(Key="same", CopySource=bucket.source("source"))
    bucket.copy_object(Key="new", CopySource=bucket.source("source"), ChecksumAlgorithm="SHA256")
    assert bucket.head("same", ChecksumMode="ENABLED")["ChecksumSHA1"] == checksum("SHA1", body)
    assert bucket.head("new", ChecksumMode="ENABLED")["ChecksumSHA256"] == checksum("SHA256", body)


@pytest.mark.parametrize(
    ("headers", "error"),
    [
        ({"x-amz-copy-source": "{bucket}/missing"}, (404, "NoSuchKey")),
        ({"x-amz-copy-source": "never-made/key"}, (404, "NoSuchBucket")),
        ({"x-amz-copy-source": "{bucket}"}, (400, "InvalidArgument")),
        ({"x-amz-copy-source": "{bucket}/key", "x-amz-metadata-directive": "MERGE"}, (400, "InvalidArgument")),
    ],
)
def test_bad_copies(bucket, raw, headers, error):
    bucket.put("key")
    headers = {name: value.format(bucket=bucket.name) for name, value in headers.items()}
    assert raw.put(bucket.path("copy"), headers=headers).error == error
    assert bucket.keys() == ["key"]


def test_rename_moves_the_object_as_it_is(bucket):
    parts = [noise(MIN_PART), b"tail"]
    bucket.upload("old/name", parts, Metadata={"a": "1"}, ContentType="a/b").complete()
    bucket.put("new/name", b"replaced")
    before = bucket.head("old/name")
    rename(bucket, "old/name", "new/name")
    after = bucket.get_object(Key="new/name")
    assert after["Body"].read() == b"".join(parts)
    for name in ("ETag", "LastModified", "Metadata", "ContentType"):
        assert after[name] == before[name]
    assert bucket.list_objects_v2(Delimiter="/")["CommonPrefixes"] == [{"Prefix": "new/"}]


def test_the_rename_source_may_be_a_bare_key(bucket):
    bucket.put("original-file.txt", b"body")
    bucket.rename_object(Key="new", RenameSource="original-file.txt")
    assert bucket.keys() == ["new"]


def test_a_plus_in_a_rename_source_is_a_plus(bucket):
    bucket.put("a+b", b"plus")
    bucket.put("a b", b"space")
    bucket.rename_object(Key="new", RenameSource="a+b")
    assert (bucket.keys(), bucket.get("new")) == (["a b", "new"], b"plus")


def test_a_copy_has_the_redirect_of_its_request_and_not_of_its_source(bucket):
    bucket.put("source", WebsiteRedirectLocation="/old")
    for asked in ({}, {"WebsiteRedirectLocation": "/new"}):
        bucket.copy_object(Key="copy", CopySource=bucket.source("source"), **asked)
        assert bucket.head("copy").get("WebsiteRedirectLocation") == asked.get("WebsiteRedirectLocation")


def test_rename_takes_one_object_and_never_a_tree(bucket):
    bucket.put("dir/x")
    for source in ("dir", "missing"):
        with fails(404, "NoSuchKey"):
            rename(bucket, source, "other")
    assert bucket.keys() == ["dir/x"]


def test_rename_onto_itself_loses_nothing(bucket, raw):
    bucket.put("key", b"kept")
    reply = raw.request("PUT", bucket.path("key"), {"renameObject": ""}, {"x-amz-rename-source": bucket.path("key")})
    assert reply.status in (200, 400)
    assert bucket.get("key") == b"kept"


def test_rename_conditions(bucket):
    bucket.put("from", b"source")
    bucket.put("to", b"destination")
    for condition in [
        {"DestinationIfNoneMatch": "*"},
        {"DestinationIfMatch": etag(b"source")},
        {"DestinationIfUnmodifiedSince": "2001-01-01"},
        {"SourceIfMatch": etag(b"destination")},
        {"SourceIfNoneMatch": "*"},
        {"SourceIfUnmodifiedSince": "2001-01-01"},
    ]:
        with fails(412, "PreconditionFailed"):
            rename(bucket, "from", "to", **condition)
    assert bucket.get("to") == b"destination"
    rename(bucket, "from", "to", SourceIfMatch=etag(b"source"), DestinationIfMatch=etag(b"destination"))
    assert bucket.get("to") == b"source"


def test_a_rename_retried_with_its_token_happens_once(bucket):
    bucket.put("from", b"first")
    token = sdk.unique_name()
    rename(bucket, "from", "to", ClientToken=token)
    bucket.put("from", b"second")
    rename(bucket, "from", "to", ClientToken=token)
    with fails(400, "IdempotencyParameterMismatch"):
        rename(bucket, "from", "to", ClientToken=token, SourceIfMatch=etag(b"second"))
    assert (bucket.get("from"), bucket.get("to")) == (b"second", b"first")


def test_copy_rename_and_complete_store_no_bytes_again(new_server):
    server = new_server().start()
    bucket = Bucket.create(sdk.client(server.endpoint))
    upload = bucket.upload("key", [noise(8 * MIB), noise(9 * MIB)])
    before = server.disk_bytes("containers")
    upload.complete()
    bucket.copy_object(Key="copy", CopySource=bucket.source("key"))
    rename(bucket, "copy", "renamed")
    assert before >= 17 * MIB
    assert server.disk_bytes("containers") < before + 8 * MIB
    assert bucket.get("renamed") == noise(8 * MIB) + noise(9 * MIB)
