from datetime import datetime
from email.utils import parsedate_to_datetime

import pytest

from rigs.content import etag
from rigs.sdk import fails

LISTINGS = pytest.mark.parametrize(
    ("kind", "entry"),
    [({}, "Contents"), ({"list-type": 2}, "Contents"), ({"versions": ""}, "Version")],
    ids=["v1", "v2", "versions"],
)


def fill(bucket, keys):
    for key in keys:
        bucket.put(key, key.encode())


def test_keys_that_would_clash_on_a_filesystem_coexist_in_byte_order(bucket):
    # The last two are in the other order in UTF-16.
    keys = ["my/test", "my/test/x", "obj", "obj+", "obj/", "obj//", "obj/x", "obj1", "\uff5e", "🙂"]
    fill(bucket, reversed(keys))
    assert bucket.keys() == keys
    assert [bucket.get(key).decode() for key in keys] == keys


@LISTINGS
def test_a_slash_after_the_bucket_changes_nothing(bucket, raw, kind, entry):
    fill(bucket, ["a", "b/c"])
    reply = raw.get(bucket.path() + "/", kind)
    assert reply.texts(f"{entry}/Key") == ["a", "b/c"]
    assert reply.body == raw.get(bucket.path(), kind).body


@LISTINGS
def test_nothing_is_url_encoded_unless_asked(bucket, raw, kind, entry):
    fill(bucket, ["a+b c", "a+d e+f", "z<&>é"])
    query = kind | {"prefix": "a+", "delimiter": "+"}
    plain = raw.get(bucket.path(), query)
    assert (plain.texts(f"{entry}/Key"), plain.texts("CommonPrefixes/Prefix")) == (["a+b c"], ["a+d e+"])
    assert plain.texts("EncodingType") == []
    assert raw.get(bucket.path(), kind).texts(f"{entry}/Key")[-1] == "z<&>é"

    encoded = raw.get(bucket.path(), query | {"encoding-type": "url"})
    assert encoded.texts(f"{entry}/Key") in (["a%2Bb+c"], ["a%2Bb%20c"])
    assert encoded.texts("CommonPrefixes/Prefix") in (["a%2Bd+e%2B"], ["a%2Bd%20e%2B"])
    assert [encoded.xml.findtext(name) for name in ("Prefix", "Delimiter", "EncodingType")] == ["a%2B", "%2B", "url"]


@LISTINGS
def test_max_keys_zero_is_an_empty_page(bucket, raw, kind, entry):
    fill(bucket, ["a"])
    reply = raw.get(bucket.path(), kind | {"max-keys": 0}).ok()
    assert (reply.texts(entry), reply.texts("IsTruncated")) == ([], ["false"])


@LISTINGS
def test_an_entry_agrees_with_head(bucket, raw, kind, entry):
    fill(bucket, ["key"])
    listed = raw.get(bucket.path(), kind).xml.find(entry)
    head = raw.request("HEAD", bucket.path("key")).headers
    assert listed.findtext("ETag") == head["etag"] == etag(b"key")
    assert listed.findtext("LastModified").endswith(".000Z")
    assert datetime.fromisoformat(listed.findtext("LastModified")) == parsedate_to_datetime(head["last-modified"])
    assert (listed.findtext("Size"), listed.findtext("StorageClass")) == ("3", "STANDARD")


@pytest.mark.parametrize(
    ("kind", "order"),
    [
        ({}, "Name Prefix Marker NextMarker MaxKeys Delimiter IsTruncated Contents CommonPrefixes"),
        (
            {"list-type": 2},
            "Name Prefix NextContinuationToken KeyCount MaxKeys Delimiter IsTruncated Contents CommonPrefixes",
        ),
    ],
    ids=["v1", "v2"],
)
def test_elements_are_in_the_order_that_aws_sends(bucket, raw, kind, order):
    fill(bucket, ["a/x", "b", "c"])
    reply = raw.get(bucket.path(), kind | {"delimiter": "/", "max-keys": 2})
    assert b'<ListBucketResult xmlns="http://s3.amazonaws.com/doc/2006-03-01/">' in reply.body
    assert [element.tag for element in reply.xml] == order.split()
    always = ["Key", "LastModified", "ETag", "Size", "StorageClass"]
    assert [element.tag for element in reply.xml.find("Contents") if element.tag in always] == always


@pytest.mark.parametrize(
    "query", [{"max-keys": -1}, {"max-keys": "ten"}, {"encoding-type": "hex"}, {"continuation-token": "?!"}], ids=str
)
def test_bad_parameters(bucket, raw, query):
    assert raw.get(bucket.path(), {"list-type": 2, **query}).error == (400, "InvalidArgument")


def test_v2_names_the_owner_only_when_asked(bucket):
    fill(bucket, ["key"])
    assert "Owner" not in bucket.list_objects_v2()["Contents"][0]
    assert bucket.list_objects_v2(FetchOwner=True)["Contents"][0]["Owner"]["ID"] == "root"
    assert bucket.list_objects()["Contents"][0]["Owner"]["ID"] == "root"


def test_a_page_has_at_most_1000_keys(bucket, raw):
    keys = [f"{n % 7}/{n}" for n in range(1001)]
    for key in keys:
        raw.put(bucket.path(key)).ok()
    assert [page["KeyCount"] for page in bucket.pages("list_objects_v2", MaxKeys=5000)] == [1000, 1]
    assert bucket.keys() == sorted(keys)


def test_a_token_survives_the_deletion_of_its_key(bucket):
    fill(bucket, ["a/1", "a/2", "b/1"])
    token = bucket.list_objects_v2(MaxKeys=2)["NextContinuationToken"]
    bucket.delete_objects(Delete={"Objects": [{"Key": "a/1"}, {"Key": "a/2"}]})
    page = bucket.list_objects_v2(ContinuationToken=token, StartAfter="z")
    assert [entry["Key"] for entry in page["Contents"]] == ["b/1"]


def test_a_clean_up_tool_can_empty_a_bucket_by_versions(bucket):
    fill(bucket, ["a", "b/c", "d"])
    assert "Status" not in bucket.get_bucket_versioning()
    versions = [entry for page in bucket.pages("list_object_versions", MaxKeys=2) for entry in page["Versions"]]
    assert [(entry["VersionId"], entry["IsLatest"]) for entry in versions] == [("null", True)] * 3
    bucket.delete_objects(Delete={"Objects": [{"Key": v["Key"], "VersionId": v["VersionId"]} for v in versions]})
    bucket.delete_bucket()
    with fails(404):
        bucket.head_bucket()
