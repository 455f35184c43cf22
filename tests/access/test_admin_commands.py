from rigs.access import arn, deny, set_policy
from rigs.sdk import unique_name


def test_encryption_keys(root, anns):
    name = unique_name("key")
    root.cli("admin", "key", "create", name)
    assert name in [key["name"] for key in root.cli.json("admin", "key", "list")]
    assert "already exists" in root.cli.refuses("admin", "key", "create", name)
    assert anns.put("key", ServerSideEncryption="aws:kms", SSEKMSKeyId=name)["SSEKMSKeyId"].endswith(name)


def test_webhooks_are_listed_without_their_tokens(server, root, anns):
    name, url = unique_name("hook"), f"{server.endpoint.url}/never-called"
    root.cli("admin", "webhook", "add", name, f"{url}-before")
    root.cli("admin", "webhook", "add", name, url, "--token", "token-to-hide")
    listed = [hook for hook in root.cli.json("admin", "webhook", "list") if hook["name"] == name]
    assert [(hook["url"], hook["has_token"]) for hook in listed] == [(url, True)]
    assert "token-to-hide" not in str(listed) + root.cli("admin", "webhook", "list") + server.log
    rule = {"QueueArn": f"arn:aws:sqs:::{name}", "Events": ["s3:ObjectRemoved:*"]}
    anns.put_bucket_notification_configuration(NotificationConfiguration={"QueueConfigurations": [rule]})
    assert f"/s3v/{anns.name}" in root.cli("admin", "webhook", "remove", name)
    assert name in root.cli.refuses("admin", "webhook", "remove", name)


def test_a_webhook_needs_a_web_address_and_a_token_that_fits_a_header(server, root):
    host = server.endpoint.host
    for url in [f"ftp://{host}/", host, f"http://user:password@{host}/", "http://127.0.0.1:99999/", "http:///a", ""]:
        assert "http or https" in root.cli.refuses("admin", "webhook", "add", "bad", url), url
    assert "printable" in root.cli.refuses("admin", "webhook", "add", "bad", f"http://{host}/", "--token", "a\r\nb")


def test_an_owner_sets_the_trash(ann, anns):
    path = f"/s3v/{anns.name}"
    assert ann.cli.json("bucket", "create", f"{path}-2", "--trash", "90m")["trash_minutes"] == 90
    assert ann.cli.json("bucket", "update", path, "--trash", "7d")["trash_minutes"] == 7 * 24 * 60
    assert "whole minutes" in ann.cli.refuses("bucket", "update", path, "--trash", "30s")
    assert "denied" in ann.cli.refuses("bucket", "update", path, "--trash", "1d", "--copies", 1)
    assert ann.cli.json("bucket", "update", path, "--trash", "none")["trash_minutes"] is None

    set_policy(anns, deny("s3:DeleteObject", arn(anns, "*.keep")))
    assert "s3:DeleteObject" in ann.cli.refuses("bucket", "update", path, "--trash", "1d")
    anns.delete_bucket_policy()
    anns.put_bucket_versioning(VersioningConfiguration={"Status": "Enabled"})
    assert "versions" in ann.cli.refuses("bucket", "update", path, "--trash", "1d")
