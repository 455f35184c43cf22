"""What is not implemented says so, and never does something else instead."""

import pytest

IMPLEMENTED = {"attributes", "delete", "list-type", "location", "renameObject", "uploads", "versions"}


@pytest.fixture(scope="module")
def subresources(s3):
    """Each that the SDK knows, and that has no test elsewhere."""
    model = s3.meta.service_model
    targets = [model.operation_model(name).http["requestUri"] for name in model.operation_names]
    return sorted(
        {target.split("?")[1].split("&")[0].split("=")[0] for target in targets if "?" in target} - IMPLEMENTED
    )


def test_no_subresource_falls_through_to_the_object(bucket, raw, subresources):
    bucket.put("key", b"kept")
    for name in [*subresources, "invented-next-year"]:
        assert raw.request("PUT", bucket.path("key"), {name: ""}, body=b"<Settings/>").status >= 400, name
        raw.request("DELETE", bucket.path("key"), {name: ""})
        assert bucket.get("key") == b"kept", name
    for name in subresources:
        assert raw.get(bucket.path("key"), {name: ""}).body != b"kept", name


def test_no_subresource_falls_through_to_the_bucket(bucket, raw, subresources):
    for name in [*subresources, "invented-next-year"]:
        assert raw.request("PUT", bucket.path(), {name: ""}, body=b"<Settings/>").status >= 400, name
        raw.request("DELETE", bucket.path(), {name: ""})
        assert raw.request("HEAD", bucket.path()).status == 200, name


@pytest.mark.parametrize("name", ["accelerate", "replication", "website"])
def test_a_missing_feature_answers_not_implemented(bucket, raw, name):
    assert raw.request("PUT", bucket.path(), {name: ""}, body=b"<Settings/>").error == (501, "NotImplemented")


@pytest.mark.parametrize(
    "headers",
    [
        {"x-amz-server-side-encryption": "aws:kms:dsse"},
        {"x-amz-server-side-encryption-context": "e30=", "x-amz-server-side-encryption": "aws:kms"},
        {"x-amz-object-lock-event-hold": "ON"},
    ],
    ids=lambda headers: "=".join(next(iter(headers.items()))),
)
def test_a_header_that_cannot_be_honoured_is_refused(bucket, raw, headers):
    bucket.put("source")
    path = bucket.path("key")
    for reply in (
        raw.put(path, b"body", headers),
        raw.put(path, headers=headers | {"x-amz-copy-source": bucket.path("source")}),
        raw.request("POST", path, {"uploads": ""}, headers),
    ):
        assert reply.error == (501, "NotImplemented")
    assert bucket.keys() == ["source"]


@pytest.mark.parametrize(
    "headers",
    [{"x-amz-object-lock-legal-hold": "ON"}, {"x-amz-acl": "public-read"}, {"x-amz-tagging": "a=b"}],
    ids=str,
)
def test_a_header_is_refused_by_an_operation_that_would_ignore_it(bucket, raw, headers):
    bucket.put("source")
    part = {"uploadId": bucket.upload("key").id, "partNumber": 1}
    for query, more in [(part, {}), ({"renameObject": ""}, {"x-amz-rename-source": "source"})]:
        assert raw.request("PUT", bucket.path("key"), query, headers | more).error == (501, "NotImplemented")
    assert bucket.keys() == ["source"]
