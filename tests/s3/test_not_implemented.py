"""What is not implemented says so, and never does something else instead."""

import pytest

from rigs.content import checksum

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
        {"x-amz-server-side-encryption": "AES256"},
        {"x-amz-server-side-encryption": "aws:kms"},
        {
            "x-amz-server-side-encryption-customer-algorithm": "AES256",
            "x-amz-server-side-encryption-customer-key": checksum("SHA256", b"any 32 bytes"),
        },
        {"x-amz-object-lock-mode": "COMPLIANCE", "x-amz-object-lock-retain-until-date": "2040-01-01T00:00:00Z"},
        {"x-amz-object-lock-legal-hold": "ON"},
        {"x-amz-object-lock-event-hold": "ON"},
        {"x-amz-acl": "public-read"},
        {"x-amz-grant-read": "id=someone"},
        {"x-amz-tagging": "a=b"},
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


def test_an_append_does_not_overwrite(bucket, raw):
    bucket.put("key", b"kept")
    assert raw.put(bucket.path("key"), b"more", {"x-amz-write-offset-bytes": 4}).error == (501, "NotImplemented")
    assert bucket.get("key") == b"kept"


def test_a_bucket_is_not_made_without_the_lock_it_asked_for(bucket, raw):
    path = bucket.path() + "-locked"
    assert raw.put(path, headers={"x-amz-bucket-object-lock-enabled": "true"}).error == (501, "NotImplemented")
    assert raw.request("HEAD", path).status == 404
