import pytest

from rigs import sdk
from rigs.sdk import Bucket, fails, status_of, unique_name


def test_create_head_delete(s3):
    bucket = Bucket(s3, unique_name())
    with fails(404):
        bucket.head_bucket()
    assert bucket.create_bucket()["Location"] == bucket.path()
    assert bucket.head_bucket()["BucketRegion"] == "us-east-1"
    assert bucket.get_bucket_location()["LocationConstraint"] is None
    assert status_of(bucket.delete_bucket()) == 204
    with fails(404, "NoSuchBucket"):
        bucket.delete_bucket()


def test_location_is_remembered(s3):
    bucket = Bucket(s3, unique_name())
    bucket.create_bucket(CreateBucketConfiguration={"LocationConstraint": "eu-west-2"})
    assert bucket.get_bucket_location()["LocationConstraint"] == "eu-west-2"


def test_creating_your_bucket_again_loses_nothing(bucket, raw):
    bucket.put("key", b"kept")
    # AWS gives the first in us-east-1, and the second elsewhere.
    assert raw.put(bucket.path()).error in [(200, None), (409, "BucketAlreadyOwnedByYou")]
    assert bucket.get("key") == b"kept"


def test_a_name_that_another_user_holds_is_taken(bucket, new_user):
    with fails(409, "BucketAlreadyExists"):
        Bucket.create(sdk.client(new_user()), bucket.name)


@pytest.mark.parametrize("name", ["ab", "a" * 64, "Upper", "under_score", "a..b", "-ab", "ab-", "192.168.5.4", "é-é"])
def test_invalid_names(raw, name):
    assert raw.put(f"/{name}").error == (400, "InvalidBucketName")


def test_webhdfs_is_a_reserved_name(raw):
    assert raw.put("/webhdfs").error == (400, "InvalidBucketName")


def test_only_an_empty_bucket_can_be_deleted(bucket):
    bucket.put("deep/down/key")
    with fails(409, "BucketNotEmpty"):
        bucket.delete_bucket()
    bucket.delete_object(Key="deep/down/key")
    assert status_of(bucket.delete_bucket()) == 204


def test_a_new_bucket_inherits_nothing_from_a_namesake(bucket):
    upload = bucket.upload("key", [b"part"])
    bucket.delete_bucket()
    bucket.create_bucket()
    assert "Uploads" not in bucket.list_multipart_uploads()
    with fails(404, "NoSuchUpload"):
        upload.complete()


@pytest.mark.parametrize(
    ("method", "key", "query"),
    [
        ("GET", "", {}),
        ("GET", "", {"list-type": 2}),
        ("GET", "", {"versions": ""}),
        ("GET", "", {"uploads": ""}),
        ("GET", "", {"location": ""}),
        ("GET", "key", {}),
        ("PUT", "key", {}),
        ("DELETE", "key", {}),
        ("POST", "key", {"uploads": ""}),
    ],
)
def test_a_missing_bucket(raw, method, key, query):
    assert raw.request(method, f"/never-made/{key}", query).error == (404, "NoSuchBucket")


def test_list_buckets_pages_in_order(s3):
    prefix = unique_name()
    names = [f"{prefix}{suffix}" for suffix in ["-b", ".c", "0", "a", "b"]]
    for name in reversed(names):
        Bucket.create(s3, name)
    pages = list(s3.get_paginator("list_buckets").paginate(Prefix=prefix, PaginationConfig={"PageSize": 2}))
    assert [[entry["Name"] for entry in page["Buckets"]] for page in pages] == [names[:2], names[2:4], names[4:]]
    assert pages[0]["Owner"]["ID"] == "root"
    assert pages[0]["Prefix"] == prefix
    assert all("CreationDate" in entry for entry in pages[0]["Buckets"])


@pytest.mark.parametrize("size", [0, 10001, "many"])
def test_list_buckets_page_size_is_checked(raw, size):
    assert raw.get("/", {"max-buckets": size}).error == (400, "InvalidArgument")


@pytest.mark.parametrize("domain", ["localhost:9878", "s3.example.test"])
def test_virtual_host_style(s3, raw, domain):
    bucket = Bucket(s3, unique_name("with.dots"))
    host = {"host": f"{bucket.name}.{domain}"}
    raw.put("/", headers=host).ok()
    raw.put("/dir/key", b"by host", host).ok()
    assert bucket.get("dir/key") == b"by host"
    assert raw.get("/dir/key", headers=host).body == b"by host"
    assert raw.get("/", {"list-type": 2}, host).texts("Contents/Key") == ["dir/key"]
    assert raw.get(bucket.path("dir/key"), headers={"host": domain}).body == b"by host"


@pytest.mark.parametrize("key", ["_o3/health/ready", "webhdfs/v1/file"])
def test_reserved_paths_are_plain_keys_on_a_virtual_host(bucket, raw, key):
    bucket.put(key, b"an object")
    assert raw.get(f"/{key}", headers={"host": f"{bucket.name}.localhost"}).body == b"an object"


def test_expected_bucket_owner(bucket):
    bucket.put("key", b"first", ExpectedBucketOwner="root")
    with fails(403, "AccessDenied"):
        bucket.put("key", b"second", ExpectedBucketOwner="someone-else")
    assert bucket.get("key") == b"first"
