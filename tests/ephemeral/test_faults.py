"""Fault rules, met as a user of boto3 meets them."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest
from botocore.config import Config
from botocore.exceptions import ConnectionClosedError, ReadTimeoutError, ResponseStreamingError

from rigs import sdk
from rigs.access import Caller, unsigned
from rigs.content import MIB, noise
from rigs.controls import Controls
from rigs.raw import RawClient


@pytest.fixture
def server(new_server):
    return new_server("--ephemeral", "--bucket", "data", "--bucket", "other", data=None).start()


@pytest.fixture
def controls(server):
    return Controls(server.endpoint)


@pytest.fixture
def once(server):
    return server.bucket("data")


@pytest.fixture
def retrying(server):
    config = Config(retries={"mode": "standard", "total_max_attempts": 4})
    return sdk.Bucket(sdk.default_client(server.endpoint, config), "data")


def retries(reply):
    return reply["ResponseMetadata"]["RetryAttempts"]


@pytest.mark.parametrize(
    ("fault", "error"), [("slow-down", (503, "SlowDown")), ("internal-error", (500, "InternalError"))]
)
def test_an_error_is_retried_and_the_rule_is_spent(fault, error, controls, once, retrying):
    rule = controls.add(fault, operation="PutObject", times=3)
    with sdk.fails(*error):
        once.put("key", noise(MIB))
    assert once.keys() == []
    assert retries(retrying.put("key", b"stored")) == 2
    assert once.get("key") == b"stored"
    assert controls.faults() == [rule | {"hits": 3}]


def test_a_rule_hits_only_what_it_names_until_it_is_cleared(server, controls, once):
    rule = controls.add("slow-down", operation="PutObject", bucket="data", key="logs/*.é?")
    for key in ("logs/a.é1", "logs/deep/b c.é2"):
        with sdk.fails(503):
            once.put(key)
    once.put("logs/a.é")
    once.delete_object(Key="logs/a.é1")
    server.bucket("other").put("logs/a.é1")
    assert controls.hits() == [2]
    controls.clear()
    once.put("logs/a.é1")
    assert controls.faults() == []
    assert controls.add("slow-down")["id"] != rule["id"]


def test_rules_apply_in_their_order_and_exactly_as_often_as_asked(server, controls, once):
    controls.add("slow-down", key="*", times=5)
    controls.add("delay", delay_ms=0)
    once.keys()
    with ThreadPoolExecutor(8) as pool:
        statuses = list(pool.map(lambda n: RawClient(server.endpoint).put(f"/data/{n}").status, range(40)))
    assert (statuses.count(503), statuses.count(200), controls.hits()) == (5, 35, [5, 36])


def test_a_delay_trips_a_timeout_and_holds_up_no_one_else(server, controls, once):
    once.put("key", b"late")
    controls.add("delay", operation="GetObject", delay_ms=600_000, times=1)
    controls.add("delay", operation="GetObject", delay_ms=50)
    with pytest.raises(ReadTimeoutError):
        sdk.Bucket(sdk.client(server.endpoint, read_timeout=1), "data").get("key")
    assert once.get("key") == b"late"
    server.stop()


@pytest.mark.parametrize("is_tls", [False, True], ids=["http", "https"])
def test_a_cut_body_ends_at_the_very_byte(new_server, certificate, is_tls):
    server = new_server("--ephemeral", "--bucket", "data", data=None, tls=certificate if is_tls else None).start()
    raw = RawClient(server.endpoint)
    for size, after, kept in [(10, None, 5), (10, 0, 0), (10, 99, 9), (9 * MIB, 8 * MIB + 1, 8 * MIB + 1)]:
        raw.put("/data/key", noise(size)).ok()
        Controls(server.endpoint).add("cut-body", operation="GetObject", after_bytes=after, times=1)
        with raw.begin(raw.sign("GET", "/data/key")) as download:
            assert download.read_head().ok().headers["content-length"] == str(size)
            assert download.read_until_closed() == noise(size)[:kept]


def test_a_cut_download_fails_a_read_and_is_retried_by_the_transfer_manager(controls, once, retrying, tmp_path):
    once.put("key", noise(MIB))
    controls.add("cut-body", operation="GetObject", times=2)
    with pytest.raises(ResponseStreamingError):
        once.get("key")
    retrying.download_file(Key="key", Filename=str(tmp_path / "file"))
    assert ((tmp_path / "file").read_bytes(), controls.hits()) == (noise(MIB), [2])


def test_a_cut_upload_stores_nothing_and_a_reply_with_no_body_is_lost(controls, once):
    controls.add("cut-body", key="key", times=3)
    for request in (
        lambda: once.put("key", noise(MIB)),
        lambda: once.head("key"),
        lambda: once.delete_object(Key="key"),
    ):
        with pytest.raises(ConnectionClosedError):
            request()
        assert once.keys() == []


def test_a_lost_reply_has_been_committed(controls, once, retrying):
    controls.add("lost-reply", operation="PutObject", times=2)
    with pytest.raises(ConnectionClosedError):
        once.put("first", noise(MIB))
    assert once.get("first") == noise(MIB)
    # The trap that this fault is for: the retry of a conditional write meets the write itself.
    with sdk.fails(412):
        retrying.put("lock", b"mine", IfNoneMatch="*")
    assert once.get("lock") == b"mine"


def test_a_multipart_upload_gets_through_each_fault(controls, retrying):
    controls.add("slow-down", operation="CreateMultipartUpload", times=1)
    controls.add("cut-body", operation="UploadPart", times=1)
    controls.add("lost-reply", operation="UploadPart", times=1)
    controls.add("lost-reply", operation="CompleteMultipartUpload", times=1)
    assert retries(retrying.upload("key", [noise(5 * MIB), b"end"]).complete()) == 1
    assert (retrying.get("key"), controls.hits()) == (noise(5 * MIB) + b"end", [1, 1, 1, 1])


def test_a_bad_rule_is_refused_with_its_reason(controls):
    for rule, reason in [
        ({}, "missing field `fault`"),
        ({"fault": "explode"}, "expected one of `slow-down`"),
        ({"fault": "delay"}, "needs delay_ms"),
        ({"fault": "delay", "delay_ms": 10**9}, "600000 at most"),
        ({"fault": "slow-down", "after_bytes": 1}, "only cut-body"),
        ({"fault": "slow-down", "operation": "put_object"}, "put_object is not an S3 operation"),
        ({"fault": "slow-down", "prefix": "a"}, "unknown field `prefix`"),
        ({"fault": "slow-down", "times": 0}, "nonzero"),
        ({"fault": "slow-down", "key": "*a" * 2000}, "2048 bytes at most"),
    ]:
        reply = controls.call("POST", "faults", json.dumps(rule).encode())
        assert (reply.status, reason in json.loads(reply.body)["message"]) == (400, True), reply
    assert controls.faults() == []
    controls.call("POST", "faults", '\ufeff{\r\n"fault": "slow-down"\r\n}\r\n'.encode()).ok()


CALLS = [("POST", "reset"), ("POST", "faults"), ("GET", "faults"), ("DELETE", "faults")]
RULE = b'{"fault": "slow-down"}'


def test_the_calls_need_the_root_key(server, controls, once):
    root = server.endpoint
    user, session = Caller.create(root).endpoint, Caller("root", root).assume()
    for method, name in CALLS:
        path = f"/_o3/test/{name}"
        replies = [Controls(each).call(method, name, RULE) for each in (user, root.with_key(root.access_key, "wrong"))]
        replies += [unsigned(root, method, path, RULE), RawClient(user).request(method, path, body=RULE)]
        replies += [
            RawClient(session.endpoint).request(method, path, None, {"x-amz-security-token": session.session_token})
        ]
        assert {(reply.status, json.loads(reply.body)["code"]) for reply in replies} == {(403, "AccessDenied")}
    assert once.keys() == controls.faults() == []
    RawClient(root).request("POST", "/_o3/test/faults", body=RULE).ok()
    assert controls.hits() == [0]


def test_a_server_that_keeps_its_data_has_none_of_the_calls(new_server):
    server = new_server("--bucket", "data").start()
    server.bucket("data").put("key")
    for method, name in CALLS:
        assert Controls(server.endpoint).call(method, name, RULE).status == 501
        assert RawClient(server.endpoint).request(method, f"/_o3/test/{name}", body=RULE).status == 501
    assert server.bucket("data").keys() == ["key"]
