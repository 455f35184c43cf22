"""Signature Version 4, written from AWS's specification so that a test can bend any part of it."""

import hashlib
import hmac
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from urllib.parse import quote

from .endpoint import Endpoint

UNSIGNED = "UNSIGNED-PAYLOAD"
SIGNED_CHUNKS = "STREAMING-AWS4-HMAC-SHA256-PAYLOAD"
SIGNED_CHUNKS_TRAILER = "STREAMING-AWS4-HMAC-SHA256-PAYLOAD-TRAILER"
UNSIGNED_CHUNKS_TRAILER = "STREAMING-UNSIGNED-PAYLOAD-TRAILER"

Fields = Mapping[str, str | int]


def sha256(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


class Signer:
    """Signs for one key, region and instant."""

    def __init__(self, endpoint: Endpoint, region: str, at: datetime | None) -> None:
        self.time = (at or datetime.now(UTC)).strftime("%Y%m%dT%H%M%SZ")
        self.scope = f"{self.time[:8]}/{region}/s3/aws4_request"
        self.key = f"AWS4{endpoint.secret_key}".encode()
        for step in self.scope.split("/"):
            self.key = hmac.digest(self.key, step.encode(), "sha256")

    def sign(self, suffix: str, *lines: str) -> str:
        text = "\n".join([f"AWS4-HMAC-SHA256{suffix}", self.time, self.scope, *lines])
        return hmac.digest(self.key, text.encode(), "sha256").hex()


@dataclass
class Head:
    """A signed request line and headers. Whatever is changed afterwards goes out unsigned."""

    method: str
    target: str
    headers: dict[str, str]
    canonical: str
    signature: str
    signer: Signer

    def __bytes__(self) -> bytes:
        lines = [f"{self.method} {self.target} HTTP/1.1", *(f"{name}: {text}" for name, text in self.headers.items())]
        return "\r\n".join([*lines, "", ""]).encode()

    def chunked(self, chunks: Iterable[bytes], trailer: str = "") -> Iterator[bytes]:
        """The aws-chunked body, in the mode that this head declares. `trailer` is `name:value`."""
        signed = self.headers["x-amz-content-sha256"] != UNSIGNED_CHUNKS_TRAILER
        previous = self.signature
        for chunk in [*chunks, b""]:
            previous = self.signer.sign("-PAYLOAD", previous, sha256(b""), sha256(chunk))
            extension = f";chunk-signature={previous}" if signed else ""
            yield f"{len(chunk):x}{extension}\r\n".encode() + (chunk + b"\r\n" if chunk else b"")
        if trailer:
            yield f"{trailer}\r\n".encode()
        if trailer and signed:
            signature = self.signer.sign("-TRAILER", previous, sha256(f"{trailer}\n".encode()))
            yield f"x-amz-trailer-signature:{signature}\r\n".encode()
        yield b"\r\n"


def sign(
    endpoint: Endpoint,
    method: str,
    path: str,
    query: Fields | None = None,
    headers: Fields | None = None,
    *,
    payload: str = UNSIGNED,
    region: str = "us-east-1",
    at: datetime | None = None,
    expires: int | None = None,
) -> Head:
    """`path` is not yet percent-encoded. With `expires`, the signature goes into the query."""
    signer = Signer(endpoint, region, at)
    credential = f"{endpoint.access_key}/{signer.scope}"
    sent = {"host": endpoint.host} | {name: str(value) for name, value in (headers or {}).items()}
    if expires is None:
        sent |= {"x-amz-date": signer.time, "x-amz-content-sha256": payload}
    covered = sorted((name.lower(), " ".join(value.split())) for name, value in sent.items())
    names = ";".join(name for name, _ in covered)

    parameters = dict(query or {})
    if expires is not None:
        parameters |= {
            "X-Amz-Algorithm": "AWS4-HMAC-SHA256",
            "X-Amz-Credential": credential,
            "X-Amz-Date": signer.time,
            "X-Amz-Expires": expires,
            "X-Amz-SignedHeaders": names,
        }
    pairs = sorted((quote(name, safe=""), quote(str(value), safe="")) for name, value in parameters.items())
    query_text = "&".join(f"{name}={value}" for name, value in pairs)

    header_lines = [f"{name}:{value}" for name, value in covered]
    canonical = "\n".join([method, quote(path), query_text, *header_lines, "", names, payload])
    signature = signer.sign("", sha256(canonical.encode()))
    if expires is None:
        sent["authorization"] = f"AWS4-HMAC-SHA256 Credential={credential},SignedHeaders={names},Signature={signature}"
    else:
        query_text += f"&X-Amz-Signature={signature}"
    return Head(method, quote(path) + (query_text and f"?{query_text}"), sent, canonical, signature, signer)
