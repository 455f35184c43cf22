import re
from itertools import product
from urllib.parse import parse_qsl, quote

import pytest

from rigs.access import unsigned
from rigs.content import AWKWARD_KEYS
from rigs.sdk import Bucket, fails


@pytest.fixture
def presign(ann, anns):
    """As boto3 does unless it is told otherwise."""

    def make(operation, expires=600, **parameters):
        url = ann.s3.generate_presigned_url(operation, {"Bucket": anns.name, **parameters}, expires)
        assert "AWSAccessKeyId=" in url
        return url

    return make


@pytest.fixture
def send(server):
    return lambda *arguments, **options: unsigned(server.endpoint, *arguments, **options)


def test_urls_that_boto3_presigns_by_default(anns, presign, send):
    for key in AWKWARD_KEYS:
        send("PUT", presign("put_object", Key=key), key.encode()).ok()
        assert send("GET", presign("get_object", Key=key)).body == anns.get(key) == key.encode()
    assert send("GET", presign("list_objects_v2", Prefix="open/")).texts("Contents/Key") == ["open/a"]
    disposition = 'attachment; filename="a&b +.txt"'
    reply = send("GET", presign("get_object", Key="open/a", ResponseContentDisposition=disposition))
    assert reply.headers["content-disposition"] == disposition
    for days, status in [(-1, 403), (7, 200), (8, 403)]:
        assert send("GET", presign("get_object", days * 86400, Key="open/a")).status == status


def test_signed_headers_may_travel_in_the_url(anns, presign, send):
    url = presign("put_object", Key="key", ContentType="text/html", Metadata={"a": "1"})
    assert send("PUT", url).error == (403, "SignatureDoesNotMatch")
    send("PUT", url, headers={"content-type": "text/html"}).ok()
    assert (anns.head("key")["ContentType"], anns.head("key")["Metadata"]) == ("text/html", {"a": "1"})
    assert send("PUT", url, headers={"content-type": "text/html", "x-amz-meta-a": "2"}).status == 400


def test_the_authorization_header(server, ann, anns):
    bucket = Bucket(ann.client(signature_version="s3"), anns.name)
    bucket.upload("a b+é", [b"part"], Metadata={"a": "1"}).complete()
    assert (bucket.get("a b+é"), bucket.keys(Prefix="a")) == (b"part", ["a b+é"])
    wrong = type(ann)(ann.name, server.endpoint.with_key(ann.endpoint.access_key, "wrong"))
    with fails(403, "SignatureDoesNotMatch"):
        wrong.client(signature_version="s3").list_buckets()


def test_a_bucket_in_the_host_name_is_signed(anns, presign, send):
    target = presign("get_object", Key="open/a").split(anns.name)[1]
    assert send("GET", f"http://{anns.name}.localhost{target}").body == b"open/a"
    assert send("GET", f"http://other.localhost{target}").error == (403, "SignatureDoesNotMatch")


def test_no_header_turns_an_upload_into_a_copy(anns, presign, send):
    url, source = presign("put_object", Key="key"), anns.path("secret/a")
    for name in ("x-amz-copy-source", "X-Amz-Copy-Source", "x-amz-acl"):
        assert send("PUT", url, headers={name: source}).error == (403, "SignatureDoesNotMatch")
        assert send("PUT", f"{url}&{name}={source}").error == (403, "SignatureDoesNotMatch")
    assert "key" not in anns.keys()


def test_no_subresource_can_be_added(ann, presign, send):
    model = ann.s3.meta.service_model
    queries = [model.operation_model(name).http["requestUri"].partition("?")[2] for name in model.operation_names]
    names = {name for query in queries for name, _ in parse_qsl(query, True)} - {"list-type", "x-id"}
    assert len(names) > 30
    urls = [("GET", presign("list_objects")), ("PUT", presign("create_bucket")), ("DELETE", presign("delete_bucket"))]
    urls += [(verb.upper(), presign(f"{verb}_object", Key="open/a")) for verb in ("get", "put", "delete")]
    for (method, url), name in product(urls, [*names, "versionId", "uploadId"]):
        assert send(method, f"{url}&{name}=").status in (403, 501), (method, name)


def test_two_signed_things_cannot_be_passed_off_as_one(presign, send):
    url = presign("get_object", Key="open/a", ResponseContentType="a", VersionId="null")
    assert send("GET", url).status == 200
    merged = re.sub("versionId=null&", "", url).replace("type=a", "type=" + quote("a&versionId=null"))
    assert send("GET", merged).error == (400, "InvalidArgument")

    url = presign("put_object", Key="key", Metadata={"a": "1", "b": "2"})
    assert send("PUT", url.replace("a=1&x-amz-meta-b=2", "a=" + quote("1\nx-amz-meta-b:2"))).status == 400


def test_it_does_not_open_the_filesystem(ann, anns, send):
    url = ann.s3.generate_presigned_url("get_object", {"Bucket": "webhdfs", "Key": f"v1/s3v/{anns.name}/secret/a"})
    assert send("GET", f"{url}&op=OPEN").status == 401
