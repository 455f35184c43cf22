"""Versions and delete markers, one by one and against a model."""

import random

import pytest

from rigs.sdk import fails


def listed(bucket, raw, **query):
    """Each page's entries in the order of the XML, which boto3 splits by kind."""
    entries, marker = [], {}
    while True:
        page = raw.get(bucket.path(), {"versions": ""} | query | marker).ok().xml
        for entry in page:
            if entry.tag in ("Version", "DeleteMarker"):
                entries.append((entry.tag, *map(entry.findtext, ("Key", "VersionId", "IsLatest"))))
        entries += [("Prefix", prefix.text) for prefix in page.iterfind("CommonPrefixes/Prefix")]
        if page.findtext("IsTruncated") == "false":
            return entries
        marker = {
            "key-marker": page.findtext("NextKeyMarker"),
            "version-id-marker": page.findtext("NextVersionIdMarker", ""),
        }


def test_random_operations_match_a_model(bucket, raw, seed):
    rng, status = random.Random(seed), None
    model = {key: [] for key in ("a", "a/", "a/b", "a+", "b")}  # Newest first: (id, body or None for a marker).

    def add(key, version, body):
        model[key] = [(version, body), *(old for old in model[key] if old[0] != version)]

    for step in range(250):
        key, choice = rng.choice(list(model)), rng.random()
        if step % 50 == 20:
            status = "Suspended" if status == "Enabled" else "Enabled"
            bucket.put_bucket_versioning(VersioningConfiguration={"Status": status})
            assert bucket.get_bucket_versioning()["Status"] == status
        elif choice < 0.45:
            reply = bucket.put(key, b"%d" % step)
            assert ("VersionId" in reply) == (status == "Enabled")
            add(key, reply.get("VersionId", "null"), b"%d" % step)
        elif choice < 0.6:
            reply = bucket.delete_object(Key=key)
            assert reply.get("DeleteMarker", False) == bool(status)
            add(key, reply.get("VersionId"), None) if status else model[key].clear()
        elif model[key]:
            version, body = rng.choice(model[key])
            if choice < 0.85:
                reply = bucket.delete_object(Key=key, VersionId=version)
                assert (reply["VersionId"], reply.get("DeleteMarker", False)) == (version, body is None)
                model[key].remove((version, body))
            elif body is not None:
                assert bucket.get(key, VersionId=version) == body

        current = raw.get(bucket.path(key))
        assert (current.body if current.status == 200 else None) == (model[key][0][1] if model[key] else None)
        if step % 25 == 24:
            assert listed(bucket, raw, **{"max-keys": rng.choice([1, 3, 1000])}) == [
                ("DeleteMarker" if body is None else "Version", key, version, str(age == 0).lower())
                for key in sorted(model)
                for age, (version, body) in enumerate(model[key])
            ]
            assert bucket.keys() == [key for key in sorted(model) if model[key] and model[key][0][1] is not None]


def test_a_delete_marker_is_told_from_a_missing_key(versioned, raw):
    versioned.put("key", b"old")
    marker = versioned.delete_object(Key="key")["VersionId"]
    for query, error in [({}, (404, "NoSuchKey")), ({"versionId": marker}, (405, "MethodNotAllowed"))]:
        reply = raw.get(versioned.path("key"), query)
        assert reply.error == error
        assert (reply.headers["x-amz-delete-marker"], reply.headers["x-amz-version-id"]) == ("true", marker)
    assert "x-amz-delete-marker" not in raw.get(versioned.path("other")).headers
    with fails(400, "InvalidRequest"):
        versioned.copy_object(Key="copy", CopySource=versioned.source("key") | {"VersionId": marker})
    with fails(409, "BucketNotEmpty"):
        versioned.delete_bucket()


@pytest.mark.parametrize(
    ("version", "error"),
    [("f" * 16, (404, "NoSuchVersion")), ("null", (404, "NoSuchVersion"))]
    + [(text, (400, "InvalidArgument")) for text in ("", "1", "0" * 16, "é" * 8)],
)
def test_a_wrong_version_id_never_means_the_current_version(versioned, raw, version, error):
    versioned.put("key", b"kept")
    assert raw.get(versioned.path("key"), {"versionId": version}).error == error
    raw.request("DELETE", versioned.path("key"), {"versionId": version})
    assert versioned.get("key") == b"kept"


def test_a_put_cannot_name_a_version(versioned, raw):
    version = versioned.put("key", b"kept")["VersionId"]
    assert raw.request("PUT", versioned.path("key"), {"versionId": version}).error == (400, "InvalidArgument")


def test_each_operation_reaches_an_old_version(versioned):
    old = versioned.upload("key", [b"old"]).complete()["VersionId"]
    versioned.put("key", b"newer")
    named = {"Key": "key", "VersionId": old}
    tags = [{"Key": "age", "Value": "old"}]
    for reply in (
        versioned.head_object(**named),
        versioned.get_object_attributes(**named, ObjectAttributes=["ETag"]),
        versioned.put_object_tagging(**named, Tagging={"TagSet": tags}),
    ):
        assert reply["VersionId"] == old
    versioned.put_object_acl(**named, ACL="public-read")
    assert [versioned.get_object_tagging(**which)["TagSet"] for which in (named, {"Key": "key"})] == [tags, []]
    assert [len(versioned.get_object_acl(**which)["Grants"]) for which in (named, {"Key": "key"})] == [2, 1]

    source = versioned.source("key") | named
    upload = versioned.upload("parts")
    upload.copy(1, source)
    upload.complete()
    restored = versioned.copy_object(Key="key", CopySource=source)
    assert restored["CopySourceVersionId"] == old != restored["VersionId"]
    assert versioned.get("key") == versioned.get("parts") == b"old"


def test_delete_objects_reports_versions_and_markers(versioned):
    version = versioned.put("a")["VersionId"]
    objects = [{"Key": "a", "VersionId": version}, {"Key": "b"}, {"Key": "c", "VersionId": "nonsense"}]
    reply = versioned.delete_objects(Delete={"Objects": objects})
    (marker,) = versioned.list_object_versions()["DeleteMarkers"]
    made = {"Key": "b", "DeleteMarker": True, "DeleteMarkerVersionId": marker["VersionId"]}
    assert reply["Deleted"] == [objects[0], made]
    assert [(error["Key"], error["Code"]) for error in reply["Errors"]] == [("c", "InvalidArgument")]


def test_a_listing_of_versions_groups_deleted_keys_too(versioned, raw):
    for key in ("a/1", "a/2", "b/1", "c/1"):
        versioned.put(key)
    versioned.delete_object(Key="b/1")
    assert listed(versioned, raw, delimiter="/", **{"max-keys": 1}) == [("Prefix", name) for name in ("a/", "b/", "c/")]


def test_mfa_delete_is_refused(bucket):
    with fails(501, "NotImplemented"):
        bucket.put_bucket_versioning(VersioningConfiguration={"Status": "Enabled", "MFADelete": "Enabled"})
    assert "Status" not in bucket.get_bucket_versioning()
