"""The filesystem allows what S3 would allow on the same keys."""

import json

import pytest
import requests
from botocore.auth import HmacV1Auth, HmacV1QueryAuth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials

from rigs import sdk
from rigs.programs import Cli
from rigs.webhdfs import PREFIX, refused

READ, WRITE, DELETE, LIST = "s3:GetObject", "s3:PutObject", "s3:DeleteObject", "s3:ListBucket"
# Each operation with its path, its parameters, and the permissions without any one of which it is refused.
NEEDS = [
    ("GETFILESTATUS", "dir", {}, {LIST}),
    ("GETFILELINKSTATUS", "dir", {}, {LIST}),
    ("LISTSTATUS", "dir", {}, {LIST}),
    ("LISTSTATUS_BATCH", "dir", {}, {LIST}),
    ("LISTTREE", "dir", {}, {LIST}),
    ("GETCONTENTSUMMARY", "dir", {}, {LIST}),
    ("GETQUOTAUSAGE", "", {}, {LIST}),
    ("OPEN", "dir/a", {"length": 1}, {READ}),
    ("GETFILECHECKSUM", "dir/a", {}, {READ}),
    ("GETFILEBLOCKLOCATIONS", "dir/a", {}, {READ}),
    ("GETXATTRS", "dir/a", {}, {READ}),
    ("LISTXATTRS", "dir/a", {}, {READ}),
    ("CHECKACCESS", "dir/a", {"fsaction": "rw-"}, {READ, WRITE}),
    ("GETTRASHROOT", "dir/a", {}, set()),
    ("GETSERVERDEFAULTS", "", {}, set()),
    ("GETSTATUS", "", {}, set()),
    ("MKDIRS", "new", {}, {WRITE}),
    ("CREATE", "new", {}, {WRITE}),
    ("OPENWRITER", "new", {}, {WRITE}),
    ("ABANDON", "dir/a", {"writer": 1}, {WRITE}),
    ("RECOVERLEASE", "dir/a", {}, {WRITE}),
    ("APPEND", "dir/a", {}, {WRITE}),
    ("TRUNCATE", "dir/a", {"newlength": 0}, {READ, WRITE}),
    ("OPENWRITER", "dir/a", {"mode": "append"}, {READ, WRITE}),
    ("SETPERMISSION", "dir/a", {}, {WRITE}),
    ("SETOWNER", "dir", {"owner": "ann"}, {WRITE}),
    ("SETTIMES", "", {"accesstime": 1}, {WRITE}),
    ("SETREPLICATION", "dir/a", {}, {WRITE}),
    ("SETXATTR", "dir/a", {"xattr_name": "user.a"}, {WRITE}),
    ("REMOVEXATTR", "dir/a", {"xattr_name": "user.a"}, {WRITE}),
    ("CONCAT", "dir/a", {"sources": "{}/dir/sub/b"}, {READ, WRITE, DELETE}),
    ("RENAME", "dir/a", {"destination": "{}/new"}, {READ, WRITE, DELETE}),
    ("RENAME", "dir", {"destination": "{}/new"}, {READ, WRITE, DELETE}),
    ("DIFFSNAPSHOTS", "dir", {"from": "old"}, {LIST}),
    ("GETSNAPSHOTDIFF", "dir", {"oldsnapshotname": "old"}, {LIST}),
    ("OPEN", "dir/.snapshot/old/a", {}, {READ}),
    ("LISTTREE", ".snapshot/old", {}, {LIST}),
    ("DELETE", "dir/a", {}, {DELETE}),
    ("DELETE", "dir", {"recursive": True}, {DELETE}),
    ("DELETE", "", {"recursive": True, "keeproot": True}, {DELETE}),
]
ON_SNAPSHOTS = [f"{verb}SNAPSHOT" for verb in ("ALLOW", "CREATE", "RENAME", "DELETE", "RESTORE")]
ON_SNAPSHOTS += ["LISTSNAPSHOTS", "GETSNAPSHOTLIST", "SETSNAPSHOTSCHEDULE"]


@pytest.fixture(scope="module")
def visitor(server):
    """A user with no rights of their own."""
    key = Cli(server.endpoint).json("user", "create", name := sdk.unique_name("visitor"))
    return name, server.endpoint.with_key(key["access_key"], key["secret_key"])


@pytest.fixture
def guest(new_files, files, visitor):
    files.create("dir/a", b"a")
    files.create("dir/sub/b", b"b")
    files("SETXATTR", "dir/a", xattr_name="user.a")
    files("CREATESNAPSHOT", snapshotname="old")
    return new_files(files.root, visitor[1])


@pytest.fixture
def set_policy(bucket, visitor):
    """Each rule is an effect, actions, a pattern of keys (None for the bucket) and perhaps a condition."""

    def statement(effect, actions, keys, condition=None):
        resource = f"arn:aws:s3:::{bucket.name}" + ("" if keys is None else f"/{keys}")
        principal = {"AWS": f"arn:aws:iam:::user/{visitor[0]}"}
        fields = {"Effect": effect, "Principal": principal, "Action": sorted(actions), "Resource": resource}
        return fields | ({"Condition": condition} if condition else {})

    def put(*rules):
        statements = [statement(*rule) for rule in rules if rule[1]]
        bucket.put_bucket_policy(Policy=json.dumps({"Version": "2012-10-17", "Statement": statements}))

    return put


def allow(actions):
    return ("Allow", actions - {LIST}, "*"), ("Allow", actions & {LIST}, None)


@pytest.mark.parametrize(("operation", "path", "parameters", "needs"), NEEDS, ids=[f"{n[0]} {n[1]}" for n in NEEDS])
def test_what_each_operation_needs(new_files, files, guest, set_policy, operation, path, parameters, needs):
    parameters = {name: str(value).format(files.root) for name, value in parameters.items()}
    before = list(files.pages("LISTTREE"))
    with refused("Unauthenticated", 401, "SecurityException"):
        new_files(files.root, token="")(operation, path, **parameters)
    with refused("AccessDenied", 403, "AccessControlException"):
        guest(operation, path, **parameters)
    for lacking in needs:
        set_policy(*allow({READ, WRITE, DELETE, LIST} - {lacking}))
        with refused("AccessDenied"):
            guest(operation, path, **parameters)
    assert list(files.pages("LISTTREE")) == before
    set_policy(*allow(needs or {READ}))
    guest.request(operation, path, **parameters)


@pytest.mark.parametrize("operation", ON_SNAPSHOTS)
def test_snapshots_are_their_buckets_owners(new_files, files, guest, set_policy, operation):
    set_policy(*allow({READ, WRITE, DELETE, LIST}))
    for caller, code in [(guest, "AccessDenied"), (new_files(files.root, token=""), "Unauthenticated")]:
        with refused(code):
            caller(operation, snapshotname="old", oldsnapshotname="old", name="daily", everyseconds=9, keep=1)


@pytest.mark.parametrize("path", ["/", "/s3v"])
def test_the_top_levels_are_closed_to_the_anonymous(new_files, path):
    anonymous = new_files(token="")
    for operation in [*(need[0] for need in NEEDS if "SNAPSHOT" not in need[0]), "WRITE", "GETHOMEDIRECTORY"]:
        with refused("Unauthenticated"):
            anonymous(operation, path, fsaction="r--", destination="/s3v/a/b", owner="ann", xattr_name="user.a")


def test_each_write_is_judged_again(new_files, files, guest, set_policy):
    set_policy(*allow({WRITE}))
    writer = guest.open_writer("log")
    writer.write(b"allowed")
    set_policy(*allow({READ, DELETE, LIST}))
    with refused("AccessDenied"):
        writer.write(b"not")
    writer.files = new_files(files.root, token="")
    with refused("Unauthenticated"):
        writer.write(b"not")
    assert files.read("log") == b"allowed"


@pytest.mark.parametrize(
    ("action", "keys", "stops_delete"),
    [
        (DELETE, "dir/sub/*", True),
        (DELETE, "*/b", True),
        (READ, "dir/sub/b", False),
        (WRITE, "new/sub/*", False),
    ],
)
def test_a_deny_below_a_directory(files, guest, set_policy, action, keys, stops_delete):
    set_policy(*allow({READ, WRITE, DELETE, LIST}), ("Deny", {action}, keys))
    with refused("AccessDenied"):
        guest.rename("dir", "new")
    assert guest.rename("dir/a", "a")
    if stops_delete:
        for path in ("dir", ""):
            with refused("AccessDenied"):
                guest.delete(path, recursive=True, keeproot=True)
        assert files.tree() == ["a", "dir/sub/b"]
    else:
        assert guest.delete("dir", recursive=True)


def test_a_move_into_a_directory_is_judged_where_it_lands(files, guest, set_policy):
    files("MKDIRS", "inbox")
    set_policy(*allow({READ, DELETE}), ("Allow", {WRITE}, "inbox"), ("Allow", {WRITE}, "inbox/b"))
    with refused("AccessDenied"):
        guest.rename("dir/a", "inbox")
    assert guest.rename("dir/sub/b", "inbox")


def test_a_policy_that_lets_keys_be_written_once(files, guest, set_policy):
    once = {"Null": {"s3:if-none-match": "true"}, "Bool": {"s3:ObjectCreationOperation": "true"}}
    set_policy(*allow({READ, WRITE, DELETE, LIST}), ("Deny", {WRITE}, "*", once))
    guest.create("new", b"new")
    writer = guest("OPENWRITER", "written")["Writer"]["id"]
    guest("WRITE", "written", b"w", writer=writer, offset=0, close=True)
    for operation, path, parameters in [
        ("CREATE", "dir/a", {"overwrite": True}),
        ("CREATE", "dir/a", {"createflag": "OVERWRITE"}),
        ("OPENWRITER", "dir/a", {"mode": "overwrite"}),
        ("OPENWRITER", "dir/a", {"mode": "append"}),
        ("APPEND", "dir/a", {}),
        ("TRUNCATE", "dir/a", {"newlength": 0}),
        ("RENAME", "new", {"destination": files.path("dir/a"), "renameoptions": "NONE,OVERWRITE"}),
    ]:
        with refused("AccessDenied"):
            guest(operation, path, **parameters)
    assert files.read("dir/a") == b"a"


def test_a_user_who_has_one_prefix(files, guest, set_policy):
    only_sub = {"StringLike": {"s3:prefix": "dir/sub/*"}}
    set_policy(("Allow", {READ, WRITE, DELETE}, "dir/sub/*"), ("Allow", {LIST}, None, only_sub))
    guest("MKDIRS", "dir/sub/one")
    assert guest.rename("dir/sub/one", "dir/sub/two")
    assert guest.names("dir/sub") == guest.tree("dir/sub") == ["b", "two/"]
    with refused("NotFound"):
        guest.status("dir/sub/missing")
    for operation in ("GETFILESTATUS", "LISTSTATUS", "LISTTREE", "OPEN"):
        for path in ("dir", "dir/a", "dir/missing"):
            with refused("AccessDenied"):
                guest(operation, path)


def test_a_public_bucket(new_files, files, bucket):
    files.create("file", b"public")
    statement = {"Effect": "Allow", "Principal": "*", "Action": READ, "Resource": f"arn:aws:s3:::{bucket.name}/*"}
    bucket.put_bucket_policy(Policy=json.dumps({"Version": "2012-10-17", "Statement": [statement]}))
    anonymous = new_files(files.root, token="")
    assert anonymous.read("file", length=anonymous.status("file")["length"]) == b"public"
    with refused("Unauthenticated"):
        anonymous.status("missing")

    files("CREATESNAPSHOT", snapshotname="old")
    bucket.put_bucket_acl(ACL="public-read")
    assert anonymous.names() == ["file"]
    with refused("Unauthenticated"):
        anonymous("DIFFSNAPSHOTS", **{"from": "old"})


def test_a_wrong_signature(new_files, files, server):
    with refused("Unauthenticated", 401):
        new_files(files.root, server.endpoint.with_key(server.endpoint.access_key, "another secret")).status()


def test_a_signature_that_leaves_out_the_operation(files, server):
    credentials = Credentials(server.endpoint.access_key, server.endpoint.secret_key)
    for signer in (HmacV1Auth(credentials), HmacV1QueryAuth(credentials)):
        request = AWSRequest("GET", f"{server.endpoint.url}{PREFIX}{files.root}?op=LISTSTATUS")
        signer.add_auth(request)
        reply = requests.get(request.url, headers=dict(request.headers), timeout=60)
        assert (reply.status_code, "Version 2" in reply.text) == (401, True)
