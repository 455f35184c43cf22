import json
import os
import re
from datetime import UTC, datetime
from urllib.parse import parse_qs, urlsplit

import pytest
import requests

from rigs import sdk
from rigs.access import Caller, unsigned
from rigs.content import KIB, MIB, noise
from rigs.monitoring import AuditLog, Metrics, scrape_with
from rigs.raw import RawClient
from rigs.rot import flip_where_stored
from rigs.server import RefusedToStart
from rigs.waiting import wait_until
from rigs.webhdfs import Files


@pytest.fixture
def log(tmp_path):
    return AuditLog(tmp_path / "audit.log")


@pytest.fixture
def server(new_server, log):
    return new_server("--bucket", "data", "--audit-log", log.path).start()


def has(line, **fields):
    assert {name: line.get(name) for name in fields} == fields


def test_a_line_tells_the_whole_request(server, log, raw):
    line = log.of(raw.put("/data/a b/é", noise(3 * MIB)))
    assert abs((datetime.now(UTC) - datetime.fromisoformat(line.pop("time"))).total_seconds()) < 300
    assert line.pop("duration_ms") > 0
    del line["request"]
    who = {"address": "127.0.0.1", "user": "root", "access_key": "test-root"}
    what = {"face": "s3", "method": "PUT", "operation": "PutObject", "volume": "s3v", "bucket": "data", "key": "a b/é"}
    assert line == who | what | {"status": 200, "error": None, "received_bytes": 3 * MIB, "sent_bytes": 0}
    has(log.of(raw.get("/data/a b/é")), operation="GetObject", sent_bytes=3 * MIB)
    assert log.path.stat().st_mode & 0o777 == 0o600


def test_every_face_says_what_it_acted_on(server, log, o3):
    bucket, files = server.bucket("data"), Files(server.endpoint, "/s3v/data")
    bucket.put("a b")
    bucket.copy_object(Key="copy", CopySource=bucket.source("a b"))
    has(log.find(operation="CopyObject"), key="copy", source="data/a b")
    files.rename("copy", "moved")
    has(log.find(operation="RENAME"), face="webhdfs", bucket="data", key="copy", destination="/s3v/data/moved")
    bucket.delete_objects(
        Delete={"Objects": [{"Key": "a b"}, {"Key": "moved", "VersionId": "null"}, {"Key": "k" * 3000}]}
    )
    deleted = [{"key": "a b"}, {"key": "moved", "version": "null"}]
    has(
        log.find(operation="DeleteObjects"),
        deleted=deleted,
        refused=[{"key": "k" * 2048 + "…", "error": "KeyTooLongError"}],
    )
    form = bucket.s3.generate_presigned_post("data", "posted")
    requests.post(form["url"], form["fields"], files={"file": b"x"}).raise_for_status()
    has(log.find(operation="PostObject"), user="root", key="posted", status=204)

    o3("volume", "create", "team")
    ann = Caller.create(server.endpoint, "--volume", "team")
    has(log.find(operation="user/create"), face="admin", user="root", target={"name": ann.name, "volume": "team"})
    session = ann.assume()
    has(log.find(operation="AssumeRole"), face="sts", user=ann.name)
    sdk.Bucket.create(session.s3, "own")
    keys = {"access_key": ann.endpoint.access_key, "temporary_key": session.endpoint.access_key}
    has(log.find(operation="CreateBucket"), user=ann.name, volume="team", bucket="own", **keys)
    has(log.of(unsigned(server.endpoint, "GET", "/_o3/health/ready")), face="system", operation="health/ready")


def test_the_consoles_port_is_logged_too(new_server, log):
    server = new_server("--console-listen", "127.0.0.1:0", "--audit-log", log.path).start()
    page = requests.get(re.search(r"[Cc]onsole.*?(http://\S+)", server.output)[1])
    has(log.find(request=page.headers["x-amz-request-id"]), face="console", status=200, sent_bytes=len(page.content))


def test_refusals_are_logged(server, log):
    refused = RawClient(server.endpoint.with_key("test-root", "wrong")).delete("/data/key")
    has(log.of(refused), user=None, access_key="test-root", operation="DeleteObject", error="SignatureDoesNotMatch")
    has(log.of(unsigned(server.endpoint, "GET", "/data/key")), user=None, key="key", status=403, error="AccessDenied")
    has(log.of(unsigned(server.endpoint, "GET", "/data/%ff")), face="s3", operation="other", error="InvalidURI")
    refused = unsigned(server.endpoint, "GET", "/webhdfs/v1/s3v/data/key?op=OPEN&delegation=made-up")
    has(log.of(refused), operation="OPEN", key="key", status=401, error="Unauthenticated")
    ann = Caller.create(server.endpoint)
    ann.cli.refuses("volume", "create", "mine")
    has(log.find(operation="volume/create"), user=ann.name, status=403, error="AccessDenied")


def test_transfers_that_are_broken_off_are_logged(server, log, raw):
    raw.put("/data/large", noise(32 * MIB)).ok()
    with raw.begin(raw.sign("GET", "/data/large")) as download:
        head = download.read_head()
    assert 0 < log.of(head)["sent_bytes"] < 32 * MIB
    with raw.begin_put("/data/half", 1000) as upload:
        upload.send(bytes(500))
    has(log.find(key="half"), received_bytes=500, error="IncompleteBody")


def test_no_secret_is_logged(server, log, o3, raw):
    root, bucket = server.endpoint, server.bucket("data")
    o3("user", "create", "ann", "--access-key", "ann-key", "--secret-key", "a-chosen-secret")
    o3("admin", "webhook", "add", "hook", f"{root.url}/a-secret-path", "--token", "a-webhook-token")
    token, session = o3("user", "token", "root").strip(), Caller("root", root).assume()
    Files(root, "/s3v/data", token)("CREATE", "file", data=True)
    scrape_with(root, token).ok()
    session.on(bucket).put("key", b"the-body", SSECustomerAlgorithm="AES256", SSECustomerKey="k" * 32)
    url = session.client(signature_version="s3v4").generate_presigned_url("get_object", bucket.source("file"))
    unsigned(root, "GET", url).ok()
    signed = raw.sign("GET", "/data/file")
    raw.send(signed).ok()
    assert RawClient(root.with_key("a-chosen-secret", "ann-key")).get("/").status == 403
    server.stop()

    signatures = [parse_qs(urlsplit(url).query)["X-Amz-Signature"][0], signed.headers["authorization"][-64:]]
    secrets = [root.secret_key, "a-chosen-secret", "a-secret-path", "a-webhook-token", token, "the-body", "a2tra2tr"]
    assert len(log.lines()) == 10
    for secret in [*secrets, *signatures, session.session_token, session.endpoint.secret_key]:
        assert secret not in log.path.read_text() + server.log


def test_a_key_stays_text(server, log, raw):
    key = 'x"}\n{"user":"root\\\r\x1b[2J\x7f\x85\u2028\u202e'
    assert log.of(raw.get(f"/data/{key}"))["key"] == key
    assert log.path.read_text().removesuffix("\n").isprintable()


def test_a_stranger_cannot_write_long_lines(server, log):
    long = "%E2%82%AC" * 1000
    line = log.of(
        unsigned(server.endpoint, "M" * 3000, f"/{long}?versionId={long}", headers={"x-amz-copy-source": long})
    )
    has(line, method="M" * 2048 + "…", **dict.fromkeys(["bucket", "version", "source"], "€" * 682 + "…"))


def test_rotation_under_load_loses_and_repeats_nothing(server, log, raw, tmp_path):
    ids = []
    for turn in range(5):
        ids += [raw.get("/data/key").headers["x-amz-request-id"] for _ in range(100)]
        wait_until(log.path.exists, "the log is made anew", pause=0.01)
        log.path.rename(tmp_path / f"audit.log.{turn}")
    ids.append(raw.get("/data/key").headers["x-amz-request-id"])
    server.stop()
    files = [*sorted(tmp_path.glob("audit.log.*")), log.path]
    assert [line["request"] for path in files for line in AuditLog(path).lines()] == ids


def test_a_log_that_is_truncated_in_place_goes_on_at_its_start(server, log, raw):
    log.of(raw.get("/data/first"))
    os.truncate(log.path, 0)
    assert [log.of(raw.get("/data/second"))] == log.lines()


def test_on_a_full_disk_requests_go_on_and_the_loss_is_told(new_disk, new_server):
    disk = new_disk(64 * MIB)
    log = AuditLog(disk.root / "audit.log")
    server = new_server("--bucket", "data", "--audit-log", log.path).start()
    raw = RawClient(server.endpoint)
    log.of(raw.put("/data/key"))
    filler = disk.fill()
    # Each of these lines has 24 KiB, so that few are needed to fill the queue.
    for _ in range(800):
        assert (
            raw.get("/data/key", {"versionId": "\x01" * 2 * KIB}, {"x-amz-copy-source": "%01" * 2 * KIB}).status == 400
        )
    raw.put("/data/key").ok()
    wait_until(lambda: "cannot write the audit log" in server.log, "the failure is logged")
    metrics = Metrics.of(server.endpoint)
    assert metrics.sum("o3_audit_failing") == 1
    assert metrics.sum("o3_audit_lost_lines_total") > 0

    filler.unlink()
    wait_until(lambda: "lost_lines" in log.lines()[-1], "the gap is marked")
    log.of(raw.get("/data/key"))
    server.stop()
    assert sum(line.get("lost_lines", 1) for line in log.lines()) == 804
    assert server.log.count("cannot write the audit log") == 1


def test_a_log_that_cannot_be_opened_stops_the_start(new_server, tmp_path):
    with pytest.raises(RefusedToStart, match=r"opening the audit log .*absent/audit\.log"):
        new_server("--audit-log", tmp_path / "absent/audit.log").start()


def test_the_servers_faults_are_logged_with_the_id_that_the_client_saw(new_server):
    server, body = new_server("--bucket", "data", "--log-format", "json").start(), noise(3 * MIB)
    raw = RawClient(server.endpoint)
    raw.put("/data/key", body).ok()
    flip_where_stored([path for path in server.files("") if "containers" in path.parts], body[-64:])
    with raw.begin(raw.sign("GET", "/data/key")) as download:
        cut = download.read_head()
        assert len(download.read_until_closed()) < len(body)
    failed = raw.get("/data/key", headers={"range": "bytes=-64"})
    assert failed.status == 500
    events = [json.loads(line) for line in server.log.splitlines()]
    logged = [event["request"] for event in events if "request" in event]
    assert logged == [reply.headers["x-amz-request-id"] for reply in (cut, failed)]
