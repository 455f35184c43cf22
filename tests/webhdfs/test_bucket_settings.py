"""Versioned, locked and encrypted buckets, through the filesystem."""

import base64
from datetime import UTC, datetime

import pytest

from rigs import sdk
from rigs.content import KIB, noise
from rigs.webhdfs import refused, request_id


@pytest.fixture
def versioned(bucket):
    bucket.put_bucket_versioning(VersioningConfiguration={"Status": "Enabled"})


def history(bucket):
    """The bodies of all versions, and the keys of all delete markers."""
    listing = bucket.list_object_versions()
    bodies = [(it["Key"], bucket.get(it["Key"], VersionId=it["VersionId"])) for it in listing.get("Versions", [])]
    return bodies, [marker["Key"] for marker in listing.get("DeleteMarkers", [])]


def encrypt_by_default(bucket, algorithm):
    rule = {"ApplyServerSideEncryptionByDefault": {"SSEAlgorithm": algorithm}}
    bucket.put_bucket_encryption(ServerSideEncryptionConfiguration={"Rules": [rule]})


@pytest.mark.usefixtures("versioned")
def test_each_change_keeps_what_was_there(files, bucket):
    assert files("GETSERVERDEFAULTS")["FsServerDefaults"]["versioned"]
    files.create("a", b"1")
    writer = files.open_writer("a", mode="overwrite")
    writer.write(b"2")
    assert (writer.opened["hidden"], files.read("a")) == (True, b"1")
    writer.close()
    files.rename("a", "b")
    files.delete("b")
    assert files.names() == []
    assert history(bucket) == ([("a", b"2"), ("a", b"1"), ("b", b"2")], ["a", "b"])


@pytest.mark.usefixtures("versioned")
def test_what_would_rewrite_history(files):
    for path in ("dir/a", "dir/b"):
        files.create(path, b"x")
    for change in (
        lambda: files("APPEND", "dir/a", b"y"),
        lambda: files("TRUNCATE", "dir/a", newlength=0),
        lambda: files.concat("dir/a", "dir/b"),
        lambda: files.open_writer("dir/a", mode="append"),
        lambda: files.rename("dir", "new"),
    ):
        with refused("Unsupported"):
            change()
    with refused("NotEmpty"):
        files.delete(recursive=True)
    assert files.tree() == ["dir/a", "dir/b"]


@pytest.mark.usefixtures("versioned")
def test_a_recursive_delete_leaves_markers(files, bucket):
    keys, once = ["top/dir//odd", "top/dir/a", "top/dir/sub/b"], request_id()
    for key in keys:
        bucket.put(key, b"x")
    assert files.delete("top/dir", recursive=True, requestid=once)
    assert history(bucket) == ([("top/", b""), *((key, b"x") for key in keys)], keys)

    files.create("top/dir/new")
    assert files.delete("top/dir", recursive=True, requestid=once)
    assert bucket.keys() == ["top/", "top/dir/new"]
    assert files.delete(recursive=True, keeproot=True)
    assert bucket.keys() == []


def test_locked_versions_stay(s3, new_files):
    bucket = sdk.Bucket(s3, sdk.unique_name())
    bucket.create_bucket(ObjectLockEnabledForBucket=True)
    rule = {"DefaultRetention": {"Mode": "COMPLIANCE", "Days": 1}}
    bucket.put_object_lock_configuration(ObjectLockConfiguration={"ObjectLockEnabled": "Enabled", "Rule": rule})
    files = new_files(f"/s3v/{bucket.name}")
    files.create("a", b"1")
    files.open_writer("b").close(b"2")
    for key in ("a", "b"):
        assert bucket.head(key)["ObjectLockRetainUntilDate"] > datetime.now(UTC)
    files.rename("a", "b", renameoptions="OVERWRITE")
    files.delete(recursive=True, keeproot=True)
    assert history(bucket) == ([("a", b"1"), ("b", b"1"), ("b", b"2")], ["a", "b"])


def test_new_files_get_the_buckets_encryption_and_appends_the_files(new_server, new_files):
    server = new_server("--bucket", "secrets").start()
    files, bucket = new_files("/s3v/secrets", server.endpoint), server.bucket("secrets")
    secrets = [noise(size, "secret") for size in (100, 200, 9 * KIB, 10 * KIB, 11 * KIB)]
    files.create("plain", b"in the ")
    encrypt_by_default(bucket, "AES256")
    files.create("a", secrets[0])
    writer = files.open_writer("b")
    encrypt_by_default(bucket, "aws:kms")
    writer.write(secrets[1])
    writer.close(secrets[2])
    files("APPEND", "b", secrets[3])
    files.open_writer("b", mode="append").close(secrets[4])
    files("APPEND", "plain", noise(9 * KIB))
    with refused("Unsupported"):
        files.concat("a", "plain")
    files.concat("a", "b")
    files("TRUNCATE", "a", newlength=20 * KIB)

    assert files.read("a") == bucket.get("a") == b"".join(secrets)[: 20 * KIB]
    assert (bucket.head("a")["ServerSideEncryption"], files.status("a")["encBit"]) == ("AES256", True)
    assert "encBit" not in files.status("plain")
    server.stop()
    stored = [path.read_bytes() for path in server.files("")]
    assert any(noise(9 * KIB)[:64] in data for data in stored)
    assert not any(secret[:64] in data for secret in secrets for data in stored)


def test_a_customers_key_cannot_be_given(files, bucket):
    bucket.put("file", b"secret", SSECustomerAlgorithm="AES256", SSECustomerKey=base64.b64encode(noise(24)).decode())
    assert files.status("file")["length"] == 6
    for operation in ("OPEN", "APPEND", "TRUNCATE"):
        with refused("Invalid"):
            files(operation, "file", newlength=1)
