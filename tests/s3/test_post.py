"""Uploads from a browser's form."""

import base64
from urllib.parse import parse_qs, urlsplit

import pytest
import requests
from botocore.config import Config

from rigs import sdk
from rigs.content import MIB, checksum, etag, noise


def form(bucket, key="key", fields=None, conditions=(), **options):
    """Its policy has a condition for each of the fields."""
    fields = fields or {}
    conditions = [*conditions, *({name: value} for name, value in fields.items())]
    return bucket.generate_presigned_post(Key=key, Fields=fields, Conditions=conditions, **options)


def send(form, body=b"bytes", changes=None, **options):
    fields = {name: value for name, value in (form["fields"] | (changes or {})).items() if value is not None}
    return requests.post(form["url"], fields, files={"file": ("my file.txt", body)}, allow_redirects=False, **options)


def error_of(reply):
    return reply.status_code, reply.text.partition("<Code>")[2].partition("<")[0]


@pytest.mark.parametrize("signature", ["s3v4", "s3"])
@pytest.mark.parametrize("size", [0, 100, 5 * MIB + 1])
def test_a_form_stores_its_file(server, bucket, signature, size):
    signer = sdk.Bucket(sdk.default_client(server.endpoint, Config(signature_version=signature)), bucket.name)
    reply = send(form(signer, "in/${filename}"), noise(size), {"x-ignore-this": "field"})
    assert (reply.status_code, reply.headers["etag"]) == (204, etag(noise(size)))
    assert reply.headers["location"] == f"{server.endpoint.url}/{bucket.name}/in/my%20file.txt"
    assert bucket.get("in/my file.txt") == noise(size)


def test_fields_stand_for_the_headers_of_a_put(server, versioned):
    fields = {
        "acl": "public-read",
        "Content-Type": "text/x-test",
        "x-amz-meta-Name": "${filename}",
        "tagging": "<Tagging><TagSet><Tag><Key>a&amp;b</Key><Value>c d</Value></Tag></TagSet></Tagging>",
        "x-amz-server-side-encryption": "AES256",
        "x-amz-checksum-sha256": checksum("SHA256", b"bytes"),
    }
    signed = form(versioned, conditions=[["starts-with", f"${name}", ""] for name in fields])
    reply = send(signed, changes=fields)
    found = versioned.head("key", ChecksumMode="ENABLED")
    assert (found["ContentType"], found["Metadata"]) == ("text/x-test", {"name": "my file.txt"})
    assert (found["ServerSideEncryption"], found["VersionId"]) == ("AES256", reply.headers["x-amz-version-id"])
    assert found["ChecksumSHA256"] == fields["x-amz-checksum-sha256"]
    assert versioned.get_object_tagging(Key="key")["TagSet"] == [{"Key": "a&b", "Value": "c d"}]
    assert error_of(send(signed, b"other", fields)) == (400, "BadDigest")
    assert requests.get(server.endpoint.url + versioned.path("key")).content == b"bytes"


def test_only_the_file_is_measured_and_a_page_can_read_each_outcome(bucket):
    bucket.put_bucket_cors(CORSConfiguration={"CORSRules": [{"AllowedOrigins": ["*"], "AllowedMethods": ["POST"]}]})
    signed = form(bucket, conditions=[["content-length-range", 2, 3]])
    outcomes = {2: (204, ""), 3: (204, ""), 1: (400, "EntityTooSmall"), 4: (400, "EntityTooLarge")}
    for size, outcome in outcomes.items():
        reply = send(signed, b"x" * size, headers={"Origin": "https://site.test"})
        assert (error_of(reply), reply.headers["access-control-allow-origin"]) == (outcome, "*")
    assert bucket.get("key") == b"xxx"


@pytest.mark.parametrize(
    ("changes", "error"),
    [
        ({"key": "elsewhere/a"}, (403, "AccessDenied")),
        ({"key": None}, (400, "UserKeyMustBeSpecified")),
        ({"acl": "public-read"}, (403, "AccessDenied")),
        ({"Content-Type": None}, (403, "AccessDenied")),
        ({"Content-Type": "image/png,text/html"}, (403, "AccessDenied")),
        ({"Content-Type": "image/png\r\nx: y"}, (400, "InvalidArgument")),
        ({"KEY": "in/twice"}, (400, "InvalidArgument")),
        ({"policy": base64.b64encode(b"{}").decode()}, (403, "SignatureDoesNotMatch")),
        ({"x-ignore-big": "x" * 40_000}, (400, "MaxPostPreDataLengthExceededError")),
    ],
    ids=lambda value: str(value)[:40],
)
def test_a_form_cannot_be_stretched_beyond_its_policy(bucket, changes, error):
    signed = form(bucket, "in/${filename}", conditions=[["starts-with", "$Content-Type", "image/"]])
    assert error_of(send(signed, changes={"Content-Type": "image/png"} | changes)) == error
    assert bucket.keys() == []


def test_a_form_is_for_one_bucket_until_it_expires_and_within_its_signers_rights(s3, bucket, guest):
    other = sdk.Bucket.create(s3)
    for refused in (form(bucket) | {"url": form(other)["url"]}, form(bucket, ExpiresIn=-1), form(guest.at(bucket))):
        assert error_of(send(refused)) == (403, "AccessDenied")
    assert bucket.keys() == other.keys() == []


def test_an_unsigned_form_needs_a_public_bucket(server, bucket):
    unsigned = {"url": server.endpoint.url + bucket.path(), "fields": {"key": "key"}}
    assert error_of(send(unsigned)) == (403, "AccessDenied")
    bucket.put_bucket_acl(ACL="public-read-write")
    assert error_of(send(unsigned, headers={"x-amz-server-side-encryption": "AES256"})) == (400, "InvalidArgument")
    assert error_of(send(unsigned, changes={"x-amz-write-offset-bytes": "0"})) == (501, "NotImplemented")
    assert (send(unsigned).status_code, bucket.get("key")) == (204, b"bytes")


def test_a_form_chooses_its_reply(bucket):
    created = send(form(bucket, "a&b", {"success_action_status": "201"}))
    assert (created.status_code, "<Key>a&amp;b</Key>" in created.text) == (201, True)
    moved = send(form(bucket, "a&b", {"success_action_redirect": "https://site.test/done?from=form#top"}))
    target = urlsplit(moved.headers["location"])
    assert (moved.status_code, target.netloc, target.fragment) == (303, "site.test", "top")
    query = {"from": ["form"], "bucket": [bucket.name], "key": ["a&b"], "etag": [etag(b"bytes")]}
    assert parse_qs(target.query) == query
    assert send(form(bucket, fields={"success_action_redirect": "javascript:alert(1)"})).status_code == 204


def test_a_form_that_ends_within_its_file_stores_nothing(bucket):
    signed = form(bucket)
    whole = requests.Request("POST", signed["url"], data=signed["fields"], files={"file": noise(9000)}).prepare()
    reply = requests.post(signed["url"], whole.body[:-100], headers={"Content-Type": whole.headers["Content-Type"]})
    assert (error_of(reply), bucket.keys()) == ((400, "MalformedPOSTRequest"), [])
