import pytest

from rigs import sdk
from rigs.content import KIB, noise
from rigs.sdk import Bucket, fails, unique_name


@pytest.fixture
def volume(o3):
    name = unique_name("volume")
    o3("volume", "create", name)
    return name


@pytest.fixture
def member(new_user, volume):
    """The S3 client of a user whose volume this is."""
    return sdk.client(new_user(None, "--volume", volume))


def names(entries):
    return [entry["name"] for entry in entries]


def test_volumes_and_buckets_come_and_go(o3, volume):
    assert volume in names(o3.json("volume", "list"))
    assert volume in o3("volume", "list")
    assert volume in o3.refuses("volume", "create", volume)
    for name in ("two", "one"):
        o3("bucket", "create", f"/{volume}/{name}")
    assert names(o3.json("bucket", "list", f"/{volume}")) == ["one", "two"]
    assert volume in o3.refuses("volume", "delete", volume)
    for name in ("one", "two"):
        o3("bucket", "delete", f"/{volume}/{name}")
    o3("volume", "delete", volume)
    assert volume in o3.refuses("volume", "info", volume)


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("volume create Bad_Name", "Bad_Name"),
        ("volume create unowned --owner nobody", "nobody"),
        ("volume create unmeasured --space-quota plenty", "plenty"),
        ("volume delete s3v", "s3v"),
        ("bucket create /never-made/bucket", "never-made"),
        ("bucket info /s3v/never-made", "never-made"),
        ("bucket link /s3v/never-made /s3v/link", "never-made"),
        ("user create homeless --volume never-made", "never-made"),
        ("user delete root", "root"),
    ],
)
def test_a_refusal_names_its_cause(o3, command, cause):
    assert cause in o3.refuses(*command.split())


def test_s3_shows_the_buckets_of_the_callers_volume(o3, bucket, volume, member):
    bucket.put("in-s3v")
    assert member.list_buckets()["Buckets"] == []
    namesake = Bucket.create(member, bucket.name)
    namesake.put("elsewhere", b"12345")
    assert (bucket.keys(), namesake.keys()) == (["in-s3v"], ["elsewhere"])
    info = o3.json("bucket", "info", f"/{volume}/{bucket.name}")
    assert (info["used_bytes"], info["used_objects"]) == (5, 1)
    assert bucket.name in o3.refuses("bucket", "delete", f"/{volume}/{bucket.name}")


def test_a_link_shows_a_bucket_of_another_volume(o3, s3, volume, member):
    target, link = Bucket.create(member), Bucket(s3, unique_name("link"))
    o3("bucket", "link", f"/{volume}/{target.name}", f"/s3v/{link.name}")
    target.put("direct", b"1")
    link.put("linked", b"2")
    assert link.keys() == target.keys() == ["direct", "linked"]
    assert s3.list_buckets(Prefix=link.name)["Buckets"][0]["Name"] == link.name
    o3("bucket", "delete", f"/s3v/{link.name}")
    assert target.get("linked") == b"2"


def test_a_link_does_not_outlive_its_target(o3, s3, volume, member):
    target, link = Bucket.create(member), Bucket(s3, unique_name("link"))
    o3("bucket", "link", f"/{volume}/{target.name}", f"/s3v/{link.name}")
    target.delete_bucket()
    with fails(404, "NoSuchBucket"):
        link.put("key")


@pytest.fixture(params=["bucket", "volume"])
def limited(request, o3, volume, member):
    """A bucket, and the `o3` command for the thing whose quota is under test."""
    bucket = Bucket.create(member)
    path = volume if request.param == "volume" else f"/{volume}/{bucket.name}"
    return bucket, lambda verb, *flags: o3.json(request.param, verb, path, *flags)


def test_a_space_quota(limited):
    bucket, command = limited
    command("update", "--space-quota", "100KiB")
    bucket.put("a", noise(60 * KIB))
    bucket.put("b", noise(40 * KIB))
    for grow in (
        lambda: bucket.put("c", b"x"),
        lambda: bucket.put("b", noise(40 * KIB + 1)),
        lambda: bucket.copy_object(Key="c", CopySource=bucket.source("a")),
        lambda: bucket.upload("c", [b"x"]),
    ):
        with fails(403, "QuotaExceeded"):
            grow()
    bucket.put("a", noise(60 * KIB, "as large as the one it replaces"))
    bucket.rename_object(Key="c", RenameSource=bucket.path("b"))
    assert command("info")["used_bytes"] == 100 * KIB
    bucket.delete_object(Key="c")
    bucket.put("d", noise(40 * KIB))
    command("update", "--space-quota", "none")
    bucket.put("e", b"x")


def test_an_object_quota(limited):
    bucket, command = limited
    command("update", "--object-quota", 2)
    for key in ("deep/down/a", "b", "b"):
        bucket.put(key)
    with fails(403, "QuotaExceeded"):
        bucket.put("c")
    with fails(403, "QuotaExceeded"):
        bucket.upload("c", [b"x"]).complete()
    bucket.delete_object(Key="b")
    bucket.put("c")
    assert command("info")["used_objects"] == 2


def test_a_quota_below_what_is_used_still_allows_deletes(limited):
    bucket, command = limited
    for key in "ab":
        bucket.put(key, noise(KIB))
    command("update", "--space-quota", "1B", "--object-quota", 0)
    for key in "ab":
        bucket.delete_object(Key=key)
    assert (command("info")["used_bytes"], command("info")["used_objects"]) == (0, 0)


def test_a_volumes_quotas_span_its_buckets(o3, volume, member):
    o3("volume", "update", volume, "--bucket-quota", 2, "--space-quota", "10B")
    first, second = Bucket.create(member), Bucket.create(member)
    with fails(403, "QuotaExceeded"):
        Bucket.create(member)
    first.put("key", b"123456")
    with fails(403, "QuotaExceeded"):
        second.put("key", b"123456")


def test_racing_writes_cannot_overshoot_a_quota(o3, bucket, raw, cleanup):
    o3("bucket", "update", f"/s3v/{bucket.name}", "--space-quota", "30KiB")
    racers = [cleanup.enter_context(raw.begin_put(bucket.path(str(n)), 10 * KIB)) for n in range(10)]
    for racer in racers:
        racer.send(noise(10 * KIB))
    assert sorted(racer.read_response().status for racer in racers) == [200] * 3 + [403] * 7
    assert len(bucket.keys()) == 3
