"""CORS rules, preflights, and the headers on replies."""

import pytest
import requests

from rigs.sdk import fails

SITE = "https://app.example.com"
RULES = [
    {
        "ID": "app",
        "AllowedOrigins": ["https://*.example.com"],
        "AllowedMethods": ["PUT", "GET"],
        "AllowedHeaders": ["x-amz-*", "Content-Type"],
        "ExposeHeaders": ["ETag", "x-amz-version-id"],
        "MaxAgeSeconds": 60,
    },
    {"AllowedOrigins": ["*"], "AllowedMethods": ["HEAD"]},
]


@pytest.fixture
def url(server, bucket):
    bucket.put_bucket_cors(CORSConfiguration={"CORSRules": RULES})
    return server.endpoint.url + bucket.path("key")


def granted(reply):
    headers = {name.lower(): value for name, value in reply.headers.items()}
    return {name.removeprefix("access-control-"): headers[name] for name in headers if "access-control" in name}


def preflight(url, origin, method, headers=None):
    asked = {"Origin": origin, "Access-Control-Request-Method": method, "Access-Control-Request-Headers": headers}
    return requests.options(url, headers=asked)


def test_rules_read_back_until_they_are_deleted(bucket, url):
    assert bucket.get_bucket_cors()["CORSRules"] == RULES
    bucket.delete_bucket_cors()
    with fails(404, "NoSuchCORSConfiguration"):
        bucket.get_bucket_cors()
    assert preflight(url, SITE, "PUT").status_code == 403


def test_a_preflight_is_answered_by_the_first_rule_that_fits(url):
    assert granted(preflight(url + "?uploads&X-Amz-Signature=any", SITE, "PUT", "X-Amz-Date,content-type")) == {
        "allow-origin": SITE,
        "allow-credentials": "true",
        "allow-methods": "PUT, GET",
        "allow-headers": "x-amz-date, content-type",
        "expose-headers": "ETag, x-amz-version-id",
        "max-age": "60",
    }
    assert granted(preflight(url, SITE, "HEAD")) == {"allow-origin": "*", "allow-methods": "HEAD"}


@pytest.mark.parametrize(
    ("origin", "method", "headers", "status"),
    [
        ("https://example.com", "PUT", None, 403),
        (SITE + ".test", "PUT", None, 403),
        (SITE, "DELETE", None, 403),
        (SITE, "PUT", "x-amz-date, authorization", 403),
        (SITE, None, None, 400),
    ],
)
def test_other_preflights_are_refused(url, origin, method, headers, status):
    reply = preflight(url, origin, method, headers)
    assert (reply.status_code, granted(reply)) == (status, {})


def test_a_page_can_read_errors_too_and_gains_no_rights(bucket, url, raw):
    origin = {"origin": SITE}
    replies = [
        raw.get(bucket.path("key"), headers=origin),
        raw.put(bucket.path("key"), b"bytes", origin),
        raw.request("GET", bucket.path("key"), headers=origin, expires=0),
        requests.get(url, headers=origin),
    ]
    assert [reply.status for reply in replies[:2]] + [replies[3].status_code] == [404, 200, 403]
    for reply in replies:
        assert granted(reply)["allow-origin"] == SITE
        assert "Origin" in reply.headers["vary"]
    assert granted(raw.get(bucket.path("key"), headers={"origin": "https://other.test"}).ok()) == {}


@pytest.mark.parametrize(
    "change", [{"AllowedMethods": ["PATCH"]}, {"AllowedOrigins": ["*.*"]}, {"ExposeHeaders": ["a\nb: c"]}], ids=str
)
def test_a_bad_rule_is_refused(bucket, change):
    with fails(400, "InvalidRequest"):
        bucket.put_bucket_cors(CORSConfiguration={"CORSRules": [RULES[0] | change]})
