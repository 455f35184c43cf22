"""A source that has been replaced cannot destroy its mirror, and the mirror gives back what a store has lost."""

import shutil

import pytest

from rigs import sdk
from rigs.content import KIB, MIB, noise
from rigs.files import IN_THE_WAY
from rigs.programs import O3, Cli, run
from rigs.syncing import Folder, Prefix, following, wait_for_round
from rigs.waiting import wait_until

KEYS = {"a": b"1", "d/b": b"2"}


def photos(server, creates=True):
    s3 = sdk.client(server.endpoint)
    return Prefix(server.endpoint, sdk.Bucket.create(s3, "photos") if creates else sdk.Bucket(s3, "photos"))


def recreate(side):
    for key in side.read():
        side.delete(key)
    side.bucket.delete_bucket()
    side.bucket.create_bucket()


def key_of_its_own(side):
    Cli(side.endpoint)("admin", "key", "create", name := sdk.unique_name("key"))
    return {"ServerSideEncryption": "aws:kms", "SSEKMSKeyId": name}


def restore(server, backup):
    run(O3, "admin", "restore", "--data", server.data, backup, env=server.env)
    return server.start()


def test_a_follower_stops_at_a_store_that_was_rebuilt(new_server, target, new_sync):
    first, second = new_server().start(), new_server().start()
    photos(first).write(KEYS)
    photos(second).write({"new": b"3"})
    second.stop()
    with following(new_sync(photos(first, creates=False), target), "--delete") as process:
        wait_for_round(process)
        marks = isinstance(target, Prefix) and target.snapshots()
        first.kill()
        second.arguments = [f"--data={second.data}", f"--listen={first.endpoint.host}"]
        second.start()
        assert process.wait(60) == IN_THE_WAY
        assert "another bucket" in process.stderr.read()
    assert target.holds(KEYS)
    assert marks == (isinstance(target, Prefix) and target.snapshots())
    assert photos(second, creates=False).snapshots() == []


@pytest.mark.parametrize(
    ("kind", "state"), [("folder", "other"), ("ozonide", "other"), ("s3", "other"), ("foreign", "state")]
)
def test_another_bucket_of_the_same_name_only_adds_until_it_is_bound(kind, state, source, new_side, new_sync):
    target = new_side(kind)
    source.write(KEYS)
    new_sync(source, target)()
    recreate(source)
    source.write({"a": b"9", "new": b"3"})
    sync = new_sync(source, target, state)
    for flags in [("--delete",), ("--delete", "--dry-run"), ("--follow",)]:
        assert "--rebind" in sync.fails(IN_THE_WAY, *flags)
    assert target.holds(KEYS)
    assert "a: it is not replaced" in sync.fails(IN_THE_WAY)
    sync.fails(IN_THE_WAY, "--delete")
    assert target.holds(KEYS | {"new": b"3"})

    sync("--delete", "--rebind")
    source.delete("new")
    new_sync(source, target)("--delete")
    assert target.holds({"a": b"9"})


def test_a_source_that_is_replaced_while_it_is_listed(source, new_side, new_sync, new_tap):
    source.write(KEYS)
    target, tap = new_side("folder"), new_tap(source)
    sync = new_sync(source.through(tap), target)
    sync()
    tap.hook = lambda one: "GETFILESTATUS" in one.target and source.read() and recreate(source)
    sync.fails(IN_THE_WAY, "--delete")
    assert target.holds(KEYS)


def test_a_namespace_that_was_wound_back(new_server, new_side, new_sync, tmp_path):
    server, target = new_server().start(), new_side("ozonide")
    source = photos(server)
    source.write({"a": b"0"})
    Cli(server.endpoint)("admin", "backup", tmp_path / "backup")
    source.write(KEYS)
    new_sync(source, target)()
    server.stop()
    source = photos(restore(server, tmp_path / "backup"), creates=False)
    assert "restored from a backup" in new_sync(source, target).fails(IN_THE_WAY, "--delete")
    new_sync(source, target).fails(IN_THE_WAY)
    assert target.holds(KEYS)
    new_sync(target, source)()
    assert new_sync(source, target)("--delete", "--rebind") == {"unchanged": 2}


@pytest.mark.parametrize("kind", ["folder", "foreign", "neighbour"])
def test_an_empty_source_that_is_not_known_empties_nothing(kind, new_side, new_sync):
    source, target = new_side(kind, ""), new_side("ozonide")
    source.write({"lost+found/": b""})
    target.write(KEYS)
    sync = new_sync(source, target)
    sync()
    assert "has no files" in sync.fails(IN_THE_WAY, "--delete")
    assert target.read().items() >= KEYS.items()
    assert sync("--delete", "--rebind")["deleted"] == 2


def test_a_folder_may_be_emptied_or_made_again(new_side, new_sync):
    source, target = new_side("folder"), new_side("ozonide")
    sync = new_sync(source, target)
    source.write(KEYS)
    sync()
    shutil.rmtree(source.path)
    kept = next(iter(KEYS))
    source.write({kept: b"built again"})
    sync("--delete")
    source.delete(kept)
    assert sync("--delete") == {"deleted": 1}


def test_a_new_folder_with_a_stray_file_is_not_the_source(new_side, new_sync):
    source, target = new_side("folder"), new_side("ozonide")
    source.write(KEYS)
    new_sync(source, target)()
    source.path.rename(source.path.with_name("former"))
    source.path.mkdir()
    source.write({".profile": b"new"})
    assert "new folder" in new_sync(source, target).fails(IN_THE_WAY, "--delete")
    assert target.holds(KEYS)


def test_a_source_folder_that_is_not_mounted(new_side, new_sync, tmp_path, new_disk):
    disk, source, target = new_disk(16 * MIB), Folder(tmp_path / "mounted"), new_side("ozonide")
    source.write({"stray": b""})
    Folder(disk.root / "data").write(KEYS)
    run("mount", "--bind", disk.root / "data", source.path)
    try:
        new_sync(source, target)()
    finally:
        run("umount", source.path)
    assert "was mounted at" in new_sync(source, target).fails(IN_THE_WAY, "--delete")
    assert target.holds(KEYS)


def test_another_disk_in_the_place_of_the_source(new_side, new_sync, tmp_path, new_disk):
    source, target = Folder(tmp_path / "mounted"), new_side("ozonide")
    source.path.mkdir()
    for keys, status in [(KEYS, 0), ({"stray": b""}, IN_THE_WAY)]:
        (data := Folder(new_disk(16 * MIB).root / "data")).write(keys)
        run("mount", "--bind", data.path, source.path)
        try:
            errors = new_sync(source, target).exits(status, "--delete")[1]
        finally:
            run("umount", source.path)
    assert "another filesystem" in errors
    assert target.read().items() >= KEYS.items()


@pytest.mark.parametrize("kind", ["folder", "ozonide"])
def test_the_mirror_returns_the_bytes_that_a_backup_lacks(kind, new_server, new_side, new_sync, tmp_path):
    first, mirror = new_server().start(), new_side(kind)
    keys = {"inline": b"1", "block": noise(70 * KIB), "large": noise(8 * MIB + 1)}
    photos(first).write(keys)
    new_sync(photos(first, creates=False), mirror)()
    Cli(first.endpoint)("admin", "backup", tmp_path / "backup")
    first.kill()

    restored = photos(restore(new_server(), tmp_path / "backup"), creates=False)
    assert new_sync(mirror, restored)()["copied"] == 2
    assert restored.holds(keys)


def test_bytes_that_were_freed_after_the_backup_return_too(new_server, new_side, new_sync, new_tap, tmp_path):
    server, mirror = new_server().start(), new_side("ozonide")
    keys, source = {"kept": noise(MIB), "freed": noise(4 * MIB, "freed")}, photos(server)
    source.write(keys)
    new_sync(source, mirror)()
    Cli(server.endpoint)("admin", "backup", tmp_path / "backup")
    source.delete("freed")
    wait_until(lambda: server.disk_bytes("containers") < 2 * MIB, "its space returns")
    server.stop()

    restored = photos(restore(server, tmp_path / "backup"), creates=False)
    mirror.bucket.put("copy/freed", keys["freed"], **key_of_its_own(mirror))
    tap = new_tap(restored)
    # The restore alone must be cause enough, whatever the failed reads have taught the store.
    tap.hook = lambda one: one.reply_headers.pop("x-o3-unreadable-containers", None)
    sync = new_sync(mirror, restored.through(tap))
    assert "--no-encryption" in sync.fails(1)
    mirror.write({"freed": keys["freed"]})
    assert sync() == {"copied": 1, "unchanged": 1}
    assert restored.holds(keys)

    tap.seen.clear()
    assert new_sync(mirror, restored.through(tap), "no-notes")() == {"unchanged": 2}
    assert not [one for one in tap.seen if "kept" in one.target]


def test_a_diff_mends_a_mirror_that_has_lost_bytes(source, new_server, new_sync, tmp_path):
    first = new_server().start()
    source.write({"block": noise(70 * KIB)})
    source.snapshot("a")
    source.write({"new": b"1"})
    source.snapshot("b")
    new_sync(source, photos(first))("--snapshot", "a")
    Cli(first.endpoint)("admin", "backup", tmp_path / "backup")
    restored = photos(restore(new_server(), tmp_path / "backup"), creates=False)
    new_sync(source, restored)("--diff", "a", "b")
    assert restored.holds(source.read())


@pytest.mark.parametrize("kind", ["folder", "ozonide", "foreign"])
def test_no_key_is_asked_about_when_nothing_has_changed(kind, source, bucket, new_side, new_sync, new_tap):
    bucket.put("tagged", noise(70 * KIB), Tagging="a=1", Metadata={"b": "2"})
    target, taps = new_side("s3" if kind == "foreign" else kind), [new_tap(source)]
    if kind != "folder":
        taps.append(new_tap(target).disguise() if kind == "foreign" else new_tap(target))
        target = target.through(taps[1])
    sync = new_sync(source.through(taps[0]), target)
    sync()
    for tap in taps:
        tap.seen.clear()
    assert sync() == {"unchanged": 1}
    assert not [one for tap in taps for one in tap.seen if "tagged" in one.target or one.method == "PUT"]
