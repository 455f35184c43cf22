"""`ozonide.Server` and its fault rules, without the plugin."""

import os
import time

import boto3
import pytest
from botocore.config import Config
from botocore.exceptions import ConnectionClosedError, ResponseStreamingError

import ozonide
from rigs import sdk
from rigs.content import KIB, noise
from rigs.programs import O3


@pytest.fixture(autouse=True)
def use_the_binary_under_test(monkeypatch):
    monkeypatch.setenv("O3_BIN", str(O3))


@pytest.fixture
def served():
    with ozonide.Server("--bucket", "data") as server:
        yield server


def bucket_of(server):
    return sdk.Bucket(boto3.client("s3", **server.client_arguments, config=Config(retries={"max_attempts": 0})), "data")


def test_each_kind_of_fault_takes_the_requests_in_its_scope(served):
    data, body = bucket_of(served), noise(100 * KIB)
    slow = served.faults.slow_down(operation="PutObject", bucket="data", key="slow/*", times=1)
    lost = served.faults.lose_reply(operation="PutObject", key="lost")
    cut = served.faults.cut_body(after_bytes=0, operation="GetObject", key="slow/*", times=1)
    late = served.faults.delay(0.25, operation="GetObject", key="lost")

    with sdk.fails(503, "SlowDown"):
        data.put("slow/key", body)
    data.put("slow/key", body)
    with pytest.raises(ResponseStreamingError, match=r"IncompleteRead\(0 bytes read"):
        data.get("slow/key")
    with pytest.raises(ConnectionClosedError):
        data.put("lost", body)
    began = time.monotonic()
    assert data.get("lost") == body
    assert time.monotonic() - began >= 0.25
    assert [rule.hits for rule in (slow, lost, cut, late)] == [1, 1, 1, 1]

    served.faults.clear()
    data.put("lost")
    served.faults.slow_down()
    with pytest.raises(ozonide.OzonideError, match="cleared"):
        _ = slow.hits


@pytest.mark.parametrize(("scope", "named"), [({"operation": "PutObjekt"}, "PutObjekt"), ({"keys": "a"}, "keys")])
def test_a_misspelt_rule_is_refused(served, scope, named):
    with pytest.raises(ozonide.OzonideError, match=named):
        served.faults.slow_down(**scope)


def test_https_with_the_servers_own_certificate():
    with ozonide.Server("--bucket", "data", "--tls-self-signed") as server:
        assert server.endpoint.startswith("https://")
        bucket_of(server).put("key")
        server.reset()
        assert bucket_of(server).keys() == []


def test_the_users_own_server_settings_are_not_heeded(monkeypatch, tmp_path):
    for name, value in {"O3_DATA": tmp_path, "O3_CONFIG": tmp_path / "absent", "O3_BUCKETS": "other"}.items():
        monkeypatch.setenv(name, str(value))
    with ozonide.Server() as server:
        assert bucket_of(server).s3.list_buckets()["Buckets"] == []
    assert not list(tmp_path.iterdir())


def test_it_stops_in_good_order_though_its_pipe_is_held_open(monkeypatch, tmp_path, cleanup):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    with ozonide.Server() as served:
        cleanup.callback(os.close, os.open(f"/proc/{served.pid}/fd/0", os.O_WRONLY))  # As a forked child does.
        assert list(tmp_path.iterdir())
    assert not list(tmp_path.iterdir())
    with pytest.raises(ozonide.OzonideError, match="does not answer"):
        served.reset()


def test_a_failed_start_gives_the_servers_reason(tmp_path):
    with pytest.raises(ozonide.OzonideError, match=r"(?s)before it served.*absent"):
        ozonide.Server("--seed", f"data={tmp_path}/absent")


def test_finding_the_binary(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("O3_BIN", os.devnull)
    with pytest.raises(ozonide.OzonideError, match="O3_BIN is '/dev/null'"):
        ozonide.find_binary()
    monkeypatch.delenv("O3_BIN")
    with pytest.raises(ozonide.OzonideError, match="no o3 on PATH"):
        ozonide.find_binary()
    (tmp_path / "o3").symlink_to(O3)
    assert ozonide.find_binary() == O3
