from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from email.utils import formatdate

import pytest

from rigs.content import KIB, etag, noise
from rigs.raw import RawClient
from rigs.sdk import fails, status_of

BODY = b"current"
SAME, OTHER = etag(BODY), etag(b"other")
# A number is a time, in seconds after the object's.
READS = [
    ({"if-match": SAME}, 200),
    ({"if-match": SAME.strip('"')}, 200),
    ({"if-match": f"{OTHER}, {SAME}"}, 200),
    ({"if-match": "*"}, 200),
    ({"if-match": OTHER}, 412),
    ({"if-none-match": OTHER}, 200),
    ({"if-none-match": SAME}, 304),
    ({"if-none-match": SAME.strip('"')}, 304),
    ({"if-modified-since": -1}, 200),
    ({"if-modified-since": 0}, 304),
    ({"if-unmodified-since": 0}, 200),
    ({"if-unmodified-since": -1}, 412),
    ({"if-match": SAME, "if-unmodified-since": -1}, 200),
    ({"if-none-match": SAME, "if-modified-since": -1}, 304),
]


@pytest.mark.parametrize(("conditions", "status"), READS, ids=str)
def test_on_reads_and_on_the_source_of_a_copy(bucket, raw, conditions, status):
    bucket.put("key", BODY)
    modified = bucket.head("key")["LastModified"].timestamp()
    headers = {
        name: formatdate(modified + value, usegmt=True) if isinstance(value, int) else value
        for name, value in conditions.items()
    }
    for method in ("GET", "HEAD"):
        reply = raw.request(method, bucket.path("key"), headers=headers)
        assert reply.status == status
        assert status == 412 or reply.headers["etag"] == SAME

    source = {f"x-amz-copy-source-{name}": value for name, value in headers.items()}
    reply = raw.put(bucket.path("copy"), headers={"x-amz-copy-source": bucket.path("key"), **source})
    assert reply.error == ((200, None) if status == 200 else (412, "PreconditionFailed"))
    assert ("copy" in bucket.keys()) == (status == 200)


@pytest.fixture(params=["put", "copy", "complete"])
def write(request, bucket):
    """Writes `new` to the key `key`, in each of the ways that take conditions."""
    bucket.put("source", b"new")
    return {
        "put": lambda **conditions: bucket.put("key", b"new", **conditions),
        "copy": lambda **conditions: bucket.copy_object(Key="key", CopySource=bucket.source("source"), **conditions),
        "complete": lambda **conditions: bucket.upload("key", [b"new"]).complete(**conditions),
    }[request.param]


def test_if_none_match_writes_only_a_new_key(bucket, write):
    bucket.put("key", BODY)
    with fails(412, "PreconditionFailed"):
        write(IfNoneMatch="*")
    assert bucket.get("key") == BODY
    bucket.delete_object(Key="key")
    write(IfNoneMatch="*")
    assert bucket.get("key") == b"new"


@pytest.mark.parametrize("given", [SAME, SAME.strip('"')], ids=["quoted", "bare"])
def test_if_match_replaces_only_that_object(bucket, write, given):
    with fails(404, "NoSuchKey"):
        write(IfMatch=given)
    bucket.put("key", BODY)
    with fails(412, "PreconditionFailed"):
        write(IfMatch=OTHER)
    assert bucket.get("key") == BODY
    write(IfMatch=given)
    assert bucket.get("key") == b"new"


def test_on_delete(bucket):
    bucket.put("key", BODY)
    for condition in [{"IfMatch": OTHER}, {"IfMatchSize": 1}, {"IfMatchLastModifiedTime": "2001-01-01"}]:
        with fails(412, "PreconditionFailed"):
            bucket.delete_object(Key="key", **condition)
    modified = bucket.head("key")["LastModified"]
    reply = bucket.delete_object(Key="key", IfMatch=SAME, IfMatchSize=len(BODY), IfMatchLastModifiedTime=modified)
    assert status_of(reply) == 204
    assert bucket.keys() == []


@pytest.mark.parametrize("size", [100, 200 * KIB])
def test_racing_creates_have_one_winner(bucket, raw, cleanup, size):
    bodies = [noise(size, racer) for racer in range(12)]
    # All have been admitted before any sends its body.
    racers = [cleanup.enter_context(raw.begin_put(bucket.path("key"), size, {"if-none-match": "*"})) for _ in bodies]
    for racer, body in zip(racers, bodies, strict=True):
        racer.send(body)
    statuses = [racer.read_response().status for racer in racers]
    assert statuses.count(200) == 1
    assert set(statuses) <= {200, 409, 412}
    assert bucket.get("key") == bodies[statuses.index(200)]


def test_compare_and_swap_loses_no_update(server, bucket):
    path = bucket.path("counter")
    bucket.put("counter", b"0")

    def add_ten(_):
        added = 0
        with closing(RawClient(server.endpoint)) as client:
            while added < 10:
                seen = client.get(path).ok()
                reply = client.put(path, b"%d" % (int(seen.body) + 1), {"if-match": seen.headers["etag"]})
                assert reply.status in (200, 409, 412)
                added += reply.status == 200

    with ThreadPoolExecutor(6) as pool:
        list(pool.map(add_ten, range(6)))
    assert bucket.get("counter") == b"60"
