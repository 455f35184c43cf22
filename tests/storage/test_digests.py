"""No disk and no backup has a digest of an encrypted object's bytes, and all that needs one still works."""

import base64
import hashlib
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from threading import Barrier

import pytest
import requests
from awscrt.checksums import crc32c
from botocore.exceptions import ClientError

from rigs import format_3, sdk
from rigs.assortment import FILES
from rigs.cluster import BUCKET
from rigs.content import KIB, MIN_PART, checksum, composite_checksum, etag, multipart_etag, noise
from rigs.programs import Cli
from rigs.raw import RawClient
from rigs.releases import compressible, unpack
from rigs.waiting import wait_until
from rigs.webhdfs import Files, refused, request_id

# Encoded here, since boto3 does not do that for ListParts.
CUSTOMER = {
    "SSECustomerAlgorithm": "AES256",
    "SSECustomerKey": base64.b64encode(bytes(range(32))).decode(),
    "SSECustomerKeyMD5": checksum("MD5", bytes(range(32))),
}
FROM_CUSTOMER = {f"CopySource{name}": value for name, value in CUSTOMER.items()}
NAMED = {"ServerSideEncryption": "AES256"}


def encrypt_by_default(bucket):
    rules = [{"ApplyServerSideEncryptionByDefault": {"SSEAlgorithm": "AES256"}}]
    bucket.put_bucket_encryption(ServerSideEncryptionConfiguration={"Rules": rules})
    return bucket


def crc_of(body):
    return f"{crc32c(body):08x}"


def spellings(digest):
    """Four bytes would be found by chance, so they are sought with the byte that precedes them in a record."""
    if len(digest) > 4:
        return [digest, digest.hex().encode(), base64.b64encode(digest)]
    return [b"\x04" + digest, digest.hex().encode(), *(bytes([field << 3 | 5]) + digest[::-1] for field in (3, 4, 5))]


def digests_of(body):
    return {name: base64.b64decode(checksum(name, body)) for name in ("MD5", "CRC32C", "CRC32", "SHA256")}


def digests_of_parts(parts):
    composite = composite_checksum("SHA256", parts).partition("-")[0]
    return {"ETag": bytes.fromhex(multipart_etag(parts)[1:33]), "composite": base64.b64decode(composite)}


class Theft:
    """All that a thief gets who takes a server's disk and a backup of it. The server stops."""

    def __init__(self, server, o3):
        o3("admin", "backup", server.home / "backup")
        server.stop()
        paths = [path for path in server.home.rglob("*") if path.is_file() and path.name != "ballast"]
        self.files = {path.relative_to(server.home).parts: path.read_bytes().rstrip(b"\0") for path in paths}

    def places_of(self, digest):
        searched = {path: stored for path, stored in self.files.items() if len(digest) > 4 or "containers" not in path}
        return {path[:2] for path, stored in searched.items() if any(text in stored for text in spellings(digest))}

    def finds(self, bodies, uploads=()):
        sought = [(name, digests_of(body)) for name, body in bodies.items()]
        sought += [("upload", digests_of_parts(parts)) for parts in uploads]
        return [(name, kind) for name, digests in sought for kind, digest in digests.items() if self.places_of(digest)]

    def check_that_it_finds(self, plain):
        for kind in ("MD5", "CRC32C"):
            assert self.places_of(digests_of(plain)[kind]) == {("data", "log"), ("data", "state"), ("backup",)}


class Bodies(dict):
    """Remembers what was written, by name."""

    def __call__(self, name, size=100):
        return self.setdefault(name, noise(size, name))

    def joined(self, *names):
        return self.setdefault("+".join(names), b"".join(self[name] for name in names))


@pytest.fixture
def own(new_server):
    return new_server("--bucket", BUCKET).start()


@pytest.mark.parametrize("way", ["named", "customer"])
def test_no_digest_of_what_s3_writes_is_stored(own, new_webhook, way):
    bucket, o3, body, webhook = own.bucket(BUCKET), Cli(own.endpoint), Bodies(), new_webhook()
    new, key, source = (NAMED, {}, {}) if way == "named" else (CUSTOMER, CUSTOMER, FROM_CUSTOMER)
    webhook.status = 500
    o3("admin", "webhook", "add", "hook", webhook.url)
    rules = [{"QueueArn": "arn:aws:sqs:::hook", "Events": ["s3:ObjectCreated:*"]}]
    bucket.put_bucket_notification_configuration(NotificationConfiguration={"QueueConfigurations": rules})
    bucket.put("plain", noise(100))

    tags = {"inline": bucket.put("inline", body("inline"), ChecksumAlgorithm="SHA256", **new)["ETag"]}
    md5 = checksum("MD5", body("blocks", 100 * KIB))
    tags["blocks"] = bucket.put("blocks", body("blocks"), ContentMD5=md5, **new)["ETag"]
    copy = {"CopySource": bucket.source("blocks"), "ChecksumAlgorithm": "SHA256", **new, **source}
    copied = bucket.copy_object(Key="copy", **copy)["CopyObjectResult"]
    assert (copied["ETag"], copied["ChecksumSHA256"]) == (tags["blocks"], checksum("SHA256", body("blocks")))
    upload = bucket.upload("parts", ChecksumAlgorithm="SHA256", **new)
    upload.send(1, body("part", MIN_PART), ChecksumAlgorithm="SHA256", **key)
    upload.copy(2, bucket.source("inline"), **key, **source)
    parts, whole = [body("part"), body("inline")], body.joined("part", "inline")
    assert [part["ChecksumSHA256"] for part in upload.list_parts(**key)["Parts"]] == [
        checksum("SHA256", part) for part in parts
    ]
    for _ in range(2):
        completed = upload.complete(**key)
        assert completed["ChecksumSHA256"] == composite_checksum("SHA256", parts)
    tags["parts"] = completed["ETag"]
    bucket.upload("unfinished", **new).send(1, body("unfinished"), **key)
    if way == "named":
        assert tags == {"inline": etag(body("inline")), "blocks": etag(body("blocks")), "parts": multipart_etag(parts)}
        fields = {"x-amz-server-side-encryption": "AES256"}
        form = bucket.generate_presigned_post(Key="posted", Fields=fields, Conditions=[fields])
        assert requests.post(form["url"], form["fields"], files={"file": body("posted")}).ok

    first = bucket.put("grown", body("first"), **new)["ETag"]
    bucket.put("grown", body("second"), WriteOffsetBytes=100, IfMatch=first, **key)
    bucket.put("grown", body("third"), WriteOffsetBytes=200, **key)
    body.joined("first", "second")
    old = bucket.put("swapped", body("old"), **new)["ETag"]
    current = bucket.put("swapped", body("new"), IfMatch=old, **new)["ETag"]
    for stale in ("swapped", "plain"):
        with sdk.fails(412):
            bucket.put(stale, b"never", IfMatch=old)
    for _ in range(2):
        bucket.rename_object(Key="moved", RenameSource="swapped", SourceIfMatch=current, ClientToken="token")
    with sdk.fails(400, "IdempotencyParameterMismatch"):
        bucket.rename_object(Key="moved", RenameSource="swapped", SourceIfMatch=old, ClientToken="token")
    with sdk.fails(412):
        bucket.delete_object(Key="moved", IfMatch=old)
    o3("snapshot", "create", f"/s3v/{BUCKET}", "kept")
    deleted = bucket.delete_objects(Delete={"Objects": [{"Key": name, "ETag": current} for name in ("moved", "copy")]})
    assert [[entry["Key"] for entry in deleted[list_]] for list_ in ("Deleted", "Errors")] == [["moved"], ["copy"]]
    assert bucket.head(".snapshot/kept/moved", **key)["ETag"] == current

    grown = body.joined("first", "second", "third")
    for name, stored in {"inline": body("inline"), "copy": body("blocks"), "parts": whole, "grown": grown}.items():
        got = bucket.get_object(Key=name, ChecksumMode="ENABLED", **key)
        assert got["Body"].read() == stored
        assert got["ResponseMetadata"]["HTTPHeaders"]["x-o3-crc32c"] == crc_of(stored)
    assert bucket.head("parts", PartNumber=2, ChecksumMode="ENABLED", **key)["ChecksumSHA256"] == checksum(
        "SHA256", body("inline")
    )
    attributes = bucket.get_object_attributes(Key="parts", ObjectAttributes=["Checksum", "ObjectParts"], **key)
    assert attributes["Checksum"]["ChecksumSHA256"] == composite_checksum("SHA256", parts)
    assert attributes["ObjectParts"]["Parts"][0]["ChecksumSHA256"] == checksum("SHA256", body("part"))
    for listed in bucket.list_objects_v2()["Contents"], bucket.list_object_versions()["Versions"]:
        assert {entry["Key"]: entry["ETag"] for entry in listed}.items() >= tags.items()
    with sdk.fails(304):
        bucket.get("inline", IfNoneMatch=tags["inline"], **key)

    theft = Theft(own, o3)
    theft.check_that_it_finds(noise(100))
    assert theft.finds(body, [parts]) == []
    webhook.status = 200
    own.start()
    webhook.wait_for("moved")
    objects = [record["s3"]["object"] for record in webhook.records]
    assert {entry["key"]: f'"{entry["eTag"]}"' for entry in objects}.items() >= (tags | {"moved": current}).items()


def test_no_digest_of_what_the_filesystem_writes_is_stored(timed_server, timed_o3, clock, cleanup):
    bucket, body = timed_server.bucket("data"), Bodies()
    files = cleanup.enter_context(closing(Files(timed_server.endpoint, "/s3v/data")))
    bucket.put("plain", noise(100))
    encrypt_by_default(bucket)

    def once():
        return {"requestid": request_id(age_seconds=time.time() - clock.now().timestamp())}

    def check(path, expected):
        assert files.read(path) == expected
        listed = next(status for status in files.statuses() if status["pathSuffix"] == path)
        checksum = files("GETFILECHECKSUM", path)["FileChecksum"]["bytes"]
        assert [files.status(path)["crc32c"], listed["crc32c"], checksum] == [crc_of(expected)] * 3

    request = once()
    for _ in range(2):
        created = files.create("file", body("created"), **request)
        assert (f'"{created["etag"]}"', created["crc32c"]) == (etag(body("created")), crc_of(body("created")))
    files.create("file", body("replaced"), overwrite=True, ifetag=created["etag"])
    with refused("Changed"):
        files.create("file", b"never", overwrite=True, ifetag=created["etag"])
    files("APPEND", "file", body("appended", 9 * KIB), **once())
    check("file", body.joined("replaced", "appended"))

    for name, hidden in [("shown", False), ("hidden", True)]:
        writer, names = files.open_writer(name, hidden=hidden), [f"{name} {number}" for number in range(4)]
        for number in (2, 0, 1):
            writer.write_at(number * 100, body(names[number]), **once())
        body(names[3])
        prefixes = [body.joined(*names[:count]) for count in (2, 3, 4)]
        closed = writer.write_at(300, body(names[3]), close=True, **once())["FileStatus"]
        assert closed["crc32c"] == crc_of(prefixes[-1])
        check(name, prefixes[-1])
    reopened = files.open_writer("shown", mode="append")
    assert reopened.opened["FileStatus"]["crc32c"] == crc_of(files.read("shown"))
    reopened.close()
    files.open_writer("unfinished", hidden=True).write_at(5, body("ahead"))

    body["concat"] = b"".join(map(files.read, ["file", "shown", "hidden"]))
    files.concat("file", "shown", "hidden")
    check("file", body["concat"])
    for length in (9000, 50):
        files("TRUNCATE", "file", newlength=length)
        check("file", body.setdefault(f"cut to {length}", body["concat"][:length]))

    body["log"], writer = noise(80 * 5 * KIB), files.open_writer("log")
    for start in range(0, len(body["log"]), 5 * KIB):
        writer.write(body["log"][start : start + 5 * KIB])
    writer.close()
    scattered = timed_server.disk_bytes("containers")
    clock.advance(minutes=2)
    wait_until(lambda: timed_server.disk_bytes("containers") < scattered - 100 * KIB, "the file is coalesced")
    check("log", body["log"])

    theft = Theft(timed_server, timed_o3)
    theft.check_that_it_finds(noise(100))
    assert theft.finds(body) == []


def test_a_conversion_a_restore_and_a_sync_keep_the_digests_and_expose_none(new_server, tmp_path):
    server, body = new_server("--bucket", BUCKET, disks=3).start(), Bodies()
    bucket, o3, path = encrypt_by_default(server.bucket(BUCKET)), Cli(server.endpoint), f"/s3v/{BUCKET}"
    bucket.put("whole", body("whole", 300 * KIB))
    bucket.put("grown", body("head", 90 * KIB))
    bucket.put("grown", body("tail"), WriteOffsetBytes=90 * KIB)
    o3("snapshot", "create", path, "kept")
    bucket.put("whole", body("newer"))
    o3("bucket", "update", path, "--ec", "2+1")
    o3("admin", "status", "--wait-healthy")
    o3("snapshot", "restore", path, "kept")
    assert bucket.head("whole")["ETag"] == etag(body("whole"))

    mirror = tmp_path / "mirror"
    o3("sync", f"ofs://{path}", mirror, "--no-encryption")
    assert [(mirror / key).read_bytes() for key in ("whole", "grown")] == [body("whole"), body.joined("head", "tail")]
    assert Theft(server, o3).finds(body) == []


def test_a_customers_part_keeps_its_etag_only_when_it_is_sent_again(bucket):
    upload, other = (bucket.upload("parts", **CUSTOMER) for _ in range(2))

    def send(to, number, body):
        return to.upload_part(PartNumber=number, Body=body, **CUSTOMER)["ETag"]

    first = send(upload, 1, b"one")
    assert len({first, send(upload, 1, b"two"), send(upload, 2, b"one"), send(other, 1, b"one"), etag(b"one")}) == 5
    assert send(upload, 1, b"one") == first
    upload.complete([{"PartNumber": 1, "ETag": first}])
    assert bucket.get("parts", **CUSTOMER) == b"one"


def test_a_customers_object_has_no_md5_and_is_completed_without_its_key(bucket):
    body = noise(100)
    tags = [bucket.put(key, body, **CUSTOMER)["ETag"] for key in ("one", "two")]
    assert len({*tags, etag(body)}) == 3
    with sdk.fails(400, "BadDigest"):
        bucket.put("one", body, ContentMD5=checksum("MD5", b"other"), **CUSTOMER)

    def crc(key):
        return bucket.head(key, ChecksumMode="ENABLED", **CUSTOMER)["ResponseMetadata"]["HTTPHeaders"]["x-o3-crc32c"]

    upload, whole = bucket.upload("parts", **CUSTOMER), noise(MIN_PART) + body
    upload.send(1, noise(MIN_PART), **CUSTOMER)
    upload.send(2, body, **CUSTOMER)
    assert [part.get("ChecksumCRC32") for part in upload.list_parts()["Parts"]] == [None, None]
    assert upload.complete()["ETag"] == upload.complete()["ETag"] == bucket.head("parts", **CUSTOMER)["ETag"]
    bucket.copy_object(Key="copy", CopySource=bucket.source("parts"), **CUSTOMER, **FROM_CUSTOMER)
    assert crc("parts") == crc("copy") == crc_of(whole)
    for _ in range(2):
        bucket.put("parts", body, WriteOffsetBytes=len(whole), **CUSTOMER)
        whole += body
        assert crc("parts") == crc_of(whole)

    upload = bucket.upload("checked", ChecksumAlgorithm="CRC32", **CUSTOMER)
    upload.send(1, body, **CUSTOMER)
    with sdk.fails(400, "InvalidRequest"):
        upload.complete()
    assert upload.complete(**CUSTOMER)["ChecksumCRC32"] == composite_checksum("CRC32", [body])


def test_without_the_master_key_equal_objects_look_different_and_can_be_deleted(own, cleanup):
    bucket, body = encrypt_by_default(own.bucket(BUCKET)), noise(100)
    for key in "abc":
        bucket.put(key, body)
    own.stop()
    (own.data / "master-key").unlink()
    bucket = own.start().bucket(BUCKET)
    files = cleanup.enter_context(closing(Files(own.endpoint, f"/s3v/{BUCKET}")))

    tags = {entry["Key"]: entry["ETag"] for entry in bucket.list_objects_v2()["Contents"]}
    assert len({*tags.values()}) == 3
    assert all(tag.endswith('-1"') and hashlib.md5(body).hexdigest() not in tag for tag in tags.values())
    assert [status.get("crc32c") for status in files.statuses()] == [None] * 3
    assert Cli(own.endpoint).json("fs", "stat", files.path("a"))["crc32c"] is None
    with sdk.fails(503):
        bucket.delete_object(Key="a", IfMatch=etag(body))
    bucket.delete_object(Key="a", IfMatch=tags["a"])
    bucket.delete_object(Key="b")
    files.delete("c")
    assert bucket.keys() == []


def test_older_objects_keep_their_etags_and_a_copy_hides_their_digests(new_server):
    server = unpack(format_3.ARCHIVE, new_server(disks=format_3.DISKS), 3).start()
    bucket, large, small = server.bucket(FILES), compressible(100 * KIB), compressible(200)
    bucket.put("managed-key-inline", b"more", WriteOffsetBytes=len(small), IfMatch=etag(small))
    headers = bucket.head("managed-key-inline", ChecksumMode="ENABLED")["ResponseMetadata"]["HTTPHeaders"]
    assert headers["x-o3-crc32c"] == crc_of(small + b"more")
    bucket.copy_object(Key="managed-key", CopySource=bucket.source("managed-key"), IfMatch=etag(large))
    bucket.copy_object(Key="customer-key", CopySource=bucket.source("customer-key"), **CUSTOMER, **FROM_CUSTOMER)
    assert (bucket.get("managed-key"), bucket.head("managed-key")["ETag"]) == (large, etag(large))
    assert bucket.head("customer-key", **CUSTOMER)["ETag"] != etag(bucket.get("customer-key", **CUSTOMER))

    server.stop()
    for disk in server.disks:
        (disk / "master-key").unlink(missing_ok=True)
    bucket = server.start().bucket(FILES)
    before, after = (
        bucket.list_objects_v2(Prefix=f"{top}managed-key")["Contents"][0] for top in (".snapshot/earlier/", "")
    )
    assert before["ETag"] == etag(large) != after["ETag"]


@pytest.mark.parametrize("way", ["s3", "kms", "customer"])
def test_a_copy_that_asks_for_nothing_stays_encrypted(bucket, way):
    asked = {"s3": NAMED, "kms": {"ServerSideEncryption": "aws:kms"}, "customer": CUSTOMER}[way]
    bucket.put("source", noise(100), **asked)
    bucket.copy_object(Key="copy", CopySource=bucket.source("source"), **(FROM_CUSTOMER if way == "customer" else {}))
    got = bucket.get_object(Key="copy")
    assert (got.get("ServerSideEncryption"), got["Body"].read()) == (
        "aws:kms" if way == "kms" else "AES256",
        noise(100),
    )


def test_a_hidden_writer_does_not_replace_a_file_that_has_changed(server, bucket, cleanup):
    files = cleanup.enter_context(closing(Files(server.endpoint, f"/s3v/{encrypt_by_default(bucket).name}")))
    tag = files.create("file", b"old")["etag"]
    first, second = (files.open_writer("file", mode="overwrite", hidden=True, ifetag=tag) for _ in range(2))
    first.close(b"first")
    with refused("Changed"):
        second.close(b"second")
    assert files.read("file") == b"first"


def test_a_file_takes_any_number_of_additions_at_once(server, bucket):
    encrypt_by_default(bucket).put("log")

    def append(number):
        with closing(Files(server.endpoint, f"/s3v/{bucket.name}")) as files:
            for _ in range(40):
                files("APPEND", "log", noise(10, number))

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(append, range(8)))
    with closing(Files(server.endpoint, f"/s3v/{bucket.name}")) as files:
        for _ in range(9):
            bucket.copy_object(Key="copy", CopySource=bucket.source("log"))
            files("APPEND", "copy", b"x")
            files.concat("log", "copy")
        writer = files.open_writer("log", mode="append")
        for _ in range(300):
            writer.write(b"y")
        assert writer.close()["crc32c"] == crc_of(files.read("log"))


@pytest.mark.parametrize("hidden", [False, True])
def test_a_writer_may_always_have_its_most_writes_ahead(server, bucket, cleanup, hidden):
    root = f"/s3v/{encrypt_by_default(bucket).name}"
    files, body = cleanup.enter_context(closing(Files(server.endpoint, root))), noise(20 * 33)
    writer = files.open_writer("file", hidden=hidden)

    def write(offset):
        with closing(Files(server.endpoint, root)) as own:
            own("WRITE", "file", body[offset : offset + 1], writer=writer.opened["id"], offset=offset)

    with ThreadPoolExecutor(33) as pool:
        for start in range(0, len(body), 33):
            list(pool.map(write, reversed(range(start, start + 33))))
    assert writer.write_at(len(body), b"", close=True)["FileStatus"]["crc32c"] == crc_of(body)
    assert files.read("file") == body


def test_conditions_stay_atomic_through_any_node(new_cluster):
    cluster = new_cluster().form(3)
    buckets, barrier = [node.bucket(BUCKET) for node in cluster.nodes * 2], Barrier(6)
    encrypt_by_default(buckets[0]).put("counter", b"0")

    def holds(change):
        try:
            return bool(change())
        except ClientError as error:
            assert sdk.status_of(error.response) == 412
            return False

    def increment(bucket):
        wins = 0
        for count in range(15):
            barrier.wait(30)
            wins += holds(lambda n=count: bucket.put("counter", b"%d" % (n + 1), IfMatch=etag(b"%d" % n)))
        return wins

    with ThreadPoolExecutor(6) as pool:
        assert sum(pool.map(increment, buckets)) == 15
    assert buckets[0].get("counter") == b"15"

    def rewrite(number):
        """Each object that is ever there has this ETag, though they are all stored differently."""
        with closing(RawClient(cluster.nodes[number].endpoint)) as raw:
            for _ in range(25):
                buckets[number].put("counter", b"15", IfMatch=etag(b"15"))
                assert raw.put(f"/{BUCKET}/counter", b"never", {"if-none-match": etag(b"15")}).status == 412
                buckets[number].put("doomed", b"same")
                buckets[number].delete_object(Key="doomed", IfMatch=etag(b"same"))

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(rewrite, range(3)))
