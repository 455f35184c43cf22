import pytest

from rigs.content import GIB, MIB, MIN_PART, etag, multipart_etag, noise
from rigs.sdk import fails, status_of

UNEVEN = [noise(MIN_PART + 1), noise(MIN_PART), b"tail"]


def test_an_object_appears_only_when_completed(bucket):
    upload = bucket.upload("dir/key", Metadata={"a": "1"}, ContentType="a/b")
    for number in (3, 1, 2):
        upload.send(number, UNEVEN[number - 1])
    assert bucket.list_objects_v2(Delimiter="/")["KeyCount"] == 0
    done = upload.complete()
    assert (done["Bucket"], done["Key"], done["ETag"]) == (bucket.name, "dir/key", multipart_etag(UNEVEN))
    got = bucket.get_object(Key="dir/key")
    assert got["Body"].read() == b"".join(UNEVEN)
    assert (got["ETag"], got["Metadata"], got["ContentType"]) == (done["ETag"], {"a": "1"}, "a/b")
    assert "Uploads" not in bucket.list_multipart_uploads()


def test_reading_by_part_and_across_parts(bucket):
    bucket.upload("key", UNEVEN).complete()
    whole, start = b"".join(UNEVEN), 0
    for number, part in enumerate(UNEVEN, 1):
        got = bucket.get_object(Key="key", PartNumber=number)
        assert (status_of(got), got["PartsCount"], got["Body"].read()) == (206, 3, part)
        assert got["ContentRange"] == f"bytes {start}-{start + len(part) - 1}/{len(whole)}"
        assert bucket.head("key", PartNumber=number)["ContentLength"] == len(part)
        start += len(part)
    with fails(400, "InvalidPart"):
        bucket.get("key", PartNumber=4)
    assert bucket.get("key", Range=f"bytes={MIN_PART - 3}-{len(whole) - 2}") == whole[MIN_PART - 3 : -1]


def test_parts_can_be_replaced_skipped_and_left_out(bucket):
    upload = bucket.upload("key")
    for number, body in [(7, b"replaced"), (7, UNEVEN[1]), (8, b"left out"), (10_000, b"last")]:
        upload.send(number, body)
    del upload.parts[8]
    assert upload.complete()["ETag"] == multipart_etag([UNEVEN[1], b"last"])
    assert bucket.get("key") == UNEVEN[1] + b"last"


@pytest.mark.parametrize("body", [b"", b"small", noise(MIB)], ids=len)
def test_a_sole_part_may_be_of_any_size(bucket, body):
    assert bucket.upload("key", [body]).complete()["ETag"] == multipart_etag([body])
    assert bucket.get("key") == body


def test_a_repeated_complete_succeeds(bucket):
    upload = bucket.upload("key", [b"part"])
    assert upload.complete()["ETag"] == upload.complete()["ETag"]
    with fails(404, "NoSuchUpload"):
        upload.send(2, b"late")
    assert bucket.get("key") == b"part"


def test_a_refused_complete_leaves_the_upload_open(bucket):
    upload = bucket.upload("key", [UNEVEN[1], noise(MIN_PART - 1), b"tail"])
    first, short, last = upload.parts.values()
    for parts, code in [
        ([], "MalformedXML"),
        ([last, first], "InvalidPartOrder"),
        ([first, first], "InvalidPartOrder"),
        ([first | {"ETag": etag(b"other")}], "InvalidPart"),
        ([first, last | {"PartNumber": 4}], "InvalidPart"),
        ([first, short, last], "EntityTooSmall"),
    ]:
        with fails(400, code):
            upload.complete(parts)
    with fails(400, "InvalidRequest"):
        upload.complete([first, last], MpuObjectSize=1)
    assert bucket.keys() == []
    upload.complete([first, last | {"ETag": last["ETag"].strip('"')}], MpuObjectSize=MIN_PART + 4)
    assert bucket.get("key") == UNEVEN[1] + b"tail"


@pytest.mark.parametrize("number", [0, -1, 10_001, "one"])
def test_part_numbers_run_from_1_to_10000(bucket, raw, number):
    reply = raw.upload_part(bucket.path("key"), bucket.upload("key").id, number, b"part")
    assert reply.error == (400, "InvalidArgument")


def test_a_part_over_5_gib_is_refused_before_its_body(bucket, raw):
    query = {"uploadId": bucket.upload("key").id, "partNumber": 1}
    with raw.begin(raw.sign("PUT", bucket.path("key"), query, {"content-length": 5 * GIB + 1})) as connection:
        assert connection.read_response().error == (400, "EntityTooLarge")


@pytest.mark.parametrize("how", ["aborted", "made up", "of another key"])
def test_an_upload_that_does_not_exist(bucket, how):
    bucket.put("key", b"kept")
    upload = bucket.upload("key", [b"part"])
    if how == "aborted":
        assert status_of(upload.abort_multipart_upload()) == 204
    else:
        upload.id = "made-up" if how == "made up" else bucket.upload("other", [b"part"]).id
    for call in (lambda: upload.send(2, b"part"), upload.list_parts, upload.complete, upload.abort_multipart_upload):
        with fails(404, "NoSuchUpload"):
            call()
    assert bucket.get("key") == b"kept"


def test_uploads_to_one_key_are_independent(bucket):
    first, second = bucket.upload("key", [b"first"]), bucket.upload("key", [b"second"])
    first.complete()
    assert bucket.get("key") == b"first"
    second.complete()
    assert bucket.get("key") == b"second"


def test_upload_part_copy(bucket):
    body = noise(MIN_PART + MIB)
    bucket.put("a+b c", body)
    source, upload = bucket.source("a+b c"), bucket.upload("key")
    upload.copy(1, source)
    upload.copy(2, source, CopySourceRange="bytes=10-19", CopySourceIfMatch=etag(body))
    with fails(412, "PreconditionFailed"):
        upload.copy(3, source, CopySourceIfNoneMatch=etag(body))
    for span in ("bytes=5-", "bytes=9-5", "0-5"):
        with fails(400, "InvalidArgument"):
            upload.copy(3, source, CopySourceRange=span)
    bucket.delete_object(Key="a+b c")
    assert upload.complete()["ETag"] == multipart_etag([body, body[10:20]])
    assert bucket.get("key") == body + body[10:20]


def test_a_copied_range_must_lie_within_the_source(bucket, raw):
    bucket.put("source", b"12345")
    query = {"uploadId": bucket.upload("key").id, "partNumber": 1}
    headers = {"x-amz-copy-source": bucket.path("source"), "x-amz-copy-source-range": "bytes=0-5"}
    assert raw.request("PUT", bucket.path("key"), query, headers).status in (400, 416)


def test_list_parts_pages_in_numeric_order(bucket):
    upload, numbers = bucket.upload("key"), [1, 2, 10, 256, 9999]
    for number in reversed(numbers):
        upload.send(number, noise(number))
    pages = bucket.pages("list_parts", Key="key", UploadId=upload.id, MaxParts=2)
    assert [len(page["Parts"]) for page in pages] == [2, 2, 1]
    listed = [(part["PartNumber"], part["Size"], part["ETag"]) for page in pages for part in page["Parts"]]
    assert listed == [(number, number, etag(noise(number))) for number in numbers]


def test_list_uploads(bucket):
    uploads = [(key, bucket.upload(key).id) for key in ["b", "a/x", "ab", "a/y", "ab", "ab", "a"]]
    uploads.sort(key=lambda upload: upload[0])

    def listed(**options):
        pages = bucket.pages("list_multipart_uploads", **options)
        found = [(entry["Key"], entry["UploadId"]) for page in pages for entry in page.get("Uploads", [])]
        return found, [entry["Prefix"] for page in pages for entry in page.get("CommonPrefixes", [])]

    for size in (1, 2, 1000):
        assert listed(MaxUploads=size) == (uploads, [])
        assert listed(MaxUploads=size, Prefix="a") == (uploads[:-1], [])
        assert listed(MaxUploads=size, Prefix="a/") == (uploads[1:3], [])
        assert listed(MaxUploads=size, Delimiter="/") == (uploads[:1] + uploads[3:], ["a/"])
    assert listed(KeyMarker="ab") == (uploads[-1:], [])
