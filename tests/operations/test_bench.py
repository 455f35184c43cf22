from base64 import b64decode
from subprocess import PIPE, Popen
from zlib import crc32

import pytest

from rigs.programs import O3, Cli

BRIEFLY = ["--duration", "200ms", "--connections", 4, "--objects", 40]


@pytest.mark.parametrize("load", ["put", "get", "head", "list", "delete", "copy", "mix", "queue"])
def test_each_load_reports_and_cleans_up(o3, bucket, load):
    bucket.put("not-the-benchmarks", b"kept")
    report = o3.json("bench", load, "--bucket", bucket.name, *BRIEFLY)
    assert report["operations"] > 0
    assert report["operations_per_second"] == pytest.approx(report["operations"] / report["seconds"])
    assert 0 < report["latency_ms"]["p50"] <= report["latency_ms"]["p99"] <= report["latency_ms"]["max"]
    assert bucket.keys() == ["not-the-benchmarks"]


def test_it_stores_different_bytes_each_time(o3, bucket):
    o3("bench", "put", "--bucket", bucket.name, "--size", "10KiB", "--keep", *BRIEFLY)
    stored = bucket.list_objects_v2()["Contents"]
    assert {entry["Size"] for entry in stored} == {10240}
    assert len({entry["ETag"] for entry in stored}) == len(stored) > 1


@pytest.mark.parametrize("payload", ["signed", "chunked", "checksummed"])
@pytest.mark.parametrize("size", [0, 15, 16, 65536, 600_001])
def test_each_kind_of_payload_arrives_whole(o3, bucket, payload, size):
    options = ["--payload", payload, "--size", size, "--objects", 3, "--connections", 2, "--once"]
    assert o3.json("bench", "get", "--bucket", bucket.name, *options)["operations"] == 3


def test_a_checksummed_payload_leaves_its_crc32(o3, bucket):
    o3("bench", "head", "--bucket", bucket.name, "--payload", "checksummed", "--keep", *BRIEFLY)
    stored = bucket.get_object(Key=bucket.keys()[0], ChecksumMode="ENABLED")
    assert b64decode(stored["ChecksumCRC32"]) == crc32(stored["Body"].read()).to_bytes(4)


@pytest.mark.parametrize(("shape", "folders", "depth"), [("flat", 1, 1), ("tree", 3, 8), ("folders", 130, 2)])
def test_the_runs_of_a_series_share_their_objects(o3, bucket, shape, folders, depth):
    series = ["--bucket", bucket.name, "--series", 7, "--shape", shape, "--keep", "--connections", 4]
    o3("bench", "head", *series, "--objects", 100, "--duration", "1ms")
    o3("bench", "head", *series, "--stored", 100, "--objects", 30, "--duration", "1ms")
    keys = bucket.keys()
    assert len(keys) == 130
    assert len({key.rpartition("/")[0] for key in keys}) == folders
    assert {key.count("/") for key in keys} == {depth}

    o3("bench", "list", *series, "--stored", 130, "--duration", "50ms")
    read_all = ["bench", "get", *series, "--stored", 130, "--once", "--duration", "1m"]
    assert o3.json(*read_all)["operations"] == 130
    bucket.delete_object(Key=keys[77])
    assert "NoSuchKey" in o3.refuses(*read_all)


def test_a_queue_keeps_its_length(o3, bucket):
    report = o3.json("bench", "queue", "--bucket", bucket.name, "--keep", *BRIEFLY)
    assert sum(report["operations_by_tenth"]) == report["operations"]
    assert len(bucket.keys()) == 40


def test_over_https(tls_server):
    assert "operations/s" in Cli(tls_server.endpoint)("bench", "mix", "--size", "100KiB", *BRIEFLY)


def test_a_refused_request_fails_the_run(o3, bucket):
    o3("bucket", "update", f"/s3v/{bucket.name}", "--object-quota", 0)
    assert "QuotaExceeded" in o3.refuses("bench", "put", "--bucket", bucket.name, *BRIEFLY)


def test_a_pause_comes_between_storing_and_measuring(o3, bucket):
    command = [O3, "bench", "get", "--bucket", bucket.name, "--pause", *map(str, BRIEFLY)]
    with Popen(command, env=o3.env, stdin=PIPE, stdout=PIPE, stderr=PIPE, text=True) as bench:
        assert "Enter" in bench.stderr.readline()
        assert len(bucket.keys()) == 40
        assert "operations/s" in bench.communicate("\n")[0]
