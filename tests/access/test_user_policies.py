import json

import pytest

from rigs.access import Caller, allow, arn, denied, deny, document, set_policy
from rigs.sdk import Bucket, unique_name


def names(caller):
    return [entry["Name"] for entry in caller.s3.list_buckets()["Buckets"]]


def test_a_policy_opens_anothers_bucket_until_it_is_deleted(root, user, anns):
    root.grant(user, allow("s3:ListBucket", arn(anns)), allow("s3:GetObject", arn(anns, "open/*")), name="read")
    assert names(user) == [anns.name]
    assert user.on(anns).get("open/a") == b"open/a"
    with denied():
        user.on(anns).get("secret/a")
    assert user.cli.json("user", "info", user.name)["policies"] == ["read"]
    assert "read" in user.cli("user", "policy", "list", user.name)
    assert len(json.loads(user.cli("user", "policy", "get", user.name, "read"))["Statement"]) == 2

    root.cli("user", "policy", "delete", user.name, "read")
    assert names(user) == []
    assert "no policy" in root.cli.refuses("user", "policy", "delete", user.name, "read")


def test_a_deny_anywhere_wins(root, user, anns):
    own = Bucket.create(user.s3)
    root.grant(user, allow("s3:*"), name="all")
    root.grant(user, deny(["s3:CreateBucket", "s3:PutObject", "s3:PutBucketPolicy"]), name="frozen")
    set_policy(anns, allow("s3:*"), deny("s3:GetObject", arn(anns, "secret/*")))
    for refused in [
        lambda: Bucket.create(user.s3),
        lambda: own.put("key"),
        lambda: set_policy(own, allow("s3:*")),
        lambda: user.on(anns).put("key"),
        lambda: user.on(anns).get("secret/a"),
    ]:
        with denied():
            refused()
    assert "denies" in user.cli.refuses("bucket", "create", f"/s3v/{unique_name()}")


def test_an_arn_names_one_bucket_of_one_volume(server, root, user, anns, tmp_path):
    volume, link = unique_name("volume"), Bucket(user.s3, unique_name())
    root.cli("volume", "create", volume)
    namesake = Bucket.create(Caller.create(server.endpoint, "--volume", volume).s3, anns.name)
    namesake.put("open/a", b"other")
    root.cli("bucket", "link", f"/{volume}/{anns.name}", f"/s3v/{link.name}")

    root.grant(user, allow("s3:GetObject", [arn(anns, "*"), "arn:aws:s3:::*"]))
    assert user.on(anns).get("open/a") == b"open/a"
    with denied():
        link.get("open/a")
    root.grant(user, allow("s3:GetObject", f"arn:aws:s3::{volume}:{anns.name}/*"))
    assert link.get("open/a") == b"other"
    with denied():
        user.on(anns).get("open/a")

    assert user.assume(allow("s3:GetObject", arn(link, "open/*"))).on(link).get("open/a") == b"other"
    (tmp_path / "policy").write_text(document(deny("s3:GetObject", arn(link, "*"))))
    refusal = root.cli.refuses("user", "policy", "set", user.name, "test", tmp_path / "policy")
    assert f"arn:aws:s3::{volume}:{anns.name}" in refusal


def test_a_deny_holds_when_its_name_becomes_a_link(root, user, anns):
    link = Bucket(user.s3, unique_name())
    root.grant(user, allow("s3:*"), deny("s3:GetObject", arn(link, "secret/*")))
    root.cli("bucket", "link", f"/s3v/{anns.name}", f"/s3v/{link.name}")
    assert link.get("open/a") == b"open/a"
    with denied():
        link.get("secret/a")


def test_admin_calls_can_be_granted_but_not_the_means_to_become_root(root, user, bob, tmp_path):
    volume = unique_name("team")
    root.grant(user, allow("admin:GetClusterStatus"), allow("admin:CreateVolume", "arn:aws:o3:::volume/team-*"))
    assert user.cli.json("admin", "status")["healthy"]
    assert user.cli.json("volume", "create", volume)["owner"] == user.name
    assert "denied" in user.cli.refuses("volume", "create", unique_name())

    root.grant(user, allow("*"))
    assert user.cli.json("user", "info", bob.name)["name"] == bob.name
    for command in [
        ("user", "token", "root"),
        ("user", "policy", "delete", user.name, "test"),
        ("admin", "backup", tmp_path / "backup"),
        ("admin", "webhook", "list"),
    ]:
        assert "only root may" in user.cli.refuses(*command)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_as_windows_saves_it(root, user, anns, tmp_path, encoding):
    text = json.dumps(json.loads(document(allow("s3:GetObject", arn(anns, "*")))), indent=2)
    (tmp_path / "policy").write_text(text, encoding, newline="\r\n")
    root.cli("user", "policy", "set", user.name, "test", tmp_path / "policy")
    assert user.on(anns).get("open/a") == b"open/a"


def test_what_cannot_be_a_users_policy(root, user, tmp_path):
    file = tmp_path / "policy"
    for name, text, cause in [
        (user.name, "", "JSON"),
        (user.name, document(allow("s3:*", Principal="*")), "Principal"),
        (user.name, " " * (1 << 20), "too large"),
        ("root", document(deny("*")), "root may do anything"),
        ("nobody-at-all", document(deny("*")), "does not exist"),
    ]:
        file.write_text(text)
        assert cause in root.cli.refuses("user", "policy", "set", name, "test", file)
    for number in range(20):
        root.grant(user, deny("s3:*"), name=str(number))
    assert "20 policies" in root.cli.refuses("user", "policy", "set", user.name, "more", file)
    assert len(root.cli.json("user", "policy", "list", user.name)) == 20
