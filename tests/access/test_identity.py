"""Grants follow a user and not a name, and what has been revoked stays revoked."""

from datetime import datetime, timedelta

import pytest

from rigs.access import Caller, allow, arn, denied, deny, document, set_policy
from rigs.endpoint import Endpoint
from rigs.sdk import Bucket, client, fails, unique_name


def create(root, name):
    return Caller(name, root.endpoint).with_key(root.cli.json("user", "create", name))


def replace(root, user):
    root.cli("user", "delete", user.name)
    return create(root, user.name)


def grantees(acl):
    return [grant["Grantee"]["ID"] for grant in acl["Grants"]]


@pytest.mark.parametrize(
    "naming",
    [
        lambda name: [allow("s3:GetObject", Principal={"AWS": name})],
        lambda name: [allow("s3:GetObject", Condition={"StringEquals": {"aws:username": name}})],
        lambda name: [allow("s3:GetObject", Condition={"ArnLike": {"aws:PrincipalArn": f"arn:aws:iam:::user/{name}"}})],
        lambda name: [allow("s3:GetObject", "arn:aws:s3:::*/home/${aws:username}")],
        lambda name: [allow("s3:GetObject"), deny("s3:GetObject", NotPrincipal={"AWS": name})],
        lambda name: [allow("s3:GetObject"), deny("s3:GetObject", Condition={"StringNotEquals": {"aws:userid": name}})],
    ],
)
def test_a_new_user_inherits_no_policy_that_named_a_deleted_one(root, user, anns, naming):
    key = f"home/{user.name}"
    anns.put(key, b"hers")
    set_policy(anns, *naming(user.name))
    written = anns.get_bucket_policy()["Policy"]
    assert user.on(anns).get(key)

    successor = replace(root, user)
    with denied():
        successor.on(anns).get(key)
    assert anns.get_bucket_policy()["Policy"] == written
    anns.put_bucket_policy(Policy=written)
    assert successor.on(anns).get(key)


def test_a_free_name_goes_to_its_first_holder_alone_and_a_deny_to_every_one(root, anns):
    name = unique_name("user")
    named = {"Principal": {"AWS": name}}
    set_policy(
        anns,
        allow("s3:ListBucket", **named),
        allow("s3:GetObject"),
        deny("s3:GetObject", arn(anns, "secret/*"), **named),
    )
    first = create(root, name)
    assert first.on(anns).keys()
    second = replace(root, first).on(anns)
    assert second.get("open/a")
    with denied():
        second.keys()
    with denied():
        second.get("secret/a")


def test_a_new_user_inherits_no_acl_object_or_upload(root, ann, user, anns):
    anns.put_bucket_acl(GrantRead=f"id={user.name}", GrantWrite='uri="http://acs.amazonaws.com/groups/global/AllUsers"')
    anns.put_object_acl(Key="secret/a", GrantRead=f"id={user.name}", GrantFullControl=f"id={ann.name}")
    user.on(anns).put("hers", b"diary")
    upload = user.on(anns).upload("unfinished", [b"draft"])

    successor = replace(root, user).on(anns)
    upload.bucket = successor
    upload.complete()
    for attempt in [
        successor.keys,
        *(lambda key=key: successor.get(key) for key in ("secret/a", "hers", "unfinished")),
    ]:
        with denied():
            attempt()
    assert grantees(anns.get_object_acl(Key="secret/a")) == [ann.name]
    assert root.on(anns).get_object_acl(Key="hers")["Owner"]["ID"] == ann.name


@pytest.mark.parametrize("through", ["her policy", "the bucket's policy", "the bucket's ACL"])
def test_an_uploader_loses_her_objects_with_her_right_to_write(root, user, anns, through):
    match through:
        case "her policy":
            root.grant(user, allow("s3:PutObject", arn(anns, "*")))
        case "the bucket's policy":
            names_its_class = {"StringEquals": {"s3:x-amz-storage-class": "STANDARD"}}
            set_policy(anns, allow("s3:PutObject", Principal={"AWS": user.name}, Condition=names_its_class))
        case _:
            anns.put_bucket_acl(GrantWrite=f"id={user.name}")
    hers = user.on(anns)
    hers.put("report", b"figures", StorageClass="STANDARD")
    assert hers.get("report") == b"figures"

    root.grant(user, allow("s3:ListAllMyBuckets"))
    anns.delete_bucket_policy()
    anns.put_bucket_acl(ACL="private")
    for operation in (hers.get_object, hers.get_object_acl, hers.get_object_tagging):
        with denied():
            operation(Key="report")
    assert anns.get("report") == b"figures"


def with_root_key(number):
    return {"O3_ACCESS_KEY": f"root-{number}", "O3_SECRET_KEY": f"the-secret-{number}"}


def works(url, variables):
    try:
        client(Endpoint(url, variables["O3_ACCESS_KEY"], variables["O3_SECRET_KEY"])).list_buckets()
    except Exception as error:
        assert "InvalidAccessKeyId" in str(error)
        return False
    return True


def test_a_node_that_starts_with_a_former_root_key_does_not_bring_it_back(new_cluster):
    cluster = new_cluster().form(3)
    first, second, third = cluster.nodes
    leaked = dict(first.env)
    first.env |= with_root_key(2)
    first.restart()
    second.restart()
    assert "former root key" in second.latest_log
    cluster.wipe(third)
    third.start()
    for node in cluster.nodes:
        assert (works(node.endpoint.url, leaked), works(node.endpoint.url, with_root_key(2))) == (False, True)


def test_a_rotated_key_lasts_as_long_as_the_old_one_was_made_to(root, user):
    def lifetime(key):
        (listed,) = [it for it in root.cli.json("user", "key", "list", user.name) if it["id"] == key["access_key"]]
        return datetime.fromisoformat(listed["expires"]) - datetime.fromisoformat(listed["created"])

    old = root.cli.json("user", "key", "create", user.name, "--expires", "90d")
    new = root.cli.json("user", "key", "rotate", old["access_key"])
    assert abs(lifetime(new) - timedelta(days=90)) < timedelta(seconds=5)


def test_a_policy_that_is_saved_on_a_condition_undoes_no_other_change(s3, raw):
    bucket = Bucket.create(s3)

    def save(method, effect=allow, **condition):
        body = document(effect("s3:GetObject", Principal="*")).encode() if method == "PUT" else b""
        headers = {name.replace("_", "-"): value for name, value in condition.items()}
        return raw.request(method, bucket.path(), {"policy": ""}, headers, body).status

    assert save("PUT", if_none_match="*") == 204
    seen = raw.get(bucket.path(), {"policy": ""}).headers["etag"]
    assert save("PUT", deny, if_match=seen) == 204
    assert [save("PUT", if_match=seen), save("DELETE", if_match=seen), save("PUT", if_none_match="*")] == [412] * 3
    assert "Deny" in bucket.get_bucket_policy()["Policy"]
    assert save("DELETE", if_match="*") == 204
    with fails(404, "NoSuchBucketPolicy"):
        bucket.get_bucket_policy()
