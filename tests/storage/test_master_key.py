"""A store has one master key for good, which all of its nodes get. A wrong or lost one is said to be so."""

import secrets
from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import pytest
from botocore.exceptions import ClientError

from rigs import sdk
from rigs.cluster import BUCKET
from rigs.content import KIB, noise
from rigs.programs import O3, Cli, run
from rigs.server import ROOT_KEY, RefusedToStart
from rigs.waiting import wait_until

BODY = noise(100 * KIB)


def put(server, key="secret"):
    server.bucket(BUCKET).put(key, BODY, ServerSideEncryption="AES256")


def can_read(server, key="secret"):
    try:
        return server.bucket(BUCKET).get(key) == BODY
    except ClientError as error:
        assert sdk.status_of(error.response) == 503
        assert "master key is missing" in str(error)
        return False


def kept_key(server):
    file = server.data / "master-key"
    return file.read_text().strip() if file.exists() else None


@pytest.fixture
def used(new_server):
    """Stopped, with a generated key, one encrypted object and one plain."""
    server = new_server("--bucket", BUCKET).start()
    server.bucket(BUCKET).put("plain", BODY)
    assert not kept_key(server)
    put(server)
    server.stop()
    return server


def test_a_lost_key_is_not_replaced_and_can_be_put_back(used):
    kept = (used.data / "master-key").rename(used.home / "kept")
    used.start()
    assert can_read(used, "plain")
    assert not can_read(used)
    with sdk.fails(503):
        put(used, "another")
    assert "master key is missing" in Cli(used.endpoint).refuses("admin", "key", "create", "named")
    wait_until(lambda: "master key is missing" in used.log, "the loss is logged")
    assert not list(used.data.glob("master*"))

    kept.rename(used.data / "master-key")
    wait_until(lambda: can_read(used), "the key is found")


def test_a_wrong_or_damaged_key_stops_the_start(used):
    file, wrong = used.data / "master-key", secrets.token_hex(32)
    right = file.read_text()
    for text, cause in [(wrong, "master-key is not the one"), (right[:40], "damaged file master-key")]:
        file.write_text(text)
        with pytest.raises(RefusedToStart, match=cause):
            used.start()
        assert file.read_text() == text
    file.write_text(right)
    for text, cause in [(wrong, "that was given is not the one"), ("", "64 hexadecimal"), ("my phrase", "64 hex")]:
        used.env["O3_MASTER_KEY"] = text
        with pytest.raises(RefusedToStart, match=cause):
            used.start()
    assert not [text for text in (right.strip(), wrong, "my phrase") if text in used.log]


def test_a_generated_key_can_move_to_a_file_elsewhere(used):
    moved = used.home / "elsewhere"
    used.arguments.append(f"--master-key-file={moved}")
    with pytest.raises(RefusedToStart, match="elsewhere"):
        used.start()
    moved.write_text(f"\ufeff{kept_key(used).upper()}\r\n")
    (used.data / "master-key").unlink()
    assert can_read(used.start())
    assert not kept_key(used)


def test_a_backup_is_restored_with_the_key_of_its_store(used, new_server):
    used.start().bucket(BUCKET).put("inline", b"small", ServerSideEncryption="AES256")
    Cli(used.endpoint)("admin", "backup", used.home / "backup")
    restored = new_server()
    run(O3, "admin", "restore", "--data", restored.data, used.home / "backup")
    assert not can_read(restored.start(), "inline")
    restored.env = ROOT_KEY | {"O3_MASTER_KEY": kept_key(used)}
    restored.restart()
    assert restored.bucket(BUCKET).get("inline") == b"small"


def test_racing_nodes_agree_on_one_key_which_outlasts_a_wipe_and_a_restore(new_cluster):
    cluster, barrier = new_cluster().form(3), Barrier(3)
    buckets = [node.bucket(BUCKET) for node in cluster.nodes]

    def put_at_once(number):
        barrier.wait()
        buckets[number].put(str(number), BODY, ServerSideEncryption="AES256")

    def all_read_all(nodes):
        return all(can_read(node, key) for node in nodes for key in "012")

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(put_at_once, range(3)))
    assert all_read_all(cluster.nodes)
    kept = kept_key(cluster.nodes[0])
    assert kept
    assert [kept_key(node) for node in cluster.nodes] == [kept] * 3

    wiped = cluster.follower()
    cluster.wipe(wiped)
    assert all_read_all([wiped.start()])
    assert kept_key(wiped) == kept

    cluster.wait_until_healthy()
    first, *others = cluster.voters()
    for node in cluster.nodes:
        node.stop()
    (first.data / "master-key").unlink()
    first.offline("admin", "restore")
    first.start()
    for node in others:
        node.offline("admin", "rejoin")
        node.flags["join"] = [first.address]
    cluster.start(*others)
    wait_until(lambda: all_read_all(cluster.nodes), "the restored node gets the key from the others")
    assert kept_key(first) == kept


def test_a_given_key_reaches_the_other_nodes_but_not_their_disks(new_cluster):
    cluster = new_cluster()
    given, other, absent = (cluster.new_node() for _ in range(3))
    given.env["O3_MASTER_KEY"] = secrets.token_hex(32)
    cluster.form()
    absent.stop()
    put(other)
    absent.env["O3_MASTER_KEY"] = secrets.token_hex(32)
    assert "is not the one" in absent.refusal_to_start()
    del absent.env["O3_MASTER_KEY"]
    absent.start()
    assert all(can_read(node) for node in cluster.nodes)
    assert not [path for node in cluster.nodes for path in node.data.glob("master*")]
