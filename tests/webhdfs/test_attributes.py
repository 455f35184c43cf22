"""Owner, mode, times and extended attributes."""

import json

import pytest

from rigs.webhdfs import refused


@pytest.fixture(params=["dir/file", "dir", ""])
def path(request, files):
    files.create("dir/file", b"x")
    return request.param


def test_labels_are_kept(files, path):
    before = files.status(path)
    files("SETPERMISSION", path, permission=1750)
    files("SETOWNER", path, owner='a"nn', group="")
    files("SETOWNER", path, group="domain users")
    files("SETTIMES", path, modificationtime=1234, accesstime=-1)
    files("SETTIMES", path, accesstime=0)
    labels = {"permission": "1750", "owner": 'a"nn', "group": "domain users", "modificationTime": 1234, "accessTime": 0}
    assert files.status(path) == before | labels


def test_labels_follow_a_rename_and_forbid_nothing(files):
    files.create("a", b"x", permission=0, owner="nobody", modificationtime=5)
    files.rename("a", "b")
    status = files.status("b")
    assert (status["permission"], status["owner"], status["modificationTime"]) == ("0", "nobody", 5)
    files("APPEND", "b", b"y")
    assert files.read("b") == b"xy"
    assert files.status("b")["modificationTime"] > 5


@pytest.mark.parametrize(
    ("operation", "parameters"),
    [
        ("SETPERMISSION", {"permission": 8}),
        ("SETPERMISSION", {"permission": 10000}),
        ("SETOWNER", {}),
        ("SETOWNER", {"owner": "a\nb"}),
        ("SETOWNER", {"group": "x" * 257}),
        ("SETTIMES", {"modificationtime": -2}),
        ("SETTIMES", {"accesstime": 2**63}),
        ("SETXATTR", {"xattr_name": "plain"}),
        ("SETXATTR", {"xattr_name": "user."}),
        ("SETXATTR", {"xattr_name": "user.a", "xattr_value": "0xZ"}),
        ("SETXATTR", {"xattr_name": "user.a", "xattr_value": "x" * 17000}),
        ("SETXATTR", {"xattr_name": "user.a", "flag": "SOMETIMES"}),
        ("CHECKACCESS", {"fsaction": "read"}),
    ],
)
def test_bad_values(files, operation, parameters):
    before = files.create("file")
    with refused("Invalid"):
        files(operation, "file", **parameters)
    assert files.status("file") == before


@pytest.mark.parametrize("operation", ["SETPERMISSION", "SETOWNER", "SETTIMES", "SETXATTR", "REMOVEXATTR"])
def test_what_has_no_attributes(files, operation):
    for code, where in [("NotFound", "missing"), ("Unsupported", "/s3v"), ("Unsupported", "/")]:
        with refused(code):
            files(operation, where, owner="ann", xattr_name="user.a")


def test_xattrs(files, path):
    def values(**how):
        return {xattr["name"]: xattr["value"] for xattr in files("GETXATTRS", path, **how)["XAttrs"]}

    for name, value in [("user.a", '"é"'), ("USER.b", "0xff00"), ("trusted.c", "0sQQ=="), ("user.d", "")]:
        files("SETXATTR", path, xattr_name=name, xattr_value=value, flag="CREATE")
    assert values(encoding="HEX") == {"user.a": "0xc3a9", "user.b": "0xff00", "trusted.c": "0x41", "user.d": "0x"}
    assert values() == {"user.a": '"é"', "user.b": "0s/wA=", "trusted.c": '"A"', "user.d": '""'}
    with refused("AlreadyExists"):
        files("SETXATTR", path, xattr_name="user.a", flag="CREATE")
    files("SETXATTR", path, xattr_name="user.a", xattr_value="new", flag="REPLACE")
    assert values(xattr_name="user.a", encoding="base64") == {"user.a": "0sbmV3"}

    files("REMOVEXATTR", path, xattr_name="user.b")
    assert json.loads(files("LISTXATTRS", path)["XAttrNames"]) == ["user.a", "trusted.c", "user.d"]
    for operation in ("GETXATTRS", "REMOVEXATTR", "SETXATTR"):
        with refused("NoAttribute", 403):
            files(operation, path, xattr_name="user.b", flag="REPLACE")


def test_replication_is_the_buckets(files):
    actual = files.create("dir/file")["replication"]
    for where, copies, answer in [("dir/file", actual, True), ("dir/file", 10, False), ("dir", actual, False)]:
        assert files("SETREPLICATION", where, replication=copies) == {"boolean": answer}
