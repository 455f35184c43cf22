"""Each operation is taken from botocore's model, and each admin call from the server's table, so none is forgotten."""

import json
import re
from datetime import UTC, datetime

import pytest
import requests
from botocore import xform_name
from botocore.exceptions import ClientError

from rigs.access import Caller, allow, deny, unsigned
from rigs.programs import REPOSITORY
from rigs.raw import RawClient
from rigs.sdk import Bucket, status_of, unique_name

# These are not calls to a general S3 endpoint: botocore signs them for other services, or changes the host.
ELSEWHERE = {"ListDirectoryBuckets", "WriteGetObjectResponse"}
FOR_ANY_USER = {"ListBuckets", "CreateBucket"}
LISTS = {"volume/list", "bucket/list", "user/list"}


def example(shape, known):
    """The least that botocore accepts as a value of a shape."""
    if shape.type_name == "structure":
        names = shape.required_members or (list(shape.members)[:1] if shape.is_tagged_union else [])
        return {name: known.get(name) or example(shape.members[name], known) for name in names}
    if shape.type_name == "list":
        return [example(shape.member, known)]
    plain = {"integer": 1, "long": 1, "boolean": True, "blob": b"", "timestamp": datetime.now(UTC), "map": {}}
    return (
        plain[shape.type_name]
        if shape.type_name in plain
        else (shape.enum or ["x" * shape.metadata.get("min", 1) or "x"])[0]
    )


def outcomes(s3, known):
    """The status of each operation, or of the first key of a batch."""
    found = {}
    for name in sorted(set(s3.meta.service_model.operation_names) - ELSEWHERE):
        operation = s3.meta.service_model.operation_model(name)
        assert not operation.endpoint, f"{name} would go to another host"
        try:
            reply = getattr(s3, xform_name(name))(**example(operation.input_shape, known))
            found[name] = 403 if reply.get("Errors", [{}])[0].get("Code") == "AccessDenied" else status_of(reply)
        except ClientError as error:
            found[name] = status_of(error.response)
    return found


@pytest.fixture
def target(ann):
    """A bucket in which each operation has something to act on, and the arguments that name it."""
    bucket = Bucket(ann.s3, unique_name())
    bucket.create_bucket(ObjectLockEnabledForBucket=True)
    version = bucket.put("key", b"private")["VersionId"]
    known = {"Bucket": bucket.name, "Key": "key", "CopySource": f"{bucket.name}/key", "RenameSource": "key"}
    return bucket, version, known | {"UploadId": bucket.upload("key", [b"part"]).id}


@pytest.fixture(params=["anonymous", "another user", "the owner's narrow session"])
def stranger(request, nobody, bob, ann):
    if request.param == "the owner's narrow session":
        return ann.assume(allow("s3:GetObject", "arn:aws:s3:::another/*"))
    return nobody if request.param == "anonymous" else bob


def test_each_s3_operation_is_refused(root, bob, stranger, target):
    bucket, version, known = target
    found = outcomes(stranger.s3, known)
    if stranger is bob:
        assert [found.pop(name) for name in sorted(FOR_ANY_USER)] == [409, 200]
    assert {name: status for name, status in found.items() if status not in (403, 501)} == {}
    assert [entry["VersionId"] for entry in bucket.list_object_versions()["Versions"]] == [version]

    # What is not implemented for a stranger is not for root either, so nothing hides behind a 501.
    as_root = outcomes(root.s3, known)
    assert [name for name, status in found.items() if status == 501 and as_root[name] != 501] == []
    assert sum(status == 403 for status in found.values()) > 60


def test_versions_appends_and_forms_are_refused(stranger, target):
    bucket, version, _ = target
    theirs = stranger.on(bucket)
    versioned = [name for name in dir(stranger.s3) if re.fullmatch("(get|head|delete)_object(_acl|_tagging)?", name)]
    calls = [(name, {"VersionId": version}) for name in versioned if hasattr(stranger.s3, name)]
    for name, options in [*calls, ("put_object", {"WriteOffsetBytes": 7, "Body": b"more"})]:
        with pytest.raises(ClientError, match=r"AccessDenied|Forbidden"):
            getattr(theirs, name)(Key="key", **options)
    form = stranger.s3.generate_presigned_post(bucket.name, "key")
    assert requests.post(form["url"], form["fields"], files={"file": b"posted"}).status_code == 403


def admin_calls(owner, volume, bucket):
    user, path = {"user": owner.name}, {"volume": volume, "bucket": bucket}
    key, policy = {"access_key": owner.endpoint.access_key}, {"name": "test"} | user
    return {
        "volume/create": {"name": "new"},
        "volume/update": {"name": volume, "settings": {}},
        **{f"volume/{verb}": {"name": volume} for verb in ("info", "delete")},
        "bucket/create": {"path": path | {"bucket": "new"}},
        "bucket/link": {"target": path, "link": {"volume": "s3v", "bucket": "new"}},
        "bucket/update": {"path": path, "settings": {"trash_minutes": 0}},
        **{f"bucket/{verb}": {"path": path} for verb in ("info", "delete")},
        **{f"user/{verb}": {"name": owner.name} for verb in ("create", "info", "delete")},
        **dict.fromkeys(["key/create", "key/list", "policy/list"], user),
        "key/rotate": key | {"grace_seconds": 0},
        "key/delete": key,
        "token/create": user | {"lifetime_seconds": 60},
        "policy/set": policy | {"document": "{}"},
        "policy/delete": policy,
        **{name: {"name": "new"} for name in ("encryption-key/create", "webhook/remove")},
        "webhook/add": {"name": "new", "url": owner.endpoint.url},
        "node/state": {"node": "1", "state": "active"},
        "disk/add": {"node": "1", "path": "/absent"},
        **{f"disk/{verb}": {"disk": 1} for verb in ("remove", "lost")},
        "node/lost": {"node": "1"},
        "lost/clear": {"confirm": ""},
        "cluster/unreadable": {},
        **{name: {} for name in ("encryption-key/list", "webhook/list", "cluster/status", "cluster/fsck", *LISTS)},
        "cluster/backup": {},
        "cluster/jobs": {},
        "cluster/finalize": {},
    }


def test_each_admin_call_is_refused(server, root, bob, user):
    owner, volume = Caller.create(server.endpoint), unique_name("volume")
    root.cli("volume", "create", volume, "--owner", owner.name)
    owner.cli("bucket", "create", f"/{volume}/private")
    calls = admin_calls(owner, volume, "private")
    table = (REPOSITORY / "admin-api/src/lib.rs").read_text()
    assert set(calls) == {*re.findall(r'"([a-z-]+/[a-z]+)": ', table), "cluster/backup"}

    root.grant(user, allow("s3:*"), deny("s3:CreateBucket"))
    narrow = root.assume(allow("s3:GetObject"))
    for name, body in calls.items():
        path, text = f"/_o3/admin/{name}", json.dumps(body).encode()
        assert unsigned(server.endpoint, "POST", path, text).error == (403, "AccessDenied"), name
        for caller in (bob, narrow) if name == "bucket/delete" else (bob, narrow, user):
            headers = {"x-amz-security-token": caller.session_token} if caller.session_token else {}
            reply = RawClient(caller.endpoint).request("POST", path, None, headers, text)
            if name in LISTS:
                assert owner.name.encode() not in reply.ok().body, name
            else:
                assert (reply.status, json.loads(reply.body)["code"]) == (403, "AccessDenied"), name
