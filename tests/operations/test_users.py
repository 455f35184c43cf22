import pytest

from rigs import sdk
from rigs.content import etag
from rigs.programs import Cli
from rigs.raw import RawClient
from rigs.sdk import Bucket, fails, unique_name


def test_a_user_is_known_by_name(o3, new_user):
    name = unique_name("user")
    endpoint = new_user(name, "--email", "someone@example.test")
    assert sdk.client(endpoint).list_buckets()["Owner"] == {"ID": name, "DisplayName": name}
    info = o3.json("user", "info", name)
    assert (info["email"], info["volume"], info["access_keys"]) == (
        "someone@example.test",
        "s3v",
        [endpoint.access_key],
    )
    assert name in o3("user", "list")
    assert endpoint.secret_key not in o3("user", "list", "--json") + o3("user", "info", name)
    assert name in o3.refuses("user", "create", name)


def test_keys_work_until_they_or_their_user_are_deleted(server, o3, new_user):
    name, access_key = unique_name("user"), unique_name("key")
    generated = new_user(name)
    o3("user", "key", "create", name, "--access-key", access_key, "--secret-key", "a/chosen/secret")
    first, second = RawClient(generated), RawClient(server.endpoint.with_key(access_key, "a/chosen/secret"))
    assert first.get("/").texts("Owner/ID") == second.get("/").texts("Owner/ID") == [name]

    o3("user", "key", "delete", generated.access_key)
    assert (first.get("/").error, second.get("/").status) == ((403, "InvalidAccessKeyId"), 200)
    o3("user", "delete", name)
    assert second.get("/").error == (403, "InvalidAccessKeyId")

    o3("user", "create", unique_name("user"), "--access-key", access_key, "--secret-key", "another-secret")
    assert second.get("/").error == (403, "SignatureDoesNotMatch")


def test_an_access_key_belongs_to_one_user(server, o3):
    taken = server.endpoint.access_key
    assert taken in o3.refuses("user", "create", unique_name("user"), "--access-key", taken, "--secret-key", "x" * 20)
    assert o3.json("user", "info", "root")["access_keys"] == [taken]


def test_a_user_sees_only_their_own_buckets(s3, bucket, new_user):
    own = Bucket.create(sdk.client(new_user()))
    own.put("key", b"body")
    assert [entry["Name"] for entry in own.s3.list_buckets()["Buckets"]] == [own.name]
    assert Bucket(s3, own.name).get("key") == b"body"


def test_nothing_works_on_anothers_bucket(bucket, new_user):
    bucket.put("key", b"private")
    upload = {"uploadId": bucket.upload("key", [b"part"]).id}
    stranger = RawClient(new_user())
    for method, key, query, headers in [
        *(("GET", "", {name: ""}, {}) for name in ("prefix", "versions", "uploads", "location")),
        ("GET", "", {"list-type": 2}, {}),
        ("DELETE", "", {}, {}),
        ("POST", "", {"delete": ""}, {}),
        *((method, key, {}, {}) for method in ("GET", "PUT", "DELETE") for key in ("key", "missing")),
        ("GET", "key", {"attributes": ""}, {"x-amz-object-attributes": "ETag"}),
        ("PUT", "moved", {"renameObject": ""}, {"x-amz-rename-source": bucket.path("key")}),
        ("POST", "key", {"uploads": ""}, {}),
        ("PUT", "key", upload | {"partNumber": 1}, {}),
        *((method, "key", upload, {}) for method in ("GET", "POST", "DELETE")),
        # Permissions come before conditions, whose outcome would tell of the object.
        ("GET", "key", {}, {"if-none-match": etag(b"private")}),
        ("GET", "key", {}, {"if-match": etag(b"other")}),
        ("PUT", "key", {}, {"if-none-match": "*"}),
    ]:
        assert stranger.request(method, bucket.path(key), query, headers).error == (403, "AccessDenied"), (
            method,
            query,
        )
    assert [stranger.request("HEAD", bucket.path(key)).status for key in ("", "key")] == [403, 403]
    assert bucket.get("key") == b"private"


@pytest.mark.parametrize("condition", [{}, {"CopySourceIfMatch": etag(b"other")}], ids=["plain", "conditional"])
def test_the_source_of_a_copy_is_authorized(bucket, new_user, condition):
    bucket.put("key", b"private")
    own = Bucket.create(sdk.client(new_user()))
    for key in ("key", "missing"):
        with fails(403, "AccessDenied"):
            own.copy_object(Key="copy", CopySource=bucket.source(key), **condition)
        with fails(403, "AccessDenied"):
            own.upload("copy").copy(1, bucket.source(key), **condition)
    assert own.keys() == []


def test_a_rename_cannot_reach_into_another_bucket(bucket, new_user):
    bucket.put("key", b"private")
    stranger, own = RawClient(new_user()), f"/{unique_name()}"
    stranger.put(own).ok()
    reply = stranger.request("PUT", f"{own}/key", {"renameObject": ""}, {"x-amz-rename-source": bucket.path("key")})
    assert reply.status in (400, 403, 404)
    assert (bucket.keys(), stranger.get(own).texts("Contents")) == (["key"], [])


def test_a_user_cannot_administer_others(o3, bucket, new_user):
    name = unique_name("user")
    endpoint = new_user(name)
    own = Bucket.create(sdk.client(endpoint))
    o3("bucket", "update", f"/s3v/{own.name}", "--object-quota", 1)
    for command in [
        f"user create {unique_name()}",
        "user key create root",
        f"volume create {unique_name()}",
        f"bucket update /s3v/{bucket.name} --owner {name}",
        f"bucket update /s3v/{own.name} --object-quota none",
        f"bucket link /s3v/{bucket.name} /s3v/{unique_name()}",
        f"bucket delete /s3v/{bucket.name}",
    ]:
        assert "root" in Cli(endpoint).refuses(*command.split()), command


def test_a_bucket_can_change_hands(o3, bucket, new_user):
    name = unique_name("user")
    theirs = Bucket(sdk.client(new_user(name)), bucket.name)
    bucket.put("key", b"body")
    o3("bucket", "update", f"/s3v/{bucket.name}", "--owner", name)
    assert theirs.get("key") == b"body"


def test_a_user_who_owns_a_bucket_cannot_be_deleted(o3, new_user):
    name = unique_name("user")
    own = Bucket.create(sdk.client(new_user(name)))
    assert own.name in o3.refuses("user", "delete", name)
    own.delete_bucket()
    o3("user", "delete", name)
