"""Test data, and the digests that S3 should report for it."""

import base64
import hashlib
import random
import zlib
from collections.abc import Callable, Sequence
from pathlib import Path

from awscrt import checksums as crc
from awscrt.checksums import XXHash

KIB = 1 << 10
MIB = 1 << 20
GIB = 1 << 30
MIN_PART = 5 * MIB

AWKWARD_KEYS = [
    "a=b",
    "a+b",
    "100%",
    "%41%2F",
    "a b",
    " padded ",
    "a//b",
    "a/../b",
    "./a",
    "..",
    "/leading",
    "trailing/",
    "ünï/çødé/日本語/🙂",
    "<a>&amp;\"'",
    "what?versionId=1#here",
    "back\\slash~*;,:@$!()[]{}^`|",
    "tab\tand\r\nnewline",
]

_DIGESTS: dict[str, Callable[[bytes], bytes]] = {
    "CRC32": lambda data: zlib.crc32(data).to_bytes(4),
    "CRC32C": lambda data: int(crc.crc32c(data)).to_bytes(4),
    "CRC64NVME": lambda data: int(crc.crc64nvme(data)).to_bytes(8),
    "MD5": lambda data: hashlib.md5(data).digest(),
    "SHA1": lambda data: hashlib.sha1(data).digest(),
    "SHA256": lambda data: hashlib.sha256(data).digest(),
    "SHA512": lambda data: hashlib.sha512(data).digest(),
    "XXHASH64": XXHash.compute_xxhash64,
    "XXHASH3": XXHash.compute_xxhash3_64,
    "XXHASH128": XXHash.compute_xxhash3_128,
}
ALGORITHMS = list(_DIGESTS)


def noise(size: int, seed: object = 0) -> bytes:
    return random.Random(f"{size} {seed}").randbytes(size)


def checksum(algorithm: str, data: bytes) -> str:
    return base64.b64encode(_DIGESTS[algorithm](data)).decode()


def composite_checksum(algorithm: str, parts: Sequence[bytes]) -> str:
    return f"{checksum(algorithm, b''.join(map(_DIGESTS[algorithm], parts)))}-{len(parts)}"


def etag(data: bytes) -> str:
    return f'"{hashlib.md5(data).hexdigest()}"'


def multipart_etag(parts: Sequence[bytes]) -> str:
    return f'"{hashlib.md5(b"".join(map(_DIGESTS["MD5"], parts))).hexdigest()}-{len(parts)}"'


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def tree_digests(root: Path) -> dict[str, str]:
    return {str(path.relative_to(root)): file_digest(path) for path in root.rglob("*") if path.is_file()}
