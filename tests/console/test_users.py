import json

from playwright.sync_api import expect

from rigs import sdk
from rigs.sdk import fails


def shown_key(console, endpoint):
    key = [console.dialog.get_by_label(label, exact=True).input_value() for label in ("Access key", "Secret key")]
    console.click("Close")
    return endpoint.with_key(*key)


def test_a_user_from_start_to_end(console, server, bucket):
    name = sdk.unique_name("user")
    bucket.put("key", b"bytes")
    console.follow("Users")
    console.click("New user")
    console.submit({"Name": name})
    first = shown_key(console, server.endpoint)
    with fails(403, "AccessDenied"):
        sdk.Bucket(sdk.client(first), bucket.name).get("key")

    console.follow(name)
    console.click("New policy")
    console.dialog.get_by_label("Template").select_option("Read a bucket")
    document = console.dialog.get_by_label("Document").input_value()
    console.submit({"Name": "reader", "Document": document.replace("BUCKET", bucket.name)})
    console.click(f"Replace {first.access_key}")
    console.dialog.get_by_label("The old key works for").select_option("No longer")
    console.submit()
    second = sdk.Bucket(sdk.client(shown_key(console, server.endpoint)), bucket.name)
    assert second.get("key") == b"bytes"
    with fails(403, "InvalidAccessKeyId"):
        sdk.client(first).list_buckets()

    console.click("Delete reader")
    console.submit()
    with fails(403, "AccessDenied"):
        second.get("key")
    console.click("New key")
    console.submit()
    third = shown_key(console, server.endpoint)
    sdk.client(third).list_buckets()
    console.click(f"Delete {third.access_key}")
    console.submit()
    with fails(403, "InvalidAccessKeyId"):
        sdk.client(third).list_buckets()
    console.click("Delete user")
    console.submit()
    with fails(403, "InvalidAccessKeyId"):
        second.get("key")


def grant(o3, tmp_path, user, *statements):
    document = {"Version": "2012-10-17", "Statement": [{"Effect": "Allow"} | one for one in statements]}
    (tmp_path / "policy").write_text(json.dumps(document))
    o3("user", "policy", "set", user, "granted", tmp_path / "policy")


def test_a_limited_user_sees_what_it_may_use(new_console, server, new_user, s3, o3, tmp_path):
    user = new_user("console-ann")
    homes, readable, private = (sdk.Bucket.create(s3, f"console-{name}") for name in ("homes", "readable", "private"))
    homes.put("home/console-ann/mine")
    readable.put("report")
    private.put("secret")
    home, arn = "home/${aws:username}/*", "arn:aws:s3:::"
    grant(
        o3,
        tmp_path,
        "console-ann",
        {"Action": "s3:*", "Resource": f"{arn}{homes.name}/{home}"},
        {"Action": "s3:ListBucket", "Resource": arn + homes.name, "Condition": {"StringLike": {"s3:prefix": home}}},
        {"Action": ["s3:ListBucket", "s3:GetObject"], "Resource": f"{arn}{readable.name}*"},
    )
    console = new_console(server).sign_in(user)
    expect(console.page.get_by_role("navigation", name="Sections").get_by_role("link")).to_have_text(
        ["Buckets", "My keys"]
    )
    expect(console.button("New volume")).to_have_count(0)
    console.click("New bucket")
    console.submit({"Name": "console-anns"})
    console.follow("Buckets")
    console.expect_names("console-anns", readable.name)
    console.follow(f"/s3v/{homes.name}/home/console-ann/")
    console.expect_names("mine")

    for name in ("console-anns", readable.name):
        for page in ("objects", "space", "snapshots", "settings"):
            console.open_bucket(name, page)
            expect(console.main.locator(".card, .notice").first).to_be_visible()
            expect(console.main.get_by_label("Measuring")).to_have_count(0)
            expect(console.main.get_by_role("alert")).to_have_count(0)
    console.follow("My keys")
    expect(console.main).to_contain_text(user.access_key)
    expect(console.button("New policy")).to_have_count(0)

    # An address that is typed gets no more than the user's key would.
    for page, parameters in [
        ("objects", {"volume": "s3v", "bucket": private.name}),
        ("user", {"name": "root"}),
        ("nodes", {}),
        ("overview", {}),
    ]:
        console.open(page, **parameters)
        expect(console.main.get_by_role("alert").first).to_be_visible()
        expect(console.main.locator("td, .tile")).to_have_count(0)
    console.open_bucket(readable.name)
    console.click("Delete report")
    console.submit_in_vain("")
    assert readable.keys() == ["report"]


def test_a_policy_on_the_address_sees_the_browsers(new_console, server, new_user, o3, tmp_path):
    user = new_user("console-watcher")
    watch = {"Action": "admin:Get*Status", "Resource": "*"}
    grant(o3, tmp_path, "console-watcher", watch | {"Condition": {"IpAddress": {"aws:SourceIp": "127.0.0.1"}}})
    console = new_console(server).sign_in(user)
    console.follow("Nodes")
    expect(console.main).to_contain_text("Healthy")
    expect(console.main.get_by_role("button")).to_have_count(0)
    grant(o3, tmp_path, "console-watcher", watch | {"Condition": {"IpAddress": {"aws:SourceIp": "192.0.2.1"}}})
    console.open("nodes")
    expect(console.main.get_by_role("alert")).to_be_visible()


def test_a_key_is_copied_over_plain_http_and_its_making_is_audited(new_console, new_server):
    server = new_server("--audit-log", "audit").start()
    console = new_console(server).sign_in(server.endpoint)
    console.follow("Users")
    console.click("New user")
    console.submit({"Name": "ann"})
    console.click("Copy the secret key")
    secret = shown_key(console, server.endpoint).secret_key
    console.follow("Buckets")
    console.page.get_by_label("Find a bucket").press("Control+V")
    expect(console.page.get_by_label("Find a bucket")).to_have_value(secret)

    server.stop()
    audit = (server.home / "audit").read_text()
    assert [json.loads(line)["user"] for line in audit.splitlines() if "user/create" in line] == ["root"]
    assert secret not in audit
