import json

import pytest

from rigs import webhdfs
from rigs.access import Caller, allow, arn, denied, deny, document, set_policy, unsigned
from rigs.raw import RawClient
from rigs.sdk import Bucket, fails, unique_name
from rigs.signing import SIGNED_CHUNKS, UNSIGNED, UNSIGNED_CHUNKS_TRAILER, sha256


@pytest.mark.parametrize("form", ["{}", "arn:aws:iam:::user/{}", "arn:aws:iam::{}:root"])
def test_a_grant_is_for_its_principal_action_and_keys_alone(anns, bob, user, nobody, form):
    set_policy(anns, allow("s3:getobject", arn(anns, "op?n/*"), Principal={"AWS": [form.format(bob.name)]}))
    assert bob.on(anns).get("open/a") == b"open/a"
    for caller, key in [(bob, "secret/a"), (bob, "open/missing"), (user, "open/a"), (nobody, "open/a")]:
        with denied():
            caller.on(anns).get(key)
    with denied():
        bob.on(anns).put("open/a")
    anns.delete_bucket_policy()
    with denied():
        bob.on(anns).get("open/a")


def test_a_public_bucket_is_open_to_anonymous_callers_but_its_policy_is_not(anns, bob, nobody):
    set_policy(anns, allow("*"))
    nobody.on(anns).put("new", b"from nobody")
    assert nobody.on(anns).keys() == ["new", "open/a", "secret/a"]
    assert anns.get("new") == b"from nobody"
    with denied():
        nobody.on(anns).delete_bucket_policy()
    assert anns.name not in [entry["Name"] for entry in bob.s3.list_buckets()["Buckets"]]
    assert "denied" in bob.cli.refuses("bucket", "update", f"/s3v/{anns.name}", "--owner", bob.name)


def test_a_deny_binds_the_owner_who_can_repair_it_and_not_root(anns, root):
    set_policy(anns, allow("s3:*"), deny("s3:*"))
    with denied():
        anns.get("open/a")
    assert root.on(anns).get("open/a") == b"open/a"
    assert "Deny" in anns.get_bucket_policy()["Policy"]
    set_policy(anns, deny("s3:*BucketPolicy"))
    anns.delete_bucket_policy()
    assert anns.get("open/a") == b"open/a"


def test_the_not_forms(anns, ann, bob):
    set_policy(
        anns,
        {"Effect": "Allow", "NotAction": "s3:Delete*", "NotResource": arn(anns, "secret/*")},
        deny("s3:PutObject", NotPrincipal={"AWS": ann.name}),
    )
    anns.put("open/b")
    theirs = bob.on(anns)
    assert theirs.get("open/b") == b""
    for refused in (lambda: theirs.get("secret/a"), lambda: theirs.put("b"), lambda: theirs.delete_object(Key="b")):
        with denied():
            refused()


def test_a_home_folder_for_each_user(anns, bob, nobody):
    set_policy(
        anns,
        allow("s3:*", arn(anns, "home/${aws:username}/*")),
        allow("s3:ListBucket", arn(anns), Condition={"StringLike": {"s3:prefix": "home/${aws:username}/*"}}),
    )
    theirs, home = bob.on(anns), f"home/{bob.name}/"
    theirs.put(f"{home}a")
    assert theirs.keys(Prefix=home) == [f"{home}a"]
    with fails(404, "NoSuchKey"):
        theirs.get(f"{home}missing")
    with denied():
        theirs.keys(Prefix="home/")
    for caller, key in [(bob, "home/other/a"), (nobody, "home//a"), (nobody, "home/anonymous/a")]:
        with denied():
            caller.on(anns).put(key)


def test_conditions_on_tags(anns, bob):
    tagged = {"StringEquals": {"s3:ExistingObjectTag/Class": "open"}}
    few_tags = {"ForAllValues:StringEquals": {"s3:RequestObjectTagKeys": ["Class", "Team"]}}
    set_policy(anns, allow("s3:GetObject", Condition=tagged), allow("s3:PutObject*", Condition=few_tags))
    anns.put("tagged", b"body", Tagging="Class=open")
    assert bob.on(anns).get("tagged") == b"body"
    with denied():
        bob.on(anns).get("open/a")
    bob.on(anns).put("new", Tagging="Team=x")
    with denied():
        bob.on(anns).put("new", Tagging="Team=x&Other=y")


def test_conditions_on_how_a_request_is_signed_and_sent(server, anns, ann):
    set_policy(
        anns,
        deny("s3:GetObject", Condition={"StringEquals": {"s3:signatureversion": "AWS"}}),
        deny("s3:PutObject", Condition={"StringNotEquals": {"s3:authType": "REST-HEADER"}}),
        allow("s3:GetObject", Condition={"StringLike": {"aws:Referer": "https://site.test/*"}}),
    )
    for version, operation, status in [("s3", "get", 403), ("s3v4", "get", 200), ("s3v4", "put", 403)]:
        url = ann.client(signature_version=version).generate_presigned_url(f"{operation}_object", anns.source("open/a"))
        assert unsigned(server.endpoint, operation.upper(), url).status == status
    for referer, status in [("https://site.test/page", 200), ("https://other.test/", 403)]:
        assert unsigned(server.endpoint, "GET", anns.path("open/a"), headers={"referer": referer}).status == status


def test_a_policy_can_demand_signed_bodies(anns, ann, cleanup):
    unsigned_modes = {"s3:x-amz-content-sha256": [UNSIGNED, UNSIGNED_CHUNKS_TRAILER]}
    set_policy(anns, deny("s3:PutObject", Condition={"StringEquals": unsigned_modes}))
    client, path = RawClient(ann.endpoint), anns.path("new")
    cleanup.callback(client.close)

    with_stray_hash = client.sign("PUT", path, {"X-Amz-Content-Sha256": UNSIGNED}, expires=600)
    with_stray_hash.headers["x-amz-content-sha256"] = sha256(b"")
    for head in [
        client.sign("PUT", path, payload=UNSIGNED),
        client.sign("PUT", path, payload=UNSIGNED_CHUNKS_TRAILER),
        client.sign("PUT", path, expires=600),
        with_stray_hash,
    ]:
        assert client.send(head).error == (403, "AccessDenied")

    client.request("PUT", path, body=b"x", payload=sha256(b"x")).ok()
    head = client.sign("PUT", path, None, {"x-amz-decoded-content-length": 1}, payload=SIGNED_CHUNKS)
    client.send(head, b"".join(head.chunked([b"y"]))).ok()
    assert anns.get("new") == b"y"


def test_a_policy_can_demand_tls(either_endpoint):
    bucket = Bucket.create(Caller.create(either_endpoint).s3)
    set_policy(
        bucket,
        deny("s3:*", Condition={"Bool": {"aws:SecureTransport": "false"}}),
        deny("s3:*", Condition={"NumericLessThan": {"s3:TlsVersion": 1.2}}),
        allow("s3:ListBucket", Condition={"NumericGreaterThanEquals": {"s3:TlsVersion": 1.2}}),
    )
    assert unsigned(either_endpoint, "GET", bucket.path()).status == (200 if either_endpoint.authority else 403)


def test_a_copy_needs_its_source_and_a_rename_both_ends(anns, bob, raw):
    set_policy(anns, allow("s3:*", arn(anns, "open/*")), allow("s3:PutObject", arn(anns, "drop/*")))
    theirs = bob.on(anns)
    theirs.copy_object(Key="drop/a", CopySource=anns.source("open/a"))
    with denied():
        theirs.copy_object(Key="open/b", CopySource=anns.source("secret/a"))
    for source, target in [("drop/a", "open/b"), ("open/a", "secret/b")]:
        with denied():
            theirs.rename_object(Key=target, RenameSource=source)
    deleted = theirs.delete_objects(Delete={"Objects": [{"Key": "open/a"}, {"Key": "secret/a"}]})
    assert [(error["Key"], error["Code"]) for error in deleted["Errors"]] == [("secret/a", "AccessDenied")]
    assert anns.keys() == ["drop/a", "secret/a"]


@pytest.mark.parametrize("option", ["NONE", "TO_TRASH"])
def test_a_rename_that_replaces_nothing_passes_a_write_once_policy(anns, ann, cleanup, option):
    set_policy(anns, deny("s3:PutObject", Condition={"Null": {"s3:if-none-match": "true"}}))
    files = webhdfs.Files(ann.endpoint, f"/s3v/{anns.name}")
    cleanup.callback(files.close)
    files.rename("open/a", "open/b", renameoptions=option)
    with webhdfs.refused("AlreadyExists"):
        files.rename("open/b", "secret/a", renameoptions=option)
    with webhdfs.refused("AccessDenied"):
        files.rename("open/b", "secret/a", renameoptions=f"{option},OVERWRITE")
    assert (anns.get("open/b"), anns.get("secret/a")) == (b"open/a", b"secret/a")


def test_a_link_is_judged_as_its_target(anns, ann):
    link = Bucket(ann.s3, unique_name())
    ann.cli("bucket", "link", f"/s3v/{anns.name}", f"/s3v/{link.name}")
    with fails(400, "MalformedPolicy"):
        set_policy(link, deny("s3:GetObject", arn(link, "secret/*")))
    set_policy(link, deny("s3:GetObject", arn(anns, "secret/*")))
    assert link.get("open/a") == b"open/a"
    with denied():
        link.get("secret/a")


def statement_with(**elements):
    statement = allow("s3:GetObject", Principal="*") | elements
    return document({name: value for name, value in statement.items() if value is not None})


MALFORMED = {
    "in its JSON": "{",
    "must be a JSON object": "[]",
    "no Statement": document(),
    "Version": statement_with().replace("2012-10-17", "2012-10-18"),
    "Effect is given twice": statement_with().replace('"Effect"', '"Effect": "Deny", "Effect"'),
    "Conditions is unknown": statement_with(Conditions={}),
    "Allow or Deny": statement_with(Effect="allow"),
    "no Principal": statement_with(Principal=None),
    "only with Deny": statement_with(Principal=None, NotPrincipal={"AWS": "ann"}),
    "Service": statement_with(Principal={"Service": "logging.s3.amazonaws.com"}),
    "user/*": statement_with(Principal={"AWS": "arn:aws:iam:::user/*"}),
    "s3:GetObjects": statement_with(Action=["s3:GetObject", "s3:GetObjects"]),
    "kms:Decrypt": statement_with(Effect="Deny", Action="kms:Decrypt"),
    "only s3 actions": statement_with(Action="admin:*"),
    "Action is empty": statement_with(Action=[]),
    "both Action and NotAction": statement_with(NotAction="s3:PutObject"),
    "no Resource": statement_with(Resource=None),
    "not a resource": statement_with(Resource="bucket/*"),
    "each Resource must be": statement_with(Resource="arn:aws:s3:::another/*"),
    "aws:user is not": statement_with(Resource="arn:aws:s3:::*/${aws:user}"),
    "StringEqual is": statement_with(Condition={"StringEqual": {"s3:prefix": ""}}),
    "NullIfExists": statement_with(Condition={"NullIfExists": {"s3:prefix": "true"}}),
    "s3:prefixes": statement_with(Condition={"StringEquals": {"s3:prefixes": ""}}),
    "10.0.0.0/33": statement_with(Condition={"IpAddress": {"aws:SourceIp": "10.0.0.0/33"}}),
    "ISO 8601": statement_with(Condition={"DateLessThan": {"aws:CurrentTime": "tomorrow"}}),
    "none of the actions": statement_with(Action="s3:PutObject", Condition={"Null": {"s3:ExistingObjectTag/a": True}}),
    "never apply: actions": statement_with(Effect="Deny", Resource="arn:aws:s3:::bucket"),
    "never apply": statement_with(Effect="Deny", Action="s3:ListBucket", Resource="arn:aws:s3:::bucket/*"),
    "20480": statement_with(Sid="x" * 20480),
    "256 variables": statement_with(Resource="arn:aws:s3:::*" + "?" * 257),
    "recursion": "[" * 5000,
}


def test_what_is_not_understood_is_refused_with_its_cause(anns, ann):
    for cause, text in MALFORMED.items():
        with pytest.raises(ann.s3.exceptions.ClientError, match="MalformedPolicy") as refusal:
            anns.put_bucket_policy(Policy=text)
        assert cause in str(refusal.value)
    with fails(404, "NoSuchBucketPolicy"):
        anns.get_bucket_policy()


def test_a_policy_as_windows_saves_it(anns, nobody):
    text = json.dumps(json.loads(statement_with()), indent=2).replace("\n", "\r\n")
    anns.put_bucket_policy(Policy=f"\ufeff{text}\r\n")
    assert nobody.on(anns).get("open/a") == b"open/a"
