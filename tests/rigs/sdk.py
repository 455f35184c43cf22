"""boto3, with its retries off so that no failure is hidden."""

import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

import boto3
from botocore.config import Config
from botocore.exceptions import ClientError

from .endpoint import Endpoint

Reply = dict[str, Any]


def default_client(endpoint: Endpoint, config: Any = None) -> Any:
    return boto3.client(
        "s3",
        endpoint_url=endpoint.url,
        aws_access_key_id=endpoint.access_key,
        aws_secret_access_key=endpoint.secret_key,
        verify=endpoint.authority and str(endpoint.authority),
        config=config,
    )


def client(endpoint: Endpoint, **settings: Any) -> Any:
    return default_client(endpoint, Config(signature_version="s3v4", retries={"total_max_attempts": 1}, **settings))


def unique_name(prefix: str = "test") -> str:
    return f"{prefix}-{uuid.uuid4().hex[:12]}"


def status_of(reply: Reply) -> int:
    return int(reply["ResponseMetadata"]["HTTPStatusCode"])


@contextmanager
def fails(status: int, code: str | None = None) -> Iterator[None]:
    """The block's request must be refused so. A reply to HEAD has no code."""
    try:
        yield
    except ClientError as error:
        found = status_of(error.response), error.response["Error"]["Code"]
        assert found == (status, code or found[1]), f"wanted {status} {code}, got {found[0]}: {error}"
    else:
        raise AssertionError(f"wanted {status} {code}, but the request succeeded")


class Bucket:
    """Has each operation of the client, with `Bucket=` filled in, and short forms of the common ones."""

    def __init__(self, s3: Any, name: str) -> None:
        self.s3 = s3
        self.name = name

    @classmethod
    def create(cls, s3: Any, name: str | None = None) -> "Bucket":
        bucket = cls(s3, name or unique_name())
        bucket.create_bucket()
        return bucket

    def __getattr__(self, operation: str) -> Any:
        return partial(getattr(self.s3, operation), Bucket=self.name)

    def path(self, key: str = "") -> str:
        return f"/{self.name}/{key}" if key else f"/{self.name}"

    def source(self, key: str) -> dict[str, str]:
        return {"Bucket": self.name, "Key": key}

    def put(self, key: str, body: bytes = b"", **options: Any) -> Any:
        return self.put_object(Key=key, Body=body, **options)

    def get(self, key: str, **options: Any) -> bytes:
        return bytes(self.get_object(Key=key, **options)["Body"].read())

    def head(self, key: str, **options: Any) -> Any:
        return self.head_object(Key=key, **options)

    def pages(self, operation: str, **options: Any) -> list[Reply]:
        return list(self.s3.get_paginator(operation).paginate(Bucket=self.name, **options))

    def keys(self, **options: Any) -> list[str]:
        return [entry["Key"] for page in self.pages("list_objects_v2", **options) for entry in page.get("Contents", [])]

    def upload(self, key: str, parts: Sequence[bytes] = (), **options: Any) -> "Upload":
        """Starts a multipart upload, and sends these parts."""
        upload = Upload(self, key, options)
        for number, body in enumerate(parts, 1):
            upload.send(number, body)
        return upload


class Upload:
    """Has each operation of the client, with the bucket, key and upload id filled in."""

    def __init__(self, bucket: Bucket, key: str, options: Reply) -> None:
        self.bucket = bucket
        self.key = key
        self.created = bucket.create_multipart_upload(Key=key, **options)
        self.id = self.created["UploadId"]
        self.parts: dict[int, Reply] = {}

    def __getattr__(self, operation: str) -> Any:
        return partial(getattr(self.bucket, operation), Key=self.key, UploadId=self.id)

    def send(self, number: int, body: bytes, **options: Any) -> None:
        self._note(number, self.upload_part(PartNumber=number, Body=body, **options))

    def copy(self, number: int, source: dict[str, str], **options: Any) -> None:
        self._note(number, self.upload_part_copy(PartNumber=number, CopySource=source, **options)["CopyPartResult"])

    def complete(self, parts: Sequence[Reply] | None = None, **options: Any) -> Any:
        chosen = [part for _, part in sorted(self.parts.items())] if parts is None else parts
        return self.complete_multipart_upload(MultipartUpload={"Parts": chosen}, **options)

    def _note(self, number: int, reply: Reply) -> None:
        wanted = ["ETag", f"Checksum{self.created.get('ChecksumAlgorithm')}"]
        self.parts[number] = {"PartNumber": number} | {name: reply[name] for name in wanted if name in reply}
