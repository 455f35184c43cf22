import pytest

from rigs.content import AWKWARD_KEYS, checksum, etag
from rigs.sdk import fails

PLAIN = "<Delete><Object><Key>key</Key></Object></Delete>"


def post(raw, bucket, document, algorithm="MD5"):
    body = document.encode()
    header = "content-md5" if algorithm == "MD5" else f"x-amz-checksum-{algorithm.lower()}"
    return raw.request("POST", bucket.path(), {"delete": ""}, {header: checksum(algorithm, body)}, body)


def objects(keys):
    return [{"Key": key} for key in keys]


def test_deletes_the_named_keys_and_reports_missing_ones_as_deleted(bucket):
    for key in [*AWKWARD_KEYS, "padded"]:
        bucket.put(key)
    reply = bucket.delete_objects(Delete={"Objects": objects([*AWKWARD_KEYS, "missing"])})
    assert sorted(entry["Key"] for entry in reply["Deleted"]) == sorted([*AWKWARD_KEYS, "missing"])
    assert bucket.keys() == ["padded"]


def test_quiet_mode_reports_only_failures(bucket):
    for key in "abc":
        bucket.put(key, b"body")
    wanted = [{"Key": "a"}, {"Key": "b", "ETag": etag(b"other")}, {"Key": "c", "ETag": etag(b"body")}]
    reply = bucket.delete_objects(Delete={"Objects": wanted, "Quiet": True})
    assert "Deleted" not in reply
    assert [(error["Key"], error["Code"]) for error in reply["Errors"]] == [("b", "PreconditionFailed")]
    assert bucket.keys() == ["b"]


def test_takes_at_most_1000_keys(bucket):
    keys = [f"{n:04}".ljust(1024, "k") for n in range(1001)]
    bucket.put(keys[0])
    with fails(400, "MalformedXML"):
        bucket.delete_objects(Delete={"Objects": objects(keys)})
    assert bucket.keys() == keys[:1]
    assert len(bucket.delete_objects(Delete={"Objects": objects(keys[:1000])})["Deleted"]) == 1000
    assert bucket.keys() == []


@pytest.mark.parametrize("algorithm", ["MD5", "CRC32", "CRC64NVME", "SHA256"])
def test_any_checksum_will_do(bucket, raw, algorithm):
    bucket.put("key")
    assert post(raw, bucket, PLAIN, algorithm).ok().texts("Deleted/Key") == ["key"]
    assert bucket.keys() == []


@pytest.mark.parametrize(("header", "algorithm"), [("content-md5", "MD5"), ("x-amz-checksum-crc32", "CRC32")])
def test_a_wrong_checksum_deletes_nothing(bucket, raw, header, algorithm):
    bucket.put("key")
    reply = raw.request("POST", bucket.path(), {"delete": ""}, {header: checksum(algorithm, b"other")}, PLAIN.encode())
    assert reply.error == (400, "BadDigest")
    assert bucket.keys() == ["key"]


@pytest.mark.parametrize(
    "document",
    [
        PLAIN.replace("<Delete>", '<Delete xmlns="http://s3.amazonaws.com/doc/2006-03-01/">'),
        f'\ufeff<?xml version="1.0" encoding="UTF-8"?>{PLAIN}',
        f"\ufeff{PLAIN}",
        PLAIN.replace("><", ">\r\n<") + "\r\n",
        PLAIN.replace("><", ">\n\t  <"),
        PLAIN.replace("key", "<![CDATA[ke]]>&#121;").replace("<Object>", "<!-- note --><Object>"),
    ],
    ids=["namespace", "bom-and-declaration", "bom", "crlf", "indented", "cdata-and-comment"],
)
def test_xml_as_people_write_it(bucket, raw, document):
    bucket.put("key")
    assert post(raw, bucket, document).ok().texts("Deleted/Key") == ["key"]
    assert bucket.keys() == []


@pytest.mark.parametrize(
    "document",
    [
        "not xml",
        "<Delete></Delete>",
        PLAIN.removesuffix("</Delete>"),
        f'<!DOCTYPE Delete [<!ENTITY name "key">]>{PLAIN.replace("key", "&name;")}',
        "<Delete>" + "<a>" * 50_000,
    ],
    ids=["text", "empty", "unclosed", "entity", "deep"],
)
def test_malformed_xml_deletes_nothing(bucket, raw, document):
    bucket.put("key")
    assert post(raw, bucket, document).error == (400, "MalformedXML")
    assert bucket.keys() == ["key"]
