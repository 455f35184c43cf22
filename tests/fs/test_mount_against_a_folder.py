"""Random system calls give the same results on a mount as in a local folder."""

import os
import random
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from threading import Event

import pytest

from rigs.content import KIB, MIB
from rigs.files import read_tree

NAMES = ["a", "b", "c d"]
SLOTS = 4
OPEN_FLAGS = [
    os.O_RDONLY,
    os.O_RDWR,
    os.O_RDWR | os.O_CREAT,
    os.O_RDWR | os.O_CREAT | os.O_TRUNC,
    os.O_RDWR | os.O_CREAT | os.O_EXCL,
    os.O_RDWR | os.O_CREAT | os.O_APPEND,
    os.O_WRONLY | os.O_TRUNC,
]


class Side:
    """One of the two folders, with the files that are open in it."""

    def __init__(self, folder):
        self.folder = folder
        self.descriptors = {}

    def open(self, slot, path, flags):
        self.close(slot)
        if not (self.folder / path).is_dir():
            self.descriptors[slot] = os.open(self.folder / path, flags, 0o644)

    def close(self, slot):
        if slot in self.descriptors:
            os.close(self.descriptors.pop(slot))

    def on_descriptor(self, slot, call, *arguments):
        return call(self.descriptors[slot], *arguments) if slot in self.descriptors else None

    def on_paths(self, call, paths, *arguments):
        return call(*(self.folder / path for path in paths), *arguments)

    def outcome(self, method, *arguments):
        try:
            return getattr(self, method)(*arguments)
        except OSError as error:
            return os.strerror(error.errno)


def describe(target):
    status = os.stat(target)
    return oct(status.st_mode), None if os.path.isdir(target) else status.st_size


def read_at(descriptor, length, offset):
    # Or the kernel would answer most reads from what was written.
    os.posix_fadvise(descriptor, 0, 0, os.POSIX_FADV_DONTNEED)
    return os.pread(descriptor, length, offset)


def listing(path):
    return sorted(os.listdir(path))


def choose_step(rng):
    def path():
        return "/".join(rng.choices(NAMES, k=rng.choice([1, 1, 1, 2, 2, 3])))

    def size():
        return rng.randrange(rng.choices([20, 10 * KIB, 300 * KIB, 6 * MIB], [20, 15, 4, 1])[0])

    slot = rng.randrange(SLOTS)
    steps = [
        (6, lambda: ("open", slot, path(), rng.choice(OPEN_FLAGS))),
        (1, lambda: ("close", slot)),
        (5, lambda: ("on_descriptor", slot, os.write, rng.randbytes(size()))),
        (3, lambda: ("on_descriptor", slot, os.pwrite, rng.randbytes(size()), size())),
        (4, lambda: ("on_descriptor", slot, read_at, size() * 3, size() // 2)),
        (1, lambda: ("on_descriptor", slot, os.ftruncate, size())),
        (1, lambda: ("on_descriptor", slot, os.fsync)),
        (1, lambda: ("on_descriptor", slot, describe)),
        (2, lambda: ("on_paths", os.mkdir, [path()], 0o755)),
        (1, lambda: ("on_paths", os.rmdir, [path()])),
        (2, lambda: ("on_paths", os.unlink, [path()])),
        (4, lambda: ("on_paths", os.rename, [path(), path()])),
        (1, lambda: ("on_paths", os.truncate, [path()], size())),
        (1, lambda: ("on_paths", os.chmod, [path()], 0o700 | rng.randrange(0o100))),
        (2, lambda: ("on_paths", describe, [path()])),
        (2, lambda: ("on_paths", listing, [os.path.dirname(path())])),
    ]
    [make] = rng.choices([make for _, make in steps], [weight for weight, _ in steps])
    return make()


@pytest.mark.parametrize(
    ("cache_for", "steps", "is_versioned"),
    [
        ("0s", 1000, False),
        ("1h", 1500, False),
        ("1s", 750, True),
        pytest.param("20ms", 50_000, False, marks=pytest.mark.soak),
    ],
)
def test_random_calls(request, new_mount, tmp_path, cleanup, seed, cache_for, steps, is_versioned):
    if is_versioned:
        request.getfixturevalue("versioned")
    rng = random.Random(f"{seed} {cache_for}")
    (tmp_path / "local").mkdir()
    local, mounted = Side(tmp_path / "local"), Side(new_mount("--cache-for", cache_for).folder)

    @cleanup.callback
    def close_all():
        for slot in range(SLOTS):
            local.close(slot)
            with suppress(OSError):
                mounted.close(slot)

    for number in range(steps):
        step = choose_step(rng)
        if is_versioned and step[1] is os.rename and (local.folder / step[2][0]).is_dir():
            continue
        wanted, got = local.outcome(*step), mounted.outcome(*step)
        is_same = got == wanted
        assert is_same, f"step {number}, {step!r:.200}, gave {got!r:.100} and not {wanted!r:.100}"
        if number % 250 == 249:
            close_all()
            fresh = new_mount()
            is_stored = read_tree(fresh.folder) == read_tree(local.folder)
            assert is_stored, f"after step {number}"
            fresh.close()


def test_threads_that_write_rename_and_list_at_once(new_mount, seed):
    """Each thread has its own files in one directory, which another keeps renaming."""
    mount, done = new_mount("--cache-for", "10ms"), Event()
    (mount.folder / "0").mkdir()
    directory = os.open(mount.folder / "0", os.O_RDONLY)

    def opener(name, flags):
        return os.open(name, flags, 0o644, dir_fd=directory)

    def work(thread):
        rng, files = random.Random(f"{seed} {thread}"), {}
        for _ in range(60):
            name, other = (f"{thread}-{rng.randrange(4)}" for _ in range(2))
            mode, more = rng.choice(["wb", "ab"]), rng.randbytes(rng.choice([10, 50 * KIB]))
            with open(name, mode, opener=opener) as file:
                file.write(more)
            content = (files.get(name, b"") if mode == "ab" else b"") + more
            os.rename(name, other, src_dir_fd=directory, dst_dir_fd=directory)
            files.pop(name, None)
            files[other] = content
            with open(other, "rb", opener=opener) as file:
                assert file.read() == content
            listed = os.open(".", os.O_RDONLY, dir_fd=directory)
            assert sorted(entry for entry in os.listdir(listed) if entry.startswith(f"{thread}-")) == sorted(files)
            os.close(listed)
        return files

    def keep_renaming():
        turn = 0
        while not done.wait(0.02):
            (mount.folder / str(turn)).rename(mount.folder / str(turn + 1))
            turn += 1
        return str(turn)

    with ThreadPoolExecutor(5) as threads:
        last_name = threads.submit(keep_renaming)
        try:
            wanted = {name: content for files in threads.map(work, range(4)) for name, content in files.items()}
        finally:
            done.set()
    os.close(directory)
    assert read_tree(new_mount().folder / last_name.result()) == wanted
