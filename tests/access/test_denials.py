"""A Deny holds however the call is spelt, and whatever an object brings with it."""

import pytest

from rigs.access import allow, arn, denied, deny, set_policy, unsigned
from rigs.programs import store_many
from rigs.sdk import Bucket, fails
from rigs.webhdfs import Files, refused

PLAIN_RIGHTS = ["s3:GetObject", "s3:PutObject", "s3:DeleteObject"]
PUBLIC_ACL = {"StringEquals": {"s3:x-amz-acl": "public-read"}}


def to(user):
    return {"AWS": user.name}


def errors_of_batch(bucket, **entry):
    return [error["Code"] for error in bucket.delete_objects(Delete={"Objects": [entry]}).get("Errors", [])]


@pytest.fixture
def files_of(anns, cleanup):
    def make(user):
        files = Files(user.endpoint, f"/s3v/{anns.name}")
        cleanup.callback(files.close)
        return files

    return make


@pytest.mark.parametrize("action", ["s3:DeleteObject", "s3:DeleteObjectVersion"])
def test_either_deny_protects_an_unversioned_object(anns, bob, files_of, action):
    set_policy(anns, allow("s3:*"), deny(action, arn(anns, "secret/*")))
    bobs, files = bob.on(anns), files_of(bob)
    for version in ({}, {"VersionId": "null"}):
        with denied():
            bobs.delete_object(Key="secret/a", **version)
        assert errors_of_batch(bobs, Key="secret/a", **version) == ["AccessDenied"]
    with denied():
        bobs.rename_object(Key="taken", RenameSource="secret/a")
    with refused("AccessDenied"):
        files.delete("secret", recursive=True)
    with refused("AccessDenied"):
        files.concat("open/a", "secret/a")
    assert anns.get("secret/a") == b"secret/a"
    bobs.delete_object(Key="open/a", VersionId="null")


def test_a_deny_of_deleting_covers_the_current_version_and_not_older_ones(anns, bob):
    anns.put_bucket_versioning(VersioningConfiguration={"Status": "Enabled"})
    current = anns.put("open/a", b"new")["VersionId"]
    set_policy(anns, allow("s3:*"), deny("s3:DeleteObject", arn(anns, "*")))
    with denied():
        bob.on(anns).delete_object(Key="open/a", VersionId=current)
    assert errors_of_batch(bob.on(anns), Key="open/a", VersionId=current) == ["AccessDenied"]
    bob.on(anns).delete_object(Key="open/a", VersionId="null")
    assert anns.get("open/a") == b"new"


def test_a_deny_of_deleting_versions_allows_markers_until_versioning_is_suspended(anns, bob):
    set_policy(anns, allow("s3:*"), deny("s3:DeleteObjectVersion", arn(anns, "*")))
    anns.put_bucket_versioning(VersioningConfiguration={"Status": "Enabled"})
    bob.on(anns).delete_object(Key="open/a")
    anns.put_bucket_versioning(VersioningConfiguration={"Status": "Suspended"})
    with denied():
        bob.on(anns).delete_object(Key="open/a")
    assert anns.get("open/a", VersionId="null") == b"open/a"


@pytest.mark.parametrize(
    ("action", "operation", "options"),
    [
        ("GetObject", "get_object", {}),
        ("GetObjectTagging", "get_object_tagging", {}),
        ("GetObjectAcl", "get_object_acl", {}),
        ("PutObjectAcl", "put_object_acl", {"ACL": "public-read"}),
        ("PutObjectTagging", "put_object_tagging", {"Tagging": {"TagSet": []}}),
        ("DeleteObjectTagging", "delete_object_tagging", {}),
    ],
)
def test_a_version_id_gets_around_no_deny(anns, bob, action, operation, options):
    set_policy(anns, allow("s3:*"), deny(f"s3:{action}", arn(anns, "secret/*")))
    call = getattr(bob.on(anns), operation)
    call(Key="open/a", VersionId="null", **options)
    with denied():
        call(Key="secret/a", VersionId="null", **options)


@pytest.mark.parametrize("key", ["aws:PrincipalAccount", "aws:userid"])
def test_an_unsigned_caller_has_the_account_anonymous(anns, bob, nobody, root, key):
    set_policy(anns, allow("s3:GetObject", Condition={"StringNotEquals": {key: "anonymous"}}))
    assert bob.on(anns).get("open/a")
    with denied():
        nobody.on(anns).get("open/a")

    set_policy(anns, allow("s3:GetObject", Condition={"StringEquals": {key: "anonymous"}}))
    assert nobody.on(anns).get("open/a")
    assert anns.get_bucket_policy_status()["PolicyStatus"]["IsPublic"]
    assert "unsigned callers" in root.cli.refuses("user", "create", "anonymous")


@pytest.mark.parametrize("tags", ["class=secret", "CLASS=secret", "Class=open&class=secret"])
@pytest.mark.parametrize("test", [{"StringEquals": "secret"}, {"StringNotEquals": "open"}])
def test_the_case_of_a_tags_key_does_not_matter(anns, bob, tags, test):
    def on(key):
        return {operator: {key: value} for operator, value in test.items()}

    anns.put("secret/a", Tagging=tags)
    anns.put("open/a", Tagging="class=open")
    set_policy(
        anns,
        allow("s3:*"),
        deny("s3:GetObject", Condition=on("s3:ExistingObjectTag/Class")),
        deny("s3:PutObject", Condition=on("s3:RequestObjectTag/Class")),
    )
    bob.on(anns).get("open/a")
    with denied():
        bob.on(anns).get("secret/a")
    with denied():
        bob.on(anns).put("new", Tagging=tags)


@pytest.mark.parametrize("operator", ["ArnEquals", "ArnLike", "StringEquals"])
@pytest.mark.parametrize(
    "spelling", ["{}", "arn:aws:iam::{}:root", "arn:aws:iam::123456789012:user/{}", "arn:aws-cn:iam:::user/{}"]
)
def test_a_principals_arn_has_every_spelling_of_a_principal(anns, bob, operator, spelling):
    set_policy(
        anns, allow("s3:*"), deny("s3:GetObject", Condition={operator: {"aws:PrincipalArn": spelling.format(bob.name)}})
    )
    assert anns.get("open/a")
    with denied():
        bob.on(anns).get("open/a")


@pytest.mark.parametrize(
    ("denial", "brought"),
    [
        (deny("s3:PutObjectAcl"), {"ACL": "public-read"}),
        (deny("s3:PutObjectTagging"), {"Tagging": "class=x"}),
        (deny("s3:PutObject", Condition=PUBLIC_ACL), {"ACL": "public-read"}),
        (deny("s3:PutObject", Condition={"StringEquals": {"s3:RequestObjectTag/class": "x"}}), {"Tagging": "class=x"}),
        (
            deny("s3:PutObject", Condition={"StringEquals": {"s3:x-amz-server-side-encryption": "AES256"}}),
            {"ServerSideEncryption": "AES256"},
        ),
    ],
)
def test_a_rename_brings_nothing_that_is_denied_at_its_destination(anns, bob, files_of, denial, brought):
    set_policy(
        anns, allow(PLAIN_RIGHTS, Principal=to(bob)), denial | {"Resource": arn(anns, "prod/*"), "Principal": to(bob)}
    )
    for key in ("prod/", "scratch/plain", "scratch/deep/plain", "other/deep/plain"):
        anns.put(key)
    anns.put("scratch/deep/k", **brought)
    bobs, files = bob.on(anns), files_of(bob)

    with denied():
        bobs.rename_object(Key="prod/k", RenameSource="scratch/deep/k")
    for source, destination in [
        ("scratch/deep/k", "prod/k"),
        ("scratch/deep/k", "prod"),
        ("scratch", "prod/d"),
        ("scratch", "prod"),
    ]:
        with refused("AccessDenied"):
            files.rename(source, destination)

    bobs.rename_object(Key="prod/plain", RenameSource="scratch/plain")
    assert files.rename("other", "prod")
    assert files.rename("scratch", "elsewhere")
    assert anns.keys(Prefix="prod/") == ["prod/", "prod/other/deep/plain", "prod/plain"]


def test_a_rename_keeps_the_tags_that_no_policy_denies(anns, bob, files_of):
    secret = {"StringEquals": {"s3:RequestObjectTag/class": "secret"}}
    set_policy(anns, allow(PLAIN_RIGHTS), deny("s3:PutObjectTagging", arn(anns, "prod/*"), Condition=secret))
    for key in ("d/", "d/a", "d/a+", "d/a/b", "d/a/c/", "d/z"):
        anns.put(key, Tagging="class=open")
    assert files_of(bob).rename("d", "prod")
    assert anns.get_object_tagging(Key="prod/a/b")["TagSet"] == [{"Key": "class", "Value": "open"}]


def test_a_rename_cannot_claim_to_hand_an_object_over(anns, bob, files_of):
    handed_over = "bucket-owner-full-control"
    otherwise = {"StringNotEquals": {"s3:x-amz-acl": handed_over}}
    set_policy(anns, allow(PLAIN_RIGHTS), deny("s3:PutObject", arn(anns, "prod/*"), Condition=otherwise))
    bob.on(anns).put("kept")
    bob.on(anns).put("given", ACL=handed_over)
    for source, status in [("kept", 403), ("given", 200)]:
        headers = {"x-amz-rename-source": source, "x-amz-acl": handed_over}
        assert files_of(bob).raw.request("PUT", anns.path("prod/k"), {"renameObject": ""}, headers).status == status


def test_a_rename_takes_no_tags_out_from_under_a_deny(anns, bob, files_of):
    anns.put("secret/d/k", Tagging="patient=ann")
    set_policy(anns, allow("s3:*"), deny("s3:GetObjectTagging", arn(anns, "secret/*")))
    bobs, files = bob.on(anns), files_of(bob)
    with denied():
        bobs.rename_object(Key="k", RenameSource="secret/d/k")
    for source in ("secret/d/k", "secret/d", "secret"):
        with refused("AccessDenied"):
            files.rename(source, "open")
    bobs.rename_object(Key="untagged", RenameSource="secret/a")
    assert files.rename("secret/d", "secret/e")


def test_a_directory_of_several_pages_is_checked_whole(server, anns, bob, root, files_of):
    store_many(server.endpoint, anns.name, 2500, 1)
    top = max(anns.list_objects_v2(Delimiter="/")["CommonPrefixes"], key=lambda it: len(anns.keys(Prefix=it["Prefix"])))
    set_policy(anns, allow(PLAIN_RIGHTS), deny("s3:PutObjectAcl", arn(anns, "*")))
    assert files_of(bob).rename(top["Prefix"].rstrip("/"), "moved")
    root.on(anns).put("moved/~last", ACL="public-read")
    with refused("AccessDenied"):
        files_of(bob).rename("moved", "again")


def test_no_bytes_are_added_to_an_object_whose_acl_the_caller_is_denied(anns, bob, files_of):
    anns.put("site", b"page", ACL="public-read")
    set_policy(anns, allow(PLAIN_RIGHTS, Principal=to(bob)), deny("s3:PutObjectAcl", arn(anns, "*"), Principal=to(bob)))
    files = files_of(bob)
    with denied():
        bob.on(anns).put("site", b"more", WriteOffsetBytes=4)
    for edit in [
        lambda key: files("APPEND", key, b"more"),
        lambda key: files("TRUNCATE", key, newlength=1),
        lambda key: files.concat(key, "secret/a"),
        lambda key: files.open_writer(key, mode="append"),
    ]:
        with refused("AccessDenied"):
            edit("site")
        edit("open/a")
    assert anns.get("site") == b"page"


def test_an_append_that_asks_to_be_private_is_not_added_to_a_public_object(anns):
    anns.put("site", b"page", ACL="public-read")
    with fails(400, "InvalidRequest"):
        anns.put("site", b"private", WriteOffsetBytes=4, ACL="private")
    anns.put("open/a", b"private", WriteOffsetBytes=6, ACL="private")
    assert anns.get("site") == b"page"


@pytest.mark.parametrize("key", ["", "site"])
def test_an_acl_document_with_no_list_wipes_nothing(server, raw, s3, key):
    bucket = Bucket.create(s3)
    bucket.put_bucket_acl(ACL="public-read")
    bucket.put("site", ACL="public-read")
    reply = raw.request("PUT", bucket.path(key), {"acl": ""}, body=b"<AccessControlPolicy/>")
    assert (reply.status, reply.texts("Code")) == (400, ["MalformedACLError"])
    assert unsigned(server.endpoint, "GET", bucket.path(key)).status == 200


def test_a_pattern_of_another_accounts_users_denies_and_never_allows(anns, bob):
    users = {"ArnLike": {"aws:PrincipalArn": "arn:aws:iam::123456789012:user/*"}}
    for statements in (
        [allow("s3:GetObject", Condition=users)],
        [allow("s3:*"), deny("s3:GetObject", Condition=users)],
    ):
        set_policy(anns, *statements)
        with denied():
            bob.on(anns).get("open/a")


def test_a_rename_shows_no_acl_that_a_deny_hides(anns, bob):
    anns.put("secret/a", ACL="public-read")
    set_policy(anns, allow("s3:*"), deny("s3:GetObjectAcl", arn(anns, "secret/*")))
    with denied():
        bob.on(anns).rename_object(Key="open/b", RenameSource="secret/a")
    bob.on(anns).rename_object(Key="secret/b", RenameSource="secret/a")
