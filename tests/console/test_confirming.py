"""A dialog says what is at stake now, and no more than that is lost."""

import json
from datetime import UTC, datetime, timedelta

import pytest
from playwright.sync_api import expect

from rigs import sdk
from rigs.programs import store_many
from rigs.sdk import fails

CONFIRMATION = "Type its name to confirm"


def set_versioning(bucket, status):
    bucket.put_bucket_versioning(VersioningConfiguration={"Status": status})


def deny(bucket, action, *suffixes):
    resources = [f"arn:aws:s3:::{bucket.name}{suffix}" for suffix in suffixes]
    statement = {"Effect": "Deny", "Principal": "*", "Action": action, "Resource": resources}
    bucket.put_bucket_policy(Policy=json.dumps({"Statement": [statement]}))


def ask_to_delete_all(console, bucket):
    console.open_bucket(bucket.name, "settings")
    console.click("Delete bucket")
    console.dialog.get_by_label("Delete all that it holds").check()
    console.fill({CONFIRMATION: bucket.name})
    expect(console.dialog.locator("[type=submit]")).to_be_enabled()


def submit_and_fail(console, meanwhile=None):
    """`meanwhile` runs when all has been checked, and the first batch is on its way."""
    held = meanwhile and console.hold("delete%3D")
    console.dialog.locator("[type=submit]").click()
    if held:
        batch = held()
        meanwhile()
        batch.continue_()
    console.settle()
    return console.dialog.get_by_role("alert")


@pytest.mark.parametrize("is_late", [False, True], ids=["before the dialog", "while it is open"])
@pytest.mark.parametrize(
    ("obstacle", "reason"),
    [
        ("bucket", "denied s3:DeleteBucket"),
        ("key", "b and 1 more could not be deleted"),
        ("hold", "Object Lock"),
        ("retention", "Object Lock"),
        ("snapshot", "snapshots first"),
    ],
)
def test_a_bucket_that_would_stay_loses_nothing(new_console, server, new_user, o3, obstacle, reason, is_late):
    owner = new_user()
    bucket = sdk.Bucket(sdk.client(owner), sdk.unique_name())
    bucket.create_bucket(ObjectLockEnabledForBucket=True)
    old = {"Key": "b", "VersionId": bucket.put("b")["VersionId"]}
    for key in "abc":
        bucket.put(key)
    retention = {"Mode": "GOVERNANCE", "RetainUntilDate": datetime.now(UTC) + timedelta(days=1)}
    obstruct = {
        "bucket": lambda: deny(bucket, "s3:DeleteBucket", ""),
        "key": lambda: deny(bucket, "s3:DeleteObjectVersion", "/b"),
        "hold": lambda: bucket.put_object_legal_hold(LegalHold={"Status": "ON"}, **old),
        "retention": lambda: bucket.put_object_retention(Retention=retention, **old),
        "snapshot": lambda: o3("snapshot", "create", f"/s3v/{bucket.name}", "kept"),
    }[obstacle]
    console = new_console(server).sign_in(owner)
    steps = [obstruct, lambda: ask_to_delete_all(console, bucket)]
    for step in reversed(steps) if is_late else steps:
        step()
    alert = submit_and_fail(console)
    assert len(bucket.list_object_versions().get("Versions", [])) == 4
    expect(alert).to_contain_text(reason)


def test_a_bucket_is_counted_now_and_only_that_is_deleted(console, bucket, o3):
    link = f"/s3v/{sdk.unique_name('link')}"
    o3("bucket", "link", f"/s3v/{bucket.name}", link)
    bucket.upload("unfinished")
    console.open_bucket(bucket.name, "settings")
    for key in "abcde":
        bucket.put(key, b"12")
    console.click("Delete bucket")
    for text in ("5 objects, 10 B", f"links to it break: {link}", "unfinished uploads"):
        expect(console.dialog).to_contain_text(text)

    set_versioning(bucket, "Enabled")
    for key in "ef":
        bucket.put(key, b"12")
    console.dialog.get_by_label("Delete all that it holds").check()
    console.submit_in_vain("is now 6 objects, 1 old version, 14 B. Nothing was deleted", {CONFIRMATION: bucket.name})
    assert len(bucket.keys()) == 6
    console.submit()
    with fails(404):
        bucket.head_bucket()


def test_what_is_written_during_a_delete_stays(console, bucket):
    for key in "ab":
        bucket.put(key, b"old")
    ask_to_delete_all(console, bucket)
    alert = submit_and_fail(console, meanwhile=lambda: bucket.put("b", b"new"))
    assert {key: bucket.get(key) for key in bucket.keys()} == {"b": b"new"}
    expect(alert).to_contain_text("It has changed since it was listed. Deleted: 1 of 2 objects")

    ask_to_delete_all(console, bucket)
    alert = submit_and_fail(console, meanwhile=lambda: bucket.put("c"))
    expect(alert).to_contain_text("All that was counted is deleted, but the bucket stays")
    assert bucket.keys() == ["c"]


def test_a_delete_of_many_batches_says_how_far_it_got(console, server, bucket):
    store_many(server.endpoint, bucket.name, 1100, 1)
    keys = bucket.keys()
    ask_to_delete_all(console, bucket)
    alert = submit_and_fail(console, meanwhile=lambda: bucket.put("zebra"))
    assert bucket.keys() == [*keys[1000:], "zebra"]
    expect(alert).to_contain_text(f"since it was counted. Deleted: 1,000 of 1,100 objects, as far as {keys[999]}.")


def test_the_versions_of_one_key_may_span_batches(console, server, bucket):
    store_many(server.endpoint, bucket.name, 997, 1)
    bucket.put("zebra", b"null")
    set_versioning(bucket, "Enabled")
    for _ in range(2):
        for body in (b"one", b"two"):
            bucket.put("zebra", body)
        bucket.delete_object(Key="zebra")
    ask_to_delete_all(console, bucket)
    expect(console.dialog).to_contain_text("997 objects, 7 old versions")
    console.submit()
    with fails(404):
        bucket.head_bucket()


def test_a_selection_goes_whole_or_not_at_all(new_console, server, new_user):
    owner = new_user()
    bucket = sdk.Bucket.create(sdk.client(owner))
    keys = ["a/1", "b/1", "b/kept", "file"]
    for key in keys:
        bucket.put(key, b"old")
    deny(bucket, "s3:DeleteObject", "/b/kept")
    console = new_console(server).sign_in(owner)
    console.open_bucket(bucket.name)
    console.page.get_by_label("Select all on this page").check()
    console.click("Delete selected")
    alert = submit_and_fail(console)
    assert bucket.keys() == keys
    for text in ("b/kept could not be deleted", "Nothing was deleted"):
        expect(alert).to_contain_text(text)
    console.click("Cancel")

    # Deleting needs no right to read.
    deny(bucket, "s3:GetObject", "/*")
    console.page.get_by_label("Select all on this page").check()
    console.click("Delete selected")
    expect(console.dialog).to_contain_text("4 objects, 12 B")
    bucket.put("a/2")
    console.submit_in_vain("is now 5 objects")
    bucket.put("a/3")
    console.submit_in_vain("is now 6 objects, 12 B. Nothing was deleted. If something keeps writing here")
    assert len(bucket.keys()) == 6
    console.submit()
    assert bucket.keys() == []


@pytest.mark.parametrize("options", [{}, {"ServerSideEncryption": "AES256"}], ids=["plain", "encrypted"])
def test_a_file_that_was_replaced_since_it_was_shown_stays(console, bucket, options):
    bucket.put("file", b"old", **options)
    console.open_bucket(bucket.name)
    bucket.put("file", b"newer", **options)
    console.click("Delete file")
    alert = submit_and_fail(console)
    assert bucket.get("file") == b"newer"
    expect(alert).to_contain_text("changed since it was listed")
    console.click("Cancel")
    console.click("file")
    console.click("Delete")
    expect(console.dialog).to_contain_text("1 object, 5 B")
    console.submit()
    assert bucket.keys() == []


def test_a_delete_marker_that_an_object_has_replaced_stays(console, bucket):
    set_versioning(bucket, "Enabled")
    bucket.put("key", b"old")
    set_versioning(bucket, "Suspended")
    bucket.delete_object(Key="key")
    console.open_bucket(bucket.name)
    console.page.get_by_label("Show deleted").check()
    console.click("key")
    console.click("Delete the version null")
    expect(console.dialog).to_contain_text("It only marks a deletion")
    bucket.put("key", b"new")
    alert = submit_and_fail(console)
    assert bucket.get("key") == b"new"
    expect(alert).to_contain_text("changed since it was listed")

    bucket.delete_object(Key="key")
    ask_to_delete_all(console, bucket)
    console.submit()
    with fails(404):
        bucket.head_bucket()


def test_a_folder_goes_however_its_objects_were_written(new_console, tls_server):
    bucket = sdk.Bucket.create(sdk.client(tls_server.endpoint))
    customer = {"SSECustomerAlgorithm": "AES256", "SSECustomerKey": "k" * 32}
    for number, options in enumerate([{}, {"ServerSideEncryption": "AES256"}, customer]):
        bucket.put(f"in/whole-{number}", b"12", **options)
    for number, options in enumerate([{}, {"ServerSideEncryption": "aws:kms"}]):
        bucket.upload(f"in/parts-{number}", [b"12"], **options).complete()
    bucket.put("in/whole-1", b"34", WriteOffsetBytes=2)
    console = new_console(tls_server, ignore_https_errors=True).sign_in(tls_server.endpoint)
    console.open_bucket(bucket.name)
    console.click("Delete in/")
    expect(console.dialog).to_contain_text("5 objects, 12 B")
    console.submit()
    assert bucket.keys() == []


def test_restoring_a_snapshot_leaves_what_it_could_not_undo(console, bucket, o3):
    path = f"/s3v/{bucket.name}"
    o3("snapshot", "create", path, "empty")
    bucket.put("before")
    console.open_bucket(bucket.name, "snapshots")
    console.click("Restore empty")
    held = console.hold("RESTORESNAPSHOT")
    console.dialog.locator("[type=submit]").click()
    call = held()
    bucket.put("meanwhile")
    call.continue_()
    expect(console.page.locator("body > .toasts")).to_contain_text("but for 1 key that others wrote")
    assert bucket.keys() == ["meanwhile"]

    console.click("Restore empty")
    console.dialog.get_by_label("First take a snapshot").uncheck()
    console.submit()
    assert bucket.keys() == []
    assert len(o3.json("snapshot", "list", path)["snapshots"]) == 2


def test_a_restore_that_destroys_a_version_asks_first(console, bucket):
    set_versioning(bucket, "Enabled")
    old = bucket.put("key", b"old")["VersionId"]
    console.open_bucket(bucket.name)
    set_versioning(bucket, "Suspended")
    bucket.put("key", b"current")
    console.click("key")
    console.click(f"Restore the version {old}")
    expect(console.dialog).to_contain_text("gone for good")
    console.click("Cancel")
    assert bucket.get("key") == b"current"
    console.click(f"Restore the version {old}")
    console.submit()
    assert bucket.get("key") == b"old"


@pytest.mark.parametrize(("verb", "fields"), [("Delete", {}), ("Rename", {"New path": "other"})])
def test_other_changes_warn_of_a_suspension_too(console, bucket, verb, fields):
    bucket.put("key", b"null")
    set_versioning(bucket, "Enabled")
    bucket.put("key", b"current")
    console.open_bucket(bucket.name)
    console.click(f"{verb} key")
    expect(console.dialog.locator("[type=submit]")).to_be_enabled()
    console.fill(fields)
    set_versioning(bucket, "Suspended")
    alert = submit_and_fail(console)
    assert bucket.get("key", VersionId="null") == b"null"
    expect(alert).to_contain_text("Read the warning")
    expect(console.dialog).to_contain_text("removes its version “null” for good")
    console.submit()
    console.open_bucket(bucket.name)
    expect(console.main).to_contain_text("While versioning is suspended")
