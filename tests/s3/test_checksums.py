import pytest

from rigs.content import ALGORITHMS, KIB, MIN_PART, checksum, composite_checksum, multipart_etag, noise
from rigs.sdk import fails
from rigs.signing import sha256

BODY = noise(200 * KIB)
PARTS = [noise(MIN_PART + 3), noise(70 * KIB)]


def upload_with(bucket, algorithm, parts, **options):
    upload = bucket.upload("key", ChecksumAlgorithm=algorithm, **options)
    for number, part in enumerate(parts, 1):
        upload.send(number, part, **{f"Checksum{algorithm}": checksum(algorithm, part)})
    return upload


def test_these_tests_know_every_algorithm_of_the_sdk(s3):
    assert sorted(s3.meta.service_model.shape_for("ChecksumAlgorithm").enum) == sorted(ALGORITHMS)


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_a_checksum_header_is_verified_and_kept(bucket, algorithm):
    field = f"Checksum{algorithm}"
    for body in (b"", b"small", BODY):
        value = checksum(algorithm, body)
        assert bucket.put("key", body, **{field: value})[field] == value
        with fails(400, "BadDigest"):
            bucket.put("key", body + b"!", **{field: value})
        got = bucket.get_object(Key="key", ChecksumMode="ENABLED")
        assert (got["Body"].read(), got[field], got["ChecksumType"]) == (body, value, "FULL_OBJECT")
    assert field not in bucket.head("key")
    assert bucket.list_objects_v2()["Contents"][0]["ChecksumAlgorithm"] == [algorithm]


@pytest.mark.parametrize(
    ("headers", "code"),
    [
        ({"content-md5": checksum("MD5", b"other")}, "BadDigest"),
        ({"content-md5": "not base64"}, "InvalidDigest"),
        ({"content-md5": checksum("CRC32", BODY)}, "InvalidDigest"),
        ({"x-amz-checksum-crc32": "not base64"}, "BadDigest"),
        ({"x-amz-checksum-crc32": checksum("SHA1", BODY)}, "BadDigest"),
        ({f"x-amz-checksum-{name.lower()}": checksum(name, BODY) for name in ("CRC32", "SHA1")}, "InvalidRequest"),
    ],
)
def test_a_bad_digest_keeps_the_old_object(bucket, raw, headers, code):
    raw.put(bucket.path("key"), b"old", {"content-md5": checksum("MD5", b"old")}).ok()
    assert raw.put(bucket.path("key"), BODY, headers).error == (400, code)
    assert bucket.get("key") == b"old"


@pytest.mark.parametrize("body", [b"", b"small", BODY], ids=len)
def test_a_signed_payload_hash_is_verified(bucket, raw, body):
    reply = raw.request("PUT", bucket.path("key"), body=body, payload=sha256(b"other"))
    assert reply.error == (400, "XAmzContentSHA256Mismatch")
    assert bucket.keys() == []
    raw.request("PUT", bucket.path("key"), body=body, payload=sha256(body)).ok()
    assert bucket.get("key") == body


def test_a_range_has_no_checksum_of_the_whole(bucket, raw):
    bucket.put("key", BODY, ChecksumAlgorithm="CRC32")
    reply = raw.get(bucket.path("key"), headers={"x-amz-checksum-mode": "ENABLED", "range": "bytes=0-9"})
    assert reply.body == BODY[:10]
    assert "x-amz-checksum-crc32" not in reply.headers


@pytest.mark.parametrize("algorithm", [name for name in ALGORITHMS if name != "CRC64NVME"])
def test_composite(bucket, algorithm):
    field, whole = f"Checksum{algorithm}", composite_checksum(algorithm, PARTS)
    each = [checksum(algorithm, part) for part in PARTS]
    upload = upload_with(bucket, algorithm, PARTS)
    assert [part[field] for part in upload.list_parts()["Parts"]] == each
    for reply in (upload.complete(), bucket.head("key", ChecksumMode="ENABLED")):
        assert (reply[field], reply["ChecksumType"]) == (whole, "COMPOSITE")
    assert bucket.head("key", PartNumber=2, ChecksumMode="ENABLED")[field] == each[1]


@pytest.mark.parametrize("algorithm", ["CRC32", "CRC32C", "CRC64NVME"])
def test_full_object(bucket, algorithm):
    field, whole = f"Checksum{algorithm}", checksum(algorithm, b"".join(PARTS))
    upload = upload_with(bucket, algorithm, PARTS, ChecksumType="FULL_OBJECT")
    with fails(400, "BadDigest"):
        upload.complete(ChecksumType="FULL_OBJECT", **{field: checksum(algorithm, b"other")})
    done = upload.complete(ChecksumType="FULL_OBJECT", **{field: whole})
    for reply in (done, bucket.head("key", ChecksumMode="ENABLED")):
        assert (reply[field], reply["ChecksumType"]) == (whole, "FULL_OBJECT")


def test_crc64nvme_completed_with_etags_only(bucket, raw):
    parts = [noise(MIN_PART + 7), *PARTS]
    upload = bucket.upload("key", ChecksumAlgorithm="CRC64NVME")
    sent = [raw.upload_part(bucket.path("key"), upload.id, n, part).ok() for n, part in enumerate(parts, 1)]
    done = raw.complete_upload(bucket.path("key"), upload.id, [reply.headers["etag"] for reply in sent]).ok()
    head, listed = bucket.head("key", ChecksumMode="ENABLED"), bucket.list_objects_v2()["Contents"][0]
    assert done.texts("ETag")[0] == head["ETag"] == listed["ETag"] == multipart_etag(parts)
    assert head["ChecksumCRC64NVME"] == checksum("CRC64NVME", b"".join(parts))


@pytest.mark.parametrize(("algorithm", "kind"), [("SHA256", "FULL_OBJECT"), ("CRC64NVME", "COMPOSITE")])
def test_kinds_that_an_algorithm_cannot_have(bucket, algorithm, kind):
    with fails(400, "InvalidRequest"):
        bucket.upload("key", ChecksumAlgorithm=algorithm, ChecksumType=kind)


def test_the_checksums_of_parts_are_verified(bucket):
    upload = upload_with(bucket, "SHA256", [b"part"])
    wrong = {"ChecksumSHA256": checksum("SHA256", b"other")}
    with fails(400, "BadDigest"):
        upload.send(1, b"part!", **wrong)
    with fails(400, "InvalidRequest"):
        upload.send(1, b"part!", ChecksumAlgorithm="SHA1")
    with fails(400, "InvalidPart"):
        upload.complete([upload.parts[1] | wrong])
    upload.complete()
    assert bucket.get("key") == b"part"


def test_attributes_page_through_the_parts(bucket):
    upload_with(bucket, "SHA256", PARTS).complete()
    for marker, part in enumerate(PARTS):
        reply = bucket.get_object_attributes(
            Key="key", ObjectAttributes=["ObjectParts"], MaxParts=1, PartNumberMarker=marker
        )["ObjectParts"]
        assert (reply["TotalPartsCount"], reply["IsTruncated"]) == (2, marker == 0)
        assert reply["Parts"] == [
            {"PartNumber": marker + 1, "Size": len(part), "ChecksumSHA256": checksum("SHA256", part)}
        ]
