import json
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect

from rigs.content import noise
from rigs.programs import store_many

SCRIPT = "<script>alert(1)</script>"
IMAGE = "<img src=x onerror=alert(1)>"
PAGE = b"<html><script>document.title = 'ran'</script><img src='http://elsewhere.test/'>"


def test_a_key_named_like_a_script_tag_stays_text(console, bucket, o3):
    o3("snapshot", "create", f"/s3v/{bucket.name}", "empty")
    bucket.put(SCRIPT, PAGE, ContentType="text/html", Metadata={"note": IMAGE})
    bucket.put(IMAGE, PAGE)
    console.open_bucket(bucket.name)
    console.expect_names("<script>alert(1)</", IMAGE)
    console.follow("<script>alert(1)</")
    console.click("script>")
    console.dialog.get_by_text("As text").click()
    for text in (SCRIPT, f"note: {IMAGE}", "text/html", PAGE.decode()):
        expect(console.dialog).to_contain_text(text)
    assert console.download("Download")[1] == PAGE

    for page, parameters in [("space", {}), ("diff", {"from": "empty"}), ("objects", {"snapshot": IMAGE})]:
        console.open_bucket(bucket.name, page, **parameters)
        expect(console.main).to_contain_text(IMAGE)
        expect(console.main.locator("script, img")).to_have_count(0)
    console.open("user", name=SCRIPT)
    expect(console.main.get_by_role("alert")).to_contain_text(SCRIPT)
    assert console.page.locator("script").count() == 1


def test_awkward_keys_are_downloaded_shared_renamed_and_deleted(console, bucket):
    keys = ["a b+c=d%20&é#?'(*)", " spaces  ", "up/../down", "two//slashes", "bell\x07\r\n", "..", "😀/\u202etxt.exe"]
    for key in keys:
        bucket.put(key, key.encode())
    for number, key in enumerate(keys):
        console.open_bucket(bucket.name, prefix=key[: key.rfind("/") + 1])
        console.page.get_by_label("Names that start with").fill(key.rpartition("/")[2][:2])
        expect(console.main.locator("tbody tr")).to_have_count(1)
        tools = console.main.locator("td.tools button")
        with console.page.expect_download() as download:
            tools.nth(0).click()
        assert download.value.path().read_bytes() == key.encode()

        if key != "..":
            tools.nth(1).click()
            link = console.dialog.get_by_label("Link", exact=True).input_value()
            assert fetch_as_a_stranger(console, link) == key.encode()
            console.click("Close")
        if number % 2:
            tools.nth(2).click()
            console.submit({"New path": f"renamed/{number} +%"})
        else:
            tools.nth(3).click()
            console.submit()
    assert {key: bucket.get(key) for key in bucket.keys()} == {f"renamed/{n} +%": keys[n].encode() for n in (1, 3, 5)}


def fetch_as_a_stranger(console, link):
    assert urlsplit(link).port != urlsplit(console.url).port
    tab = console.page.context.new_page()
    with tab.expect_download() as download:
        tab.evaluate("(link) => { location.href = link }", link)
    tab.close()
    return download.value.path().read_bytes()


def test_folders_are_made_renamed_and_deleted(console, bucket):
    for key in ["a/1", "a/deep/2", "a//odd", "a/../odd", "b", "b/3", "c", "d"]:
        bucket.put(key, key.encode())
    console.open_bucket(bucket.name, prefix="a/")
    console.expect_names("../", "/", "deep/", "1")
    # The filesystem would take `a//` for `a/`.
    console.click("Rename /")
    console.submit_in_vain("empty name", {"New path": "x"})
    console.click("Cancel")
    for name in ("/", "../"):
        console.click(f"Delete {name}")
        console.submit()
    assert bucket.keys(Prefix="a") == ["a/1", "a/deep/2"]

    console.follow(bucket.name)
    console.click("Rename a/")
    console.submit({"New path": "moved"})
    console.click("Rename c")
    console.submit_in_vain("exists", {"New path": "d"})
    console.click("Cancel")
    console.click("New folder")
    console.submit({"Name": "new"})
    console.expect_names("b/", "moved/", "new/", "b", "c", "d")

    for name in ("b/", "c"):
        console.page.get_by_label(f"Select {name}", exact=True).check()
    console.click("Delete selected")
    console.submit()
    assert bucket.keys() == ["b", "d", "moved/1", "moved/deep/2", "new/"]
    assert bucket.get("d") == b"d"


def test_versions_are_listed_downloaded_restored_and_deleted(console, bucket):
    bucket.put_bucket_versioning(VersioningConfiguration={"Status": "Enabled"})
    first, second = (bucket.put("a b+", body)["VersionId"] for body in (b"first", b"second"))
    bucket.put("a b+c")
    console.open_bucket(bucket.name)
    console.page.get_by_label("Show deleted").check()
    console.settle()
    console.click("Delete a b+")
    console.submit()
    assert bucket.keys() == ["a b+c"]

    console.click("a b+")
    expect(console.dialog.locator("tbody tr")).to_have_count(3)
    assert console.download(f"Download the version {second}") == ("a b+", b"second")
    console.click(f"Restore the version {first}")
    expect(console.dialog.locator("tbody tr")).to_have_count(4)
    assert bucket.get("a b+") == b"first"
    console.click(f"Delete the version {second}")
    console.submit()
    expect(console.dialog.locator("tbody tr")).to_have_count(3)
    assert second not in [version["VersionId"] for version in bucket.list_object_versions()["Versions"]]


def test_a_delete_that_is_refused_says_so(bucket, new_console, server, new_user):
    user = new_user("console-reader")
    resources = [f"arn:aws:s3:::{bucket.name}", f"arn:aws:s3:::{bucket.name}/*"]
    allow = {"Effect": "Allow", "Principal": {"AWS": "console-reader"}, "Action": "s3:*", "Resource": resources}
    deny = allow | {"Effect": "Deny", "Action": "s3:DeleteObject", "Resource": resources[1] + "kept"}
    bucket.put_bucket_policy(Policy=json.dumps({"Statement": [allow, deny]}))
    for key in ("gone", "kept"):
        bucket.put(key)
    theirs = new_console(server).sign_in(user)
    theirs.click("Open a path")
    theirs.submit({"Path": f"/s3v/{bucket.name}"})
    theirs.page.get_by_label("Select all on this page").check()
    theirs.click("Delete selected")
    theirs.submit_in_vain("kept could not be deleted")
    theirs.expect_names("gone", "kept")


def test_what_takes_the_space(console, bucket):
    bucket.put_bucket_versioning(VersioningConfiguration={"Status": "Enabled"})
    for key, size in [("small", 5120), ("small", 1024), ("big/a", 6144), ("big/in/b", 1024), ("/odd", 2048)]:
        bucket.put(key, noise(size))
    bucket.upload("forgotten")
    console.open_bucket(bucket.name, "space")
    expect(console.main.locator(".tile strong")).to_have_text(["10 KiB", "5 KiB", "0 B"])
    expect(console.main.locator("tbody").first.locator("tr")).to_have_text(
        ["big/70%27 KiB", "/20%12 KiB", "small10%11 KiB"]
    )
    console.click("Abort forgotten")
    console.submit()
    assert "Uploads" not in bucket.list_multipart_uploads()
    console.follow("big/")
    console.expect_names("a", "in/")


@pytest.mark.timeout(900)
def test_a_folder_of_100000_objects(new_console, new_server):
    server = new_server("--ephemeral", data=None).start()
    store_many(server.endpoint, "many", 100_000, 1)
    bucket = server.bucket("many")
    keys = [entry["Key"] for entry in bucket.list_objects_v2(MaxKeys=400)["Contents"]]
    folder = keys[0].rpartition("/")[0] + "/"
    names = [key.removeprefix(folder) for key in keys]
    console = new_console(server).sign_in(server.endpoint)

    console.open_bucket("many", prefix=folder)
    expect(console.main).to_contain_text("Page 1 · 100,000 in all")
    console.expect_names(*names[:200])
    console.click("Next")
    console.expect_names(*names[200:])
    console.click("Previous")
    console.expect_names(*names[:200])
    late = bucket.keys(Prefix=f"{folder}fff")
    console.page.get_by_label("Names that start with").fill("fff")
    console.expect_names(*[key.removeprefix(folder) for key in late])
    assert late
    assert sum("list-type" in url for url in console.requests) == 4

    console.open_bucket("many", "space")
    expect(console.main.locator(".tile").first).to_contain_text("100,000 objects")
    console.open_bucket("many")
    console.click(f"Rename {folder}")
    console.submit({"New path": "moved"})
    assert bucket.get(f"moved/{names[0]}")
    console.page.set_default_timeout(800_000)
    console.click("Delete moved/")
    console.submit()
    assert bucket.keys() == []
