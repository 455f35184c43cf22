from subprocess import PIPE, Popen

import pytest

from rigs.programs import O3, Cli

BRIEFLY = ["--duration", "200ms", "--connections", 4, "--objects", 40]


@pytest.mark.parametrize("load", ["put", "get", "head", "list", "delete", "copy", "mix"])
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
