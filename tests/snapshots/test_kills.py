"""A sync that is killed at any point is finished by the same command."""

import random

import pytest

from rigs.content import MIB, noise
from rigs.files import IN_THE_WAY, USAGE
from rigs.waiting import wait_until

DIFF = ("--diff", "a", "b")


def kill_at(sync, tap, is_the_moment, *flags):
    """Kills it when the server has done what it asked, and it has not yet heard so. Says whether that came."""
    tap.seen.clear()
    tap.hook = lambda one: is_the_moment(one) and process.kill()
    with sync.start(*flags) as process:
        errors = process.communicate()[1]
    tap.hook = lambda _: None
    assert process.returncode in (0, -9), errors
    return process.returncode != 0


@pytest.fixture
def tangled(source, files):
    """Cycles of files and of directories, a directory turned inside out, and a file that becomes a directory."""
    source.write({key: key.encode() for key in ["x", "y", "p/1", "p/2", "q/1", "out/in/1", "out/2", "f", "gone/1"]})
    source.snapshot("a")
    moves = [("x", "t"), ("y", "x"), ("t", "y"), ("p", "t"), ("q", "p"), ("t", "q"), ("out/in", "t"), ("out", "t/in")]
    for old, new in [*moves, ("t", "out"), ("gone/1", "saved")]:
        assert files.rename(old, new)
    files.delete("gone", recursive=True)
    files.delete("f")
    files("APPEND", "x", b"more")
    source.write({"f/new": b"new"})
    source.snapshot("b")
    return source.read()


@pytest.mark.parametrize("kind", ["ozonide", "s3"])
def test_a_diff_is_killed_after_each_of_its_changes(kind, tangled, source, new_side, new_sync, new_tap, seed):
    target = new_side(kind)
    tap, rng = new_tap(target), random.Random(seed)
    sync = new_sync(source, target.through(tap))
    sync("--snapshot", "a")
    tap.seen.clear()
    sync(*DIFF)
    changes = len(tap.changes())
    for moment in range(rng.randint(1, 2), changes + 1, 2):
        sync("--snapshot", "a", "--delete")
        for count in (moment, rng.randint(1, changes)):
            kill_at(sync, tap, lambda _, count=count: len(tap.changes()) >= count, *DIFF, "--jobs=1")
        sync(*DIFF)
        assert target.holds(tangled)
    assert len(target.snapshots()) == (kind == "ozonide")


def test_a_diff_into_a_folder_is_killed_among_its_renames(source, files, new_side, new_sync, seed):
    # The command prints each rename, and with names this long it cannot get far ahead of the reader.
    names = [f"{number:0200}" for number in range(60)]
    source.write({name + "/k" * (number % 2): name.encode() for number, name in enumerate(names)})
    source.snapshot("a")
    for old, new in zip(names, ["spare", *names], strict=False):
        assert files.rename(old, new)
    source.snapshot("b")
    target, rng = new_side("folder"), random.Random(seed)
    sync = new_sync(source, target)
    sync("--snapshot", "a")
    for _ in range(3):
        with sync.start(*DIFF, "--jobs=1", pipesize=4096) as process:
            for _ in range(rng.randint(2, 6)):
                process.stdout.readline()
            process.kill()
        assert list(target.path.glob(".o3-sync-*/*"))
    assert "cut short" in sync.fails(USAGE, "--diff", "b", "a")
    assert "copied" not in sync(*DIFF)
    assert target.holds(source.read())


def test_what_happens_to_the_target_meanwhile_is_noticed(tangled, source, new_side, new_sync, new_tap):
    target = new_side("ozonide")
    tap = new_tap(target)
    sync = new_sync(source, target.through(tap))
    sync("--snapshot", "a")
    assert kill_at(sync, tap, lambda _: tap.changes(), *DIFF)
    target.write({"stray": b""})
    assert '"stray" is extra' in sync.fails(IN_THE_WAY, *DIFF)


def test_a_large_upload_leaves_no_parts_and_what_was_done_stays(new_side, new_sync, new_tap):
    source, target = new_side("folder"), new_side("s3")
    source.write({"a": b"1", "large": noise(8 * MIB + 1)})
    tap = new_tap(target)
    sync = new_sync(source, target.through(tap))
    for moment in ("uploads=", "partNumber=1"):
        assert kill_at(sync, tap, lambda one, moment=moment: one.method != "GET" and moment in one.target, "--jobs=1")
        assert len(target.bucket.list_multipart_uploads()["Uploads"]) == 1
    assert sync() == {"copied": 1, "unchanged": 1}
    assert "Uploads" not in target.bucket.list_multipart_uploads()
    assert target.holds(source.read())


def test_a_large_download_leaves_the_old_file_and_no_litter(source, new_side, new_sync, new_tap):
    source.write({"large": noise(8 * MIB + 1)})
    target, tap = new_side("folder"), new_tap(source)
    target.write({"large": b"old"})
    sync = new_sync(source.through(tap), target)

    def has_begun(one):
        if "range" in one.headers:
            wait_until(lambda: list(target.path.glob(".o3-sync-*")), "the download has a file", pause=0.01)
        return "range" in one.headers

    assert kill_at(sync, tap, has_begun)
    assert len(target.read()) == 2
    source.delete("large")
    sync()
    assert target.holds({"large": b"old"})
