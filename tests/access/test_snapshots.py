import pytest

from rigs.access import allow, arn, denied, deny, set_policy
from rigs.raw import RawClient

SPELLINGS = [".snapshot/s/{}/a", "{}/.snapshot/s/a"]


def call(caller, method, bucket, path, operation, **parameters):
    target = f"/webhdfs/v1/s3v/{bucket.name}/{path}"
    return RawClient(caller.endpoint).request(method, target, {"op": operation, **parameters})


def take(caller, bucket, name="s"):
    return call(caller, "PUT", bucket, "", "CREATESNAPSHOT", snapshotname=name)


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_a_rule_on_a_prefix_holds_in_a_snapshot_on_both_faces(ann, bob, anns, spelling):
    take(ann, anns).ok()
    set_policy(
        anns,
        allow(["s3:GetObject", "s3:ListBucket"]),
        deny("s3:GetObject", arn(anns, "secret/*")),
        deny("s3:ListBucket", Condition={"StringLike": {"s3:prefix": "secret/*"}}),
    )
    allowed, hidden, theirs = spelling.format("open"), spelling.format("secret"), bob.on(anns)
    assert theirs.get(allowed) == call(bob, "GET", anns, allowed, "OPEN").body == b"open/a"
    assert theirs.keys(Prefix=allowed[:-1]) == [allowed]
    with denied():
        theirs.get(hidden)
    with denied():
        theirs.keys(Prefix=hidden[:-1])
    with denied():
        anns.copy_object(Key="open/copy", CopySource=anns.source(hidden))
    assert call(bob, "GET", anns, hidden, "OPEN").status == 403
    assert call(bob, "GET", anns, hidden[:-2], "LISTSTATUS").status == 403


def test_an_old_acl_or_tag_grants_nothing(ann, bob, anns):
    set_policy(anns, allow("s3:GetObject", Condition={"StringEquals": {"s3:ExistingObjectTag/class": "open"}}))
    anns.put("shared", ACL="public-read")
    anns.put("tagged", Tagging="class=open")
    take(ann, anns).ok()
    for key in ("shared", "tagged"):
        bob.on(anns).get(key)
        anns.get(f".snapshot/s/{key}")
        with denied():
            bob.on(anns).get(f".snapshot/s/{key}")


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_one_is_never_public_and_can_be_closed_by_name(ann, bob, nobody, anns, spelling):
    take(ann, anns).ok()
    key = spelling.format("open")
    by_prefix = deny("s3:ListBucket", Condition={"StringLike": {"s3:prefix": "*.snapshot/*"}})
    for caller, denials in [(nobody, []), (bob, [deny("s3:GetObject", arn(anns, "*.snapshot/*")), by_prefix])]:
        set_policy(anns, allow("s3:*"), *denials)
        assert caller.on(anns).get("open/a") == b"open/a"
        with denied():
            caller.on(anns).get(key)
        with denied():
            caller.on(anns).keys(Prefix=key[:-1])


def test_not_even_root_changes_one(root, anns):
    take(root, anns).ok()
    with pytest.raises(root.s3.exceptions.ClientError, match="snapshots are read-only"):
        root.on(anns).delete_object(Key=".snapshot/s/open/a")
    assert call(root, "DELETE", anns, ".snapshot/s/open", "DELETE", recursive="true").status == 403


def test_who_may_take_one(root, ann, user, anns):
    set_policy(anns, allow("*"))
    root.grant(user, allow("s3:*"))
    assert take(user, anns).status == 403
    root.grant(user, allow("admin:CreateSnapshot", arn(anns)))
    take(user, anns).ok()
    assert call(user, "DELETE", anns, "", "DELETESNAPSHOT", snapshotname="s").status == 403

    root.cli("bucket", "update", f"/s3v/{anns.name}", "--space-quota", "1GiB")
    assert [take(caller, anns, "later").status for caller in (ann, user, root)] == [403, 403, 200]
