"""The plain sync."""

import os
import subprocess

import pytest

from rigs.content import AWKWARD_KEYS, KIB, MIB, MIN_PART, noise
from rigs.files import DENIED, IN_THE_WAY, NOT_FOUND, USAGE
from rigs.programs import O3, Cli, run, store_many
from rigs.syncing import Folder
from rigs.waiting import wait_until

LARGE = 8 * MIB + 1
TREE = {"a.txt": b"1", "a/b": b"2", "a0": b"3", "empty/": b"", "none": b"", "x/y/ü +%41": noise(70 * KIB)}


@pytest.mark.parametrize("kind", ["folder", "neighbour", "s3"])
def test_from_each_kind_to_each(kind, target, new_side, new_sync):
    source, keys = new_side(kind, "from/"), TREE | {"large": noise(LARGE)}
    source.write(keys)
    sync = new_sync(source, target)
    assert sync("--dry-run") == {"copied": 7}
    assert target.holds({})
    assert sync() == {"copied": 7}
    assert target.holds(keys)
    assert "copied" not in sync()
    assert "copied" not in new_sync(source, target, "other-state")()

    edits = {"a0": b"4", "large": keys["large"][:-1] + b"!"}
    source.write(edits)
    source.delete("none")
    target.write({"a/b": b"5", "extra/deep/er": b""})
    assert sync()["copied"] == 3
    assert sync("--delete", "--dry-run")["deleted"] >= 2
    assert target.holds(keys | edits | {"extra/deep/er": b""})
    del keys["none"]
    sync("--delete")
    assert target.holds(keys | edits)


def test_an_edit_that_keeps_the_size_and_the_time_is_seen_on_either_side(new_side, new_sync, tmp_path):
    source, target = new_side("folder"), new_side("folder")
    source.write({"a": b"1", "b": b"1"})
    sync = new_sync(source, target)

    def is_remembered():
        sync()
        return next((tmp_path / "state").glob("*/ledger")).read_text().count("\n") == 2

    wait_until(is_remembered, "the files are old enough for their times to be trusted", pause=0.5)
    for path in (source.path / "a", target.path / "b"):
        before = path.stat()
        path.write_bytes(b"2")
        os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert sync() == {"copied": 2}
    assert target.holds({"a": b"2", "b": b"1"})


@pytest.mark.parametrize("kind", ["ozonide", "s3", "neighbour"])
def test_any_key_and_its_metadata_survive_between_stores(kind, source, bucket, new_side, new_sync):
    target = new_side(kind, "")
    keys = {key: key.encode() for key in [*AWKWARD_KEYS, "a", "nul\0", "/", "//", "k" * 1024]}
    source.write(keys)
    kept = {"ContentType": "text/x-a", "ContentEncoding": "gzip", "CacheControl": "no-store", "Metadata": {"a": "b  c"}}
    for key, body in {"small": b"1", "large": noise(LARGE)}.items():
        bucket.put(key, body, **kept)
        keys[key] = body
    sync = new_sync(source, target)
    sync()
    assert target.holds(keys)
    for key in ("small", "large"):
        assert {name: target.bucket.head(key)[name] for name in kept} == kept

    bucket.copy_object(Key="small", CopySource=bucket.source("small"), MetadataDirective="REPLACE", Metadata={"d": "e"})
    assert sync()["copied"] == 1
    assert target.bucket.head("small")["Metadata"] == {"d": "e"}
    for key in keys:
        source.delete(key)
    assert sync("--delete") == {"deleted": len(keys)}


@pytest.mark.parametrize("kind", ["ozonide", "s3"])
def test_tags_go_along_unless_they_are_declined(kind, source, bucket, new_side, new_sync):
    tags = [{"Key": "a b", "Value": "1+1=2"}, {"Key": "empty", "Value": ""}]
    for key, body in {"small": b"1", "large": noise(LARGE)}.items():
        bucket.put(key, body)
        bucket.put_object_tagging(Key=key, Tagging={"TagSet": tags})
    for flags, expected in [((), tags), (("--no-tags",), [])]:
        target = new_side(kind, "")
        sync = new_sync(source, target)
        assert sync(*flags) == {"copied": 2}
        assert sync(*flags) == {"unchanged": 2}
        assert [target.bucket.get_object_tagging(Key=key)["TagSet"] for key in ("small", "large")] == [expected] * 2


def test_metadata_that_is_not_ascii(source, raw, new_side, new_sync):
    raw.put(source.bucket.path("k"), b"1", headers={"x-amz-meta-name": "é"}).ok()
    target = new_side("s3")
    assert new_sync(source, target)() == {"copied": 1}
    assert target.bucket.head("copy/k")["Metadata"] == source.bucket.head("k")["Metadata"]


def test_one_store_copies_by_itself(source, new_side, new_sync, new_tap):
    source.write({"k": noise(LARGE)})
    target, tap = new_side("neighbour"), new_tap(source)
    assert new_sync(source.through(tap), target.through(tap))() == {"copied": 1}
    assert sum(len(one.reply) for one in tap.seen) < 10 * KIB
    assert not tap.uploads()
    assert target.holds(source.read())


def test_no_key_and_no_link_leads_out_of_a_folder(source, new_sync, tmp_path):
    outside, target = Folder(tmp_path / "outside"), Folder(tmp_path / "outside/target")
    outside.write({"secret": b"kept", "folder/secret": b"kept", "target/": b""})
    for name, to in {"folder": "../folder", "file": "../secret", "unused": "../folder"}.items():
        (target.path / name).symlink_to(to)
    unfit = ["../secret", f"{tmp_path}/outside/secret", "a/../../secret", "a//b", "./c", "n" * 256, "nul\0", "full/"]
    fit = {"file": b"new", "folder/secret": b"new", "twin": b"new"}
    source.write(dict.fromkeys(unfit, b"new") | fit)
    sync = new_sync(source, target)

    errors = sync.exits(1, "--jobs=1")[1]
    assert len(errors.splitlines()) == len(unfit) + 1
    assert "error: folder/secret: the target has a file or a link" in errors
    assert len(sync.fails(1, "--delete").splitlines()) == len(unfit)
    assert outside.holds({"secret": b"kept", "folder/secret": b"kept"} | {f"target/{k}": v for k, v in fit.items()})

    for key in unfit:
        source.delete(key)
    source.write({"twin/below": b"new"})
    assert "twin/below" in sync.fails(IN_THE_WAY, "--delete")


def test_a_file_and_a_folder_change_places(source, new_side, new_sync):
    target = new_side("folder")
    target.write({"a": b"1", "b/c/d": b"1"})
    source.write({"a/b": b"2", "b": b"2"})
    sync = new_sync(source, target)
    sync.fails(IN_THE_WAY)
    assert target.holds({"a": b"1", "b/c/d": b"1"})
    sync("--delete")
    assert target.holds({"a/b": b"2", "b": b"2"})


def test_what_a_folder_has_besides_files(new_side, new_sync):
    source, target = new_side("folder"), new_side("ozonide")
    source.write({"page.html": b"1"})
    (source.path / "link").symlink_to(".")
    os.mkfifo(source.path / "pipe")
    target.write({"link/old": b"1"})
    sync = new_sync(source, target)
    assert sync.exits(0, "--delete")[1].count("is skipped") == 2
    assert target.holds({"page.html": b"1", "link/old": b"1"})
    assert target.bucket.head("copy/page.html")["ContentType"] == "text/html"
    source.write({os.fsdecode(b"\xff"): b""})
    assert "not UTF-8" in sync.fails(1)


@pytest.mark.parametrize("fault", ["refused", "cut", "disordered", "snapshot deleted"])
def test_nothing_is_deleted_after_a_listing_that_is_not_whole(fault, o3, source, new_side, new_sync, new_tap):
    source.write({"a": b"1", "b": b"1"})
    source.snapshot("s")
    target, tap = new_side("folder"), new_tap(source)
    target.write({"0": b"1", "a": b"1", "b": b"1"})

    def spoil(one):
        if fault == "snapshot deleted" and one.headers.get("x-o3-details") == "objects" and source.snapshots():
            o3("snapshot", "delete", source.path, "s")
        elif fault == "refused" and "continuation-token" in one.target:
            one.status = 403
        elif fault == "refused":
            one.reply = one.reply.replace(b"false</IsTruncated>", b"true</IsTruncated>").replace(
                b"<Name>", b"<NextContinuationToken>t</NextContinuationToken><Name>"
            )
        elif fault == "cut" and "list-type" in one.target:
            one.reply = one.reply[: one.reply.rindex(b"<Contents>")]
        elif fault == "disordered":
            one.reply = one.reply.replace(b"a</Key>", b"c</Key>")

    tap.hook = spoil
    status = {"refused": 1, "snapshot deleted": NOT_FOUND}.get(fault, 1)
    new_sync(source.at("s").through(tap), target).fails(status, "--delete")
    assert {"0", "a", "b"} <= target.read().keys()


def test_listings_of_several_pages(source, new_side, new_sync):
    store_many(source.endpoint, source.bucket.name, 1100, 1)
    count, target = len(source.bucket.keys()), new_side("folder")
    sync = new_sync(source, target)
    assert (sync(), sync("--delete")) == ({"copied": count}, {"unchanged": count})


@pytest.mark.parametrize("proof", ["x-o3-crc32c", "etag"])
def test_bytes_that_are_spoilt_on_the_way_down_are_not_kept(proof, source, bucket, new_side, new_sync, new_tap):
    bucket.put("small", b"1234")
    bucket.upload("large", [noise(MIN_PART + 1), noise(MIN_PART), b"end"]).complete()
    target, tap, flips = new_side("folder"), new_tap(source), True

    def spoil(one):
        if proof == "etag":
            for name in [name for name in one.reply_headers if "crc" in name]:
                del one.reply_headers[name]
        if flips and one.method == "GET" and "?" not in one.target:
            one.reply = bytes([one.reply[0] ^ 1]) + one.reply[1:]

    tap.hook = spoil
    sync = new_sync(source.through(tap), target)
    assert sync.fails(1).count("do not match the source's checksum") == 2
    assert target.holds({})
    flips = False
    assert sync() == {"copied": 2}


@pytest.mark.parametrize("kind", ["ozonide", "s3"])
def test_bytes_that_are_spoilt_on_the_way_up_are_not_kept(kind, new_side, new_sync, new_tap):
    source, target = new_side("folder"), new_side(kind)
    source.write({"small": b"\0", "large": bytes(LARGE)})
    target.write({"extra": b""})
    tap = new_tap(target)
    tap.spoil = lambda body: body.replace(b"\0", b"\1", 1)
    assert "2 of the keys failed, so nothing was deleted" in new_sync(source, target.through(tap)).fails(1, "--delete")
    assert target.holds({"extra": b""})
    assert "Uploads" not in target.bucket.list_multipart_uploads()


def test_a_key_goes_only_to_its_own_store(o3, source, new_side, new_tap, tmp_path):
    source.write({"k": b"1"})
    target = new_side("s3")
    here, there = new_tap(source), new_tap(target)
    usual = Cli(here.endpoint).env | {"O3_SYNC_STATE": str(tmp_path)}
    rival = {"AWS_ACCESS_KEY_ID": "rival", "AWS_SECRET_ACCESS_KEY": "rival"}

    for to, variables in [
        ([target.address, "--target-endpoint", there.endpoint.url], {}),
        ([f"ofs://{there.endpoint.host}{target.path}"], {}),
        ([target.address], rival),
        ([target.address], {"O3_TARGET_ACCESS_KEY": "a", "O3_TARGET_SECRET_KEY": "b"}),
    ]:
        done = run(O3, "sync", source.path, *to, env=usual | variables, check=False)
        assert done.returncode == 1
        assert "own key" in done.stderr or "--target-endpoint" in done.stderr
    assert here.seen == there.seen == []

    run(O3, "sync", source.path, target.address, env=usual | target.through(there).variables("TARGET"))
    for tap in (here, there):
        assert {one.headers["authorization"].split("=")[1].split("/")[0] for one in tap.seen} == {
            tap.endpoint.access_key
        }
    assert target.holds({"k": b"1"})


@pytest.mark.parametrize("kind", ["ozonide", "s3"])
@pytest.mark.parametrize("variable", ["O3_TARGET_ACCESS_KEY", "O3_TARGET_SECRET_KEY"])
def test_a_wrong_key_has_the_status_of_a_refusal(kind, variable, source, new_side, new_sync):
    sync = new_sync(source, new_side(kind))
    sync.env[variable] = "not-the-right-one"
    sync.fails(DENIED)


def test_a_missing_bucket_has_the_status_of_a_missing_path(source, new_side, new_sync):
    target = new_side("s3")
    target.bucket.delete_bucket()
    assert "NoSuchBucket" in new_sync(source, target).fails(NOT_FOUND)


def test_relative_paths_and_other_volumes(o3, bucket, new_user, tmp_path):
    volume = f"/volume-{bucket.name}"
    o3("volume", "create", volume)
    o3("bucket", "create", f"{volume}/{bucket.name}")
    Folder(tmp_path / "in").write({"k": b"1"})
    env = os.environ | o3.env | {"HOME": str(tmp_path / "in"), "XDG_STATE_HOME": ""}
    for paths in [(".", f"{volume}/{bucket.name}/d"), (f"o3fs://{bucket.name}.{volume[1:]}/d", "../out/new")]:
        subprocess.run([O3, "sync", *paths], cwd=tmp_path / "in", env=env, check=True)
    assert Folder(tmp_path / "out/new").holds({"k": b"1", ".local/state/o3/": b""})
    assert bucket.keys() == []
    stranger = Cli(new_user()).env | {"O3_SYNC_STATE": str(tmp_path / "state")}
    assert run(O3, "sync", f"{volume}/{bucket.name}", tmp_path / "no", env=stranger, check=False).returncode == DENIED


def test_mistakes_change_nothing(source, new_side, new_sync, tmp_path):
    source.write({"d/k": b"1"})
    folder, inside = new_side("folder"), new_side("neighbour", "d/e/")
    folder.write({"d/k": b"1"})
    inside.bucket = source.bucket
    for missing in [new_side("folder"), new_side("ozonide"), new_side("s3"), source.at("missing")]:
        new_sync(missing, folder).fails(NOT_FOUND, "--delete")
    for pair in [(source, inside), (inside, source), (folder, Folder(folder.path / "d")), (folder, source.at("s"))]:
        new_sync(*pair).fails(USAGE, "--delete")
    new_sync(folder, source).fails(USAGE, "--diff", "a", "b")
    assert source.holds({"d/k": b"1"})
    assert folder.holds({"d/k": b"1"})


def test_a_link_does_not_hide_that_the_sides_overlap(o3, source, tmp_path):
    source.write({"sub/x": b"1"})
    o3("bucket", "link", source.path, link := f"{source.path}-link")
    command = [O3, "sync", "--delete", f"--state={tmp_path}", f"ofs://{source.path}/sub", f"ofs://{link}"]
    assert subprocess.run(command, env=os.environ | o3.env, capture_output=True).returncode == USAGE
    assert source.holds({"sub/x": b"1"})
