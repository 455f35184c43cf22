"""What is in a data folder, and ways to lose one."""

import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path


def files_in(folder: Path) -> list[Path]:
    return sorted(Path(parent, name) for parent, _, names in os.walk(folder) for name in names)


def space_of(files: Iterable[Path]) -> int:
    """Containers are sparse, so this is not their length."""
    total = 0
    for path in files:
        with suppress(FileNotFoundError):
            total += path.stat().st_blocks * 512
    return total


def container_bytes(disk: Path) -> int:
    return space_of(files_in(disk / "containers"))


def destroy(disk: Path) -> None:
    """The folder vanishes at one instant, even while a server writes in it."""
    shutil.rmtree(disk.rename(disk.with_suffix(".lost")))


@contextmanager
def taken_away(*disks: Path) -> Iterator[None]:
    """Leaves empty folders in their places, as mounts that are missing do. These must stay empty."""
    for disk in disks:
        disk.rename(disk.with_suffix(".away"))
        disk.mkdir()
    yield
    for disk in disks:
        disk.rmdir()
        disk.with_suffix(".away").rename(disk)
