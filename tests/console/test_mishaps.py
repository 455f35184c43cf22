"""Odd addresses, odd names and changes of mind must not cost data."""

import pytest
from playwright.sync_api import expect

from rigs import sdk
from rigs.programs import store_many


def test_an_address_that_names_no_bucket_exactly_does_nothing(console, bucket, o3):
    # With an empty volume, S3 would show `bucket`, and the filesystem would take its folder for this other bucket.
    o3("volume", "create", bucket.name)
    o3("bucket", "create", f"/{bucket.name}/raw")
    bucket.put("raw/file")
    places = [{"bucket": bucket.name}, {"volume": "s3v"}, {"volume": ".", "bucket": bucket.name}]
    places += [{"volume": "s3v", "bucket": name} for name in (f"{bucket.name}/raw", f"s3v:{bucket.name}")]
    for place in places:
        for page in ("objects", "space", "snapshots", "diff", "settings"):
            console.open(page, **place)
            expect(console.main.get_by_role("alert")).to_contain_text("The address needs a")
            expect(console.main.get_by_role("button")).to_have_count(0)


def test_deleting_a_folder_that_is_gone_says_so(console, bucket):
    bucket.put("gone/file")
    console.open_bucket(bucket.name)
    bucket.delete_object(Key="gone/file")
    console.click("Delete gone/")
    expect(console.dialog).to_contain_text("In all: 0 objects")


def test_a_rename_keeps_line_breaks_unless_it_is_told(console, bucket):
    keys = ["a\nb", "c\rd/file"]
    for key in keys:
        bucket.put(key)
    console.open_bucket(bucket.name)
    for row in range(2):
        console.main.locator("[title^=Rename]").nth(row).click()
        expect(console.dialog).to_contain_text("loses the line breaks")
        console.submit()
    console.open_bucket(bucket.name, prefix="c\rd/")
    console.click("Rename file")
    expect(console.page.locator("body > .toasts")).to_contain_text("First rename the folder")
    assert bucket.keys() == keys


def give_up_during(console, call, leave):
    """Submits the dialog, and leaves it while the first such call is on its way. Returns the messages."""
    held = console.hold(call)
    console.dialog.locator("[type=submit]").click()
    route = held()
    leave()
    expect(console.page.locator("dialog")).to_have_count(0)
    route.continue_()
    return console.page.locator("body > .toasts")


@pytest.mark.parametrize("way", ["Cancel", "Close", "Escape"])
def test_leaving_the_dialog_stops_a_delete(console, bucket, way):
    for key in ("a/file", "b/file"):
        bucket.put(key)
    console.open_bucket(bucket.name)
    console.page.get_by_label("Select all on this page").check()
    console.click("Delete selected")
    leave = console.page.keyboard.press if way == "Escape" else console.click
    expect(give_up_during(console, "delete%3D", lambda: leave(way))).to_contain_text(
        "Stopped. Deleted: 1 of 2 objects, as far as a/file."
    )
    console.expect_names("b/")
    assert bucket.keys() == ["b/file"]


def test_emptying_and_restoring_a_bucket_stop_too(console, server, s3, o3):
    bucket = sdk.Bucket.create(s3)
    store_many(server.endpoint, bucket.name, 1100, 1)
    console.open_bucket(bucket.name, "settings")
    console.click("Delete bucket")
    console.fill({"Type its name to confirm": bucket.name})
    console.dialog.get_by_label("Delete all that it holds").check()
    messages = give_up_during(console, "delete%3D", lambda: console.click("Cancel"))
    expect(messages).to_contain_text("Stopped. Deleted: 1,000 of 1,100 objects")
    assert len(bucket.keys()) == 100

    o3("snapshot", "create", f"/s3v/{bucket.name}", "then")
    bucket.put("newer")
    console.open_bucket(bucket.name, "snapshots")
    console.click("Restore then")
    expect(give_up_during(console, "CREATESNAPSHOT", lambda: console.click("Cancel"))).to_contain_text("Nothing was")
    assert "newer" in bucket.keys()

    console.click("Delete then")
    expect(give_up_during(console, "DELETESNAPSHOT", lambda: console.click("Cancel"))).to_contain_text("is done")
