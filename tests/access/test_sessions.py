import base64
import json
from datetime import UTC, datetime, timedelta

import pytest
import requests

from rigs.access import Caller, allow, arn, denied, document, set_policy, unsigned
from rigs.programs import aws
from rigs.sdk import Bucket, fails, unique_name
from rigs.waiting import wait_until

ROLE = {"RoleArn": "arn:aws:iam::123456789012:role/any", "RoleSessionName": "test"}


def test_a_session_has_what_both_its_user_and_its_policy_allow(ann, anns, bob):
    assert ann.assume().on(anns).get("secret/a") == b"secret/a"
    set_policy(anns, allow("s3:*", Principal={"AWS": ann.name}))
    limited = ann.assume(allow("s3:GetObject", arn(anns, "open/*")))
    assert limited.on(anns).get("open/a") == b"open/a"
    for refused in [
        lambda: limited.on(anns).get("secret/a"),
        limited.on(anns).delete_bucket_policy,
        limited.s3.list_buckets,
        lambda: bob.assume(allow("*")).on(anns).get("open/a"),
    ]:
        with denied():
            refused()


def test_the_policy_that_an_iceberg_catalog_sends(root, anns):
    session = root.assume(
        allow(["s3:PutObject", "s3:DeleteObject", "s3:GetObject", "s3:GetObjectVersion"], arn(anns, "open/*")),
        allow("s3:ListBucket", arn(anns), Condition={"StringLike": {"s3:prefix": "open/*"}}),
        allow("s3:GetBucketLocation", arn(anns)),
        allow(["kms:GenerateDataKey", "kms:Decrypt"], "arn:aws:kms:us-east-1:123456789012:key/*"),
        ExternalId="catalog",
        Tags=[{"Key": "table", "Value": "t"}],
    ).on(anns)
    session.upload("open/b", [b"part"]).complete()
    assert session.keys(Prefix="open/") == ["open/a", "open/b"]
    with denied():
        session.keys()


def test_admin_calls_are_limited_too(root):
    assert root.assume().cli.json("admin", "status")["healthy"]
    limited = root.assume(allow("s3:*")).cli
    for command in ["admin status", f"volume create {unique_name()}", "user info root", "admin webhook list"]:
        assert "session's policy" in limited.refuses(*command.split())
    assert limited.json("user", "list") == []


def test_a_temporary_key_obtains_no_other_credential(root, ann, tmp_path):
    session = root.assume(allow("*"))
    with denied():
        session.assume()
    for command in [
        ("user", "create", unique_name()),
        ("user", "key", "create", ann.name),
        ("user", "key", "rotate", ann.endpoint.access_key),
        ("user", "token", "root"),
        ("admin", "backup", tmp_path / "backup"),
    ]:
        assert "temporary key" in session.cli.refuses(*command)


def test_a_session_dies_with_its_key_for_good(root, user):
    session, key = user.assume(), user.endpoint
    session.s3.list_buckets()
    root.cli("user", "key", "delete", key.access_key)
    with fails(403, "InvalidAccessKeyId"):
        session.s3.list_buckets()
    root.cli("user", "key", "create", user.name, "--access-key", key.access_key, "--secret-key", key.secret_key)
    with fails(400, "InvalidToken"):
        session.s3.list_buckets()


def test_a_session_ends_when_it_says_and_no_later_than_its_key(server, root, user):
    expires = user.sts.assume_role(**ROLE, DurationSeconds=900)["Credentials"]["Expiration"]
    assert timedelta(minutes=10) < expires - datetime.now(UTC) <= timedelta(minutes=15)

    url = user.assume().s3.generate_presigned_url("list_buckets")
    root.cli("user", "key", "rotate", user.endpoint.access_key, "--grace", "1h")
    assert user.sts.assume_role(**ROLE, DurationSeconds=43200)["Credentials"]["Expiration"] < expires + timedelta(
        hours=1
    )
    assert unsigned(server.endpoint, "GET", url).status == 200
    root.cli("user", "key", "rotate", user.endpoint.access_key, "--grace", "1s")
    wait_until(lambda: unsigned(server.endpoint, "GET", url).status == 403, "the session ends")


def test_a_token_cannot_be_changed_dropped_or_swapped(ann, anns):
    session = ann.assume(allow("s3:GetObject", arn(anns, "open/*")))
    terms = base64.urlsafe_b64decode(session.session_token + "==")
    widened = base64.urlsafe_b64encode(terms.replace(b"open/*", b"******")).decode().rstrip("=")
    for endpoint, token, refusal in [
        (session.endpoint, widened, (400, "InvalidToken")),
        (session.endpoint, ann.assume().session_token, (400, "InvalidToken")),
        (session.endpoint, None, (403, "InvalidAccessKeyId")),
        (ann.endpoint, session.session_token, (400, "InvalidToken")),
        (ann.endpoint, "left over from AWS", (400, "InvalidToken")),
    ]:
        with fails(*refusal):
            Caller(ann.name, endpoint, token).on(anns).get("secret/a")


@pytest.mark.parametrize("version", ["s3", "s3v4"])
def test_a_session_presigns_urls_and_forms_within_its_rights(server, ann, anns, version):
    s3 = ann.assume(allow("s3:*", arn(anns, "open/*"))).client(signature_version=version)
    assert Bucket(s3, anns.name).get("open/a") == b"open/a"
    for key, statuses in [("open/a", (200, 204)), ("secret/a", (403, 403))]:
        url, form = (
            s3.generate_presigned_url("get_object", anns.source(key)),
            s3.generate_presigned_post(anns.name, key),
        )
        posted = requests.post(form["url"], form["fields"], files={"file": b"posted"})
        assert (unsigned(server.endpoint, "GET", url).status, posted.status_code) == statuses


def test_what_sts_refuses(server, ann, nobody):
    for options, code in [
        ({"DurationSeconds": 43201}, "ValidationError"),
        ({"PolicyArns": [{"arn": "arn:aws:iam::aws:policy/ReadOnlyAccess"}]}, "ValidationError"),
        ({"Policy": document(allow("s3:*", Sid="x" * 4096))}, "ValidationError"),
        ({"Policy": document(allow("s3:Fly<"))}, "MalformedPolicyDocument"),
    ]:
        with fails(400, code):
            ann.sts.assume_role(**ROLE, **options)
    with fails(400, "InvalidAction"):
        ann.sts.get_session_token()
    for caller, code in [
        (nobody, "AccessDenied"),
        (Caller("x", server.endpoint.with_key("unknown", "secret")), "InvalidClientTokenId"),
        (Caller("x", server.endpoint.with_key(ann.endpoint.access_key, "wrong")), "SignatureDoesNotMatch"),
    ]:
        with fails(403, code):
            caller.assume()


@pytest.mark.parametrize("name", ["Policy", "DurationSeconds"])
def test_a_limit_that_is_sent_as_a_list_is_refused_and_not_dropped(ann, name):
    def as_list(params, **_):
        params["body"][f"{name}.member.1"] = params["body"].pop(name)

    sts = ann.client("sts")
    sts.meta.events.register("before-call", as_list)
    with fails(400, "ValidationError"):
        sts.assume_role(**ROLE, DurationSeconds=900, Policy=document(allow("s3:GetObject")))


def test_the_body_of_an_sts_request_is_signed(ann):
    def drop_policy(request, **_):
        request.body = request.body.replace("&Policy=", "&Tags.x=")

    sts = ann.client("sts")
    sts.meta.events.register("before-send", drop_policy)
    with fails(403, "SignatureDoesNotMatch"):
        sts.assume_role(**ROLE, Policy=document(allow("s3:GetObject")))


def test_aws_cli_assumes_a_role_and_says_who_calls(ann):
    arguments = ["--role-arn", ROLE["RoleArn"], "--role-session-name", "cli", "--region", "us-east-1"]
    key = json.loads(aws(ann.endpoint, "sts", "assume-role", *arguments))["Credentials"]
    session = Caller(ann.name, ann.endpoint.with_key(key["AccessKeyId"], key["SecretAccessKey"]), key["SessionToken"])
    for caller in (ann, session):
        identity = caller.sts.get_caller_identity()
        assert (identity["Account"], identity["Arn"]) == (ann.name, f"arn:aws:iam:::user/{ann.name}")
