"""What bench/mount.py does on a mount: one system call at a time, as ordinary programs do."""

import filecmp
import os
import random
import subprocess
from collections.abc import Callable
from pathlib import Path

from processes import RunError

MIB = 1 << 20
SMALL_BYTES = 4096
FILES_IN_A_FOLDER = 250


def check(holds: bool, complaint: str) -> None:
    if not holds:
        raise RunError(complaint)


class Inputs:
    """Random bytes, in memory and as local folders."""

    def __init__(self, scratch: Path, files: int, large_mib: int) -> None:
        rng = random.Random(1)
        self.small, self.large = scratch / "small", scratch / "large"
        self.small_text, self.large_text = f"{files:,} files of 4 KiB", f"a file of {large_mib:,} MiB"
        self.files = {f"{n // FILES_IN_A_FOLDER}/{n}": rng.randbytes(SMALL_BYTES) for n in range(files)}
        self.folders = sorted({os.path.dirname(name) for name in self.files})
        distinct = [rng.randbytes(MIB) for _ in range(7)]
        self.pieces = [distinct[n % len(distinct)] for n in range(large_mib)]
        self.create_small(self.small)
        self.write_large(self.large)

    def create_small(self, top: Path) -> None:
        for folder in self.folders:
            (top / folder).mkdir(parents=True)
        for name, content in self.files.items():
            descriptor = os.open(f"{top}/{name}", os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o644)
            os.write(descriptor, content)
            os.close(descriptor)

    def copy_small(self, top: Path) -> None:
        """Unlike most programs, cp makes each file with O_EXCL."""
        subprocess.run(["cp", "-r", self.small, top], check=True)

    def stat_small(self, top: Path) -> None:
        check(all(os.stat(f"{top}/{name}").st_size == SMALL_BYTES for name in self.files), "a file has another size")

    def list_small(self, top: Path) -> None:
        sizes = [entry.stat().st_size for folder in os.scandir(top) for entry in os.scandir(folder)]
        check(sizes == [SMALL_BYTES] * len(self.files), "the listing has other files")

    def read_small(self, top: Path) -> None:
        for name, content in self.files.items():
            descriptor = os.open(f"{top}/{name}", os.O_RDONLY)
            check(os.read(descriptor, MIB) == content, f"{name} has other bytes")
            os.close(descriptor)

    def write_large(self, top: Path) -> None:
        top.mkdir(parents=True)
        with open(top / "file", "wb") as file:
            file.writelines(self.pieces)

    def read_large(self, top: Path) -> None:
        buffer = bytearray(MIB)
        with open(top / "file", "rb") as file:
            for piece in self.pieces:
                check(file.readinto(buffer) == MIB and buffer == piece, "the large file has other bytes")

    def holds_the_same(self, copy: Path, source: Path) -> bool:
        names = [path.relative_to(source) for path in source.rglob("*") if path.is_file()]
        return all(filecmp.cmp(copy / name, source / name, shallow=False) for name in names)


def mount_loads(inputs: Inputs) -> dict[str, Callable[[Path], None]]:
    """In the order in which they must run. Each is given the same folder, which at first does not exist."""
    small, large = inputs.small_text, inputs.large_text
    return {
        f"create {small}": lambda top: inputs.create_small(top / "small"),
        f"`cp -r` {small}": lambda top: inputs.copy_small(top / "copied"),
        f"stat {small}": lambda top: inputs.stat_small(top / "small"),
        f"list {small}, with their sizes": lambda top: inputs.list_small(top / "small"),
        f"read {small}": lambda top: inputs.read_small(top / "small"),
        f"write {large}": lambda top: inputs.write_large(top / "large"),
        f"read {large}": lambda top: inputs.read_large(top / "large"),
    }
