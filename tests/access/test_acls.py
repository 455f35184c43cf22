import pytest

from rigs.access import Caller, allow, denied, deny, set_policy
from rigs.sdk import Bucket, fails, unique_name

EVERYONE = "http://acs.amazonaws.com/groups/global/AllUsers"


def grants(acl):
    return {(grant["Grantee"].get("ID") or grant["Grantee"]["URI"], grant["Permission"]) for grant in acl["Grants"]}


def works(call):
    try:
        call()
    except Exception as error:
        assert "AccessDenied" in str(error)
        return False
    return True


def own(bucket, ownership):
    bucket.put_bucket_ownership_controls(OwnershipControls={"Rules": [{"ObjectOwnership": ownership}]})


def block(bucket, setting):
    bucket.put_public_access_block(PublicAccessBlockConfiguration={setting: True})


@pytest.mark.parametrize("permission", ["Read", "Write", "ReadACP", "WriteACP", "FullControl"])
def test_each_permission_of_a_bucket(anns, bob, permission):
    grant, theirs = {f"Grant{permission}": f'id="{bob.name}"'}, bob.on(anns)
    anns.put_bucket_acl(**grant)
    calls = {
        "Read": theirs.keys,
        "Write": lambda: theirs.put("new"),
        "ReadACP": theirs.get_bucket_acl,
        "WriteACP": lambda: theirs.put_bucket_acl(**grant),
    }
    allowed = [name for name, call in calls.items() if works(call)]
    assert allowed == (list(calls) if permission == "FullControl" else [permission])
    assert not any(map(works, [lambda: theirs.get("open/a"), theirs.get_bucket_policy, theirs.delete_bucket]))


@pytest.mark.parametrize("permission", ["Read", "ReadACP", "WriteACP", "FullControl"])
def test_each_permission_of_an_object(anns, bob, permission):
    grant, theirs = {"Key": "open/a", f"Grant{permission}": f"id={bob.name}"}, bob.on(anns)
    anns.put_object_acl(**grant)
    calls = {
        "Read": lambda: theirs.get("open/a"),
        "ReadACP": lambda: theirs.get_object_acl(Key="open/a"),
        "WriteACP": lambda: theirs.put_object_acl(**grant),
    }
    allowed = [name for name, call in calls.items() if works(call)]
    assert allowed == (list(calls) if permission == "FullControl" else [permission])
    assert not any(map(works, [lambda: theirs.put("open/a"), lambda: theirs.get("secret/a")]))


@pytest.mark.parametrize(
    ("canned", "expected"),
    [("private", [False, False]), ("authenticated-read", [True, False]), ("public-read", [True, True])],
)
def test_canned_acls_last_until_the_object_is_replaced(anns, bob, nobody, canned, expected):
    readers = [lambda: bob.on(anns).get("key"), lambda: nobody.on(anns).get("key")]
    anns.put("key", ACL=canned)
    assert list(map(works, readers)) == expected
    anns.put("key")
    assert not any(map(works, readers))


def test_an_acl_reads_back_as_it_was_given(server, anns, ann):
    email = f"{unique_name()}@example.test"
    friend = Caller.create(server.endpoint, "--email", email)
    acl = {name: anns.get_bucket_acl()[name] for name in ("Owner", "Grants")}
    acl["Grants"] += [
        {"Grantee": {"Type": "AmazonCustomerByEmail", "EmailAddress": email}, "Permission": "WRITE"},
        {"Grantee": {"Type": "Group", "URI": EVERYONE}, "Permission": "READ"},
    ]
    anns.put_bucket_acl(AccessControlPolicy=acl)
    assert grants(anns.get_bucket_acl()) == {(ann.name, "FULL_CONTROL"), (friend.name, "WRITE"), (EVERYONE, "READ")}
    with denied():
        anns.put_bucket_acl(AccessControlPolicy=acl | {"Owner": {"ID": friend.name}})


def test_bad_acls_are_refused(anns, bob):
    for options, code in [
        ({"ACL": "public"}, "InvalidArgument"),
        ({"GrantRead": "id=no-such-user"}, "InvalidArgument"),
        ({"GrantRead": "uri=http://example.test/all"}, "InvalidArgument"),
        ({"GrantRead": "emailAddress=no@example.test"}, "UnresolvableGrantByEmailAddress"),
        ({"GrantRead": ",".join([f"id={bob.name}"] * 101)}, "MalformedACLError"),
        ({"ACL": "private", "GrantRead": f"id={bob.name}"}, "InvalidRequest"),
    ]:
        with fails(400, code):
            anns.put("key", **options)
    assert "key" not in anns.keys()


def test_a_guest_owns_the_acl_of_what_it_writes_until_ownership_is_enforced(anns, ann, bob):
    set_policy(anns, allow("s3:PutObject"))
    theirs = bob.on(anns)
    theirs.put("key", b"body")
    assert theirs.get("key") == anns.get("key") == b"body"
    assert theirs.get_object_acl(Key="key")["Owner"]["ID"] == bob.name
    with denied():
        anns.get_object_acl(Key="key")

    own(anns, "BucketOwnerEnforced")
    assert grants(anns.get_object_acl(Key="key")) == {(ann.name, "FULL_CONTROL")}
    assert {entry["Owner"]["ID"] for entry in anns.list_objects()["Contents"]} == {ann.name}
    with denied():
        theirs.get("key")
    theirs.put("key", ACL="bucket-owner-full-control")
    with fails(400, "AccessControlListNotSupported"):
        anns.put("key", ACL="public-read")
    with fails(400, "AccessControlListNotSupported"):
        anns.put_bucket_acl(ACL="private")


def test_leave_to_write_by_a_policy_is_no_leave_to_share(anns, bob):
    set_policy(anns, allow("s3:PutObject"))
    theirs = bob.on(anns)
    theirs.put("key", ACL="bucket-owner-full-control")
    sharing = [
        lambda: theirs.put("other", ACL="public-read"),
        lambda: theirs.put_object_acl(Key="key", ACL="public-read"),
        lambda: theirs.put_object_tagging(Key="key", Tagging={"TagSet": []}),
    ]
    assert not any(map(works, sharing))
    anns.put_bucket_acl(GrantWrite=f"id={bob.name}")
    assert all(map(works, sharing))


def test_a_guest_can_hand_an_object_over(anns, ann, bob):
    anns.put_bucket_acl(GrantWrite=f"id={bob.name}")
    with fails(400, "InvalidBucketAclWithObjectOwnership"):
        own(anns, "BucketOwnerEnforced")
    for ownership, owner in [("ObjectWriter", bob), ("BucketOwnerPreferred", ann)]:
        own(anns, ownership)
        bob.on(anns).put("key", ACL="bucket-owner-full-control")
        assert anns.get_object_acl(Key="key")["Owner"]["ID"] == owner.name


def test_a_former_owner_keeps_nothing(root, anns, bob):
    anns.put_bucket_acl(ACL="log-delivery-write")
    anns.put("with-acl", ACL="log-delivery-write")
    root.on(anns).put("roots", ACL="log-delivery-write")
    root.cli("bucket", "update", f"/s3v/{anns.name}", "--owner", bob.name)
    for key in ("open/a", "with-acl", "roots"):
        bob.on(anns).get(key)
        assert bob.on(anns).get_object_acl(Key=key)["Owner"]["ID"] == bob.name
        with denied():
            anns.get(key)
    with denied():
        anns.keys()


def test_a_policy_can_stop_a_writer_from_sharing(anns, ann):
    limited = ann.assume(allow("s3:PutObject")).on(anns)
    set_policy(anns, deny("s3:PutObjectAcl", f"arn:aws:s3:::{anns.name}/secret/*"))
    for bucket, key in [(limited, "open/b"), (anns, "secret/b")]:
        bucket.put(key, ACL="private")
        with denied():
            bucket.put(key, ACL="public-read")


def test_blocking_and_ignoring_public_acls(ann, nobody):
    bucket = Bucket(ann.s3, unique_name())
    bucket.create_bucket(ACL="public-read")
    bucket.put("key", ACL="public-read")
    readers = [nobody.on(bucket).keys, lambda: nobody.on(bucket).get("key")]
    block(bucket, "BlockPublicAcls")
    assert all(map(works, readers))
    assert not works(lambda: bucket.put("new", ACL="authenticated-read"))
    assert not works(lambda: bucket.put_bucket_acl(ACL="public-read-write"))
    block(bucket, "IgnorePublicAcls")
    assert not any(map(works, readers))


@pytest.mark.parametrize(
    ("elements", "is_public"),
    [
        ({}, True),
        ({"Principal": {"AWS": "someone"}}, False),
        ({"Condition": {"IpAddress": {"aws:SourceIp": "127.0.0.0/8"}}}, False),
        ({"Condition": {"IpAddress": {"aws:SourceIp": ["127.0.0.0/8", "0.0.0.0/1"]}}}, True),
        ({"Condition": {"NotIpAddress": {"aws:SourceIp": "10.0.0.0/8"}}}, True),
        ({"Condition": {"StringEquals": {"aws:username": "someone"}}}, False),
        ({"Condition": {"StringEqualsIfExists": {"aws:username": "someone"}}}, True),
        ({"Condition": {"StringLike": {"aws:username": "*"}}}, True),
    ],
)
def test_which_policies_are_public(anns, elements, is_public):
    set_policy(anns, allow("s3:GetObject", **elements))
    assert anns.get_bucket_policy_status()["PolicyStatus"]["IsPublic"] == is_public
    block(anns, "BlockPublicPolicy")
    assert works(lambda: set_policy(anns, allow("s3:GetObject", **elements))) != is_public


def test_a_restricted_public_policy_grants_nothing_and_still_denies(anns, bob, nobody):
    set_policy(anns, allow("s3:GetObject"), deny("s3:PutObject"))
    block(anns, "RestrictPublicBuckets")
    assert anns.get("open/a") == b"open/a"
    refused = [lambda: bob.on(anns).get("open/a"), lambda: nobody.on(anns).get("open/a"), lambda: anns.put("new")]
    assert not any(map(works, refused))
