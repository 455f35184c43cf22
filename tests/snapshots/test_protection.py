"""A copy is no less locked, no less encrypted and no more public than its source."""

import json
import stat
from contextlib import closing
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest

from rigs import sdk
from rigs.content import MIB, noise
from rigs.programs import Cli
from rigs.raw import RawClient
from rigs.syncing import following, wait_for_round

UNTIL = datetime.now(UTC).replace(microsecond=0) + timedelta(days=1)
LOCKED = {"ObjectLockMode": "COMPLIANCE", "ObjectLockRetainUntilDate": UNTIL}
HELD = {"ObjectLockLegalHoldStatus": "ON"}
ENCRYPTED = {"ServerSideEncryption": "AES256"}
CUSTOMER = {"SSECustomerAlgorithm": "AES256", "SSECustomerKey": bytes(32)}
STORES = ["ozonide", "neighbour", "foreign"]


def lockable(side):
    side.bucket.put_bucket_versioning(VersioningConfiguration={"Status": "Enabled"})
    side.bucket.put_object_lock_configuration(ObjectLockConfiguration={"ObjectLockEnabled": "Enabled"})
    return side


def protection(side, key):
    head = side.bucket.head(side.prefix + key)
    return {name: head[name] for name in [*LOCKED, *HELD, *ENCRYPTED, "SSEKMSKeyId"] if name in head}


def allow(side, principal, actions, pattern="*", **more):
    arn = f"arn:aws:s3:::{side.bucket.name}"
    statement = {"Effect": "Allow", "Principal": principal, "Action": actions, "Resource": [arn, f"{arn}/{pattern}"]}
    side.bucket.put_bucket_policy(Policy=json.dumps({"Version": "2012-10-17", "Statement": [statement | more]}))


@pytest.mark.parametrize(("origin", "kind"), [("neighbour", kind) for kind in STORES] + [("foreign", "neighbour")])
def test_a_copy_has_its_lock_hold_and_encryption(origin, kind, new_side, new_sync):
    source, target = lockable(new_side(origin, "")), lockable(new_side(kind))
    kinds = {"locked": LOCKED, "held": HELD, "encrypted": ENCRYPTED, "large": LOCKED | HELD | ENCRYPTED, "plain": {}}
    for key, options in kinds.items():
        source.bucket.put(key, noise(8 * MIB + 1) if key == "large" else b"1", **options)
    assert new_sync(source, target)() == {"copied": 5}
    assert {key: protection(target, key) for key in kinds} == kinds
    assert new_sync(source, target, "other-state")() == {"unchanged": 5}


@pytest.mark.parametrize("mode", ["plain", "diff"])
@pytest.mark.parametrize("kind", STORES)
def test_a_change_of_lock_hold_tags_or_encryption_alone_follows(kind, mode, source, bucket, new_side, new_sync):
    target = lockable(new_side(kind))
    sync = new_sync(lockable(source), target)
    later = LOCKED | {"ObjectLockRetainUntilDate": UNTIL + timedelta(days=1)}
    before = {"lock": {}, "extend": LOCKED, "hold": {}, "release": HELD, "encrypt": {}, "tag": {}}
    for key, options in (before | {"untag": {"Tagging": "a=1"}}).items():
        bucket.put(key, b"1", **options)
    source.snapshot("a")
    sync("--snapshot", "a")
    for key, until in {"lock": UNTIL, "extend": later["ObjectLockRetainUntilDate"]}.items():
        bucket.put_object_retention(Key=key, Retention={"Mode": "COMPLIANCE", "RetainUntilDate": until})
    for key, status in {"hold": "ON", "release": "OFF"}.items():
        bucket.put_object_legal_hold(Key=key, LegalHold={"Status": status})
    bucket.put("encrypt", b"1", **ENCRYPTED)
    bucket.put_object_tagging(Key="tag", Tagging={"TagSet": (tags := [{"Key": "a b", "Value": "1+1=2"}])})
    bucket.delete_object_tagging(Key="untag")
    source.snapshot("b")

    assert sync(*(("--diff", "a", "b") if mode == "diff" else ())) == {"copied": 1, "updated": 6}
    released = {"ObjectLockLegalHoldStatus": "OFF"}
    after = {"lock": LOCKED, "extend": later, "hold": HELD, "release": released, "encrypt": ENCRYPTED, "tag": {}}
    assert {key: protection(target, key) for key in before} == after
    assert [target.bucket.get_object_tagging(Key=f"copy/{key}")["TagSet"] for key in ("tag", "untag")] == [tags, []]
    sync("--snapshot", "a")
    assert target.bucket.get_object_tagging(Key="copy/tag")["TagSet"] == []


def test_a_tag_follows_from_a_store_that_lists_no_details(new_side, new_sync):
    source, target = new_side("foreign", ""), new_side("neighbour", "")
    source.write({"k": b"1"})
    sync = new_sync(source, target)
    sync()
    source.bucket.put_object_tagging(Key="k", Tagging={"TagSet": (tags := [{"Key": "a", "Value": "1"}])})
    assert sync() == {"updated": 1}
    assert target.bucket.get_object_tagging(Key="k")["TagSet"] == tags


@pytest.mark.parametrize("kind", ["ozonide", "s3", "foreign"])
def test_a_rename_key_by_key_keeps_them(kind, source, bucket, files, new_side, new_sync):
    target = lockable(new_side(kind))
    sync = new_sync(source, target)
    bucket.put("d/k", b"1", Tagging="a=1", **ENCRYPTED)
    source.snapshot("a")
    sync("--snapshot", "a")
    target.bucket.put_object_legal_hold(Key="copy/d/k", LegalHold={"Status": "ON"})
    assert files.rename("d", "e")
    source.snapshot("b")
    assert "copied" not in sync("--diff", "a", "b")
    assert protection(target, "e/k") == ENCRYPTED | HELD
    assert target.bucket.head("copy/e/k")["TagCount"] == 1


@pytest.mark.parametrize("kind", ["folder", "ozonide", "foreign"])
def test_a_lock_that_the_target_cannot_keep_is_dropped_only_by_a_flag(kind, source, bucket, new_side, new_sync):
    target = new_side(kind)
    sync = new_sync(lockable(source), target)
    for key, options in {"locked": LOCKED, "held": HELD, "plain": {}}.items():
        bucket.put(key, b"1", **options)
    target.write({"extra": b""})
    assert sync.fails(1, "--delete", "--dry-run").count("--no-locks") == 2
    assert sync.fails(1, "--delete").count("--no-locks") == 2
    assert target.holds({"plain": b"1"})
    assert sync("--no-locks") == {"copied": 2, "unchanged": 1}
    assert sync.fails(1).count("--no-locks") == 2


def test_a_key_that_was_left_out_comes_with_a_later_diff(source, bucket, files, new_side, new_sync):
    sync = new_sync(source, target := new_side("folder"))
    bucket.put("d/secret", b"1", **ENCRYPTED)
    bucket.put("edited", b"1")
    source.snapshot("a")
    assert "--no-encryption" in sync.fails(1, "--snapshot", "a")
    assert files.rename("d", "e")
    bucket.put("edited", b"2", **ENCRYPTED)
    source.snapshot("b")
    assert sync.fails(1, "--diff", "a", "b").count("--no-encryption") == 2
    source.snapshot("c")
    assert sync("--diff", "b", "c", "--no-encryption") == {"copied": 2}
    assert target.holds({"e/secret": b"1", "edited": b"2"})
    assert stat.S_IMODE((target.path / "e/secret").stat().st_mode) == 0o600


def test_a_named_key_is_the_same_or_the_targets_default(o3, source, bucket, new_side, new_sync):
    ours, theirs = sdk.unique_name("ours"), sdk.unique_name("theirs")
    o3("admin", "key", "create", ours)
    bucket.put("k", b"1", **(named := {"ServerSideEncryption": "aws:kms", "SSEKMSKeyId": ours}))
    neighbour, target = new_side("neighbour"), new_side("ozonide")
    new_sync(source, neighbour)()
    assert protection(neighbour, "k") == named
    assert f'give the target the key "{ours}"' in new_sync(source, target).fails(1)
    assert target.holds({})

    Cli(target.endpoint)("admin", "key", "create", theirs)
    rule = {"ApplyServerSideEncryptionByDefault": {"SSEAlgorithm": "aws:kms", "KMSMasterKeyID": theirs}}
    target.bucket.put_bucket_encryption(ServerSideEncryptionConfiguration={"Rules": [rule]})
    new_sync(source, target)()
    assert protection(target, "k") == named | {"SSEKMSKeyId": theirs}


def test_a_store_that_ignores_the_request_to_encrypt_keeps_no_copy(source, bucket, new_side, new_sync, new_tap):
    bucket.put("small", b"1", **ENCRYPTED)
    bucket.put("large", noise(8 * MIB + 1), **ENCRYPTED)
    target = new_side("s3")
    tap = new_tap(target).disguise()
    tap.hook = lambda one: one.reply_headers.pop("x-amz-server-side-encryption", None)
    assert new_sync(source, target.through(tap)).fails(1).count("does not encrypt") == 2
    assert target.holds({})
    assert "Uploads" not in target.bucket.list_multipart_uploads()


def test_a_lock_or_tags_that_the_key_may_not_read_are_not_dropped(source, bucket, new_user, new_side, new_sync):
    user = new_user(name := sdk.unique_name("reader"))
    lockable(source).bucket.put("k", b"1", Tagging="a=1", **LOCKED)
    allow(source, {"AWS": name}, ["s3:ListBucket", "s3:GetObject"])
    sync = new_sync(replace(source, via=user), lockable(new_side("ozonide")))
    assert "s3:GetObjectTagging" in sync.fails(1)
    assert "s3:GetObjectRetention" in sync.fails(1, "--no-tags")
    assert sync("--no-tags", "--no-locks") == {"copied": 1}


def test_a_store_that_lists_no_details_drops_neither_in_silence(source, bucket, new_user, new_side, new_sync, new_tap):
    user = new_user(name := sdk.unique_name("reader"))
    bucket.put("k", b"1", Tagging="a=1")
    allow(source, {"AWS": name}, ["s3:ListBucket", "s3:GetObject"])
    reader = source.through(new_tap(replace(source, endpoint=user)).disguise())
    assert "s3:GetObjectTagging" in new_sync(reader, new_side("ozonide")).exits(0)[1]

    lockable(source).bucket.put("k", b"1", **LOCKED)
    sync = new_sync(reader, target := lockable(new_side("ozonide")))
    assert "s3:GetObjectRetention" in sync.fails(1)
    assert target.holds({})
    assert sync.exits(0, "--no-locks", "--no-tags")[1] == ""


def test_new_labels_bring_no_object_out_of_its_storage_class(new_side, new_sync, new_tap):
    source, target = new_side("folder"), new_side("s3")
    for side in (source, target):
        side.write({"k": b"1"})
    tap = new_tap(target).disguise()
    tap.hook = lambda one: one.reply_headers.update({"x-amz-storage-class": "GLACIER"})
    assert new_sync(source, target.through(tap))() == {"unchanged": 1}
    assert not tap.changes()


def test_a_listing_has_no_details_of_what_its_caller_may_not_read(source, bucket, new_user):
    user = new_user(name := sdk.unique_name("reader"))
    for key in ("open", "shut"):
        bucket.put(key, b"1", Metadata={"word": f"{key}-word"}, Tagging="tag=hidden")
    allow(source, {"AWS": name}, ["s3:ListBucket", "s3:GetObject"], "open")
    with closing(RawClient(user)) as client:
        listed = client.get(bucket.path(), query={"list-type": "2"}, headers={"x-o3-details": "objects"}).ok().body
    assert [word in listed for word in (b"open-word", b"shut-word", b"hidden")] == [True, False, False]


def test_a_key_that_may_only_list_and_write_is_enough_for_a_target(source, new_user, new_side, new_sync):
    folder, user = new_side("folder"), new_user(name := sdk.unique_name("writer"))
    folder.write({"k": b"1"})
    allow(source, {"AWS": name}, ["s3:ListBucket", "s3:PutObject"])
    assert new_sync(folder, replace(source, via=user))() == {"copied": 1}
    assert new_sync(folder, replace(source, via=user), "other-state")() == {"unchanged": 1}


@pytest.mark.parametrize("kind", STORES)
def test_a_private_object_does_not_go_where_anyone_can_read_it(kind, source, bucket, new_side, new_sync):
    sync = new_sync(source, target := new_side(kind))
    bucket.put("private", b"1")
    bucket.put("public", b"2", ACL="public-read")
    allow(target, "*", "s3:GetObject")
    assert "private: it is private" in sync.fails(1)
    assert target.holds({"public": b"2"})
    assert sync("--allow-public")["copied"] == 1


def test_a_rename_or_a_tag_does_not_open_a_copy(source, bucket, files, new_side, new_sync):
    sync = new_sync(source, target := new_side("ozonide"))
    source.write({"drafts/k": b"1"})
    source.snapshot("a")
    allow(target, "*", "s3:GetObject", "copy/site/*")
    sync("--snapshot", "a")
    assert files.rename("drafts", "site")
    source.snapshot("b")
    assert "--allow-public" in sync.fails(1, "--diff", "a", "b")
    assert target.holds({})

    allow(target, "*", "s3:GetObject", Condition={"StringEquals": {"s3:ExistingObjectTag/open": "yes"}})
    sync()
    bucket.put_object_tagging(Key="site/k", Tagging={"TagSet": [{"Key": "open", "Value": "yes"}]})
    assert "--allow-public" in sync.fails(1)
    assert "TagCount" not in target.bucket.head("copy/site/k")


def test_only_files_that_every_user_may_read_go_to_a_public_bucket(new_side, new_sync):
    source, target = new_side("folder"), new_side("ozonide")
    source.write({"index.html": b"1", ".env": b"2", "keys/id": b"3"})
    for name, mode in {"index.html": 0o644, ".env": 0o600, "keys": 0o700, "keys/id": 0o644}.items():
        (source.path / name).chmod(mode)
    allow(target, "*", "s3:GetObject")
    assert new_sync(source, target).fails(1).count("--allow-public") == 2
    assert target.holds({"index.html": b"1", "keys/": b""})


@pytest.mark.parametrize("origin", ["neighbour", "foreign"])
def test_an_object_with_a_customers_key_is_reported_and_the_rest_goes_on(origin, target, new_side, new_sync):
    source = new_side(origin, "")
    source.write({"plain": b"1"})
    source.bucket.put("small", b"2", **CUSTOMER)
    source.bucket.put("large", noise(8 * MIB + 1), **CUSTOMER)
    target.write({"extra": b""})
    assert new_sync(source, target).fails(1, "--delete").count("SSE-C") == 2
    assert target.holds({"plain": b"1"})


def test_a_follower_goes_on_past_an_object_with_a_customers_key(source, bucket, files, sync, target):
    source.write({"k": b"1"})
    with following(sync) as process:
        for change in [
            lambda: bucket.put("d/secret", b"2", **CUSTOMER),
            lambda: files.rename("d", "e"),
            lambda: source.delete("e/secret"),
            lambda: source.write({"later": b"3"}),
        ]:
            wait_for_round(process)
            change()
        wait_for_round(process)
        assert "SSE-C" in process.stderr.readline()
    assert target.holds({"k": b"1", "later": b"3"})


def test_a_key_through_a_snapshot_directory_does_not_cancel_deleting(new_side, new_sync):
    source, target = new_side("folder"), new_side("s3")
    source.write({"k": b"1", "d/.snapshot/x": b"2"})
    target.write({"extra": b""})
    assert "reserves the name .snapshot" in new_sync(source, target).fails(1, "--delete")
    assert target.holds({"k": b"1"})
