import requests
from playwright.sync_api import expect

from rigs.content import MIB, checksum, noise
from rigs.waiting import wait_until


def write(root, files):
    for name, body in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(body)


def test_files_and_folders_are_dropped_or_picked(console, bucket, tmp_path):
    # A browser reads a folder a hundred entries at a time.
    files = {f"tree/many/{number}": noise(number) for number in range(105)} | {"tree/é +%.txt": b"a", "lone": b"b"}
    write(tmp_path, files)
    (tmp_path / "tree/hollow").mkdir()
    console.open_bucket(bucket.name, prefix="in/")
    console.drop(tmp_path / "tree", tmp_path / "lone")
    expect(console.uploads).to_contain_text("Uploaded 108 of 108 files")
    console.expect_names("tree/", "lone")
    assert {key.removeprefix("in/"): bucket.get(key) for key in bucket.keys()} == files | {"tree/hollow/": b""}
    stored = bucket.head("in/tree/é +%.txt", ChecksumMode="ENABLED")
    assert (stored["ContentType"], stored["ChecksumCRC32"]) == ("text/plain", checksum("CRC32", b"a"))

    write(tmp_path, {"picked/deep/file": b"c"})
    console.open_bucket(bucket.name)
    for button, path in [("Upload files", "lone"), ("Upload folder", "picked")]:
        with console.page.expect_file_chooser() as chooser:
            console.click(button)
        chooser.value.set_files(tmp_path / path)
    console.expect_names("in/", "picked/", "lone")
    assert bucket.get("picked/deep/file") == b"c"


def test_nothing_is_replaced_unasked(console, bucket, tmp_path):
    files = {"large": noise(17 * MIB), "medium": noise(6 * MIB), "small": b"new"}
    write(tmp_path, files)
    for key in files:
        bucket.put(key, b"old")
    console.open_bucket(bucket.name)
    console.drop(*(tmp_path / name for name in files))
    expect(console.uploads).to_contain_text("Uploaded 0 of 3 files")
    expect(console.uploads.get_by_text("An object of this name exists")).to_have_count(3)
    assert {bucket.get(key) for key in files} == {b"old"}
    console.click(f"Replace all 3 in /s3v/{bucket.name}")
    expect(console.uploads).to_contain_text("Uploaded 3 of 3 files")
    assert all(bucket.get(key) == body for key, body in files.items())


def test_making_a_folder_leaves_the_object_that_stands_for_it(console, bucket, tmp_path):
    for key in ("dropped/", "typed/"):
        bucket.put(key, b"old")
    (tmp_path / "dropped").mkdir()
    console.open_bucket(bucket.name)
    console.drop(tmp_path / "dropped")
    expect(console.uploads).to_contain_text("Uploaded 1 of 1 file")
    console.click("New folder")
    console.submit({"Name": "typed"})
    assert (bucket.get("dropped/"), bucket.get("typed/")) == (b"old", b"old")


def test_a_large_file_shows_progress_is_cancelled_and_outlives_a_failed_part(new_console, new_server, tmp_path):
    server = new_server("--ephemeral", "--bucket", "large", data=None).start()
    bucket = server.bucket("large")
    write(tmp_path, {"file": noise(17 * MIB)})
    console = new_console(server).sign_in(server.endpoint)
    console.open_bucket("large")

    network = console.page.context.new_cdp_session(console.page)
    network.send("Network.enable")
    conditions = {"offline": False, "latency": 0, "downloadThroughput": -1}
    network.send("Network.emulateNetworkConditions", conditions | {"uploadThroughput": 100_000})
    console.drop(tmp_path / "file")
    expect(console.uploads).to_contain_text("KiB of 17 MiB")
    console.click("Cancel")
    wait_until(lambda: "Uploads" not in bucket.list_multipart_uploads(), "the upload is aborted")
    assert bucket.keys() == []

    network.send("Network.emulateNetworkConditions", conditions | {"uploadThroughput": -1})
    add_fault(server, fault="slow-down", operation="UploadPart", times=1)
    before = len(console.requests)
    console.drop(tmp_path / "file")
    console.follow("Buckets")
    expect(console.uploads).to_contain_text("Uploaded 1 of 1 file")
    assert sum("partNumber" in url for url in console.requests[before:]) == 3
    assert bucket.get("file") == noise(17 * MIB)


def add_fault(server, **rule):
    key = (server.endpoint.access_key, server.endpoint.secret_key)
    requests.post(f"{server.endpoint.url}/_o3/test/faults", json=rule, auth=key).raise_for_status()


def test_a_refused_upload_says_why_and_can_be_retried(console, bucket, o3, tmp_path):
    o3("bucket", "update", f"/s3v/{bucket.name}", "--space-quota", "1KiB")
    write(tmp_path, {"file": noise(MIB)})
    console.open_bucket(bucket.name)
    console.drop(tmp_path / "file")
    expect(console.uploads).to_contain_text("quota")
    o3("bucket", "update", f"/s3v/{bucket.name}", "--space-quota", "none")
    console.click("Retry")
    console.expect_names("file")
