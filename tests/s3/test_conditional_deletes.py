"""A conditional delete of a key that has no current object changes nothing."""

import pytest

from rigs.sdk import status_of


@pytest.mark.parametrize("status", ["Suspended", "Enabled"])
@pytest.mark.parametrize("in_batch", [False, True], ids=["single", "batch"])
def test_it_leaves_every_version_and_adds_no_marker(bucket, status, in_batch):
    def versions():
        listed = bucket.list_object_versions()
        return listed.get("Versions"), listed.get("DeleteMarkers")

    bucket.put("k", b"stored")
    bucket.put_bucket_versioning(VersioningConfiguration={"Status": "Enabled"})
    bucket.delete_object(Key="k")
    bucket.put_bucket_versioning(VersioningConfiguration={"Status": status})
    before = versions()
    for key in ("k", "never"):
        if in_batch:
            for condition in ({"ETag": "wrong"}, {"Size": 1}):
                assert bucket.delete_objects(Delete={"Objects": [{"Key": key, **condition}]})["Deleted"] == [
                    {"Key": key}
                ]
        else:
            for condition in ({"IfMatch": "wrong"}, {"IfMatch": "*"}, {"IfMatchSize": 1}):
                assert status_of(bucket.delete_object(Key=key, **condition)) == 204
    assert versions() == before
    assert bucket.get("k", VersionId="null") == b"stored"
