"""What the console's port answers, without a browser."""

from dataclasses import replace

import pytest
import requests

from rigs import sdk
from rigs.console import console_url
from rigs.programs import REPOSITORY

WEB = REPOSITORY / "console/web"


@pytest.fixture
def url(server):
    return console_url(server)


def signed_target(endpoint, bucket, key, **parameters):
    """As the pages sign a download."""
    s3 = sdk.client(replace(endpoint, url="http://console"), s3={"addressing_style": "path"})
    link = s3.generate_presigned_url("get_object", {"Bucket": bucket.name, "Key": key, **parameters})
    return {"target": link.removeprefix("http://console")}


def test_each_file_is_served_as_it_is_written(url):
    files = [path for path in WEB.rglob("*") if path.is_file() and path.suffix != ".ts"]
    assert len(files) > 20
    for path in files:
        assert requests.get(f"{url}/{path.relative_to(WEB)}").content == path.read_bytes(), path
    etag = requests.get(f"{url}/main.js").headers["etag"]
    assert requests.get(f"{url}/main.js", headers={"if-none-match": etag}).status_code == 304
    assert requests.get(f"{url}/shell.js", headers={"if-none-match": etag}).status_code == 200


@pytest.mark.parametrize(("path", "status"), [("/", 200), ("/server.json", 200), ("/none", 404), ("/api", 400)])
def test_no_reply_can_be_framed_or_sets_a_cookie(url, path, status):
    reply = requests.get(url + path)
    assert reply.status_code == status
    policy = reply.headers["content-security-policy"]
    assert "default-src 'none'" in policy
    assert "frame-ancestors 'none'" in policy
    assert "unsafe" not in policy
    assert reply.headers["x-content-type-options"] == "nosniff"
    assert "set-cookie" not in reply.headers


@pytest.mark.parametrize("target", ["", "*", "b/k", "http://console/b", "/a b", "/a\nb"])
def test_a_target_that_is_no_path_is_refused(url, target):
    reply = requests.get(f"{url}/api", {"target": target})
    assert (reply.status_code, "InvalidURI" in reply.text) == (400, True)


def test_the_port_gives_no_rights(url, server, bucket, new_user):
    bucket.put("key", b"private")
    assert requests.get(f"{url}/api", {"target": bucket.path("key")}).status_code == 403
    assert requests.post(f"{url}/api", params={"target": "/_o3/admin/user/list"}, data="{}").status_code == 403
    assert requests.get(f"{url}/api", signed_target(new_user(), bucket, "key")).status_code == 403
    assert requests.get(f"{url}/api", signed_target(server.endpoint, bucket, "key")).content == b"private"


def test_an_object_is_only_ever_bytes_to_save(url, server, bucket):
    page = {"ContentType": "text/html", "ContentDisposition": "inline", "ContentEncoding": "gzip"}
    bucket.put("page", b"<script>", CacheControl="max-age=999", **page)
    for parameters in [{}, {"ResponseContentType": "text/javascript", "ResponseContentDisposition": "inline; a=b"}]:
        reply = requests.get(f"{url}/api", signed_target(server.endpoint, bucket, "page", **parameters))
        assert reply.content == b"<script>"
        assert reply.headers["content-type"] == "application/octet-stream"
        assert reply.headers["content-disposition"] == "attachment"
        assert reply.headers["content-security-policy"].startswith("sandbox;")
        assert reply.headers["cache-control"] == "no-store"


def test_an_s3_client_is_told_the_right_port(url, server):
    with sdk.fails(400):
        sdk.client(replace(server.endpoint, url=url)).list_buckets()
    reply = requests.put(f"{url}/bucket")
    assert (reply.status_code, f"S3 is on port {server.endpoint.address[1]}." in reply.text) == (405, True)
