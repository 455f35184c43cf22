"""fsck tells data that is away from data that is lost, and only the second can be cleared."""

import json
import os
import subprocess
from collections import Counter
from contextlib import closing
from datetime import UTC, datetime, timedelta

import pytest

from rigs import sdk
from rigs.cluster import BUCKET, in_blocks, path_of
from rigs.content import KIB, MIB, noise
from rigs.folders import destroy, taken_away
from rigs.monitoring import AuditLog, Metrics
from rigs.programs import O3, run, store_many
from rigs.rot import flip_where_stored
from rigs.waiting import wait_until
from rigs.webhdfs import Files, refused
from rigs.webhook import Webhook

LOCK = {"ObjectLockMode": "COMPLIANCE", "ObjectLockRetainUntilDate": datetime.now(UTC) + timedelta(days=3650)}


def states(report):
    return {f"/{entry['bucket']}/{entry['key']}": entry["state"] for entry in report["unreadable"]}


def places(entries):
    return Counter(tuple(entry[name] for name in ("bucket", "key", "kind", "version", "snapshot")) for entry in entries)


def clear(cluster):
    return cluster.cli.json("admin", "clear-lost", "--confirm", cluster.status()["cluster"])


def give_up(cluster, node_id):
    """It is refused until the node has been silent for long enough."""
    command = [O3, "admin", "decommission", node_id, "--lost"]
    wait_until(lambda: run(*command, env=cluster.cli.env, check=False).returncode == 0, "it is given up", pause=1)


def with_one_data_node(new_cluster, **flags):
    """Three nodes keep the namespace, and a fourth, which is returned too, has the only copy of all data."""
    cluster = new_cluster(**flags)
    for _ in range(3):
        cluster.new_node(roles="om,gateway")
    holder = cluster.new_node(roles="datanode")
    return cluster.form(), holder


def add_data_node(cluster):
    cluster.new_node(roles="datanode").start()


def test_the_keys_of_a_stopped_node_are_away_until_it_is_given_up(cluster):
    cluster.cli("bucket", "create", "/s3v/single", "--copies", 1)
    stored, victim = cluster.fill("key", bucket="single"), cluster.follower()
    held, victim_id = victim.holding(in_blocks(stored)), cluster.row(victim)["id"]
    paths = [path for path in stored if stored[path] in held]
    assert paths
    assert "is not lost" in cluster.cli.refuses("admin", "decommission", victim_id, "--lost")
    victim.stop()

    def assert_only_away():
        report = cluster.fsck()
        assert states(report) == dict.fromkeys(paths, "away")
        assert (report["away_objects"], report["lost_objects"]) == (len(paths), 0)
        assert all(entry["disks"] == [victim_id] for entry in report["unreadable"])
        assert clear(cluster) == {"cleared": [], "lost_objects": 0, "locked_objects": 0, "away_objects": len(paths)}
        status = cluster.status()
        assert (status["away_containers"], status["lost_containers"]) == (status["unreadable_containers"], 0)

    assert_only_away()
    text = run(O3, "admin", "fsck", env=cluster.cli.env, check=False)
    assert all(f"away  /s3v{path}  (" in text.stdout for path in paths)
    assert "delete nothing" in text.stderr
    assert Metrics.of(cluster.gateways[0].endpoint).sum("o3_away_containers") > 0

    cluster.cli("admin", "decommission", victim_id)
    assert_only_away()
    give_up(cluster, victim_id)
    assert states(cluster.fsck()) == dict.fromkeys(paths, "lost")
    assert cluster.status()["lost_containers"] > 0
    cluster.cli("admin", "activate", victim_id)
    assert_only_away()

    # The operator was wrong, and nothing has been cleared yet.
    give_up(cluster, victim_id)
    victim.start()
    assert clear(cluster)["cleared"] == []
    wait_until(lambda: not victim.running, "it has handed over its data and left")
    cluster.verify_when_healthy()


def test_a_node_that_is_replaced_at_its_address_is_not_thereby_given_up(new_cluster):
    cluster, holder = with_one_data_node(new_cluster)
    cluster.nodes[0].request("PUT", path_of("key"), noise(MIB)).ok()
    old_id = cluster.row(holder)["id"]
    cluster.wipe(holder)
    holder.start()
    assert [row["state"] for row in cluster.status()["nodes"] if row["id"] == old_id] == ["leaving"]
    assert states(cluster.fsck()) == {path_of("key"): "away"}
    assert clear(cluster)["cleared"] == []

    give_up(cluster, old_id)
    assert [entry["key"] for entry in clear(cluster)["cleared"]] == ["key"]
    cluster.wait_until_healthy()


@pytest.mark.timeout(1200)
def test_one_command_clears_a_real_loss_and_the_dead_node_leaves(new_cluster, cleanup):
    cluster, holder = with_one_data_node(new_cluster, audit_log="audit.log")
    node, cli, body = cluster.nodes[0], cluster.cli, noise(20 * KIB)
    data, vault = node.bucket(BUCKET), node.bucket("vault")
    store_many(node.endpoint, BUCKET, 5315, 5 * KIB)
    many = data.keys()
    data.put("old/name", body)
    data.put("deleted", body)
    data.put("small", b"in the namespace")
    cli("snapshot", "create", f"/s3v/{BUCKET}", "monday")
    files = cleanup.enter_context(closing(Files(node.endpoint, f"/s3v/{BUCKET}")))
    files.rename("old", "new")
    data.delete_object(Key="deleted")
    cli("snapshot", "create", f"/s3v/{BUCKET}", "tuesday")
    upload = data.upload("upload", [noise(5 * MIB)])
    writer = files.open_writer("hidden", hidden=True)
    writer.write(body)

    vault.create_bucket(ObjectLockEnabledForBucket=True)
    sound = vault.put("report", b"last year's", **LOCK)["VersionId"]
    old = vault.put("report", body, ObjectLockLegalHoldStatus="ON")["VersionId"]
    current = vault.put("report", body, ServerSideEncryption="AES256", **LOCK)["VersionId"]
    copy = vault.copy_object(Key="copy", CopySource=data.source("new/name"))["VersionId"]
    webhook = cleanup.enter_context(closing(Webhook()))
    cli("admin", "webhook", "add", "hook", webhook.url)
    rule = {"QueueArn": "arn:aws:sqs:::hook", "Events": ["s3:ObjectRemoved:Delete"]}
    vault.put_bucket_notification_configuration(NotificationConfiguration={"QueueConfigurations": [rule]})

    in_data = [(key, snapshot) for key in many for snapshot in (None, "monday", "tuesday")]
    in_data += [("new/name", None), ("new/name", "tuesday"), ("old/name", "monday"), ("deleted", "monday")]
    expected = Counter(
        [(BUCKET, key, "snapshot" if snapshot else "current", None, snapshot) for key, snapshot in in_data]
        + [(BUCKET, "upload", "upload", None, None), (BUCKET, "hidden", "writer", None, None)]
        + [("vault", "report", "current", current, None), ("vault", "report", "old_version", old, None)]
        + [("vault", "copy", "current", copy, None)]
    )

    holder_id = cluster.row(holder)["id"]
    holder.stop()
    add_data_node(cluster)
    data.put("later", body)
    give_up(cluster, holder_id)
    report = cluster.fsck()
    assert places(report["unreadable"]) == expected
    assert (report["lost_objects"], report["away_objects"]) == (expected.total(), 0)
    assert {entry["version"] for entry in report["unreadable"] if entry["locked"]} == {old, current}
    assert [(entry["upload"], entry["part"]) for entry in report["unreadable"] if entry["upload"]] == [(upload.id, 1)]

    cluster_id = cluster.status()["cluster"]
    preview = run(O3, "admin", "clear-lost", env=cli.env, check=False)
    assert (preview.returncode, preview.stdout.count("lost  /s3v/")) == (1, expected.total())
    assert f"lost  /s3v/vault/report  (version {old}, not current, locked, 20.0 KiB)" in preview.stdout
    assert f"lost  /s3v/{BUCKET}/old/name  (snapshot monday, 20.0 KiB)" in preview.stdout
    assert f"--confirm {cluster_id}" in preview.stderr
    assert "nothing was cleared" in cli.refuses("admin", "clear-lost", "--confirm", "yes")

    assert places(clear(cluster)["cleared"]) == expected
    audit = AuditLog(node.home / "audit.log")
    wait_until(
        lambda: places(e for line in audit.lines() for e in line.get("cleared", [])) == expected, "all are audited"
    )
    assert node.log.count("cleared as lost") == expected.total()

    assert holder_id not in [row["id"] for row in cluster.wait_until_healthy()["nodes"]]
    cluster.clean_fsck()
    assert data.keys() == ["later", "small"]
    assert data.keys(Prefix=".snapshot/") == [".snapshot/monday/small", ".snapshot/tuesday/small"]
    assert cli.json("bucket", "info", f"/s3v/{BUCKET}")["used_bytes"] == len(body) + len(data.get("small"))
    with sdk.fails(404):
        vault.get("report")
    assert [version["VersionId"] for version in vault.list_object_versions()["Versions"]] == [sound]
    wait_until(lambda: len(webhook.records) == 3, "each version has its event")
    assert {record["s3"]["object"]["versionId"] for record in webhook.records} == {old, current, copy}
    with refused("LeaseLost"):
        writer.close()
    with sdk.fails(400, "InvalidPart"):
        upload.complete()
    upload.send(1, body)
    upload.complete()
    assert data.get("upload") == body


def test_clearing_goes_on_through_a_failover_and_after_an_interruption(new_cluster):
    cluster, holder = with_one_data_node(new_cluster)
    store_many(cluster.nodes[0].endpoint, BUCKET, 3000, 5 * KIB)
    holder_id, leader = cluster.row(holder)["id"], cluster.leader()
    gateway = next(node for node in cluster.gateways if node != leader)
    holder.stop()
    add_data_node(cluster)
    give_up(cluster, holder_id)

    def start():
        command = [O3, "admin", "clear-lost", "--confirm", cluster.status()["cluster"]]
        process = subprocess.Popen(command, env=gateway.cli.env, stdout=subprocess.PIPE, text=True, pipesize=4096)
        # A step's lines do not fit in the pipe, so it now stands still.
        assert process.stdout
        return process, process.stdout.readline(), process.stdout

    first, _, _ = start()
    with first:
        first.kill()
    left = gateway.bucket(BUCKET).keys()
    assert 0 < len(left) < 3000

    second, line, rest = start()
    with second:
        leader.kill()
        lines = [line, *rest]
    assert second.returncode == 0
    assert sorted(line.split()[1] for line in lines[:-1]) == [f"/s3v/{BUCKET}/{key}" for key in left]
    leader.start()
    cluster.wait_until_healthy()
    assert cluster.clean_fsck()["objects"] == 0


def test_damage_is_a_loss_only_once_every_copy_has_been_asked(cluster):
    node, bodies = cluster.nodes[0], {path_of(name): noise(300 * KIB, name) for name in ("lost", "patchy")}
    for path, body in bodies.items():
        node.request("PUT", path, body).ok()
    cluster.verify_at_full_strength()
    absent = next(other for other in cluster.nodes[1:] if other != cluster.leader())
    absent.stop()
    for number, each in enumerate(cluster.nodes):
        each.damage(bodies[path_of("lost")])
        # Each copy of this one is damaged in another place.
        flip_where_stored(each.files("containers"), bodies[path_of("patchy")][number * 100 * KIB :][:32])
    assert states(cluster.fsck()) == {path_of("lost"): "away"}
    assert clear(cluster)["cleared"] == []

    absent.start()
    wait_until(lambda: states(cluster.fsck()) == {path_of("lost"): "lost"}, "the third copy is found damaged too")
    assert [entry["key"] for entry in clear(cluster)["cleared"]] == ["lost"]
    cluster.objects[path_of("patchy")] = bodies[path_of("patchy")]
    cluster.verify_at_full_strength()


def test_a_read_error_is_no_proof_of_a_loss(new_cluster, tmp_path):
    machine = new_cluster().stand_alone(1)
    (node,), body = machine.nodes, noise(100 * KIB)
    node.request("PUT", path_of("key"), body).ok()
    node.stop()
    (file,) = (node.data / "containers").glob("*.blocks")
    kept = file.rename(tmp_path / "kept")
    # A folder in its place can be opened, and fails every read.
    file.mkdir()
    node.start()
    assert node.request("GET", path_of("key")).status >= 500
    wait_until(lambda: machine.status()["unreadable_containers"] == 1, "the copy is reported")
    assert clear(machine) == {"cleared": [], "lost_objects": 0, "locked_objects": 0, "away_objects": 1}

    node.stop()
    file.rmdir()
    kept.rename(file)
    node.start()
    machine.objects[path_of("key")] = body
    machine.verify_when_healthy()


def test_a_disk_whose_errors_stay_can_be_taken_out_and_given_up(new_cluster):
    machine = new_cluster().stand_alone(4).convert("1")
    (node,) = machine.nodes
    node.request("PUT", path_of("key"), noise(100 * KIB)).ok()
    disk, row = max(node.disk_rows().items(), key=lambda entry: entry[1]["stored_bytes"])
    node.stop()
    (file,) = (disk / "containers").glob("*.blocks")
    file.unlink()
    file.mkdir()
    node.start()
    machine.cli("admin", "disk", "remove", row["id"])
    assert states(machine.fsck()) == {path_of("key"): "away"}
    node.stop()
    with taken_away(disk):
        node.start()
        machine.cli("admin", "disk", "remove", row["id"], "--lost")
        assert [entry["key"] for entry in clear(machine)["cleared"]] == ["key"]
        machine.wait_until_healthy()


def test_a_long_check_says_how_much_is_left(new_cluster, tmp_path):
    machine = new_cluster().stand_alone(1)
    (node,) = machine.nodes
    node.request("PUT", path_of("key"), noise(MIB)).ok()
    # The check passes the real container, and then waits until this one is opened from the other end.
    pipe = node.data / "containers" / f"{1000:016x}.blocks"
    os.mkfifo(pipe)
    with subprocess.Popen([O3, "admin", "fsck"], env=machine.cli.env, stderr=subprocess.PIPE, text=True) as check:
        assert check.stderr
        remark = check.stderr.readline()
        pipe.rename(tmp_path / "pipe").open().close()
    assert (remark, check.returncode) == ("still checking: one container left to read\n", 0)
    wait_until(lambda: node.disk_rows()[node.data]["unchecked_containers"] == 0, "the count has ended")


def test_shards_are_lost_only_if_the_missing_disks_could_not_make_up_for_them(new_cluster):
    machine = new_cluster().stand_alone(6).convert("4+2")
    (node,) = machine.nodes
    node.request("PUT", path_of("coded"), noise(MIB)).ok()
    rows = node.disk_rows()
    gone = sorted(node.disks, key=lambda disk: rows[disk]["voter"])[:3]
    ids = [rows[disk]["id"] for disk in gone]
    assert "is not lost" in machine.cli.refuses("admin", "disk", "remove", ids[0], "--lost")
    node.stop()
    with taken_away(gone[2]):
        destroy(gone[0])
        destroy(gone[1])
        node.start()
        for disk in ids[:2]:
            machine.cli("admin", "disk", "remove", disk, "--lost")
        assert [(entry["state"], entry["disks"]) for entry in machine.fsck()["unreadable"]] == [("away", ids[2:])]
        assert clear(machine)["cleared"] == []

        machine.cli("admin", "disk", "remove", ids[2], "--lost")
        assert states(machine.fsck()) == {path_of("coded"): "lost"}
        assert [entry["key"] for entry in clear(machine)["cleared"]] == ["coded"]
        machine.convert("2+1")
        assert len(node.disk_rows()) == 3
        machine.clean_fsck()


def test_a_disk_that_returns_is_no_longer_given_up(new_cluster):
    machine = new_cluster().stand_alone(4).convert("1")
    (node,) = machine.nodes
    machine.fill("key")
    rows = node.disk_rows()
    disk = max(node.disks, key=lambda disk: rows[disk]["stored_bytes"])
    node.stop()
    with taken_away(disk):
        node.start()
        assert machine.cli.json("admin", "disk", "remove", rows[disk]["id"], "--lost")["given_up"]
        assert set(states(machine.fsck()).values()) == {"lost"}
    wait_until(lambda: not any(row["given_up"] for row in node.disk_rows().values()), "it is taken back")
    assert clear(machine)["cleared"] == []
    machine.verify_when_healthy()


def test_after_a_restore_any_silent_disk_may_have_what_the_others_lack(new_cluster, tmp_path):
    cluster, backup = new_cluster().form(2), tmp_path / "backup"
    first, second = cluster.convert("1").nodes
    stored = cluster.fill("key")
    second_id = cluster.row(second)["id"]
    cluster.cli("admin", "backup", backup)
    # As if its containers had moved to the other node since the backup.
    for node in (second, first):
        node.stop()
    moved = list((first.data / "containers").glob("*.blocks"))
    assert moved
    for path in moved:
        path.rename(second.data / "containers" / path.name)
    first.offline("admin", "restore", backup)
    first.start()
    report = cluster.fsck()
    assert [(entry["state"], entry["disks"]) for entry in report["unreadable"]] == [("away", [second_id])] * len(
        in_blocks(stored)
    )
    assert clear(cluster)["cleared"] == []

    second.offline("admin", "rejoin")
    second.start()
    wait_until(lambda: cluster.fsck()["clean"], "it has offered what it has", pause=1)
    cluster.verify_when_healthy()


def test_a_backup_on_an_empty_folder_becomes_healthy_without_the_data(new_cluster, tmp_path):
    machine, backup = new_cluster().stand_alone(1), tmp_path / "backup"
    (node,), stored = machine.nodes, machine.fill("key")
    machine.cli("admin", "backup", backup)
    node.wipe()
    node.offline("admin", "restore", backup)
    node.start()
    large = [path for path, body in stored.items() if body in in_blocks(stored)]
    assert states(machine.fsck()) == dict.fromkeys(large, "away")
    give_up(machine, 1)
    assert states({"unreadable": clear(machine)["cleared"]}) == dict.fromkeys(large, "lost")
    machine.objects = {path: body for path, body in stored.items() if path not in large}
    machine.verify_when_healthy()


def test_no_policy_lets_a_user_give_up_or_clear(new_cluster):
    machine = new_cluster().stand_alone(1)
    key, policy = machine.cli.json("user", "create", "ann"), machine.nodes[0].home / "policy.json"
    statement = {"Effect": "Allow", "Action": "*", "Resource": "*"}
    policy.write_text(json.dumps({"Version": "2012-10-17", "Statement": [statement]}))
    machine.cli("user", "policy", "set", "ann", "all", policy)
    env = machine.cli.env | {"O3_ACCESS_KEY": key["access_key"], "O3_SECRET_KEY": key["secret_key"]}
    assert json.loads(run(O3, "admin", "clear-lost", "--json", env=env).stdout)["lost"] == []
    confirm = ["clear-lost", "--confirm", machine.status()["cluster"]]
    for words in (confirm, ["decommission", 1, "--lost"], ["disk", "remove", 1, "--lost"]):
        assert "admin:ClearLostData" in run(O3, "admin", *words, env=env, check=False).stderr
