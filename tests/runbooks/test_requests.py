"""Requests that fail or are slow, and the logs and metrics that tell of them."""

import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

from rigs.content import KIB, MIB, noise
from rigs.monitoring import AuditLog, Metrics, scrape_with
from rigs.raw import RawClient
from rigs.runbook import BEFORE, OVER
from rigs.waiting import wait_until
from rigs.webhook import Webhook


def test_not_scraped(page, install, tmp_path):
    cluster, server = install()
    endpoint, file = server.node.endpoint, tmp_path / "ozonide.token"
    cluster.cli("user", "create", "prometheus")
    statement = '{"Effect": "Allow", "Action": "admin:GetMetrics", "Resource": "*"}'
    (tmp_path / "policy").write_text(f'{{"Version": "2012-10-17", "Statement": [{statement}]}}')
    cluster.cli("user", "policy", "set", "prometheus", "metrics", tmp_path / "policy")
    file.write_text(cluster.cli("user", "token", "prometheus", "--expires", "1s"))
    wait_until(lambda: scrape_with(endpoint, file.read_text().strip()).status != 200, "the token expires")
    page.run(BEFORE, server, TOKEN_FILE=file)
    page.run("Scrape the node by hand", server)
    page.run("Make a new token", server, O3_ACCESS_KEY=endpoint.access_key, O3_SECRET_KEY=endpoint.secret_key)
    page.run(OVER, server)


def test_server_errors(page, install):
    cluster, server = install()
    node, path, body = server.node, "/photos/2026/1.jpg", noise(100 * KIB)
    node.request("PUT", "/photos").ok()
    node.request("PUT", path, body).ok()
    node.damage(body)
    assert node.request("GET", path).status == 500
    page.run(BEFORE, server)
    page.run("Find the status", server)
    page.run("Read the log", server)
    node.request("PUT", path, body).ok()
    cluster.objects[path] = body
    cluster.verify()
    page.run(OVER, server, WAIT=0)


def test_slow_reads(page, install):
    cluster, *machines = install(3)
    leader = next(machine for machine in machines if machine.node == cluster.leader())
    slow, other = (machine for machine in machines if machine != leader)
    page.run(BEFORE, slow)
    with closing(RawClient(slow.node.endpoint)) as client, ThreadPoolExecutor() as pool:
        with leader.node.paused(), other.node.paused():
            read = pool.submit(client.get, next(iter(cluster.objects)))
            time.sleep(1.5)  # The slowness itself.
        read.result().ok()
    cluster.wait_until_healthy()
    page.run("Count the slow reads", slow)
    page.run("Find the cause", slow, repeat=True)

    former = cluster.status()["leader"]
    page.run("Move the leader", slow, NODE=former)
    wait_until(lambda: cluster.find_leader() not in (None, cluster.nodes[former - 1]), "another node leads")
    page.run("End the maintenance", slow)
    page.run("Enlarge the cache", slow, CACHE="64MiB")
    assert slow.config.read_text().endswith('\ncache = "64MiB"\n')
    slow.node.request("HEAD", next(iter(cluster.objects))).ok()
    page.run(OVER, slow)
    cluster.verify()


def test_overload(page, install):
    cluster, server = install()
    node, piece, pieces = server.node, bytes(16 * KIB), 1000
    server.config.write_text("max_connections = 1\n")
    node.restart()
    page.run(BEFORE, server)
    client = RawClient(node.endpoint)
    with client.begin_put("/data/long", pieces * len(piece)) as upload, ThreadPoolExecutor() as pool:
        refused = pool.submit(node.request, "GET", "/data")
        for _ in range(pieces):
            upload.send(piece)
            if not refused.done():
                time.sleep(0.1)
        upload.read_response().ok()
    assert refused.result().error == (503, "SlowDown")
    page.run("See how busy the node is", server)
    page.run("Raise the limit", server, LIMIT=64)
    page.run(OVER, server)
    assert Metrics.of(node.endpoint).sum("o3_connections_limit") == 64
    cluster.verify()


def test_audit_log(page, new_disk, install, tmp_path):
    disk = new_disk(64 * MIB)
    log = AuditLog(disk.root / "audit.log")
    cluster, server = install(audit_log=log.path)
    disk.fill().rename(disk.root / "audit.log.1")
    held = []

    def is_failing():
        held.append(server.node.request("GET", f"/data/{'k' * 1000}"))
        return Metrics.of(server.node.endpoint).sum("o3_audit_failing") == 1

    wait_until(is_failing, "the log fails")
    page.run(BEFORE, server)
    page.run("Read why it fails", server)
    page.run("Make room", server, AUDIT_LOG=log.path, ARCHIVE=tmp_path / "archive")
    page.run(OVER, server, repeat=True)
    log.of(server.node.request("GET", "/data"))
    kept = AuditLog(tmp_path / "archive/audit.log").lines() + log.lines()
    assert {reply.headers["x-amz-request-id"] for reply in held} <= {line["request"] for line in kept}
    cluster.verify()


def test_failing_job(page, install, cleanup):
    cluster, server = install()
    first, second = (cleanup.enter_context(closing(Webhook())) for _ in range(2))
    cluster.cli("admin", "webhook", "add", "thumbnails", first.url)
    bucket = server.node.bucket("photos")
    bucket.create_bucket()
    rule = {"QueueArn": "arn:aws:sqs:::thumbnails", "Events": ["s3:ObjectCreated:*"]}
    bucket.put_bucket_notification_configuration(NotificationConfiguration={"QueueConfigurations": [rule]})
    bucket.put("delivered")
    first.wait_for("delivered")

    def fail(receiver, key):
        receiver.status = 502
        bucket.put(key)
        wait_until(lambda: Metrics.of(server.node.endpoint).sum("o3_job_failing") == 1, "the job fails")

    fail(first, "queued")
    page.run(BEFORE, server)
    page.run("Read the error", server)
    page.run("Send a webhook's events to another address", server, WEBHOOK="thumbnails", RECEIVER=second.url)
    page.run(OVER, server, repeat=True)
    second.wait_for("queued")

    fail(second, "dropped")
    page.run("Remove a webhook that is no longer needed", server, WEBHOOK="thumbnails")
    page.run(OVER, server, repeat=True)
    cluster.verify()
