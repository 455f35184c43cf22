"""A loop-mounted ext4 image: a disk that can lose power or fill up. It needs root."""

import errno
import fcntl
import os
import shutil
import struct
from pathlib import Path

from .programs import run

EXT4_IOC_SHUTDOWN = 0x8004587D
EXT4_GOING_FLAGS_NOLOGFLUSH = 2


def why_unavailable() -> str | None:
    if os.geteuid() != 0:
        return "needs root, to mount a disk image"
    if not Path("/dev/loop-control").exists():
        return "needs root with access to loop devices, to mount a disk image"
    return None


class Disk:
    def __init__(self, folder: Path, size: int) -> None:
        self._image = folder / "disk.img"
        self.root = folder / "disk"
        self.root.mkdir()
        with self._image.open("wb") as image:
            image.truncate(size)
        run("mkfs.ext4", "-q", "-b", 4096, "-m", 0, self._image)
        self._mount()

    def _mount(self) -> None:
        # By default ext4 covers for programs that forget to sync, every few seconds and at a rename.
        run("mount", "-o", "loop,noauto_da_alloc,commit=600", self._image, self.root)

    def cut_power(self) -> None:
        """Loses whatever was not synced. All I/O fails from now until `restore_power`."""
        descriptor = os.open(self.root, os.O_RDONLY)
        try:
            fcntl.ioctl(descriptor, EXT4_IOC_SHUTDOWN, struct.pack("I", EXT4_GOING_FLAGS_NOLOGFLUSH))
        finally:
            os.close(descriptor)

    def restore_power(self) -> None:
        run("umount", self.root)
        self._mount()

    def free_bytes(self) -> int:
        return shutil.disk_usage(self.root).free

    def fill(self) -> Path:
        """Takes every free block, as another program might. Returns the file that holds them."""
        filler = self.root / "filler"
        with filler.open("ab") as file:
            step = 64 << 20
            while step >= 4096:
                try:
                    os.posix_fallocate(file.fileno(), filler.stat().st_size, step)
                except OSError as error:
                    if error.errno != errno.ENOSPC:
                        raise
                    step //= 2
        return filler

    def close(self) -> None:
        run("umount", "--lazy", self.root)
        self._image.unlink()
