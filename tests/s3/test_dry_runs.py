"""DeleteObjects with `DryRun`, and the filesystem's word on deleting a bucket."""

import json
import threading
from contextlib import suppress

import pytest

from rigs import sdk
from rigs.programs import O3, run
from rigs.raw import RawClient
from rigs.waiting import wait_until
from rigs.webhdfs import Files, Refused, refused


def delete(raw, bucket, objects, extra=""):
    named = "".join("<Object>" + "".join(f"<{k}>{v}</{k}>" for k, v in one.items()) + "</Object>" for one in objects)
    body = f"<Delete><Quiet>true</Quiet>{extra}{named}</Delete>"
    return raw.request("POST", bucket.path(), {"delete": ""}, body=body.encode())


def test_a_dry_run_is_refused_as_the_delete_is_and_deletes_nothing(new_user, cleanup):
    owner = new_user()
    raw, bucket = RawClient(owner), sdk.Bucket(sdk.client(owner), sdk.unique_name())
    cleanup.callback(raw.close)
    bucket.create_bucket(ObjectLockEnabledForBucket=True)
    objects = [{"Key": key, "VersionId": bucket.put(key)["VersionId"]} for key in ("free", "denied", "held", "other")]
    bucket.put_object_legal_hold(LegalHold={"Status": "ON"}, **objects[2])
    objects[3]["ETag"] = "0" * 32
    objects += [{"Key": "absent", "VersionId": "null"}, {"Key": "held"}]
    deny = {"Effect": "Deny", "Principal": "*", "Action": "s3:Delete*", "Resource": f"arn:aws:s3:::{bucket.name}/d*"}
    bucket.put_bucket_policy(Policy=json.dumps({"Statement": [deny]}))

    assert delete(raw, bucket, objects, "<DryRun>yes</DryRun>").error == (400, "MalformedXML")
    foreseen = delete(raw, bucket, objects, "<DryRun>true</DryRun>").ok()
    assert foreseen.texts("Error/Key") == ["denied", "held", "other"]
    assert len(bucket.keys()) == 4
    assert delete(raw, bucket, objects, "<DryRun>false</DryRun>").ok().body == foreseen.body
    assert bucket.keys() == ["denied", "other"]


@pytest.fixture
def files(server, bucket, cleanup):
    files = Files(server.endpoint, f"/s3v/{bucket.name}")
    cleanup.callback(files.close)
    return files


def test_a_bucket_is_checked_before_it_is_emptied(files, bucket, new_user, cleanup):
    bucket.put("key")
    files("CHECKDELETEBUCKET")
    stranger = Files(new_user(), files.root)
    cleanup.callback(stranger.close)
    with refused("AccessDenied"):
        stranger("CHECKDELETEBUCKET")
    with refused("Invalid"):
        files("CHECKDELETEBUCKET", "key")
    files("CREATESNAPSHOT", snapshotname="kept")
    for operation in ("CHECKDELETEBUCKET", "DELETE"):
        with refused("NotEmpty"):
            files(operation, recursive=True)
    assert bucket.keys() == ["key"]


def test_removing_a_versioned_bucket_says_that_nothing_went(bucket, o3):
    bucket.put_bucket_versioning(VersioningConfiguration={"Status": "Enabled"})
    bucket.put("key")
    done = run(O3, "fs", "rm", "-r", "--skip-trash", f"/s3v/{bucket.name}", env=o3.env, check=False)
    assert done.returncode != 0
    assert "Nothing was deleted" in done.stderr
    assert bucket.keys() == ["key"]


def test_a_bucket_that_is_emptied_and_then_stays_says_so(files, server):
    stop = threading.Event()

    def write():
        writer = Files(server.endpoint, files.root)
        while not stop.is_set():
            # This makes the bucket again, if the delete has won.
            with suppress(Refused):
                writer("MKDIRS", "newer")
        writer.close()

    thread = threading.Thread(target=write)
    thread.start()
    try:
        with pytest.raises(Refused) as refusal:
            wait_until(lambda: files.delete(recursive=True) and False, "a write comes between", pause=0.01)
    finally:
        stop.set()
        thread.join()
    assert refusal.value.code == "NotEmpty"
    assert "has been deleted" in refusal.value.remote["message"]
