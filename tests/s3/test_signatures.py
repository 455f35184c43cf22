from datetime import UTC, datetime, timedelta

import pytest

from rigs.access import unsigned
from rigs.content import AWKWARD_KEYS
from rigs.programs import Cli
from rigs.raw import RawClient
from rigs.signing import SIGNED_CHUNKS, SIGNED_CHUNKS_TRAILER, UNSIGNED, UNSIGNED_CHUNKS_TRAILER, sha256, sign

PLACES = pytest.mark.parametrize("place", [{}, {"expires": 600}], ids=["header", "presigned"])


def minutes_ago(minutes):
    return datetime.now(UTC) - timedelta(minutes=minutes)


def test_urls_that_boto3_presigns(server, bucket):
    for key in AWKWARD_KEYS:
        put, get = (
            bucket.s3.generate_presigned_url(operation, bucket.source(key)).removeprefix(server.endpoint.url)
            for operation in ("put_object", "get_object")
        )
        unsigned(server.endpoint, "PUT", put, key.encode()).ok()
        assert unsigned(server.endpoint, "GET", get).body == bucket.get(key) == key.encode()


@PLACES
def test_a_path_may_arrive_less_escaped_than_it_was_signed(bucket, raw, place):
    head = raw.sign("PUT", bucket.path("year=2024/a:b@c"), **place)
    head.target = head.target.replace("%3D2024/a%3Ab%40c", "=2024/a:b@c")
    raw.send(head).ok()
    assert bucket.keys() == ["year=2024/a:b@c"]


@PLACES
@pytest.mark.parametrize("region", ["eu-central-1", "auto", "garage"])
def test_any_region_is_accepted(bucket, raw, place, region):
    assert raw.request("GET", bucket.path(), region=region, **place).status == 200


@PLACES
def test_a_wrong_signature_shows_the_canonical_request(server, bucket, raw, place):
    head = sign(server.endpoint.with_key(server.endpoint.access_key, "wrong"), "GET", bucket.path("a b"), **place)
    reply = raw.send(head)
    assert reply.error == (403, "SignatureDoesNotMatch")
    assert reply.texts("CanonicalRequest") == [head.canonical]


@PLACES
def test_an_unknown_key(server, raw, place):
    head = sign(server.endpoint.with_key("nobody", "irrelevant"), "GET", "/", **place)
    assert raw.send(head).error == (403, "InvalidAccessKeyId")


@PLACES
@pytest.mark.parametrize("change", ["method", "key", "query", "header"])
def test_nothing_that_was_signed_can_change(bucket, raw, place, change):
    head = raw.sign("PUT", bucket.path("signed-key"), {"x-id": "PutObject"}, {"x-amz-meta-a": "1"}, **place)
    if change == "method":
        head.method = "DELETE"
    elif change == "header":
        head.headers["x-amz-meta-a"] = "2"
    else:
        head.target = head.target.replace("signed-key" if change == "key" else "PutObject", "other")
    assert raw.send(head).error == (403, "SignatureDoesNotMatch")
    assert bucket.keys() == []


@pytest.mark.parametrize(
    "mode", [UNSIGNED, sha256(b"x"), SIGNED_CHUNKS, SIGNED_CHUNKS_TRAILER, UNSIGNED_CHUNKS_TRAILER]
)
def test_no_body_mode_skips_the_signature(server, bucket, raw, mode):
    headers = {"x-amz-decoded-content-length": 1} | (
        {"x-amz-trailer": "x-amz-checksum-crc32"} if "TRAILER" in mode else {}
    )
    stranger = server.endpoint.with_key(server.endpoint.access_key, "wrong")
    head = sign(stranger, "PUT", bucket.path("key"), None, headers, payload=mode)
    trailer = "x-amz-checksum-crc32:jNwWgw==" if "TRAILER" in mode else ""
    body = b"".join(head.chunked([b"x"], trailer)) if "STREAMING" in mode else b"x"
    assert raw.send(head, body).error == (403, "SignatureDoesNotMatch")
    assert bucket.keys() == []


@PLACES
@pytest.mark.parametrize("name", ["x-amz-copy-source", "x-amz-rename-source", "x-amz-meta-added"])
def test_unsigned_amz_headers_are_refused(bucket, raw, place, name):
    bucket.put("private", b"private")
    head = raw.sign("PUT", bucket.path("upload"), **place)
    head.headers[name] = bucket.path("private")
    assert raw.send(head).error == (403, "AccessDenied")
    assert bucket.keys() == ["private"]


def test_the_clock_may_be_15_minutes_off(raw):
    for sense in (-1, 1):
        assert raw.request("GET", "/", at=minutes_ago(sense * 13)).status == 200
        assert raw.request("GET", "/", at=minutes_ago(sense * 17)).error == (403, "RequestTimeTooSkewed")


def test_a_presigned_url_is_good_only_for_its_time(raw):
    week = 7 * 24 * 3600
    assert raw.request("GET", "/", at=minutes_ago(3 * 24 * 60), expires=week).status == 200
    assert raw.request("GET", "/", at=minutes_ago(2), expires=60).error == (403, "AccessDenied")
    assert raw.request("GET", "/", at=minutes_ago(-60), expires=week).error == (403, "AccessDenied")
    assert raw.request("GET", "/", expires=week + 1).error == (400, "AuthorizationQueryParametersError")


@pytest.mark.parametrize(
    "value", ["", "Bearer token", "AWS4-HMAC-SHA256", "AWS4-HMAC-SHA256 Credential=a,SignedHeaders=,Signature=é"]
)
def test_a_malformed_authorization_header(raw, value):
    head = raw.sign("GET", "/")
    head.headers["authorization"] = value
    assert raw.send(head).status in (400, 403)


def test_there_is_no_anonymous_access_by_default(server, bucket):
    bucket.put("key", b"kept")
    key = bucket.path("key")
    for method, target in [("GET", "/"), ("GET", bucket.path()), ("GET", key), ("PUT", key), ("DELETE", key)]:
        assert unsigned(server.endpoint, method, target).error == (403, "AccessDenied")
    assert unsigned(server.endpoint, "GET", "/_o3/admin/users").status == 403
    assert unsigned(server.endpoint, "GET", "/_o3/health/ready").status == 200
    assert bucket.get("key") == b"kept"


def test_secrets_stay_out_of_the_log(new_server):
    secrets = {"O3_SECRET_KEY": "root-secret-to-hide"}
    server = new_server(env={"O3_ACCESS_KEY": "root-key", "O3_LOG": "trace", **secrets}).start()
    Cli(server.endpoint)("user", "create", "ann", "--access-key", "ann-key", "--secret-key", "user-secret-to-hide")
    client = RawClient(server.endpoint.with_key("ann-key", "user-secret-to-hide"))
    client.put("/anns").ok()
    refusal = client.send(sign(server.endpoint.with_key("ann-key", "wrong"), "GET", "/"))
    server.restart()
    assert "secret-to-hide" not in server.log + server.output + refusal.body.decode()
