"""Settings that are saved from a page which no longer shows them as they are, or that reach further than it shows."""

import json
from datetime import datetime, timedelta

import pytest
import requests
from playwright.sync_api import expect

from rigs import sdk
from rigs.waiting import wait_until

CONFLICT = "changed elsewhere"


def policy(bucket, effect, **principal):
    statement = {"Effect": effect, "Action": "s3:GetObject", "Resource": f"arn:aws:s3:::{bucket.name}/*"}
    return json.dumps({"Version": "2012-10-17", "Statement": [statement | principal]})


def test_a_bucket_policy_that_was_removed_does_not_come_back(console, server, bucket):
    bucket.put("key")
    bucket.put_bucket_policy(Policy=policy(bucket, "Allow", Principal="*"))
    console.open_bucket(bucket.name, "settings")
    bucket.delete_bucket_policy()
    console.click("Edit policy")
    console.submit_in_vain(CONFLICT)
    assert requests.get(server.endpoint.url + bucket.path("key")).status_code == 403
    console.click("Cancel")
    expect(console.button("Add a policy")).to_be_visible()


@pytest.mark.parametrize("button", ["Add a policy", "Edit policy", "Remove"])
def test_a_bucket_policy_that_was_not_seen_stays(console, bucket, button):
    allow, deny = (policy(bucket, effect, Principal="*") for effect in ("Allow", "Deny"))
    if button != "Add a policy":
        bucket.put_bucket_policy(Policy=allow)
    console.open_bucket(bucket.name, "settings")
    bucket.put_bucket_policy(Policy=deny)
    console.click(button)
    console.submit_in_vain(CONFLICT, {} if button == "Remove" else {"Document": allow})
    assert bucket.get_bucket_policy()["Policy"] == deny

    console.click("Cancel")
    expect(console.main).to_contain_text("Deny")
    console.click("Edit policy")
    console.submit({"Document": allow})
    assert bucket.get_bucket_policy()["Policy"] == allow


@pytest.mark.parametrize("button", ["New policy", "Edit rule", "Delete rule"])
def test_a_users_policy_that_was_not_seen_stays(console, bucket, new_user, o3, tmp_path, button):
    user = sdk.unique_name("user")
    new_user(user)

    def set_policy(effect):
        (tmp_path / "policy").write_text(policy(bucket, effect) + "\n")
        o3("user", "policy", "set", user, "rule", tmp_path / "policy")

    if button != "New policy":
        set_policy("Allow")
    console.open("user", name=user)
    set_policy("Deny")
    console.click(button)
    fields = {"Name": "rule", "Document": policy(bucket, "Allow")} if button == "New policy" else {}
    console.submit_in_vain(CONFLICT, fields)
    console.click("Cancel")
    expect(console.main.locator("pre")).to_contain_text("Deny")
    console.click("Edit rule")
    console.submit({"Document": policy(bucket, "Allow")})
    expect(console.main.locator("pre")).to_contain_text("Allow")


def test_a_schedule_asks_before_it_deletes_snapshots(console, bucket, o3):
    path = f"/s3v/{bucket.name}"

    def names():
        return {snapshot["name"] for snapshot in o3.json("snapshot", "list", path)["snapshots"]}

    o3("snapshot", "schedule", path, "daily", "--every", "1s", "--keep", "6")
    wait_until(lambda: len(names()) == 6, "there are six")
    console.open_bucket(bucket.name, "snapshots")
    console.click("Remove daily")
    console.submit()
    six = names()
    for agrees in (False, True):
        assert o3.json("snapshot", "list", path)["schedules"] == []
        assert names() == six
        console.click("Add a schedule")
        console.submit({"How many to keep": "1"})
        expect(console.dialog).to_contain_text("would delete 6 of the snapshots")
        console.submit() if agrees else console.click("Cancel")
    wait_until(lambda: not names() & six, "they are pruned")


def test_a_key_that_replaces_another_has_its_lifetime(console, new_user, o3):
    user = sdk.unique_name("user")
    new_user(user)
    console.open("user", name=user)
    console.click("New key")
    console.dialog.get_by_label("Expires after").select_option("30 days")
    console.submit()
    old = console.dialog.get_by_label("Access key", exact=True).input_value()
    console.click("Close")
    console.click(f"Replace {old}")
    console.submit()
    expect(console.dialog).to_contain_text("It expires on")
    new = console.dialog.get_by_label("Access key", exact=True).input_value()
    (key,) = (key for key in o3.json("user", "key", "list", user) if key["id"] == new)
    assert datetime.fromisoformat(key["expires"]) - datetime.fromisoformat(key["created"]) == timedelta(days=30)
