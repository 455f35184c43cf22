"""No disk and no backup has the bytes of an encrypted object, or a key that opens them."""

import base64
import random
import secrets
import struct

import pytest
from awscrt.checksums import crc32c

from rigs import sdk
from rigs.cluster import BUCKET
from rigs.content import KIB, MIB, MIN_PART, etag, noise
from rigs.programs import Cli
from rigs.rot import flip
from rigs.server import ROOT_KEY
from rigs.waiting import wait_until

CUSTOMER_KEY = bytes(range(100, 132))
WAYS = {
    "s3": {"ServerSideEncryption": "AES256"},
    "kms": {"ServerSideEncryption": "aws:kms", "SSEKMSKeyId": "named"},
    "customer": {"SSECustomerAlgorithm": "AES256", "SSECustomerKey": CUSTOMER_KEY},
}
SEGMENT = 64 * KIB - 16
SIZES = [40, 4 * KIB, 4 * KIB + 1, SEGMENT, 32 * SEGMENT + 1, 3 * MIB]


def to_read(way):
    return WAYS[way] if way == "customer" else {}


def samples(body):
    return [body[at : at + 24] for at in (0, len(body) // 2 - 12, len(body) - 24)]


def spellings(key):
    return [key, key.hex().encode(), base64.b64encode(key)]


def only_container(server):
    (container,) = (path for path in server.files("containers") if path.suffix == ".blocks")
    return container


@pytest.mark.parametrize("given", [False, True], ids=["generated", "given"])
def test_the_disk_has_neither_plaintext_nor_keys(new_server, given):
    master = secrets.token_bytes(32)
    server = new_server("--bucket", "data", env=ROOT_KEY | ({"O3_MASTER_KEY": master.hex()} if given else {})).start()
    bucket, o3, hidden = server.bucket("data"), Cli(server.endpoint), spellings(CUSTOMER_KEY)
    o3("admin", "key", "create", "named")
    shown = [noise(size, "plain") for size in (40, 100 * KIB)]
    for body in shown:
        bucket.put(f"plain-{len(body)}", body)
    for way, options in WAYS.items():
        for size in (40, 100 * KIB):
            bucket.put(f"{way}-{size}", noise(size, way), **options)
            hidden += samples(noise(size, way))
        upload = bucket.upload(f"{way}-parts", **options)
        upload.send(1, noise(50 * KIB, way), **to_read(way))
        upload.complete(**to_read(way))
        hidden += samples(noise(50 * KIB, way))
    rules = [{"ApplyServerSideEncryptionByDefault": {"SSEAlgorithm": "AES256"}}]
    bucket.put_bucket_encryption(ServerSideEncryptionConfiguration={"Rules": rules})
    bucket.put("by-default", noise(40))
    bucket.put("by-default", noise(9 * KIB), WriteOffsetBytes=40)
    hidden += samples(noise(40)) + samples(noise(9 * KIB))
    o3("admin", "backup", server.home / "backup")
    server.stop()

    key_file = server.data / "master-key"
    assert [path.name for path in server.data.glob("master*")] == ([] if given else [key_file.name])
    if not given:
        assert key_file.stat().st_mode & 0o777 == 0o600
        master = bytes.fromhex(key_file.read_text())
    files = {path: path.read_bytes() for path in server.home.rglob("*") if path.is_file() and path != key_file}
    del files[server.data / "ballast"]

    def where(needle):
        return {path.relative_to(server.home).parts[:2] for path, stored in files.items() if needle in stored}

    assert where(shown[0]) == {("data", "log"), ("data", "state"), ("backup",)}
    assert where(shown[1]) == {("data", "containers")}
    assert not {place for needle in hidden + spellings(master) for place in where(needle)}


@pytest.mark.parametrize("way", WAYS)
def test_any_range_reads_back_after_a_restart(new_server, way, seed):
    server, chance = new_server("--bucket", "data").start(), random.Random(seed)
    Cli(server.endpoint)("admin", "key", "create", "named")
    bucket, bodies = server.bucket("data"), {str(size): noise(size) for size in SIZES}
    for key, body in bodies.items():
        assert (bucket.put(key, body, **WAYS[way])["ETag"] == etag(body)) == (way != "customer")
    upload = bucket.upload("parts", **WAYS[way])
    for number, size in enumerate([MIN_PART, 40], 1):
        upload.send(number, noise(size), **to_read(way))
    upload.complete(**to_read(way))
    bodies["parts"] = noise(MIN_PART) + noise(40)
    server.kill()

    bucket = server.start().bucket("data")
    for key, body in bodies.items():
        assert bucket.get(key, **to_read(way)) == body
        for _ in range(4):
            first, last = sorted(chance.choices(range(len(body)), k=2))
            assert bucket.get(key, Range=f"bytes={first}-{last}", **to_read(way)) == body[first : last + 1]
    assert Cli(server.endpoint).json("admin", "fsck")["clean"]


def test_a_change_that_the_checksums_miss_fails_only_the_reads_of_its_segment(new_server):
    server, body = new_server("--bucket", "data").start(), noise(3 * SEGMENT)
    server.bucket("data").put("key", body, **WAYS["s3"])
    server.stop()
    container = only_container(server)
    record = bytearray(container.read_bytes())
    second = slice(256 + 64 * KIB, 256 + 128 * KIB)
    record[second.start + 5] ^= 1
    struct.pack_into("<I", record, 36, crc32c(bytes(record[second])))
    struct.pack_into("<I", record, 252, crc32c(bytes(record[:252])))
    container.write_bytes(record)

    bucket = server.start().bucket("data")
    assert bucket.get("key", Range=f"bytes=0-{SEGMENT - 1}") == body[:SEGMENT]
    assert bucket.get("key", Range=f"bytes={2 * SEGMENT}-") == body[2 * SEGMENT :]
    with sdk.fails(500, "InternalError"):
        bucket.get("key", Range=f"bytes={SEGMENT}-{SEGMENT}")
    assert "encrypted bytes are not those that were stored" in server.log


def test_a_damaged_copy_is_passed_over_and_mended(new_cluster):
    cluster, body = new_cluster().form(3), noise(3 * SEGMENT)
    node = cluster.nodes[0]
    bucket = node.bucket(BUCKET)
    bucket.put("key", body, **WAYS["s3"])
    assert bucket.get("key") == body
    container = only_container(node)
    sound = container.read_bytes()
    flip(container, 100 * KIB)
    assert bucket.get("key") == body
    wait_until(lambda: container.read_bytes() == sound, "the copy is mended")
