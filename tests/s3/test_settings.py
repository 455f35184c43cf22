"""The settings that are only stored and read back here: notifications, ownership, the public-access block, policies."""

import json

import pytest

from rigs import sdk
from rigs.programs import Cli
from rigs.sdk import fails

WEBHOOK = "settings-test"
QUEUE = {"Id": "q", "QueueArn": f"arn:aws:sqs:::{WEBHOOK}", "Events": ["s3:ObjectCreated:*", "s3:ObjectTagging:Put"]}


@pytest.fixture(scope="module")
def _webhook(server):
    # No test here causes an event.
    Cli(server.endpoint)("admin", "webhook", "add", WEBHOOK, f"{server.endpoint.url}/unused")


def notifications_of(bucket):
    reply = bucket.get_bucket_notification_configuration()
    return {name: value for name, value in reply.items() if name != "ResponseMetadata"}


@pytest.mark.usefixtures("_webhook")
def test_notifications_read_back_as_they_were_written(bucket):
    terms = [{"Name": "Prefix", "Value": "in/"}, {"Name": "Suffix", "Value": ".jpg"}]
    events = {"Events": ["s3:ObjectRemoved:Delete"]}
    configuration = {
        "QueueConfigurations": [QUEUE | {"Filter": {"Key": {"FilterRules": terms}}}],
        "TopicConfigurations": [{"Id": "t", "TopicArn": f"arn:aws:sns:us-east-1:123:{WEBHOOK}"} | events],
        "LambdaFunctionConfigurations": [
            {"Id": "f", "LambdaFunctionArn": f"arn:aws:lambda:::function:{WEBHOOK}"} | events
        ],
    }
    for stated in (configuration, {}):
        bucket.put_bucket_notification_configuration(NotificationConfiguration=stated)
        assert notifications_of(bucket) == stated


@pytest.mark.usefixtures("_webhook")
@pytest.mark.parametrize(
    "change",
    [
        {"QueueArn": "arn:aws:sqs:::not-registered"},
        {"QueueArn": WEBHOOK},
        {"Events": ["s3:ObjectRestore:Post"]},
        {"Filter": {"Key": {"FilterRules": [{"Name": "prefix", "Value": value} for value in "ab"]}}},
    ],
    ids=["unknown", "no arn", "never sent", "two prefixes"],
)
def test_a_notification_that_would_not_be_sent_is_refused(bucket, change):
    with fails(400, "InvalidArgument"):
        bucket.put_bucket_notification_configuration(
            NotificationConfiguration={"QueueConfigurations": [QUEUE | change]}
        )
    assert notifications_of(bucket) == {}


def test_ownership_is_set_at_creation_or_later(s3):
    bucket = sdk.Bucket(s3, sdk.unique_name())
    bucket.create_bucket(ObjectOwnership="BucketOwnerEnforced")
    with fails(400, "AccessControlListNotSupported"):
        bucket.put("key", ACL="public-read")
    controls = {"Rules": [{"ObjectOwnership": "ObjectWriter"}]}
    bucket.put_bucket_ownership_controls(OwnershipControls=controls)
    assert bucket.get_bucket_ownership_controls()["OwnershipControls"] == controls
    bucket.delete_bucket_ownership_controls()
    with fails(404, "OwnershipControlsNotFoundError"):
        bucket.get_bucket_ownership_controls()


def test_each_public_access_block_reads_back_alone(bucket):
    names = ["BlockPublicAcls", "IgnorePublicAcls", "BlockPublicPolicy", "RestrictPublicBuckets"]
    for name in names:
        bucket.put_public_access_block(PublicAccessBlockConfiguration={name: True})
        found = bucket.get_public_access_block()["PublicAccessBlockConfiguration"]
        assert found == {other: other == name for other in names}
    bucket.delete_public_access_block()
    with fails(404, "NoSuchPublicAccessBlockConfiguration"):
        bucket.get_public_access_block()


def test_a_policy_saved_on_windows_reads_back(bucket):
    statement = {"Effect": "Allow", "Principal": "*", "Action": "s3:*", "Resource": f"arn:aws:s3:::{bucket.name}/*"}
    text = json.dumps({"Version": "2012-10-17", "Statement": [statement]}, indent=2).replace("\n", "\r\n")
    bucket.put_bucket_policy(Policy="\ufeff" + text)
    assert bucket.get_bucket_policy()["Policy"] == text
    assert bucket.get_bucket_policy_status()["PolicyStatus"]["IsPublic"]
    bucket.delete_bucket_policy()
    with fails(404, "NoSuchBucketPolicy"):
        bucket.get_bucket_policy()


def test_creating_a_bucket_again_replaces_its_acl_as_on_aws(bucket):
    for options, grants in [({"ACL": "public-read"}, 2), ({}, 1)]:
        bucket.create_bucket(**options)
        assert len(bucket.get_bucket_acl()["Grants"]) == grants


@pytest.mark.parametrize(
    ("name", "lines"),
    [
        ("versioning", "<VersioningConfiguration> <Status> Enabled </Status> </VersioningConfiguration>"),
        (
            "cors",
            "<CORSConfiguration> <CORSRule> <AllowedOrigin> * </AllowedOrigin> <AllowedMethod> GET </AllowedMethod>"
            " </CORSRule> </CORSConfiguration>",
        ),
        (
            "lifecycle",
            "<LifecycleConfiguration> <Rule> <ID>r</ID> <Filter> </Filter> <Status> Enabled </Status> <Expiration>"
            " <Days> 1 </Days> </Expiration> </Rule> </LifecycleConfiguration>",
        ),
    ],
    ids=lambda value: value[:10],
)
def test_a_setting_may_have_a_byte_order_mark_crlf_and_indentation(bucket, raw, name, lines):
    raw.request("PUT", bucket.path(), {name: ""}, body=("\ufeff" + lines.replace(" ", "\r\n\t")).encode()).ok()
    assert raw.get(bucket.path(), {name: ""}).ok().body.decode().endswith(lines.replace(" ", "").partition(">")[2])
