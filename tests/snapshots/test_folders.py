"""What `o3 sync` keeps of files, and does to folders that ignore case or lose power."""

import os
import shutil
import stat

import pytest

from rigs.content import MIB, noise
from rigs.disk import why_unavailable
from rigs.files import IN_THE_WAY, why_no_mounts
from rigs.programs import rclone, run
from rigs.syncing import Folder

TIME_NS = 1_500_000_000_123_456_789
MODES = {"run.sh": 0o755, "secret": 0o600, "large": 0o640, "keys/id": 0o644}


def labelled(folder):
    folder.write({key: noise(8 * MIB + 1) if key == "large" else b"1" for key in MODES})
    for number, (key, mode) in enumerate(MODES.items()):
        (folder.path / key).chmod(mode)
        os.utime(folder.path / key, ns=(0, TIME_NS + number))
    return folder


def mode_of(path):
    return stat.S_IMODE(path.stat().st_mode)


def labels(folder):
    return {key: (mode_of(folder.path / key), (folder.path / key).stat().st_mtime_ns) for key in MODES}


@pytest.mark.parametrize("kind", ["folder", "ozonide", "foreign"])
def test_times_and_modes_return_and_follow(kind, new_side, new_sync):
    source, between, back = labelled(new_side("folder")), new_side(kind), new_side("folder")
    (source.path / "keys").chmod(0o700)
    there, home = new_sync(source, between), new_sync(between, back)
    there(), home()
    assert (labels(back), mode_of(back.path / "keys")) == (labels(source), 0o700)

    (source.path / "run.sh").chmod(0o700)
    os.utime(source.path / "large", ns=(0, TIME_NS - 1))
    assert "updated" not in there("--quick")
    assert there() == {"updated": 2, "unchanged": 2}
    assert home()["updated"] == 2
    assert labels(back) == labels(source)
    assert there() == {"unchanged": 4}


def test_rclone_reads_and_writes_the_same_metadata(source, bucket, new_side, new_sync):
    folder, theirs, ours = labelled(new_side("folder")), new_side("folder"), new_side("folder")
    new_sync(folder, source)()
    rclone(source.endpoint, "copy", "--metadata", f"o3:{bucket.name}", theirs.path)
    assert labels(theirs) == labels(folder)
    other = new_side("neighbour")
    rclone(source.endpoint, "copy", "--metadata", folder.path, f"o3:{other.bucket.name}/copy")
    new_sync(other, ours)()
    assert labels(ours) == labels(folder)
    assert new_sync(folder, other)() == {"unchanged": 4}


def test_an_object_that_only_gets_a_time_keeps_all_else(source, bucket, new_side, new_sync):
    folder = new_side("folder")
    folder.write({"k": b"1"})
    kept = {"CacheControl": "no-store", "ServerSideEncryption": "AES256"}
    bucket.put("k", b"1", ACL="public-read", Tagging="a=1", **kept)
    grants = bucket.get_object_acl(Key="k")["Grants"]
    assert new_sync(folder, source)() == {"updated": 1}
    head = bucket.head("k")
    assert head.items() >= (kept | {"TagCount": 1}).items()
    assert head["Metadata"].keys() == {"mode", "mtime"}
    assert bucket.get_object_acl(Key="k")["Grants"] == grants


@pytest.fixture
def caseless(tmp_path, cleanup):
    """On exFAT, which also has no modes."""
    if reason := why_unavailable() or why_no_mounts() or (not shutil.which("mount.exfat-fuse") and "needs exfat-fuse"):
        pytest.skip(reason)
    image, root = tmp_path / "exfat.img", tmp_path / "exfat"
    root.mkdir()
    run("truncate", "--size=16M", image)
    run("mkfs.exfat", image)
    device = run("losetup", "--find", "--show", image).stdout.strip()
    cleanup.callback(run, "losetup", "--detach", device)
    run("mount.exfat-fuse", device, root)
    cleanup.callback(run, "umount", root)
    return Folder(root / "copy")


@pytest.mark.parametrize("flags", [("--delete",), ("--diff", "a", "b")])
def test_a_rename_in_case_alone_keeps_the_file(flags, source, files, caseless, new_sync):
    source.write({"File": b"1", "other": b"2", "dir/k": b"3"})
    source.snapshot("a")
    sync = new_sync(source, caseless)
    sync("--snapshot", "a")
    for old, new in [("File", "file"), ("other", "OTHER"), ("dir", "Dir")]:
        assert files.rename(old, new)
    source.write({"Dir/new": b"4"})
    source.snapshot("b")
    sync(*flags)
    assert caseless.holds({"file": b"1", "OTHER": b"2", "Dir/k": b"3", "Dir/new": b"4"})
    assert sync("--delete") == {"unchanged": 4}


def test_two_keys_that_differ_in_case_do_not_overwrite_each_other(source, caseless, new_sync):
    source.write(keys := {"k": b"1", "K": b"2"})
    assert "only in case" in new_sync(source, caseless).fails(IN_THE_WAY, "--delete")
    [kept] = caseless.read().items()
    assert kept in keys.items()


def test_a_private_file_does_not_go_to_a_filesystem_that_shows_it_to_all(caseless, new_side, new_sync):
    source = labelled(new_side("folder"))
    source.delete("large")
    sync = new_sync(source, caseless)
    assert "secret: it is private" in sync.fails(1)
    assert sync("--allow-public")["copied"] == 1
    assert sync("--allow-public") == {"unchanged": 3}


def test_what_a_plain_sync_has_reported_outlasts_a_power_cut(source, disk, new_sync):
    source.write(keys := {"d/k": noise(MIB)})
    new_sync(source, target := Folder(disk.root / "copy"))()
    disk.cut_power()
    disk.restore_power()
    assert target.holds(keys)
