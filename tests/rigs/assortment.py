"""A bucket of files and one of versions, which between them hold content of every kind."""

from collections.abc import Callable
from contextlib import closing

from . import sdk
from .content import KIB, MIB, MIN_PART, etag
from .endpoint import Endpoint
from .webhdfs import Files

FILES, VERSIONS = "files", "versions"
MANAGED = {"ServerSideEncryption": "AES256"}
CUSTOMER = {"SSECustomerAlgorithm": "AES256", "SSECustomerKey": bytes(range(32))}
UNCHANGED = {"empty": 0, "dir/inline": 3 * KIB, "dir/small": 9 * KIB, "dir/deep/large": 2 * MIB + 1}


def _buckets(endpoint: Endpoint) -> list[sdk.Bucket]:
    s3 = sdk.client(endpoint)
    return [sdk.Bucket(s3, name) for name in (FILES, VERSIONS)]


class Assortment:
    """`body` gives the bytes for a size, and no size is used twice."""

    def __init__(self, body: Callable[[int], bytes]) -> None:
        self._body = body
        self._parts = [body(MIN_PART), body(70 * KIB)]
        self._appends = [body(size) for size in (100, 80 * KIB, 5 * KIB, 130 * KIB)]
        self._versions = [body(size) for size in (2 * KIB, 90 * KIB, 210 * KIB)]

    def store(self, endpoint: Endpoint) -> None:
        """Both buckets must exist."""
        (bucket, versioned), body = _buckets(endpoint), self._body
        for key, size in UNCHANGED.items():
            bucket.put(key, body(size))
        bucket.copy_object(Key="copy", CopySource=bucket.source("dir/deep/large"))
        bucket.upload("multipart", self._parts).complete()
        bucket.upload("unfinished", [body(150 * KIB)])
        bucket.put("managed-key", body(100 * KIB), **MANAGED)
        bucket.put("managed-key-inline", body(200), **MANAGED)
        bucket.put("customer-key", body(110 * KIB), **CUSTOMER)
        with closing(Files(endpoint, f"/s3v/{FILES}")) as files:
            files.create("appended")
            for piece in self._appends:
                files("APPEND", "appended", piece)
            files.create("truncated", body(300 * KIB))
            files("TRUNCATE", "truncated", newlength=123_456)
            files.create("overwritten", body(160 * KIB))
            files.create("deleted", body(170 * KIB))
            files("CREATESNAPSHOT", snapshotname="earlier")
        bucket.put("overwritten", body(180 * KIB))
        bucket.delete_object(Key="deleted")

        versioned.put_bucket_versioning(VersioningConfiguration={"Status": "Enabled"})
        for version in self._versions:
            versioned.put("key", version)
        versioned.delete_object(Key="key")

    def verify(self, endpoint: Endpoint) -> None:
        (bucket, versioned), body = _buckets(endpoint), self._body
        both = {key: body(size) for key, size in UNCHANGED.items()} | {
            "copy": body(UNCHANGED["dir/deep/large"]),
            "multipart": b"".join(self._parts),
            "managed-key": body(100 * KIB),
            "managed-key-inline": body(200),
            "customer-key": body(110 * KIB),
            "appended": b"".join(self._appends),
            "truncated": body(300 * KIB)[:123_456],
        }
        earlier = both | {"overwritten": body(160 * KIB), "deleted": body(170 * KIB)}
        for prefix, objects in {"": both | {"overwritten": body(180 * KIB)}, ".snapshot/earlier/": earlier}.items():
            assert bucket.keys(Prefix=prefix) == sorted(prefix + key for key in objects)
            for key, wanted in objects.items():
                found = bucket.get(prefix + key, **(CUSTOMER if key == "customer-key" else {}))
                assert etag(found) == etag(wanted), prefix + key
        assert bucket.get("multipart", PartNumber=2) == self._parts[1]
        assert bucket.head("dir/deep/large")["ETag"] == etag(both["dir/deep/large"])

        listed = versioned.list_object_versions()
        assert [marker["IsLatest"] for marker in listed["DeleteMarkers"]] == [True]
        oldest_first = [entry["VersionId"] for entry in reversed(listed["Versions"])]
        assert [versioned.get("key", VersionId=version) for version in oldest_first] == self._versions

    def finish_the_upload(self, endpoint: Endpoint) -> None:
        """The only way to read its part. `verify` does not hold after it."""
        bucket, part = _buckets(endpoint)[0], self._body(150 * KIB)
        (upload,) = bucket.list_multipart_uploads()["Uploads"]
        parts = {"Parts": [{"PartNumber": 1, "ETag": etag(part)}]}
        bucket.complete_multipart_upload(Key="unfinished", UploadId=upload["UploadId"], MultipartUpload=parts)
        assert bucket.get("unfinished") == part
