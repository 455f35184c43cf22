"""A restore destroys nothing that its undo snapshot lacks, and what it brings back keeps its protection."""

import json
import threading
from contextlib import closing
from datetime import UTC, datetime, timedelta
from itertools import count

import pytest

from rigs import sdk
from rigs.access import Caller, allow, deny, set_policy, unsigned
from rigs.files import IN_THE_WAY
from rigs.programs import O3, run, store_many
from rigs.syncing import Prefix
from rigs.waiting import wait_until
from rigs.webhdfs import Files, refused, request_id


def restore(files, **how):
    """The last page, as the console asks for them."""
    page = files("RESTORESNAPSHOT", snapshotname="s", **how)
    return restore(files, **how | {"cursor": page["cursor"]}) if "cursor" in page else page


def test_a_bare_call_takes_its_own_undo_snapshot(source, files):
    source.write({"a": b"old"})
    source.snapshot("s")
    assert restore(files) == {"restored": 0}
    source.write({"a": b"new", "b": b"new"})
    once = request_id()
    undo = restore(files, requestid=once)["undo"]
    assert restore(files, requestid=once) == {"restored": 0, "undo": undo}
    assert (source.read(), source.at(undo).read()) == ({"a": b"old"}, {"a": b"new", "b": b"new"})

    source.write({"c": b"newer"})
    source.snapshot("before-restore-mine")
    assert restore(files) == {"restored": 1, "undo": "before-restore-mine"}
    source.write({"d": b"unwanted"})
    assert restore(files, undo=False) == {"restored": 1}
    assert source.snapshots() == ["s", undo, "before-restore-mine"]


def test_what_is_written_between_two_pages_stays_and_is_reported(source, files, bucket):
    source.write(dict.fromkeys(["z/appended", "z/replaced", "z/tagged", "z/quiet", "z/labelled/a"], b"old"))
    source.snapshot("s")
    store_many(source.endpoint, bucket.name, 600, 1)
    source.write(dict.fromkeys(["a/file", "z/replaced", "z/quiet", "z/doomed", "z/newer/a"], b"mid"))
    first = files("RESTORESNAPSHOT", snapshotname="s")

    source.write(dict.fromkeys(["z/replaced", "z/made", "elsewhere/file"], b"new"))
    files.rename("elsewhere", "z/moved")
    files("APPEND", "z/appended", b"er")
    bucket.put_object_tagging(Key="z/tagged", Tagging={"TagSet": [{"Key": "a", "Value": "b"}]})
    for directory in ("z/labelled", "z/newer"):
        files("SETXATTR", directory, xattr_name="user.note")
    written = source.read()
    last = restore(files, cursor=first["cursor"])

    keys = ["z/appended", "z/made", "z/moved/file", "z/newer/a", "z/replaced", "z/tagged"]
    assert source.read() == {key: written[key] for key in keys} | {"z/quiet": b"old", "z/labelled/a": b"old"}
    assert (last["skipped"], last["undo"]) == (sorted([*keys, "z/labelled/"]), first["undo"])
    assert all(files("GETXATTRS", directory)["XAttrs"] for directory in ("z/labelled", "z/newer"))
    assert "skipped" not in restore(files)
    assert source.read() == source.at("s").read()


def test_its_own_steps_are_not_taken_for_another_clients(source, files, bucket):
    store_many(source.endpoint, bucket.name, 1100, 1)
    keys = bucket.keys()
    top = keys[0].partition("/")[0]
    files("SETOWNER", keys[0], owner="ann")
    files("SETPERMISSION", top, permission="700")
    files("SETTIMES", top, modificationtime=1000)
    source.snapshot("s")
    files.rename(top, "moved")
    files("SETTIMES", "moved", modificationtime=2000)
    pages = [files("RESTORESNAPSHOT", snapshotname="s")]
    while "cursor" in pages[-1]:
        pages.append(files("RESTORESNAPSHOT", snapshotname="s", cursor=pages[-1]["cursor"]))
    assert [page["skipped"] for page in pages if "skipped" in page] == []
    assert (bucket.keys(), files.status(top)["permission"]) == (keys, "700")
    assert source.snapshots() == ["s", pages[0]["undo"]]


def test_the_command_loses_no_write_of_a_busy_client(o3, source, bucket):
    source.snapshot("s")
    store_many(source.endpoint, bucket.name, 2000, 1)
    written, stop = [], threading.Event()

    def write():
        for key in (f"z/{number}" for number in count()):
            bucket.put(key)
            written.append(key)
            if stop.is_set():
                return

    writer = threading.Thread(target=write)
    writer.start()
    try:
        wait_until(lambda: written, "the client writes")
        done = run(O3, "snapshot", "restore", source.path, "s", "--json", env=o3.env, check=False)
    finally:
        stop.set()
        writer.join()
    report, live = json.loads(done.stdout), set(bucket.keys())
    saved = {key.split("/", 2)[2] for key in bucket.keys(Prefix=f".snapshot/{report['undo']}/z/")}
    assert set(written) <= live | saved
    assert set(report.get("skipped", [])) <= live <= set(written)


def test_the_command_names_an_open_file_and_leaves_its_writer_be(o3, source, files):
    source.snapshot("s")
    source.write({"closed": b"1"})
    writer = files.open_writer("open")
    writer.write_at(1, b"b")
    done = run(O3, "snapshot", "restore", source.path, "s", "--json", env=o3.env, check=False)
    report = json.loads(done.stdout)
    assert (done.returncode, report["restored"], report.get("skipped")) == (IN_THE_WAY, 1, ["open"])
    assert f"{source.path}/open: left alone" in done.stderr
    writer.write(b"a")
    writer.close()
    assert source.read() == {"open": b"ab"}


def test_one_who_may_take_no_snapshot_has_to_ask_to_go_without(source):
    source.snapshot("s")
    source.write({"new": b"1"})
    root, user = Caller("root", source.endpoint), Caller.create(source.endpoint)
    root.grant(user, allow(["admin:RestoreSnapshot", "s3:*"]))
    with closing(Files(user.endpoint, source.path)) as files:
        with refused("AccessDenied"):
            restore(files)
        assert source.bucket.keys() == ["new"]
        assert restore(files, undo=False) == {"restored": 1}


@pytest.mark.parametrize("in_snapshot", [True, False], ids=["replaced", "removed"])
def test_suspended_versioning_costs_no_null_version(o3, source, bucket, in_snapshot):
    bucket.put("k", b"null")
    bucket.put_bucket_versioning(VersioningConfiguration={"Status": "Enabled"})
    bucket.put("k", b"old") if in_snapshot else bucket.delete_object(Key="k")
    source.snapshot("s")
    bucket.put("k", b"new")
    bucket.put_bucket_versioning(VersioningConfiguration={"Status": "Suspended"})
    o3("snapshot", "restore", source.path, "s")
    assert source.read() == ({"k": b"old"} if in_snapshot else {})
    assert bucket.get("k", VersionId="null") == b"null"


def test_an_object_that_was_only_made_public_is_private_again(o3, source, bucket):
    bucket.put("k", b"secret")
    source.snapshot("s")
    bucket.put_object_acl(Key="k", ACL="public-read")
    assert unsigned(source.endpoint, "GET", bucket.path("k")).status == 200
    o3("snapshot", "restore", source.path, "s")
    assert unsigned(source.endpoint, "GET", bucket.path("k")).status == 403


def test_locks_and_encryption_come_back(o3, server, s3):
    s3.create_bucket(Bucket=(name := sdk.unique_name()), ObjectLockEnabledForBucket=True)
    bucket = sdk.Bucket(s3, name)
    soon, late = (datetime.now(UTC).replace(microsecond=0) + timedelta(days=days) for days in (1, 100))
    for key, mode, until in [
        ("long", "COMPLIANCE", late),
        ("short", "GOVERNANCE", soon),
        ("grown", "COMPLIANCE", soon),
    ]:
        bucket.put(key, ObjectLockMode=mode, ObjectLockRetainUntilDate=until)
    bucket.put("held", b"text", ObjectLockLegalHoldStatus="ON", ServerSideEncryption="AES256")
    bucket.put("held-since")
    source = Prefix(server.endpoint, bucket)
    source.snapshot("s")
    bucket.put_object_retention(Key="grown", Retention={"Mode": "COMPLIANCE", "RetainUntilDate": late})
    bucket.put_object_legal_hold(Key="held-since", LegalHold={"Status": "ON"})
    rule = {"DefaultRetention": {"Mode": "GOVERNANCE", "Days": 10}}
    bucket.put_object_lock_configuration(ObjectLockConfiguration={"ObjectLockEnabled": "Enabled", "Rule": rule})
    for key in bucket.keys():
        bucket.delete_object(Key=key)

    assert o3.json("snapshot", "restore", source.path, "s")["restored"] == 5
    heads = {key: bucket.head(key) for key in bucket.keys()}
    for key in ("long", "grown"):
        assert (heads[key]["ObjectLockMode"], heads[key]["ObjectLockRetainUntilDate"]) == ("COMPLIANCE", late)
    assert soon < heads["short"]["ObjectLockRetainUntilDate"] < late
    assert [key for key in heads if heads[key].get("ObjectLockLegalHoldStatus") == "ON"] == ["held", "held-since"]
    assert (heads["held"]["ServerSideEncryption"], bucket.get("held")) == ("AES256", b"text")
    assert o3.json("snapshot", "restore", source.path, "s")["restored"] == 0


def test_a_deny_of_setting_retentions_stops_only_those_beyond_the_default(server):
    owner = Caller.create(server.endpoint)
    owner.s3.create_bucket(Bucket=(name := sdk.unique_name()), ObjectLockEnabledForBucket=True)
    bucket, path = sdk.Bucket(owner.s3, name), f"/s3v/{name}"
    rule = {"DefaultRetention": {"Mode": "GOVERNANCE", "Days": 1}}
    bucket.put_object_lock_configuration(ObjectLockConfiguration={"ObjectLockEnabled": "Enabled", "Rule": rule})
    bucket.put("plain", b"old")
    bucket.put("long", ObjectLockMode="GOVERNANCE", ObjectLockRetainUntilDate=datetime.now(UTC) + timedelta(days=9))
    owner.cli("snapshot", "create", path, "s")
    for key in bucket.keys():
        bucket.put(key, b"new")
    set_policy(bucket, deny("s3:PutObjectRetention"))
    owner.cli("snapshot", "restore", f"{path}/plain", "s")
    refusal = run(O3, "snapshot", "restore", f"{path}/long", "s", env=owner.cli.env, check=False).stderr
    assert "PutObjectRetention" in refusal
    assert (bucket.get("plain"), bucket.get("long")) == (b"old", b"new")
