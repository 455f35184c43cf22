import json
import re

import botocore.session

from rigs.access import Caller, allow, unsigned
from rigs.content import KIB, MIB, noise
from rigs.monitoring import METRICS, Metrics, scrape_with
from rigs.programs import REPOSITORY, Cli
from rigs.raw import RawClient
from rigs.waiting import wait_until
from rigs.webhdfs import Files

HISTORY = "/_o3/metrics/history"


def test_scraping_needs_a_credential_with_the_right(server, o3, bucket):
    root, user = Caller("root", server.endpoint), Caller.create(server.endpoint)
    token = o3.json("user", "token", user.name)
    assert unsigned(server.endpoint, "GET", METRICS).error == (403, "AccessDenied")
    assert scrape_with(server.endpoint, "made-up").error == (400, "InvalidToken")
    assert scrape_with(server.endpoint, token["token"]).error == (403, "AccessDenied")

    root.grant(user, allow("admin:GetMetrics"))
    reply = scrape_with(server.endpoint, token["token"]).ok()
    assert reply.headers["content-type"].startswith("text/plain; version=0.0.4")
    assert Metrics.of(user.endpoint).sum("o3_cluster_healthy") == 1
    assert RawClient(user.endpoint).get(HISTORY).status == 403
    for path in (bucket.path(), "/_o3/admin/cluster/status", HISTORY):
        assert (
            unsigned(server.endpoint, "GET", path, headers={"authorization": f"Bearer {token['token']}"}).status == 400
        )

    o3("user", "key", "delete", token["id"])
    assert scrape_with(server.endpoint, token["token"]).error == (400, "InvalidToken")


def test_requests_are_counted_exactly(new_server):
    server = new_server("--bucket", "data").start()
    raw = RawClient(server.endpoint)
    raw.put("/data/small", noise(100)).ok()
    raw.put("/data/large", noise(3 * MIB)).ok()
    raw.get("/data/large").ok()
    raw.get("/data/small", headers={"range": "bytes=0-9"}).ok()
    raw.request("HEAD", "/data/large").ok()
    missing = raw.get("/data/missing")
    assert RawClient(server.endpoint.with_key("test-root", "wrong")).delete("/data/small").status == 403
    assert Files(server.endpoint, "/s3v/data").read("small") == noise(100)
    Cli(server.endpoint)("volume", "list")
    Caller("root", server.endpoint).sts.get_caller_identity()

    metrics = Metrics.of(server.endpoint)
    for face, operation, requests, received, sent in [
        ("s3", "PutObject", 2, 3 * MIB + 100, 0),
        ("s3", "GetObject", 3, 0, 3 * MIB + 10 + len(missing.body)),
        ("s3", "HeadObject", 1, 0, 0),
        ("webhdfs", "OPEN", 1, 0, 100),
    ]:
        names = ["requests_total", "request_duration_seconds_count", "received_bytes_total", "sent_bytes_total"]
        found = [metrics.sum(f"o3_{name}", face=face, operation=operation) for name in names]
        assert found == [requests, requests, received, sent], operation
    assert metrics.sum("o3_requests_total", face="admin", operation="volume/list") == 1
    assert metrics.sum("o3_requests_total", face="sts", operation="GetCallerIdentity") == 1
    assert metrics.sum("o3_request_errors_total") == 2
    assert metrics.sum("o3_request_errors_total", operation="GetObject", status=404) == 1
    assert metrics.sum("o3_request_errors_total", operation="DeleteObject", status=403) == 1
    buckets = metrics.values("o3_request_duration_seconds_bucket", operation="GetObject")
    assert (buckets, buckets[-1]) == (sorted(buckets), 3)

    assert metrics.sum("o3_bucket_used_bytes", volume="s3v", bucket="data") == 3 * MIB + 100
    assert metrics.sum("o3_bucket_objects", bucket="data") == 2
    assert MIB < metrics.sum("process_resident_memory_bytes") <= server.peak_memory_bytes() + 4 * MIB
    assert metrics.sum("process_cpu_seconds_total") > 0


def test_no_request_makes_a_label_of_its_own(server, bucket, raw):
    for path in ("/", "/odd-bucket", bucket.path("odd-key"), "/_o3/odd", "/_o3/admin/odd", "/webhdfs/v1/odd"):
        for method in ("GET", "POST", "ODD"):
            raw.request(method, path, {"op": "ODD", "Action": "Odd"})
    labels = {
        value
        for name, labels, _ in Metrics.of(server.endpoint).samples
        if "request" in name
        for value in labels.values()
    }
    assert "other" in labels
    assert not [value for value in labels if "odd" in value.lower()]


def test_operations_are_named_as_in_the_sdks():
    source = (REPOSITORY / "s3gateway/src/s3/names.rs").read_text().split("\nnames! {")[1]
    names = set(source.split(";")[0].split() + re.findall(r"=> (\w+)", source))
    assert names - set(botocore.session.get_session().get_service_model("s3").operation_names) == {"PostObject"}


def test_a_cluster_tells_of_a_lost_node_and_a_lost_quorum(new_cluster):
    cluster = new_cluster().form(3)
    cluster.fill("a")
    leader = cluster.leader()
    first, second = cluster.others(leader)
    metrics = Metrics.of(first.endpoint)
    assert metrics.values("o3_node_up") == metrics.values("o3_node_voter") == [1, 1, 1]
    assert metrics.sum("o3_cluster_leader") == cluster.row(leader)["id"]

    second.kill()
    cluster.wait_until_down(second)
    metrics = Metrics.of(first.endpoint)
    assert metrics.values("o3_node_up", address=second.address) == [0]
    assert metrics.values("o3_disk_condition", node=cluster.row(second)["id"], condition="down") == [1]
    assert [metrics.sum(f"o3_cluster_{what}") for what in ("reachable", "healthy")] == [1, 0]
    assert metrics.sum("o3_weak_containers") > 0

    leader.kill()
    metrics = Metrics.of(first.endpoint)
    assert [metrics.sum(f"o3_cluster_{what}") for what in ("reachable", "healthy")] == [0, 0]
    assert unsigned(first.endpoint, "GET", METRICS).status == 403


def test_a_disk_that_is_lost_shows_by_its_path(new_server, tmp_path):
    disks = [tmp_path / name for name in ("a", "b", 'c "quoted"')]
    for disk in disks:
        disk.mkdir()
    server = new_server("--bucket", "data", *(f"--data={disk}" for disk in disks), data=None).start()
    server.bucket("data").put("key", noise(MIB))
    wait_until(lambda: Metrics.of(server.endpoint).sum("o3_cluster_healthy"), "the disks have joined")
    metrics = Metrics.of(server.endpoint)
    assert metrics.values("o3_disk_up") == [1, 1, 1]
    assert metrics.sum("o3_disk_stored_bytes") == metrics.sum("o3_cluster_stored_bytes") >= 3 * MIB

    server.stop()
    disks[1].rename(tmp_path / "unmounted")
    server.start()
    wait_until(lambda: Metrics.of(server.endpoint).values("o3_disk_condition", condition="missing"), "it is missed")
    metrics = Metrics.of(server.endpoint)
    assert metrics.values("o3_disk_up", path=disks[1]) == [0]
    assert len(metrics.values("o3_disk_free_bytes")) == 2


def test_the_history_has_each_request_once(new_server):
    raw = RawClient(new_server("--bucket", "data").start().endpoint)
    raw.put("/data/key", noise(100 * KIB)).ok()
    raw.get("/data/key").ok()
    missing = raw.get("/data/missing")

    def samples(**query):
        return json.loads(raw.get(HISTORY, query).ok().body)["samples"]

    def total(field):
        return sum(sample[field] for sample in samples())

    wait_until(lambda: total("requests") == 3 and samples()[-1]["requests"] == 0, "a step passes with no request")
    totals = [total(field) for field in ("requests", "client_errors", "server_errors", "received_bytes", "sent_bytes")]
    assert totals == [3, 1, 0, 100 * KIB, 100 * KIB + len(missing.body)]
    busy, quiet = next(sample for sample in samples() if sample["requests"]), samples()[-1]
    assert 0 < busy["p50_ms"] <= busy["p99_ms"]
    assert quiet["p50_ms"] is None
    assert 0 < quiet["free_bytes"] < quiet["total_bytes"]
    assert busy not in samples(since=busy["time_ms"])
    assert quiet in samples(since=busy["time_ms"])
