"""What the commands say of schemes and disks, and what they refuse."""

import json
import re

import pytest

from rigs.access import Caller, allow
from rigs.cluster import flags_for
from rigs.raw import RawClient


def survives(text):
    return re.search(r"^Survives: +(.*)", text, re.MULTILINE)[1]


def test_a_bucket_says_what_it_survives_on_one_machine(new_cluster):
    o3 = new_cluster().stand_alone(6).cli
    for name, scheme, words in [
        ("single", "1", "a crash or a power cut, but not the loss of a disk"),
        ("narrow", "2+1", "the loss of any one disk, but not of a whole node"),
        ("usual", "4+2", "the loss of any 2 disks, but not of a whole node"),
        ("wide", "3+3", "the loss of any 2 disks, but not of a whole node"),
    ]:
        said = o3("bucket", "create", f"/s3v/{name}", *flags_for(scheme))
        assert survives(said) == survives(o3("bucket", "info", f"/s3v/{name}")) == words
        assert "folders of one filesystem" in said
        assert ("loss of 3 disks, but the namespace has only 5 voters" in said) == (name == "wide")

    listed = {bucket["name"]: (bucket["copies"], bucket["ec"]) for bucket in o3.json("bucket", "list")}
    assert (listed["data"], listed["single"], listed["usual"]) == ((None, None), (1, None), (None, "4+2"))
    assert re.search(r"/s3v/usual .* 4\+2", o3("bucket", "list"))
    for flags, wanted in [(["--object-quota", 5], (None, "4+2")), (["--copies", 2], (2, None))]:
        changed = o3.json("bucket", "update", "/s3v/usual", *flags)
        assert (changed["copies"], changed["ec"]) == wanted
    changed = o3.json("bucket", "update", "/s3v/wide", "--ec", "none", "--wait")
    assert (changed["copies"], changed["ec"], changed["converting"]) == (None, None, False)


def test_a_scheme_that_is_senseless_or_cannot_be_placed_changes_nothing(new_cluster):
    o3 = new_cluster().stand_alone(3).cli
    o3("bucket", "link", "/s3v/data", "/s3v/link")
    before = o3.json("bucket", "list")
    refusals = dict.fromkeys(["4", "4+", "+2", "4+2+1", "4-2", "four+two", "", "4294967295+1"], "such as 4\\+2")
    refusals |= {"1+2": "--copies", "0+2": "20", "21+1": "20", "2+0": "8", "2+9": "8", "4+2": r"\b6\b.*\b3\b"}
    for code, cause in refusals.items():
        assert re.search(cause, o3.refuses("bucket", "create", "/s3v/new", "--ec", code)), code
        assert re.search(cause, o3.refuses("bucket", "update", "/s3v/data", "--ec", code, "--object-quota", 1)), code
    assert "cannot be used with" in o3.refuses("bucket", "create", "/s3v/new", "--ec", "2+1", "--copies", 2)
    assert "such as /s3v/photos" in o3.refuses("bucket", "create", "photos")
    assert "a link has no" in o3.refuses("bucket", "update", "/s3v/link", "--ec", "2+1")
    assert o3.json("bucket", "list") == before


@pytest.mark.parametrize(
    ("call", "body"),
    [
        ("bucket/create", {"path": {"volume": "s3v", "bucket": "both"}, "settings": {"copies": 2, "ec": "2+1"}}),
        ("volume/create", {"name": "coded", "settings": {"ec": "2+1"}}),
    ],
)
def test_the_api_refuses_what_the_flags_cannot_say(server, call, body):
    reply = RawClient(server.endpoint).request("POST", f"/_o3/admin/{call}", body=json.dumps(body).encode())
    assert (reply.status, json.loads(reply.body)["code"]) == (400, "InvalidArgument")


def test_status_and_fsck_show_each_disk(machine, node):
    (row,) = machine.wait_until_healthy()["nodes"]
    disks = row["disks"]
    assert [(disk["path"], disk["condition"], disk["failure"]) for disk in disks] == [
        (str(path), "up", None) for path in node.disks
    ]
    assert sum(disk["voter"] for disk in disks) == 5
    assert row["containers"] == sum(disk["containers"] for disk in disks) >= 6
    text = machine.cli("admin", "status")
    assert all(re.search(rf"^{disk['id']} +1 +{re.escape(disk['path'])} +up", text, re.MULTILINE) for disk in disks)

    report = machine.clean_fsck()
    assert [(disk["node"], disk["id"]) for disk in report["disks"]] == [(1, disk["id"]) for disk in disks]
    assert [(it["id"], it["containers"]) for it in report["nodes"]] == [(1, row["containers"])]
    assert machine.cli("admin", "fsck").count("Disk:") == 6


def test_no_policy_lets_a_user_name_a_folder(server, tmp_path):
    user = Caller.create(server.endpoint)
    Caller("root", server.endpoint).grant(user, allow("admin:*"))
    assert user.cli.json("admin", "status")["nodes"]
    assert "admin:AddDisk" in user.cli.refuses("admin", "disk", "add", 1, tmp_path)
    assert list(tmp_path.iterdir()) == []
