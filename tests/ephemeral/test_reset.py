import json
import shutil
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import pytest

from rigs import sdk
from rigs.access import Caller, unsigned
from rigs.content import MIB, noise
from rigs.controls import Controls
from rigs.programs import store_many
from rigs.raw import RawClient
from rigs.waiting import wait_until
from rigs.webhdfs import Files, refused


@pytest.fixture
def server(new_server, tmp_path):
    (tmp_path / "seed").mkdir()
    (tmp_path / "seed/file").write_text("seeded")
    flags = ["--bucket", "data", "--public-bucket", "site", "--seed", f"site={tmp_path / 'seed'}"]
    return new_server("--ephemeral", *flags, data=None).start()


@pytest.fixture
def s3(server):
    return sdk.client(server.endpoint)


def assert_as_at_the_start(server, o3):
    assert [bucket["name"] for bucket in o3.json("bucket", "list")] == ["data", "site"]
    assert [user["name"] for user in o3.json("user", "list")] == ["root"]
    [volume] = o3.json("volume", "list")
    assert (volume["name"], volume["owner"]) == ("s3v", "root")
    assert (server.bucket("data").keys(), server.bucket("site").keys()) == ([], ["file"])
    assert unsigned(server.endpoint, "GET", "/site/file").body == b"seeded"
    assert o3.json("admin", "fsck")["clean"]


def test_a_reset_removes_everything(server, s3, o3):
    data, controls = server.bucket("data"), Controls(server.endpoint)
    data.put("key", noise(MIB))
    data.put_bucket_versioning(VersioningConfiguration={"Status": "Enabled"})
    data.put("key", noise(MIB))
    data.delete_object(Key="key")
    data.upload("unfinished", [noise(MIB)])
    server.bucket("site").put("file", b"changed")
    o3("snapshot", "create", "/s3v/site", "monday")
    o3("snapshot", "schedule", "/s3v/site", "often", "--every", "1s", "--keep", 3)
    o3("volume", "create", "team")
    ann = Caller.create(server.endpoint, "--volume", "team")
    o3("volume", "update", "team", "--owner", ann.name)
    sdk.Bucket.create(ann.s3, "own").put("a//b/")
    o3("bucket", "link", "/team/own", "/s3v/link")
    token = o3("user", "token", "root").strip()
    files = Files(server.endpoint, "/team/own", token)
    files("MKDIRS", "empty/folder")
    writer = Files(server.endpoint, "/team/own").open_writer("open")
    writer.write(noise(MIB))
    files("CREATE", "gone/file", noise(MIB), data=True)
    o3("snapshot", "create", "/team/own", "before")
    files.delete("gone", recursive=True)
    o3("admin", "webhook", "add", "hook", server.endpoint.url)
    o3("volume", "update", "s3v", "--owner", ann.name, "--bucket-quota", 1)
    controls.add("slow-down")

    controls.reset()
    assert_as_at_the_start(server, o3)
    assert "Status" not in data.get_bucket_versioning()
    assert "Uploads" not in data.list_multipart_uploads()
    assert controls.faults() == o3.json("admin", "webhook", "list") == []
    assert o3.json("snapshot", "list", "/s3v/site") == {"schedules": [], "snapshots": []}
    with refused("NotFound"):
        writer.write(b"late")
    with refused("Unauthenticated"):
        files.status("/")
    wait_until(lambda: o3.json("admin", "status")["nodes"][0]["stored_bytes"] == 0, "the space returns")
    assert o3.json("admin", "fsck")["clean"]


def test_no_lock_outlasts_a_reset(server, s3, o3):
    locked, until = sdk.Bucket(s3, "locked"), datetime.now(UTC) + timedelta(days=365)
    locked.create_bucket(ObjectLockEnabledForBucket=True)
    for mode in ("COMPLIANCE", "GOVERNANCE"):
        locked.put("key", ObjectLockMode=mode, ObjectLockRetainUntilDate=until)
    locked.put("key", ObjectLockLegalHoldStatus="ON")
    Controls(server.endpoint).reset()
    assert_as_at_the_start(server, o3)


def test_thousands_of_keys(server, o3):
    store_many(server.endpoint, "many", 2500, 10)
    Controls(server.endpoint).reset()
    assert_as_at_the_start(server, o3)


def test_resets_at_once_and_an_upload_in_flight(server, o3):
    with RawClient(server.endpoint).begin_put("/data/late", 1) as upload, ThreadPoolExecutor(4) as pool:
        list(pool.map(Controls.reset, [Controls(server.endpoint)] * 8))
        upload.send(b"x")
        assert upload.read_response().error == (404, "NoSuchBucket")
    assert_as_at_the_start(server, o3)


def test_a_delayed_request_does_not_run_after_a_reset(server, raw):
    controls = Controls(server.endpoint)
    controls.add("delay", delay_ms=600_000)
    with raw.begin(raw.sign("PUT", "/data/late", None, {"content-length": 0})) as delayed:
        wait_until(lambda: controls.hits() == [1], "the request is being delayed")
        controls.reset()
        assert delayed.read_until_closed() == b""
    assert server.bucket("data").keys() == []


def test_a_seed_that_has_gone_fails_the_reset(server, tmp_path):
    shutil.rmtree(tmp_path / "seed")
    reply = Controls(server.endpoint).call("POST", "reset")
    assert reply.status == 500
    assert str(tmp_path / "seed") in json.loads(reply.body)["message"]
