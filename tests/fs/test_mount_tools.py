"""Everyday programs on a mount. What they wrote is checked through another face."""

import os
import shutil
import sqlite3
from contextlib import closing

import pytest

from rigs.content import MIB, noise
from rigs.files import read_tree
from rigs.programs import run


def sh(script, *arguments):
    return run("bash", "-euo", "pipefail", "-c", script, "bash", *arguments).stdout


def labels(folder):
    found = {str(path.relative_to(folder)): path.stat() for path in folder.rglob("*")}
    return {name: (status.st_mode, status.st_uid, int(status.st_mtime)) for name, status in found.items()}


@pytest.fixture
def dated_tree(tree):
    for number, path in enumerate(sorted(tree.rglob("*"), reverse=True)):
        path.chmod(0o750 if path.is_dir() or number % 2 else 0o400)
        os.utime(path, (0, 1_000_000_000 + number))
    return tree


@pytest.mark.parametrize(
    "script",
    ['cp -a "$1" "$2"', 'tar -C "$1/.." -c tree | tar -C "$2" -xp', 'rsync -a "$1" "$2"'],
    ids=["cp", "tar", "rsync"],
)
def test_a_tree_is_copied_with_its_modes_and_times(script, dated_tree, mnt, new_mount):
    sh(script, dated_tree, mnt)
    for folder in (mnt, new_mount().folder):
        assert read_tree(folder / "tree") == read_tree(dated_tree)
        assert labels(folder / "tree") == labels(dated_tree)


def test_rsync_into_the_top_updates_and_deletes(tree, mnt, new_mount):
    sh('rsync -a "$1/" "$2"', tree, mnt)
    assert sh('rsync -ai --omit-dir-times "$1/" "$2"', tree, mnt) == ""
    shutil.rmtree(tree / "many")
    (tree / "sizes/1").write_bytes(b"longer")
    sh('rsync -a --delete "$1/" "$2"', tree, mnt)
    (tree / f"sizes/{4 * MIB}").write_bytes(noise(4 * MIB)[:MIB] + noise(2 * MIB))
    sh('rsync -a --inplace --no-whole-file "$1/" "$2"', tree, mnt)
    assert read_tree(new_mount().folder) == read_tree(tree)


@pytest.mark.parametrize("is_versioned", [False, True])
def test_cp_mv_and_rm_of_a_tree(request, is_versioned, tree, mnt, bucket, tmp_path):
    if is_versioned:
        request.getfixturevalue("versioned")
    sh('cd "$2"; cp -r "$1" one; mkdir two; mv one two/; mv two/one "$3"', tree, mnt, tmp_path / "back")
    assert read_tree(tmp_path / "back") == read_tree(tree)
    assert bucket.keys() == ["two/"]


@pytest.mark.parametrize("is_versioned", [False, True])
def test_redirections(request, is_versioned, mnt, bucket):
    if is_versioned:
        request.getfixturevalue("versioned")
    script = """cd "$1"
        echo longer than what follows > log; echo one > log; echo two >> log
        { echo three; /bin/echo four; } >> log
        echo new >> other; touch empty
        { head -c 5M /dev/zero; head -c 5M /dev/zero; } > large
        truncate -s 7 other; truncate -s 9M large; cat log"""
    assert sh(script, mnt) == "one\ntwo\nthree\nfour\n"
    assert {key: bucket.get(key) for key in bucket.keys()} == {
        "log": b"one\ntwo\nthree\nfour\n",
        "other": b"new\n\0\0\0",
        "empty": b"",
        "large": bytes(9 * MIB),
    }


@pytest.mark.parametrize(
    "script",
    [
        'vim -u NONE -N -es -c "set swapfile backupcopy=yes" -c s/old/new/ -c preserve -c wq "$1"',
        'vim -u NONE -N -es -c "set swapfile backupcopy=no" -c s/old/new/ -c preserve -c wq "$1"',
        'sed -i s/old/new/ "$1"',
    ],
    ids=["truncate and write", "rename and write", "write and rename"],
)
def test_an_editors_save(script, mnt, bucket):
    if not shutil.which(script.split()[0]):
        pytest.skip(f"{script.split()[0]} is not installed")
    bucket.put("notes", b"old text\n")
    (mnt / "notes").chmod(0o640)
    sh(script, mnt / "notes")
    assert {key: bucket.get(key) for key in bucket.keys()} == {"notes": b"new text\n"}
    assert (mnt / "notes").stat().st_mode & 0o777 == 0o640


def test_a_program_runs_from_the_mount_and_df_has_figures(mnt):
    assert sh('cp /bin/echo "$1"; "$1/echo" hello', mnt) == "hello\n"
    usage = shutil.disk_usage(mnt)
    assert usage.total >= usage.free > 0


def test_a_small_database_works(mnt, new_mount):
    with closing(sqlite3.connect(mnt / "db")) as database:
        database.execute("create table numbers (n)")
        for number in range(5):
            with database:
                database.execute("insert into numbers values (?)", [number])
    with closing(sqlite3.connect(new_mount().folder / "db")) as database:
        assert database.execute("select sum(n) from numbers").fetchall() == [(10,)]
