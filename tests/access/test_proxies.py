import pytest

from rigs.access import Caller, allow, arn, set_policy, unsigned
from rigs.sdk import Bucket
from rigs.server import RefusedToStart

OFFICE = "192.0.2.7"


def opened_by(endpoint):
    """Gives the function that says which keys some headers open: that for the office, and that for TLS."""
    bucket = Bucket.create(Caller("root", endpoint).s3)
    conditions = {"office": {"IpAddress": {"aws:SourceIp": OFFICE}}, "tls": {"Bool": {"aws:SecureTransport": True}}}
    set_policy(bucket, *(allow("s3:PutObject", arn(bucket, key), Condition=it) for key, it in conditions.items()))

    def opened(headers):
        return [key for key in conditions if unsigned(endpoint, "PUT", bucket.path(key), b"", headers).status == 200]

    return opened


def test_forwarding_headers_are_ignored_by_default(server):
    assert opened_by(server.endpoint)({"x-forwarded-for": OFFICE, "x-forwarded-proto": "https"}) == []


def test_a_trusted_proxy_is_believed_and_its_client_is_not(new_server):
    opened = opened_by(new_server("--trusted-proxy", "127.0.0.1", "--trusted-proxy", "10.0.0.0/8").start().endpoint)
    for hops, scheme, expected in [
        (OFFICE, "https", ["office", "tls"]),
        (f"198.51.100.1, {OFFICE}:4711, 10.1.1.1", "http", ["office"]),
        (f"{OFFICE}, 198.51.100.1", "https, http", []),
        (f"{OFFICE}, unknown", "", []),
        ("", "HTTPS", ["tls"]),
    ]:
        assert opened({"x-forwarded-for": hops, "x-forwarded-proto": scheme}) == expected, hops


def test_a_proxy_that_is_no_address_stops_the_start(new_server):
    with pytest.raises(RefusedToStart, match="balancer is not an IP address"):
        new_server("--trusted-proxy", "balancer").start()
