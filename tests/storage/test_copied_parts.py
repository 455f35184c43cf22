"""An upload that nothing encrypts takes the encryption of the object that its first part is copied from."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from rigs.content import MIB, MIN_PART, multipart_etag, noise
from rigs.programs import aws
from rigs.raw import RawClient

NAMED = {"ServerSideEncryption": "aws:kms"}


def test_a_large_copy_by_the_aws_cli_stays_encrypted(server, bucket):
    body = noise(17 * MIB)
    bucket.put("source", body, **NAMED)
    aws(server.endpoint, "s3", "cp", f"s3://{bucket.name}/source", f"s3://{bucket.name}/copy")
    got = bucket.get_object(Key="copy")
    assert (got.get("ServerSideEncryption"), got["ETag"][-3:]) == ("aws:kms", '-3"')
    assert got["Body"].read() == body


@pytest.mark.parametrize("first", ["copied", "sent"])
def test_the_first_part_to_arrive_decides(bucket, first):
    parts = [noise(MIN_PART), noise(100)]
    bucket.put("source", parts[0], **NAMED)
    upload = bucket.upload("copy")
    steps = [lambda: upload.copy(1, bucket.source("source")), lambda: upload.send(2, parts[1])]
    for step in steps if first == "copied" else reversed(steps):
        step()
    assert upload.complete()["ETag"] == multipart_etag(parts)
    got = bucket.get_object(Key="copy")
    assert got.get("ServerSideEncryption") == ("aws:kms" if first == "copied" else None)
    assert got["Body"].read() == b"".join(parts)


def test_parts_that_race_to_be_first_make_a_readable_object(server, bucket):
    parts = [noise(MIN_PART, 1), noise(MIN_PART, 2)]
    bucket.put("source", parts[0], **NAMED)

    def until_taken(upload, number, body, headers):
        request = ("PUT", bucket.path("copy"), {"uploadId": upload.id, "partNumber": number}, headers, body)
        with closing(RawClient(server.endpoint)) as raw:
            status = raw.request(*request).status
            assert (raw.request(*request).status if status == 503 else status) == 200

    with ThreadPoolExecutor(2) as pool:
        for _ in range(3):
            upload = bucket.upload("copy")
            copied = pool.submit(until_taken, upload, 1, b"", {"x-amz-copy-source": f"{bucket.name}/source"})
            pool.submit(until_taken, upload, 2, parts[1], {}).result()
            copied.result()
            upload.complete(
                [{name: it[name] for name in ("PartNumber", "ETag")} for it in upload.list_parts()["Parts"]]
            )
            assert bucket.get("copy") == b"".join(parts)
