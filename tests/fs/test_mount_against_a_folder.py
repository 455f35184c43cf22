"""Random system calls give the same results on a mount as in a local folder."""

import os
import random
from contextlib import suppress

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
    ("cache_for", "steps"), [("0s", 1000), ("1h", 1500), pytest.param("20ms", 50_000, marks=pytest.mark.soak)]
)
def test_random_calls(new_mount, tmp_path, cleanup, seed, cache_for, steps):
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
        wanted, got = local.outcome(*step), mounted.outcome(*step)
        is_same = got == wanted
        assert is_same, f"step {number}, {step!r:.200}, gave {got!r:.100} and not {wanted!r:.100}"
        if number % 250 == 249:
            close_all()
            fresh = new_mount()
            is_stored = read_tree(fresh.folder) == read_tree(local.folder)
            assert is_stored, f"after step {number}"
            fresh.close()
