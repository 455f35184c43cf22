"""`o3 sync --diff` and `--follow`."""

import resource
import signal
from dataclasses import replace

import pytest

from rigs.content import AWKWARD_KEYS, MIB, noise
from rigs.files import IN_THE_WAY, NOT_FOUND, USAGE
from rigs.syncing import following, wait_for_round
from rigs.waiting import wait_until

DIFF = ("--diff", "a", "b")
START = {"dir/1": b"1", "dir/sub/2": b"2", "x": b"x", "y": b"y", "gone/3": b"3", "edited": b"4", "still/5": b"5"}
END = {"new/dir/1": b"1", "new/dir/sub/2": b"2", "x": b"y", "y": b"x", "edited": b"6", "still/5": b"5", "new/7": b"7"}


@pytest.fixture
def changed(source, files):
    """The source has the snapshots `a`, of START, and `b`, of END."""
    source.write(START)
    source.snapshot("a")
    source.write({"edited": b"6", "new/7": b"7"})
    for old, new in [("dir", "new/dir"), ("x", "z"), ("y", "x"), ("z", "y")]:
        assert files.rename(old, new)
    source.delete("gone/3")
    source.snapshot("b")
    source.write({"later": b""})


def test_only_what_changed_is_copied(changed, sync, target):
    sync("--snapshot", "a")
    assert sync(*DIFF, "--dry-run") == {"copied": 2, "renamed": 3, "deleted": 1}
    assert target.holds(START)
    assert sync(*DIFF).items() >= {"copied": 2, "renamed": 3, "deleted": 1}.items()
    assert target.holds(END)
    assert sync(*DIFF) == {}
    sync("--diff", "b", "a")
    assert target.holds(START)
    sync.fails(NOT_FOUND, "--diff", "a", "missing")


def test_a_target_that_has_drifted_is_refused(changed, sync, target):
    sync("--snapshot", "a")
    for spoil, mend, complaint in [
        (lambda: target.write({"still/5": b"!"}), lambda: target.write({"still/5": b"5"}), '"still/5" has other bytes'),
        (lambda: target.write({"still/6": b""}), lambda: target.delete("still/6"), '"still/6" is extra'),
        (lambda: target.delete("dir/1"), lambda: target.write({"dir/1": b"1"}), '"dir/1" is missing'),
    ]:
        spoil()
        spoilt = target.read()
        assert complaint in sync.fails(IN_THE_WAY, *DIFF)
        assert target.holds(spoilt)
        mend()
    sync(*DIFF)
    assert target.holds(END)


def test_a_quick_check_looks_only_where_the_diff_goes(changed, source, new_side, new_sync):
    target = new_side("s3")
    sync = new_sync(source, target)
    target.write(START | {"still/5": b"!", "gone/precious": b""})
    assert "gone/precious" in sync.fails(IN_THE_WAY, *DIFF, "--quick")
    target.delete("gone/precious")
    sync(*DIFF, "--quick")
    assert target.holds(END | {"still/5": b"!"})


def test_ozonide_neither_lists_nor_moves_what_has_not_changed(changed, source, new_side, new_sync, new_tap):
    target = new_side("ozonide")
    here, there = new_tap(source), new_tap(target)
    sync = new_sync(source.through(here), target.through(there))
    sync("--snapshot", "a")
    mark = target.snapshots()
    for tap in (here, there):
        tap.seen.clear()
    sync(*DIFF)
    assert not [one for one in here.seen + there.seen if "still" in one.target or "sub" in one.target]
    assert not [one for one in here.seen if b"still" in one.reply]
    assert len(there.uploads()) == 2
    assert len(mark) == len(target.snapshots()) == 1
    assert mark != target.snapshots()


def test_a_large_file_that_was_renamed_is_not_read_again(source, files, new_side, new_sync, new_tap):
    target = new_side("s3")
    here, there = new_tap(source), new_tap(target)
    sync = new_sync(source.through(here), target.through(there))
    source.write({"d0/large": noise(8 * MIB + 1)})
    source.snapshot("0")
    sync("--snapshot", "0")
    for tap in (here, there):
        tap.seen.clear()
    for number in (1, 2):
        files.rename(f"d{number - 1}", f"d{number}")
        source.snapshot(str(number))
        sync("--diff", number - 1, number)
    assert sum(len(one.reply) for one in here.seen + there.seen) < MIB
    assert target.holds(source.read())


@pytest.mark.parametrize("kind", ["ozonide", "s3", "versioned"])
def test_awkward_keys_are_renamed_too(kind, source, bucket, files, new_side, new_sync):
    target = new_side("ozonide" if kind == "versioned" else kind, "")
    if kind == "versioned":
        target.bucket.put_bucket_versioning(VersioningConfiguration={"Status": "Enabled"})
    sync = new_sync(source, target)
    keys = {key: key.encode() for key in AWKWARD_KEYS}
    source.write(keys | {f"d/{key}": body for key, body in keys.items()} | {"e/" + "k" * 1000: b"long", "e": b"twin"})
    source.snapshot("a")
    sync("--snapshot", "a")
    for old, new in [("d", "f"), ("e", "d"), ("f", "g")]:
        assert files.rename(old, new)
    for old, new in [("a//b", "../c"), ("..", "a//b"), ("a+b", "//")]:
        bucket.rename_object(Key=new, RenameSource=old.replace("/", "%2F"))
    source.delete("a/../b")
    source.snapshot("b")
    sync(*DIFF)
    assert target.holds(source.read())


def test_keys_that_a_folder_cannot_hold_come_and_go(source, bucket, new_side, new_sync, tmp_path):
    target = new_side("folder")
    sync = new_sync(source, target)
    source.write({"../out": b"1", "in": b"2", "twin": b"3", "twin/below": b"4"})
    source.snapshot("a")
    sync.fails(1, "--snapshot", "a", "--jobs=1")
    bucket.rename_object(Key="fits", RenameSource="..%2Fout")
    bucket.rename_object(Key="../escaped", RenameSource="in")
    source.delete("twin")
    source.snapshot("b")
    assert "../escaped" in sync.fails(1, *DIFF)
    assert target.holds({"fits": b"1", "twin/below": b"4"})
    assert not (tmp_path / "escaped").exists()


def test_a_link_in_place_of_a_folder_is_not_followed(changed, source, new_side, new_sync):
    target, outside = new_side("folder"), new_side("folder")
    sync = new_sync(source, target)
    sync("--snapshot", "a")
    (target.path / "gone").rename(outside.path)
    (target.path / "gone").symlink_to(outside.path)
    sync.fails(IN_THE_WAY, *DIFF)
    sync.start(*DIFF, "--quick").communicate()
    assert outside.holds({"3": b"3"})


def has_caught_up(source):
    own = [name for name in source.snapshots() if name.startswith("follow-")]
    return len(own) == 1 and source.bucket.keys(Prefix=f".snapshot/{own[0]}/f/")


def test_a_follower_keeps_up_and_keeps_one_snapshot(source, files, sync, target):
    source.write({"d/1": b"1"})
    source.snapshot("by-hand")
    with following(sync) as process:
        wait_for_round(process)
        sync.fails(USAGE)
        files.rename("d", "e")
        wait_for_round(process)
        assert target.holds({"e/1": b"1"})
    files.rename("e", "f")
    with following(sync) as process:
        wait_until(lambda: has_caught_up(source), "the follower is done with its old snapshot", pause=0.05)
        assert target.holds({"f/1": b"1"})
        process.send_signal(signal.SIGTERM)
        assert process.wait() == 0
    assert [name.partition("-")[0] for name in source.snapshots()] == ["by", "follow"]


def test_a_follower_stops_at_drift_unless_it_may_delete(source, sync, target):
    source.write({"d/1": b"1"})
    target.write({"extra": b""})
    assert "--delete" in sync.fails(USAGE, "--follow")
    assert source.snapshots() == []
    target.delete("extra")
    with following(sync) as process:
        wait_for_round(process)
        target.write({"d/precious": b""})
        source.delete("d/1")
        assert process.wait() == IN_THE_WAY
    assert target.holds({"d/1": b"1", "d/precious": b""})
    with following(sync, "--delete") as process:
        wait_for_round(process)
        assert target.holds({})
        assert len(source.snapshots()) == 1


def test_a_source_that_has_been_renamed_does_not_empty_the_target(changed, source, new_side, new_sync):
    directory, target = replace(source, prefix=f"{source.prefix}dir/"), new_side("folder")
    sync = new_sync(directory, target)
    sync("--snapshot", "a")
    sync.fails(NOT_FOUND, *DIFF)
    assert target.holds({"1": b"1", "sub/2": b"2"})


def test_a_renamed_file_whose_copy_failed_is_not_taken_for_the_same(source, files, new_side, new_sync):
    source.write({"old/file": noise(MIB)})
    source.snapshot("a")
    sync = new_sync(source, target := new_side("folder"))
    sync("--snapshot", "a")
    source.write({"old/file": noise(MIB, "new")})
    assert files.rename("old", "new")
    source.snapshot("b")

    def limit_files():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (MIB // 2, MIB // 2))

    with sync.start(*DIFF, preexec_fn=limit_files) as process:
        assert "unfinished" in process.communicate()[1]
    sync(*DIFF)
    assert target.holds({"new/file": noise(MIB, "new")})


def test_a_follower_that_starts_again_stops_at_drift_in_a_marked_target(source, new_side, new_sync):
    source.write({"k": b"1"})
    sync = new_sync(source, target := new_side("ozonide"))
    with following(sync) as process:
        wait_for_round(process)
    target.write({"k": b"2"})
    sync.fails(IN_THE_WAY, "--follow")
    assert target.holds({"k": b"2"})


def test_a_diff_mends_metadata_that_has_drifted(changed, source, new_side, new_sync):
    sync = new_sync(source, target := new_side("ozonide"))
    sync("--snapshot", "a")
    for key in ("still/5", "dir/1"):
        target.bucket.put(f"copy/{key}", START[key], ContentType="text/x-wrong")
    sync(*DIFF)
    types = {target.bucket.head(f"copy/{key}")["ContentType"] for key in ("still/5", "new/dir/1")}
    assert types == {source.bucket.head("still/5")["ContentType"]}


@pytest.mark.parametrize("flags", [("--snapshot", "a"), DIFF])
def test_no_mark_vouches_for_what_others_wrote_meanwhile(flags, changed, source, new_side, new_sync, new_tap):
    target = new_side("ozonide")
    tap = new_tap(target)
    sync = new_sync(source, target.through(tap))
    if flags == DIFF:
        sync("--snapshot", "a")
    tap.hook = lambda one: one.method == "PUT" and "edited" in one.target and target.write({"still/stray": b""})
    assert '"still/stray" is extra' in sync.fails(IN_THE_WAY, *flags)
