"""A loop-mounted ext4 image: a disk that can lose power or fill up. It needs root."""

import errno
import fcntl
import os
import shutil
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from .programs import run
from .waiting import wait_until

EXT4_IOC_SHUTDOWN = 0x8004587D
EXT4_GOING_FLAGS_NOLOGFLUSH = 2


def why_unavailable() -> str | None:
    if os.geteuid() != 0:
        return "needs root, to mount a disk image"
    if not Path("/dev/loop-control").exists():
        return "needs root with access to loop devices, to mount a disk image"
    return None


class _Filesystem:
    def __init__(self, image: Path, root: Path, size: int) -> None:
        self.image, self.root = image, root
        root.mkdir()
        with image.open("wb") as file:
            file.truncate(size)
        run("mkfs.ext4", "-q", "-b", 4096, "-m", 0, image)
        self.mount()

    def mount(self) -> None:
        # By default ext4 covers for programs that forget to sync, every few seconds and at a rename.
        run("mount", "-o", "loop,noauto_da_alloc,commit=600,errors=remount-ro", self.image, self.root)

    def shut_down(self) -> None:
        assert self.root.is_mount(), "it would shut down the filesystem beneath"
        descriptor = os.open(self.root, os.O_RDONLY)
        try:
            fcntl.ioctl(descriptor, EXT4_IOC_SHUTDOWN, struct.pack("I", EXT4_GOING_FLAGS_NOLOGFLUSH))
        finally:
            os.close(descriptor)

    def unmount(self) -> None:
        # A loop device lets go of its image a moment after it is unmounted.
        wait_until(lambda: run("umount", self.root, check=False).returncode == 0, f"{self.root} is unused", pause=0.01)


class Disk:
    """Its image lies on a second filesystem, whose page cache plays the drive's volatile cache.

    With one filesystem alone, an `O_DIRECT` write would survive a cut even if it was never synced.
    """

    def __init__(self, folder: Path, size: int) -> None:
        self.root = folder / "disk"
        self._drive = _Filesystem(folder / "drive.img", folder / "drive", 2 * size)
        self._filesystem = _Filesystem(self._drive.root / "disk.img", self.root, size)
        run("sync", "--file-system", self._drive.root)

    def cut_power(self) -> None:
        """Loses whatever was not synced. All I/O fails from now until `restore_power`."""
        self._drive.shut_down()
        self._filesystem.shut_down()

    def restore_power(self) -> None:
        self._filesystem.unmount()
        self._drive.unmount()
        self._drive.mount()
        self._filesystem.mount()

    @contextmanager
    def unmounted(self) -> Iterator[None]:
        """Meanwhile `root` is the empty folder beneath."""
        self._filesystem.unmount()
        try:
            yield
        finally:
            self._filesystem.mount()

    def pull_out(self) -> None:
        """For good, and even while it is in use."""
        run("umount", "--lazy", self.root)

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
        if self.root.is_mount():
            self.cut_power()  # Saves writing out what is about to be deleted.
            self._filesystem.unmount()
        self._drive.unmount()
        self._drive.image.unlink()
