"""The prefix and suffix of an event filter are form-encoded."""

import pytest

from rigs import sdk


@pytest.mark.parametrize(
    ("prefix", "suffix", "matching", "other"),
    [
        ("dt%3D2027/", "", "dt=2027/a", "dt%3D2027/a"),
        ("my+docs/", "", "my docs/a", "my+docs/a"),
        ("c%2b%2B/", "+%C3%A9.txt", "c++/a é.txt", "c  /a é.txt"),
        ("dt=20 27/", "100%", "dt=20 27/100%", "dt=20 27/100"),
    ],
)
def test_a_filter_is_decoded_and_reads_back_as_written(bucket, o3, new_webhook, prefix, suffix, matching, other):
    webhook, name = new_webhook(), sdk.unique_name("hook")
    o3("admin", "webhook", "add", name, webhook.url)

    def rule(**terms):
        rules = [{"Name": name, "Value": value} for name, value in terms.items() if value]
        events = ["s3:ObjectCreated:*"]
        return {"QueueArn": f"arn:aws:sqs:::{name}", "Events": events, "Filter": {"Key": {"FilterRules": rules}}}

    rules = [rule(Prefix=prefix, Suffix=suffix), rule(Prefix="last")]
    bucket.put_bucket_notification_configuration(NotificationConfiguration={"QueueConfigurations": rules})
    for key in (other, matching, "last"):
        bucket.put(key)
    webhook.wait_for("last")
    assert webhook.keys == [matching, "last"]
    assert bucket.get_bucket_notification_configuration()["QueueConfigurations"][0]["Filter"] == rules[0]["Filter"]
