import hashlib
import hmac
import time

import boto3
from playwright.sync_api import expect

from rigs.content import checksum, noise


def test_a_session_over_plain_http(new_console, server):
    # The name is one under which S3 would look for a bucket.
    console = new_console(server, host="console.s3.example.test")
    page = console.page
    page.clock.set_system_time(time.time() - 5 * 3600)
    page.goto(console.url)
    assert page.evaluate("[isSecureContext, 'subtle' in crypto]") == [False, False]
    for access_key, secret_key in [("test-root", "wrong"), ("nobody", "wrong"), ("ключ", "ключ")]:
        console.try_key(server.endpoint.with_key(access_key, secret_key))
        expect(page.get_by_role("alert")).to_contain_text("is wrong")

    console.try_key(server.endpoint)
    expect(console.main).to_contain_text("Healthy")
    page.reload()
    expect(console.main).to_contain_text("Healthy")
    assert "secret" not in page.evaluate("JSON.stringify([sessionStorage, localStorage])")
    assert page.context.cookies() == []

    console.click("Sign out")
    expect(console.button("Sign in")).to_be_visible()
    assert page.evaluate("sessionStorage.length") == 0


def test_a_session_over_tls(new_console, tls_server, tmp_path):
    bucket = tls_server.bucket("console-over-tls")
    bucket.create_bucket()
    console = new_console(tls_server, ignore_https_errors=True).sign_in(tls_server.endpoint)
    assert console.url.startswith("https:")
    console.open_bucket(bucket.name)
    (tmp_path / "file").write_bytes(noise(50_000))
    console.drop(tmp_path / "file")
    assert console.download("Download file") == ("file", noise(50_000))
    console.click("Share file")
    link = console.dialog.get_by_label("Link", exact=True).input_value()
    assert link.startswith(f"https://machine.test:{tls_server.endpoint.address[1]}/")


def test_a_temporary_key_works_until_its_parent_is_deleted(new_console, server, new_user, o3):
    user = new_user()
    keys = {"aws_access_key_id": user.access_key, "aws_secret_access_key": user.secret_key}
    sts = boto3.client("sts", "us-east-1", endpoint_url=user.url, **keys)
    key = sts.assume_role(RoleArn="arn:aws:iam::123456789012:role/any", RoleSessionName="web")["Credentials"]
    console = new_console(server)
    console.page.goto(console.url)
    console.page.get_by_text("A temporary key").click()
    console.page.get_by_label("Session token").fill(key["SessionToken"])
    console.try_key(user.with_key(key["AccessKeyId"], key["SecretAccessKey"]))
    expect(console.main).to_contain_text("No buckets yet")

    o3("user", "key", "delete", user.access_key)
    console.follow("My keys")
    expect(console.main).to_contain_text("Your key no longer works")


def test_the_digests_agree_with_pythons_at_each_length(new_console, server):
    console = new_console(server)
    console.page.goto(console.url)
    samples = [noise(length) for length in [*range(200), 5000]]
    found = console.page.evaluate(
        """async (samples) => {
            const { hex, hmac, sha256 } = await import("./api/sha256.js");
            const { crc32 } = await import("./api/crc32.js");
            return Promise.all(samples.map((sample) => Uint8Array.from(sample)).map(async (bytes) =>
                [hex(sha256(bytes)), hex(hmac(bytes, "é")), await crc32(new Blob([bytes]))]));
        }""",
        [list(sample) for sample in samples],
    )
    assert found == [
        [
            hashlib.sha256(sample).hexdigest(),
            hmac.digest(sample, "é".encode(), "sha256").hex(),
            checksum("CRC32", sample),
        ]
        for sample in samples
    ]
