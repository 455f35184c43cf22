"""XML bodies share one budget of memory."""

from rigs.content import KIB, MIB
from rigs.raw import RawClient
from rigs.waiting import wait_until
from rigs.wire import Connection

DELETE = b"<Delete><Object><Key>key</Key></Object></Delete>"


def test_large_documents_are_put_off_while_others_hold_the_budget_and_small_ones_are_not(new_server, cleanup):
    raw = RawClient(new_server("--bucket", "bucket").start().endpoint)
    cleanup.callback(raw.close)

    def announce(size):
        head = raw.sign("POST", "/bucket", {"delete": ""}, {"content-length": size, "expect": "100-continue"})
        return cleanup.enter_context(raw.begin(head))

    holders = [announce(8 * MIB) for _ in range(8)]
    assert [holder.read_head().status for holder in holders] == [100] * 8
    assert announce(200 * KIB).read_response().error == (503, "SlowDown")
    raw.request("POST", "/bucket", {"delete": ""}, body=DELETE).ok()
    holders[0].close()
    wait_until(lambda: announce(200 * KIB).read_head().status == 100, "the share is given back")
    for _ in range(3):
        raw.request("POST", "/bucket", {"delete": ""}, body=DELETE.ljust(3 * MIB)).ok()


def test_an_anonymous_caller_gets_no_share(server, bucket):
    bucket.put_bucket_acl(ACL="public-read")
    with Connection(server.endpoint) as connection:
        connection.send(f"POST {bucket.path()}?delete HTTP/1.1\r\nhost: s3\r\ncontent-length: {MIB}\r\n\r\n".encode())
        assert connection.read_response().error == (400, "EntityTooLarge")
