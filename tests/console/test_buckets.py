import requests
from playwright.sync_api import expect

from rigs import sdk


def test_a_volume_and_a_bucket_from_start_to_end(console, o3, new_user):
    volume = sdk.unique_name("volume")
    console.follow("Buckets")
    console.click("New volume")
    console.submit_in_vain("not a size", {"Name": volume, "Space quota": "lots"})
    console.submit({"Space quota": "1.5 GiB", "Bucket quota": "2"})
    console.click(f"Edit the volume {volume}")
    expect(console.dialog.get_by_label("Space quota")).to_have_value("1536 MiB")
    console.submit({"Bucket quota": ""})
    info = o3.json("volume", "info", volume)
    assert (info["space_quota"], info["bucket_quota"]) == (1536 << 20, None)

    console.click("New bucket")
    console.dialog.get_by_label("Volume").select_option(volume)
    console.dialog.get_by_label("Protection").select_option("A number of copies")
    console.dialog.get_by_label("Keep old versions").check()
    console.submit_in_vain("Bad_Name", {"Name": "Bad_Name", "Copies": "1", "Object quota": "10"})
    console.submit({"Name": "made"})
    bucket = sdk.Bucket(sdk.client(new_user("console-owner", "--volume", volume)), "made")
    console.follow("Settings")
    console.click("Edit")
    console.submit({"Owner": "console-owner", "Space quota": "5MB"})
    info = o3.json("bucket", "info", f"/{volume}/made")
    assert (info["copies"], info["object_quota"], info["space_quota"]) == (1, 10, 5_000_000)
    for body in (b"old", b"new"):
        bucket.put("key", body)
    assert len(bucket.list_object_versions()["Versions"]) == 2
    console.click("Suspend")
    expect(console.dialog).to_contain_text("for good")
    console.submit()
    expect(console.main).to_contain_text("suspended")

    console.click("Delete bucket")
    console.submit_in_vain("not the bucket's name", {"Type its name to confirm": "other"})
    console.submit_in_vain("empty", {"Type its name to confirm": "made"})
    console.dialog.get_by_label("Delete all that it holds").check()
    console.submit()
    o3("user", "delete", "console-owner")
    console.click(f"Delete the volume {volume}")
    console.submit()
    assert volume not in o3("volume", "list")


def test_a_policy_from_a_template_makes_a_bucket_public(console, bucket, server):
    bucket.put("key", b"public")
    url = server.endpoint.url + bucket.path("key")
    console.open_bucket(bucket.name, "settings")
    console.click("Add a policy")
    console.submit_in_vain("Nonsense", {"Document": '{"Nonsense": 1}'})
    console.dialog.get_by_label("Template").select_option("A user may read")
    console.submit_in_vain("in the place of USER")
    console.dialog.get_by_label("Template").select_option("Anyone may download")
    console.submit()
    assert requests.get(url).content == b"public"
    console.click("Remove")
    console.submit()
    assert requests.get(url).status_code == 403


def test_snapshots_are_taken_browsed_compared_and_restored(console, bucket, o3):
    for key in ("changed", "deleted", "in/file", "renamed"):
        bucket.put(key, b"then")
    console.open_bucket(bucket.name, "snapshots")
    console.click("Take a snapshot")
    console.submit({"Name": "monday"})
    bucket.put("changed", b"now")
    bucket.put("created")
    bucket.delete_object(Key="deleted")
    bucket.rename_object(Key="other", RenameSource="renamed")

    console.follow("monday")
    console.expect_names("in/", "changed", "deleted", "renamed")
    expect(console.button("Upload files")).to_have_count(0)
    assert console.download("Download changed") == ("changed", b"then")
    console.follow("in/")
    console.expect_names("file")

    console.follow("Snapshots")
    console.click("Changes since monday")
    rows = console.main.locator("tbody tr")
    expect(rows).to_have_count(5)
    changes = ["changed/", "changedchanged", "createdcreated", "deleteddeleted", "renamedrenamed → other"]
    assert sorted(rows.all_text_contents()) == changes
    console.main.get_by_label("To", exact=True).select_option("monday")
    expect(console.main).to_contain_text("No differences")

    # It would be emptied, and then stay.
    console.follow("Settings")
    console.click("Delete bucket")
    console.dialog.get_by_label("Delete all that it holds").check()
    console.submit_in_vain("snapshots first", {"Type its name to confirm": bucket.name})
    assert len(bucket.keys()) == 4

    console.open_bucket(bucket.name, "snapshots")
    console.click("Restore monday")
    console.submit()
    assert {key: bucket.get(key) for key in bucket.keys()} == dict.fromkeys(
        ["changed", "deleted", "in/file", "renamed"], b"then"
    )
    console.click("Delete monday")
    console.submit()
    console.click("Add a schedule")
    console.submit({"How many to keep": "3"})
    listed = o3.json("snapshot", "list", f"/s3v/{bucket.name}")
    assert [(one["name"], one["keep"]) for one in listed["schedules"]] == [("daily", 3)]
    assert bucket.get(f".snapshot/{listed['snapshots'][0]['name']}/changed") == b"now"
    console.click("Remove daily")
    console.submit()
    assert o3.json("snapshot", "list", f"/s3v/{bucket.name}")["schedules"] == []
