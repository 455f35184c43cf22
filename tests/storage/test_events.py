"""Each webhook gets its events in order and at least once, whatever it, the others or the nodes do."""

from datetime import UTC, datetime, timedelta

import pytest

from rigs import sdk
from rigs.cluster import BUCKET
from rigs.content import AWKWARD_KEYS, etag
from rigs.programs import Cli
from rigs.server import ROOT_KEY
from rigs.waiting import wait_until

ALL = ["s3:ObjectCreated:*", "s3:ObjectRemoved:*", "s3:LifecycleExpiration:*"]


def register(o3, webhook, *flags, name=None):
    name = name or sdk.unique_name("hook")
    o3("admin", "webhook", "add", name, webhook.url, *flags)
    return name


def subscribe(bucket, *names):
    rules = [{"Id": name, "QueueArn": f"arn:aws:sqs:::{name}", "Events": ALL} for name in names]
    bucket.put_bucket_notification_configuration(NotificationConfiguration={"QueueConfigurations": rules})


def test_a_record_has_the_fields_of_s3s(bucket, o3, new_webhook):
    webhook = new_webhook()
    name = register(o3, webhook, "--token", "the-token")
    subscribe(bucket, name)
    bucket.put_bucket_versioning(VersioningConfiguration={"Status": "Enabled"})
    versions = [bucket.put(key, b"abc")["VersionId"] for key in AWKWARD_KEYS]
    marker = bucket.delete_object(Key="last")["VersionId"]
    webhook.wait_for("last")

    assert webhook.keys == [*AWKWARD_KEYS, "last"]
    assert {(request["authorization"], request["content-type"]) for request in webhook.requests} == {
        ("Bearer the-token", "application/json")
    }
    objects = [record["s3"]["object"] for record in webhook.records]
    assert [entry["versionId"] for entry in objects] == [*versions, marker]
    assert [entry["sequencer"] for entry in objects] == sorted({entry["sequencer"] for entry in objects})
    put, delete = webhook.records[0], webhook.records[-1]
    assert (put["eventName"], delete["eventName"]) == ("ObjectCreated:Put", "ObjectRemoved:DeleteMarkerCreated")
    assert (put["eventSource"], put["awsRegion"], put["s3"]["configurationId"]) == ("aws:s3", "us-east-1", name)
    assert put["s3"]["bucket"]["arn"] == f"arn:aws:s3:::{bucket.name}"
    assert (objects[0]["size"], f'"{objects[0]["eTag"]}"') == (3, etag(b"abc"))
    assert abs(datetime.fromisoformat(put["eventTime"]) - datetime.now(UTC)) < timedelta(minutes=5)


def test_a_webhook_that_fails_or_hangs_holds_up_no_other_and_misses_nothing(server, bucket, o3, new_webhook):
    sound, failing, hanging, redirecting, elsewhere = (new_webhook() for _ in range(5))
    failing.status = 500
    hanging.awake.clear()
    redirecting.status, redirecting.headers = 307, {"location": elsewhere.url}
    names = [register(o3, webhook, "--token", "never-logged") for webhook in (failing, hanging, redirecting, sound)]
    subscribe(bucket, *names)
    keys = [f"key-{number}" for number in range(120)]
    for key in keys:
        bucket.put(key)
    sound.wait_for(keys[-1])
    wait_until(lambda: min(len(failing.requests), len(redirecting.requests)) >= 2, "they are tried again")
    assert (sound.keys, failing.keys, hanging.keys, elsewhere.requests) == (keys, [], [], [])
    assert f"webhook {names[0]}" in server.log
    assert "never-logged" not in server.log

    failing.status = 204
    hanging.awake.set()
    register(o3, elsewhere, name=names[2])
    for webhook in (failing, hanging, elsewhere):
        webhook.wait_for(keys[-1])
        assert list(dict.fromkeys(webhook.keys)) == keys


@pytest.mark.parametrize("trusted", [True, False])
def test_https_needs_a_trusted_certificate(new_server, new_webhook, certificate, trusted):
    trust = {"SSL_CERT_FILE": str(certificate.authority)} if trusted else {}
    server, webhook = new_server("--bucket", "data", env=ROOT_KEY | trust).start(), new_webhook(tls=certificate)
    subscribe(server.bucket("data"), register(Cli(server.endpoint), webhook))
    server.bucket("data").put("key")
    wait_until(lambda: webhook.records or "is failing" in server.log, "a delivery is tried", pause=0.05)
    assert webhook.keys == (["key"] if trusted else [])


def test_a_new_leader_takes_over_events_and_lifecycle_rules(new_cluster, new_webhook):
    cluster, webhook = new_cluster().form(3), new_webhook()
    leader = cluster.leader()
    bucket = cluster.others(leader)[0].bucket(BUCKET)
    subscribe(bucket, register(cluster.cli, webhook))
    bucket.put("delivered")
    webhook.wait_for("delivered")
    webhook.status = 503
    keys = [f"queued-{number}" for number in range(20)]
    for key in keys:
        bucket.put(key)
    wait_until(lambda: len(webhook.requests) > 1, "the leader is delivering")
    leader.kill()
    webhook.status = 200
    webhook.wait_for(keys[-1])
    assert webhook.keys == ["delivered", *keys]

    rule = {"Status": "Enabled", "Filter": {"Prefix": "d"}, "Expiration": {"Date": datetime(2020, 1, 1, tzinfo=UTC)}}
    bucket.put_bucket_lifecycle_configuration(LifecycleConfiguration={"Rules": [rule]})
    wait_until(lambda: webhook.records[-1]["eventName"] == "LifecycleExpiration:Delete", "the expiry is reported")
    assert bucket.keys() == sorted(keys)
