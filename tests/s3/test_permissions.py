"""Each operation asks for all that it needs, and gives policies the facts of its request."""

from datetime import UTC, datetime, timedelta

import pytest
import requests

from rigs import sdk
from rigs.sdk import fails

SOON = datetime.now(UTC) + timedelta(days=5)
RETAINED = {"ObjectLockMode": "GOVERNANCE", "ObjectLockRetainUntilDate": SOON}
TAGS = {"TagSet": [{"Key": "Team", "Value": "red"}]}


def copy(bucket, **source):
    return bucket.copy_object(Key="new", CopySource=bucket.source("key") | source)


def copy_part(bucket, _):
    bucket.upload("new").copy(1, bucket.source("key"))


# Each request gets the bucket, and the version of `key`: an object with tags, under governance.
NEEDS = {
    "GetObjectVersion": lambda b, v: b.get("key", VersionId=v),
    "GetObject GetObjectAttributes": lambda b, v: b.get_object_attributes(Key="key", ObjectAttributes=["ETag"]),
    "GetObjectVersionTagging": lambda b, v: b.get_object_tagging(Key="key", VersionId=v),
    "PutObjectVersionTagging": lambda b, v: b.put_object_tagging(Key="key", VersionId=v, Tagging=TAGS),
    "DeleteObjectVersionTagging": lambda b, v: b.delete_object_tagging(Key="key", VersionId=v),
    "GetObjectVersionAcl": lambda b, v: b.get_object_acl(Key="key", VersionId=v),
    "PutObjectVersionAcl": lambda b, v: b.put_object_acl(Key="key", VersionId=v, ACL="private"),
    "PutObject PutObjectTagging": lambda b, v: b.put("new", Tagging="a=b"),
    "PutObject PutObjectAcl": lambda b, v: b.upload("new", ACL="public-read"),
    "PutObject PutObjectRetention": lambda b, v: b.put("new", **RETAINED),
    "PutObject PutObjectLegalHold": lambda b, v: b.put("new", ObjectLockLegalHoldStatus="ON"),
    "GetObject PutObject": lambda b, v: b.put("key", IfNoneMatch="some-etag"),
    "PutObject GetObject": copy_part,
    "PutObject GetObject GetObjectTagging PutObjectTagging": lambda b, v: copy(b),
    "PutObject GetObjectVersion GetObjectVersionTagging PutObjectTagging": lambda b, v: copy(b, VersionId=v),
    "PutObject GetObject DeleteObject": lambda b, v: b.rename_object(Key="new", RenameSource="key"),
    "DeleteObjectVersion BypassGovernanceRetention": lambda b, v: b.delete_object(
        Key="key", VersionId=v, BypassGovernanceRetention=True
    ),
    "PutObjectRetention BypassGovernanceRetention": lambda b, v: b.put_object_retention(
        Key="key", Retention={}, BypassGovernanceRetention=True
    ),
}


def test_a_request_needs_each_of_its_permissions_and_no_more(locked, guest):
    for needs, request in NEEDS.items():
        version = locked.put("key", b"bytes", Tagging="a=b", **RETAINED)["VersionId"]
        for action in needs.split():
            with fails(403, "AccessDenied"):
                request(guest.allowed(locked, "*", denied={"Action": f"s3:{action}"}), version)
        request(guest.allowed(locked, *needs.split()), version)


def test_a_refusal_tells_nothing_of_the_object(versioned, guest):
    versioned.put("there", b"bytes")
    versioned.delete_object(Key="marked")
    stranger = guest.at(versioned)
    for key in ("there", "marked", "missing"):
        for options in ({}, {"IfNoneMatch": "*"}, {"Range": "bytes=9-"}, {"VersionId": "f" * 16}):
            with fails(403, "AccessDenied"):
                stranger.get(key, **options)
    with fails(403, "AccessDenied"):
        stranger.put("there", IfNoneMatch="*", StorageClass="GLACIER", ServerSideEncryption="rot13")


def test_a_missing_key_is_404_only_where_the_caller_could_list_it(bucket, guest):
    with fails(403):
        guest.allowed(bucket, "GetObject").head("missing")
    lister = guest.allowed(bucket, "ListBucket", condition={"StringLike": {"s3:prefix": "open/*"}})
    for key, status in [("open/missing", 404), ("missing", 403)]:
        with fails(status):
            lister.head(key)
    assert lister.keys(Prefix="open/") == []


def test_each_key_of_a_delete_is_judged_alone(versioned, guest):
    version = versioned.put("mine/old")["VersionId"]
    versioned.put("theirs")
    objects = [{"Key": "mine/a"}, {"Key": "theirs"}, {"Key": "mine/old", "VersionId": version}]
    with fails(403, "AccessDenied"):
        guest.at(versioned).delete_objects(Delete={"Objects": objects})
    reply = guest.allowed(versioned, "DeleteObject", keys="mine/*").delete_objects(Delete={"Objects": objects})
    assert [entry["Key"] for entry in reply["Deleted"]] == ["mine/a"]
    assert [error["Code"] for error in reply["Errors"]] == ["AccessDenied"] * 2
    assert versioned.keys() == ["mine/old", "theirs"]


def test_a_get_shows_only_the_properties_that_its_caller_could_ask_for(locked, guest):
    locked.put("key", Tagging="a=b", ObjectLockLegalHoldStatus="ON", **RETAINED)
    shown = {
        "GetObjectTagging": "TagCount",
        "GetObjectRetention": "ObjectLockMode",
        "GetObjectLegalHold": "ObjectLockLegalHoldStatus",
    }
    for action, field in shown.items():
        reply = guest.allowed(locked, "GetObject", action).get_object(Key="key")
        assert reply.keys() & shown.values() == {field}


@pytest.mark.parametrize(
    ("condition", "good", "bad"),
    [
        ({"StringEquals": {"s3:RequestObjectTag/Team": "red"}}, {"Tagging": "Team=red"}, {"Tagging": "Team=blue"}),
        ({"StringEquals": {"s3:x-amz-acl": "bucket-owner-full-control"}}, {"ACL": "bucket-owner-full-control"}, {}),
        ({"StringEquals": {"s3:x-amz-server-side-encryption": "AES256"}}, {"ServerSideEncryption": "AES256"}, {}),
        (
            {"StringEquals": {"s3:x-amz-server-side-encryption-aws-kms-key-id": "default"}},
            {"ServerSideEncryption": "aws:kms", "SSEKMSKeyId": "arn:aws:kms:us-east-1:1:alias/aws/s3"},
            {"ServerSideEncryption": "AES256"},
        ),
        (
            {"NumericLessThan": {"s3:object-lock-remaining-retention-days": 7}},
            RETAINED,
            RETAINED | {"ObjectLockRetainUntilDate": SOON + timedelta(days=5)},
        ),
    ],
    ids=["tag", "acl", "encryption", "key", "retention"],
)
def test_a_condition_sees_a_put_a_copy_and_every_step_of_an_upload(locked, guest, condition, good, bad):
    writer, own = guest.allowed(locked, "Put*", condition=condition), sdk.Bucket.create(guest.s3)
    own.put("key")
    for write in (
        lambda **options: writer.put("key", **options),
        lambda **options: writer.upload("key", [b"part"], **options).complete(),
        lambda **options: writer.copy_object(
            Key="key", CopySource=own.source("key"), TaggingDirective="REPLACE", **options
        ),
    ):
        write(**good)
        with fails(403, "AccessDenied"):
            write(**bad)


def test_a_condition_sees_the_tags_that_the_object_will_have(bucket, guest):
    own = sdk.Bucket.create(guest.s3)
    own.put("key", Tagging="Team=red")
    bucket.put("key")
    writer = guest.allowed(bucket, "Put*", denied={"Condition": {"StringEquals": {"s3:RequestObjectTag/Team": "red"}}})
    with fails(403, "AccessDenied"):
        writer.copy_object(Key="key", CopySource=own.source("key"), Tagging="Team=blue")
    with fails(403, "AccessDenied"):
        writer.put_object_tagging(Key="key", Tagging=TAGS)


@pytest.mark.parametrize("source", ["/{}%2F%73ecret/key", "s3v:{}/secret/key"])
def test_a_copys_source_has_one_spelling_in_a_condition(bucket, guest, source):
    bucket.put("secret/key")
    condition = {"StringLike": {"s3:x-amz-copy-source": f"{bucket.name}/secret/*"}}
    writer = guest.allowed(bucket, "*", denied={"Condition": condition})
    spelling = {"x-amz-copy-source": source.format(bucket.name)}
    guest.s3.meta.events.register("before-call.s3.CopyObject", lambda params, **_: params["headers"].update(spelling))
    with fails(403, "AccessDenied"):
        writer.copy_object(Key="new", CopySource="to be/replaced")


def test_an_anonymous_reader_cannot_choose_the_content_type(server, bucket):
    bucket.put("key", b"<script></script>", ACL="public-read")
    url = server.endpoint.url + bucket.path("key")
    assert requests.get(url).status_code == 200
    assert requests.get(url, {"response-content-type": "text/html"}).status_code == 400


def test_a_write_once_policy_is_met_only_by_a_star(bucket, guest):
    writer = guest.allowed(
        bucket,
        "PutObject",
        "GetObject",
        denied={"Condition": {"Null": {"s3:if-none-match": "true"}}, "Action": "s3:PutObject"},
    )
    writer.put("key", b"first", IfNoneMatch="*")
    for options, status in [({}, 403), ({"IfNoneMatch": '"x"'}, 403), ({"IfNoneMatch": "*"}, 412)]:
        with fails(status):
            writer.put("key", b"second", **options)
    assert bucket.get("key") == b"first"


def test_only_its_guest_appends_to_a_guests_object(bucket, guest):
    writer = guest.allowed(bucket, "PutObject")
    writer.put("key", b"a")
    with fails(403, "AccessDenied"):
        bucket.put("key", b"secret", WriteOffsetBytes=1)
    writer.put("key", b"b", WriteOffsetBytes=1)
    assert bucket.get("key") == b"ab"


def test_the_user_who_began_an_upload_may_abort_it(bucket, guest):
    theirs = guest.allowed(bucket, "PutObject")
    own, other = (side.create_multipart_upload(Key="key")["UploadId"] for side in (theirs, bucket))
    with fails(403):
        theirs.abort_multipart_upload(Key="key", UploadId=other)
    theirs.abort_multipart_upload(Key="key", UploadId=own)
    assert [upload["UploadId"] for upload in bucket.list_multipart_uploads()["Uploads"]] == [other]
