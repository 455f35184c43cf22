"""Lifecycle rules as they are stated, read back and announced in headers."""

import re
from datetime import UTC, datetime, time, timedelta
from email.utils import parsedate_to_datetime

import pytest

from rigs.sdk import fails

TAG = {"Key": "kind", "Value": "temp"}
DAILY = {"Expiration": {"Days": 1}}
ABORT = {"AbortIncompleteMultipartUpload": {"DaysAfterInitiation": 3}}


def configure(bucket, *rules, **options):
    rules = [{"ID": f"rule {number}", "Status": "Enabled"} | rule for number, rule in enumerate(rules)]
    reply = bucket.put_bucket_lifecycle_configuration(LifecycleConfiguration={"Rules": rules}, **options)
    return rules, reply


def midnight_after(moment, days):
    return datetime.combine(moment.date(), time(), UTC) + timedelta(days=days + 1)


def test_rules_read_back_as_they_were_written(bucket):
    every_term = {"Prefix": "a", "Tags": [TAG, TAG | {"Key": "b"}], "ObjectSizeGreaterThan": 0, "ObjectSizeLessThan": 9}
    rules, _ = configure(
        bucket,
        {"Prefix": "<old> ", "Status": "Disabled"} | DAILY,
        {"Filter": {}, "Expiration": {"ExpiredObjectDeleteMarker": True}} | ABORT,
        {"Filter": {"Prefix": ""}, "Expiration": {"Date": datetime(2140, 1, 1, tzinfo=UTC)}},
        {"Filter": {"Tag": TAG}, "NoncurrentVersionExpiration": {"NoncurrentDays": 2, "NewerNoncurrentVersions": 3}},
        {"Filter": {"ObjectSizeLessThan": 5}} | DAILY,
        {"Filter": {"And": every_term}} | DAILY,
    )
    assert bucket.get_bucket_lifecycle_configuration()["Rules"] == rules
    bucket.delete_bucket_lifecycle()
    with fails(404, "NoSuchLifecycleConfiguration"):
        bucket.get_bucket_lifecycle_configuration()


@pytest.mark.parametrize("asked", [None, "varies_by_storage_class"])
def test_the_transition_minimum_is_echoed_as_terraform_needs(bucket, asked):
    name = "TransitionDefaultMinimumObjectSize"
    _, reply = configure(bucket, {"Filter": {}} | DAILY, **({name: asked} if asked else {}))
    assert reply[name] == bucket.get_bucket_lifecycle_configuration()[name] == (asked or "all_storage_classes_128K")


@pytest.mark.parametrize(
    ("rule", "code"),
    [
        (DAILY, "MalformedXML"),
        ({"Filter": {}}, "InvalidRequest"),
        ({"Filter": {}, "Prefix": "a"} | DAILY, "MalformedXML"),
        ({"Filter": {"Prefix": "a", "Tag": TAG}} | DAILY, "MalformedXML"),
        ({"Filter": {"And": {"ObjectSizeGreaterThan": 5, "ObjectSizeLessThan": 5}}} | DAILY, "InvalidArgument"),
        ({"Filter": {"Tag": TAG}} | ABORT, "InvalidRequest"),
        ({"Filter": {}, "Expiration": {}}, "MalformedXML"),
        ({"Filter": {}, "Expiration": {"Days": 0}}, "InvalidArgument"),
        ({"Filter": {}, "Expiration": {"Days": 1, "ExpiredObjectDeleteMarker": True}}, "MalformedXML"),
        ({"Filter": {}, "Expiration": {"Date": datetime(2140, 1, 1, 12, tzinfo=UTC)}}, "InvalidArgument"),
        ({"Filter": {}, "Transitions": [{"Days": 1, "StorageClass": "GLACIER"}]} | DAILY, "InvalidStorageClass"),
        ({"Filter": {}, "ID": "rule 0"} | DAILY, "InvalidArgument"),
    ],
)
def test_a_rule_that_is_unclear_or_cannot_be_kept_is_refused(bucket, rule, code):
    with fails(400, code):
        configure(bucket, {"Filter": {}} | ABORT, rule)
    with fails(404):
        bucket.get_bucket_lifecycle_configuration()


@pytest.mark.parametrize("terms", ["logs/", "<prefix>logs/</prefix>", "<And><Prefx>logs/</Prefx></And>"])
def test_a_mistyped_filter_is_not_taken_for_the_whole_bucket(bucket, raw, terms):
    rule = f"<Rule><Filter>{terms}</Filter><Status>Enabled</Status><Expiration><Days>1</Days></Expiration></Rule>"
    body = f"<LifecycleConfiguration>{rule}</LifecycleConfiguration>".encode()
    assert raw.request("PUT", bucket.path(), {"lifecycle": ""}, body=body).error == (400, "MalformedXML")


def test_replies_say_when_an_object_expires(bucket):
    only_big_and_tagged = {"And": {"Prefix": "logs/", "Tags": [TAG], "ObjectSizeGreaterThan": 2}}
    configure(
        bucket, {"Filter": {"Prefix": "logs/"}, "Expiration": {"Days": 9}}, {"Filter": only_big_and_tagged} | DAILY
    )
    assert "Expiration" not in bucket.put("other", b"big", Tagging="kind=temp")
    for key, reply, days, rule in [
        ("logs/a", bucket.put("logs/a", b"big"), 9, 0),
        ("logs/b", bucket.put("logs/b", b"s", Tagging="kind=temp"), 9, 0),
        ("logs/c", bucket.copy_object(Key="logs/c", CopySource=bucket.source("other")), 1, 1),
        ("logs/d", bucket.upload("logs/d", [b"big"], Tagging="kind=temp").complete(), 1, 1),
    ]:
        found = bucket.head(key)
        assert reply["Expiration"] == found["Expiration"] == bucket.get_object(Key=key)["Expiration"]
        date, rule_id = re.fullmatch(r'expiry-date="(.*)", rule-id="(.*)"', found["Expiration"]).groups()
        assert (parsedate_to_datetime(date), rule_id) == (midnight_after(found["LastModified"], days), f"rule%20{rule}")


def test_an_expiry_beyond_the_calendar_is_its_last_day(bucket):
    configure(bucket, {"Filter": {}, "Expiration": {"Days": 2**31 - 1}})
    assert "31 Dec 9999" in bucket.put("key")["Expiration"]


def test_replies_say_when_an_upload_is_aborted(bucket):
    configure(bucket, {"Filter": {"Prefix": "tmp/"}} | ABORT)
    assert "AbortDate" not in bucket.upload("other").created
    upload = bucket.upload("tmp/key")
    initiated = bucket.list_multipart_uploads(Prefix="tmp/")["Uploads"][0]["Initiated"]
    for reply in (upload.created, upload.list_parts()):
        assert (reply["AbortDate"], reply["AbortRuleId"]) == (midnight_after(initiated, 3), "rule 0")
