"""How each operation asks for encryption and reports it."""

import base64
import hashlib
import itertools

import pytest

from rigs.content import KIB, MIN_PART, checksum, noise
from rigs.programs import Cli
from rigs.sdk import fails

KEY = "headers-test"
MODES = {
    "none": {},
    "s3": {"ServerSideEncryption": "AES256"},
    "kms": {"ServerSideEncryption": "aws:kms", "SSEKMSKeyId": KEY},
    "customer": {"SSECustomerAlgorithm": "AES256", "SSECustomerKey": "c" * 32},
    "other customer": {"SSECustomerAlgorithm": "AES256", "SSECustomerKey": "d" * 32},
}


@pytest.fixture(scope="module", autouse=True)
def _named_key(server):
    Cli(server.endpoint)("admin", "key", "create", KEY)


def customer_key(mode, prefix=""):
    return {prefix + name: value for name, value in MODES[mode].items() if name.startswith("SSECustomer")}


def assert_reports(reply, mode):
    expected = dict(MODES[mode])
    if key := expected.pop("SSECustomerKey", None):
        expected["SSECustomerKeyMD5"] = base64.b64encode(hashlib.md5(key.encode()).digest()).decode()
    assert {name: value for name, value in reply.items() if name.startswith(("SSE", "ServerSide"))} == expected


@pytest.mark.parametrize("mode", MODES)
def test_each_reply_reports_the_encryption(bucket, mode):
    key, parts = customer_key(mode), [noise(MIN_PART), b"end"]
    upload = bucket.upload("parts", **MODES[mode])
    for number, part in enumerate(parts, 1):
        upload.send(number, part, **key)
    completed = upload.complete()
    assert completed.get("ServerSideEncryption") == MODES[mode].get("ServerSideEncryption")
    for reply in (upload.created, bucket.put("put", b"bytes", **MODES[mode]), bucket.head("parts", **key)):
        assert_reports(reply, mode)
    assert bucket.get("put", **key) == b"bytes"
    assert bucket.get("parts", Range="bytes=-5", **key) == b"".join(parts)[-5:]
    assert bucket.get("parts", PartNumber=2, **key) == b"end"


def test_a_copy_goes_from_any_encryption_to_any_other(bucket):
    body = noise(70 * KIB)
    for mode, options in MODES.items():
        bucket.put(mode, body, Metadata={"m": "1"}, ChecksumAlgorithm="SHA1", **options)
    for source, target in itertools.product(MODES, MODES):
        opened, key = customer_key(source, "CopySource"), customer_key(target)
        expected = target if target != "none" else "s3" if opened else source
        copied = bucket.copy_object(Key="c", CopySource=bucket.source(source), **opened, **MODES[target])
        assert_reports(copied, expected)
        found = bucket.get_object(Key="c", ChecksumMode="ENABLED", **key)
        assert_reports(found, expected)
        assert (found["Body"].read(), found["Metadata"]) == (body, {"m": "1"})
        assert found["ChecksumSHA1"] == checksum("SHA1", body)
        upload = bucket.upload("p", **MODES[target])
        upload.copy(1, bucket.source(source), CopySourceRange="bytes=1-66000", **opened, **key)
        upload.complete()
        assert_reports(bucket.head("p", **key), expected)
        assert bucket.get("p", **key) == body[1:66001]


def test_a_copy_onto_itself_changes_the_key(bucket):
    bucket.put("key", b"bytes", **MODES["customer"])
    opened = customer_key("customer", "CopySource")
    bucket.copy_object(Key="key", CopySource=bucket.source("key"), **opened, **MODES["other customer"])
    assert bucket.get("key", **MODES["other customer"]) == b"bytes"


@pytest.mark.parametrize("given", ["none", "other customer"])
def test_nothing_is_read_or_added_without_the_customers_key(bucket, given):
    bucket.put("key", b"bytes", **MODES["customer"])
    upload, key = bucket.upload("parts", **MODES["customer"]), customer_key(given)
    for request in (
        lambda: bucket.get("key", **key),
        lambda: bucket.head("key", **key),
        lambda: bucket.get_object_attributes(Key="key", ObjectAttributes=["ETag"], **key),
        lambda: bucket.copy_object(Key="copy", CopySource=bucket.source("key"), **customer_key(given, "CopySource")),
        lambda: bucket.put("key", b"more", WriteOffsetBytes=5, **key),
        lambda: upload.send(1, b"part", **key),
    ):
        with fails(400):
            request()
    assert (bucket.keys(), bucket.get("key", **MODES["customer"])) == (["key"], b"bytes")


@pytest.mark.parametrize("mode", ["s3", "kms", "customer"])
def test_a_part_cannot_ask_for_encryption_that_its_upload_lacks(bucket, raw, mode):
    upload = bucket.upload("key")
    if mode == "customer":
        with fails(400, "InvalidRequest"):
            upload.send(1, b"part", **MODES[mode])
    else:
        headers = {"x-amz-server-side-encryption": MODES[mode]["ServerSideEncryption"]}
        reply = raw.request("PUT", bucket.path("key"), {"uploadId": upload.id, "partNumber": 1}, headers, b"part")
        assert reply.error == (400, "InvalidRequest")


@pytest.mark.parametrize(
    "options",
    [
        {"ServerSideEncryption": "rot13"},
        {"SSEKMSKeyId": KEY},
        MODES["kms"] | {"SSEKMSKeyId": "no-such-key"},
        MODES["kms"] | MODES["s3"],
        MODES["s3"] | MODES["customer"],
        MODES["customer"] | {"SSECustomerKey": "short"},
        MODES["customer"] | {"SSECustomerKey": checksum("SHA256", b""), "SSECustomerKeyMD5": checksum("MD5", b"")},
        {"SSECustomerAlgorithm": "AES256"},
    ],
)
def test_unclear_encryption_is_refused(bucket, options):
    with fails(400, "InvalidArgument"):
        bucket.put("key", b"bytes", **options)
    assert bucket.keys() == []


@pytest.mark.parametrize(
    ("mode", "default"),
    [("s3", {"SSEAlgorithm": "AES256"}), ("kms", {"SSEAlgorithm": "aws:kms", "KMSMasterKeyID": KEY})],
)
def test_a_buckets_default_goes_to_objects_that_ask_for_nothing(bucket, mode, default):
    bucket.put("before", b"bytes")
    configuration = {"Rules": [{"ApplyServerSideEncryptionByDefault": default, "BucketKeyEnabled": True}]}
    bucket.put_bucket_encryption(ServerSideEncryptionConfiguration=configuration)
    assert bucket.get_bucket_encryption()["ServerSideEncryptionConfiguration"] == configuration
    bucket.put("put", b"bytes")
    bucket.upload("parts", [b"bytes"]).complete()
    bucket.copy_object(Key="copy", CopySource=bucket.source("before"))
    assert_reports(bucket.put("own", **MODES["customer"]), "customer")
    bucket.delete_bucket_encryption()
    bucket.put("after", b"bytes")
    for key, expected in {"before": "none", "put": mode, "parts": mode, "copy": mode, "after": "none"}.items():
        assert_reports(bucket.head(key), expected)
        assert bucket.get(key) == b"bytes"


def test_a_bucket_can_block_customers_keys(bucket):
    configuration = {"Rules": [{"BlockedEncryptionTypes": {"EncryptionType": ["SSE-C"]}}]}
    bucket.put_bucket_encryption(ServerSideEncryptionConfiguration=configuration)
    assert bucket.get_bucket_encryption()["ServerSideEncryptionConfiguration"] == configuration
    with fails(403, "AccessDenied"):
        bucket.put("key", **MODES["customer"])


def test_a_customers_key_is_refused_from_afar_without_tls(new_server):
    server = new_server("--bucket", "far", "--trusted-proxy", "127.0.0.1").start()

    def put(protocol):
        bucket, headers = server.bucket("far"), {"X-Forwarded-For": "203.0.113.9", "X-Forwarded-Proto": protocol}
        bucket.s3.meta.events.register("before-send", lambda request, **_: request.headers.update(headers))
        return bucket.put("key", **MODES["customer"])

    with fails(400, "InvalidArgument"):
        put("http")
    assert_reports(put("https"), "customer")
