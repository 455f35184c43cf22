"""What happens when there are more connections than `--max-connections`."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest

from rigs.content import KIB, MIB, noise
from rigs.monitoring import Metrics
from rigs.raw import RawClient
from rigs.webhdfs import Files
from rigs.wire import Connection

PLACES = 4


@pytest.fixture
def client(new_server):
    return RawClient(new_server("--max-connections", PLACES, "--bucket", "data").start().endpoint)


def idle(client):
    connection = client.begin(client.sign("GET", "/"))
    connection.read_response().ok()
    return connection


def half_a_head(client):
    connection = Connection(client.endpoint)
    connection.send(b"GET / HTTP/1.1\r\nhost: ")
    return connection


def unread_download(client):
    connection = client.begin(client.sign("GET", "/data/large"))
    connection.read_head()
    return connection


HOLDERS = {
    "silent": (lambda client: Connection(client.endpoint), 50 * PLACES),
    "idle": (idle, PLACES),
    "half a head": (half_a_head, 2 * PLACES),
    "stalled upload": (lambda client: client.begin_put("/data/stalled", MIB), PLACES),
    "unread download": (unread_download, PLACES),
}


@pytest.mark.parametrize("kind", HOLDERS)
def test_a_newcomer_is_served_in_place_of(client, cleanup, kind):
    client.put("/data/large", noise(16 * MIB)).ok()
    client.close()
    hold, count = HOLDERS[kind]
    for _ in range(count):
        cleanup.enter_context(hold(client))
    assert client.get("/data").ok().texts("Contents/Key") == ["large"]
    assert Metrics(client.get("/_o3/metrics")).sum("o3_connections_evicted_total") > 0


@contextmanager
def kept_busy(work):
    """Each place gets a thread, which is given the event that ends its work."""
    done = threading.Event()
    with ThreadPoolExecutor(PLACES) as pool:
        workers = [pool.submit(work, number, done) for number in range(PLACES)]
        try:
            yield
        finally:
            done.set()
        for worker in workers:
            worker.result()


def test_busy_connections_take_turns_and_lose_no_request(client):
    seated = threading.Barrier(PLACES + 1)

    def work(_, done):
        own = RawClient(client.endpoint)
        own.get("/data").ok()
        seated.wait()
        while not done.wait(0.02):
            own.get("/data").ok()
        own.close()

    with kept_busy(work):
        seated.wait()
        for _ in range(5):
            client.get("/data").ok()
            client.close()


def test_when_every_place_is_at_work_a_newcomer_is_told_to_slow_down(client, cleanup):
    piece, pieces = bytes(16 * KIB), 1000
    uploads = [cleanup.enter_context(client.begin_put(f"/data/{n}", pieces * len(piece))) for n in range(PLACES)]

    def work(number, done):
        for _ in range(pieces):
            uploads[number].send(piece)
            done.wait(0.1)
        uploads[number].read_response().ok()

    with kept_busy(work):
        heads = [client.sign("PUT", "/data/refused", None, {"content-length": 0}) for _ in range(50)]
        heads += [Files(client.endpoint).head("LISTSTATUS", "/s3v"), client.sign("GET", "/_o3/metrics")]
        *s3, filesystem, metrics = [
            each.read_response() for each in [cleanup.enter_context(client.begin(head)) for head in heads]
        ]
    assert {(reply.error, reply.headers["connection"]) for reply in s3} == {((503, "SlowDown"), "close")}
    assert json.loads(filesystem.body)["RemoteException"]["exception"] == "RetriableException"
    assert Metrics(metrics).sum("o3_connections") == PLACES
    assert Metrics.of(client.endpoint).sum("o3_connections_turned_away_total") == len(heads)
    assert client.get("/data").texts("Contents/Key") == list("0123")
