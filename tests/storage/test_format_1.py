"""What release 0.1.0 stored opens whole, and takes the later features."""

import pytest

from rigs import sdk
from rigs.content import etag, multipart_etag
from rigs.format_1 import ARCHIVE, FLUSHED, MADE_FROM_OTHERS, ONLY_IN_THE_LOG, PARTS, USER_KEY
from rigs.programs import O3, Cli, run
from rigs.releases import CURRENT_FORMAT, format_of, unpack

OBJECTS = FLUSHED | MADE_FROM_OTHERS | ONLY_IN_THE_LOG


@pytest.fixture
def server(new_server):
    return unpack(ARCHIVE, new_server(), 1)


def check_objects(server):
    bucket = server.bucket("data")
    assert {key: bucket.get(key) for key in bucket.keys()} == OBJECTS
    assert Cli(server.endpoint).json("admin", "fsck")["clean"]


def test_a_folder_opens_whole_and_is_closed_to_that_release(server):
    server.start()
    assert format_of(server) == CURRENT_FORMAT
    check_objects(server)
    bucket = server.bucket("data")
    head = bucket.head("dir/inline")
    assert (head["ContentType"], head["Metadata"]) == ("text/plain", {"colour": "blue"})
    assert (head["ETag"], bucket.head("multipart")["ETag"]) == (etag(OBJECTS["dir/inline"]), multipart_etag(PARTS))
    assert bucket.get("multipart", PartNumber=2) == PARTS[1]

    (upload,) = bucket.list_multipart_uploads()["Uploads"]
    parts = {"Parts": [{"PartNumber": 1, "ETag": etag(PARTS[1])}]}
    bucket.complete_multipart_upload(Key="unfinished", UploadId=upload["UploadId"], MultipartUpload=parts)
    assert bucket.get("unfinished") == PARTS[1]

    builds = sdk.Bucket(sdk.client(server.endpoint.with_key(*USER_KEY)), "builds")
    assert builds.get("only") == server.bucket("team-builds").get("only") == b"one"
    with sdk.fails(403, "QuotaExceeded"):
        builds.put("second")


def test_a_backup_restores(server):
    run(O3, "admin", "restore", "--data", server.data, server.home / "backup")
    check_objects(server.start())
    assert format_of(server) == CURRENT_FORMAT


def test_its_objects_become_null_versions_under_encrypted_ones(server):
    bucket = server.start().bucket("data")
    bucket.put_bucket_versioning(VersioningConfiguration={"Status": "Enabled"})
    for key, body in OBJECTS.items():
        bucket.put(key, b"newer", ServerSideEncryption="AES256")
        assert (bucket.get(key), bucket.get(key, VersionId="null")) == (b"newer", body)
    assert Cli(server.endpoint).json("admin", "fsck")["clean"]
