"""Uploads that wait for the user, and those that signing out would drop."""

from playwright.sync_api import expect

from rigs import sdk
from rigs.content import MIB, noise
from rigs.waiting import wait_until


def pick(console, files):
    chosen = [{"name": name, "mimeType": "text/plain", "buffer": body} for name, body in files.items()]
    console.main.locator("input[multiple]").set_input_files(chosen)


def test_each_is_replaced_by_itself_or_with_its_bucket(console, s3):
    test, live = (sdk.Bucket.create(s3) for _ in range(2))
    names = ["a", "b", "config.json"]
    for bucket in (test, live):
        for name in names:
            bucket.put(name, b"old")
        console.open_bucket(bucket.name)
        pick(console, dict.fromkeys(names, b"new"))
    expect(console.uploads).to_contain_text("Uploaded 0 of 6 files")
    expect(console.uploads.get_by_text(f"exists in /s3v/{live.name}")).to_have_count(3)

    for bucket, choice in [(test, "Replace"), (live, "Skip")]:
        line = console.uploads.get_by_role("group", name=f"/s3v/{bucket.name}/config.json")
        line.get_by_role("button", name=choice).click()
    console.click(f"Replace all 2 in /s3v/{live.name}")
    expect(console.uploads).to_contain_text("Uploaded 3 of 6 files")
    assert [test.get(name) for name in names] == [b"old", b"old", b"new"]
    assert [live.get(name) for name in names] == [b"new", b"new", b"old"]


def test_a_double_click_replaces_only_one(console, bucket):
    for name in "ab":
        bucket.put(name, b"old")
    console.open_bucket(bucket.name)
    pick(console, dict.fromkeys("ab", b"new"))
    expect(console.uploads).to_contain_text("Uploaded 0 of 2 files")
    console.uploads.get_by_role("group", name=f"{bucket.name}/a").get_by_role("button", name="Replace").click()
    expect(console.uploads).to_contain_text("Uploaded 1 of 2 files")
    console.button("Replace").dispatch_event("click", {"detail": 2})
    console.click("Skip")
    expect(console.uploads).to_contain_text("1 skipped")
    assert [bucket.get(name) for name in "ab"] == [b"new", b"old"]


def test_the_later_of_one_name_wins(console, bucket):
    bucket.put("config.json", b"old")
    console.open_bucket(bucket.name)
    for number, body in enumerate([noise(8 * MIB), b"later"], 1):
        pick(console, {"config.json": body})
        expect(console.uploads).to_contain_text(f"Uploaded 0 of {number} file")
    expect(console.uploads.get_by_text("An object of this name exists")).to_have_count(1)
    console.click("Replace")
    expect(console.uploads).to_contain_text("Uploaded 1 of 2 files")
    assert bucket.get("config.json") == b"later"


def test_a_later_upload_does_not_overtake(console, bucket):
    console.open_bucket(bucket.name)
    held = console.hold("slow")
    pick(console, {"slow": b"earlier"})
    first = held()
    pick(console, {"slow": b"later", "other": b""})
    expect(console.uploads).to_contain_text("2 to go")
    wait_until(lambda: "other" in bucket.keys(), "the other file is stored")
    first.continue_()
    console.click("Replace")
    expect(console.uploads).to_contain_text("Uploaded 3 of 3 files")
    assert bucket.get("slow") == b"later"


def test_signing_out_during_an_upload_asks_first(console, bucket):
    console.open_bucket(bucket.name)
    held = console.hold("kept")
    pick(console, {"kept": b"bytes"})
    call = held()
    console.click("Sign out")
    expect(console.dialog).to_contain_text("drops 1 file")
    console.dialog.get_by_role("button", name="Cancel").click()
    call.continue_()
    expect(console.uploads).to_contain_text("Uploaded 1 of 1 file")

    held = console.hold("partNumber")
    pick(console, {"dropped": noise(17 * MIB)})
    held()
    console.click("Sign out")
    console.submit()
    expect(console.button("Sign in")).to_be_visible()
    assert bucket.keys() == ["kept"]
    assert "Uploads" not in bucket.list_multipart_uploads()


def test_a_session_that_ends_by_itself_tells_of_its_uploads(new_console, server, new_user, o3):
    user = new_user()
    bucket = sdk.Bucket.create(sdk.client(user))
    console = new_console(server).sign_in(user)
    console.open_bucket(bucket.name)
    held = console.hold("file")
    pick(console, {"file": b"bytes"})
    call = held()
    o3("user", "key", "delete", user.access_key)
    call.continue_()
    expect(console.page.locator("body")).to_contain_text("The upload of 1 file did not finish.")
