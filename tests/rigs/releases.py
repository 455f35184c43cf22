"""Archives of what earlier releases stored."""

import tarfile
import tomllib
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

from .content import noise
from .programs import REPOSITORY, isolate_environment, run
from .server import Server

CURRENT_FORMAT = 4
LAST_RELEASE = "3f751e6"
"""The commit of 0.4.0."""


def compressible(size: int) -> bytes:
    return (noise(251, size) * (size // 251 + 1))[:size]


def pack(server: Server, archive: Path) -> None:
    """Takes its data folders, and the file `backup` beside them."""

    def unless_needless(entry: tarfile.TarInfo) -> tarfile.TarInfo | None:
        return None if Path(entry.name).name.startswith(("ballast", "LOG")) else entry

    with tarfile.open(archive, "w:xz") as file:
        for name in [*(disk.name for disk in server.disks), "backup"]:
            file.add(server.home / name, name, filter=unless_needless)


def remake(make: Callable[[Path], None]) -> None:
    """Runs the maker of an archive outside pytest, in a folder of its own."""
    isolate_environment()
    with TemporaryDirectory() as folder:
        make(Path(folder))


def unpack(archive: Path, server: Server, version: int) -> Server:
    """Does not start it. That release's server was killed, so its last writes are only in its log."""
    run("tar", "--extract", "--no-same-owner", "--file", archive, "--directory", server.home)
    assert format_of(server) == version
    return server


def build_last_release() -> Path:
    """Its binary, which is kept under `target/` for the next run."""
    source = REPOSITORY / "target" / f"release-{LAST_RELEASE}"
    binary = source / "target/debug/o3"
    if not binary.exists():
        source.mkdir(exist_ok=True)
        run("git", "-C", REPOSITORY, "archive", "--output", source / "source.tar", LAST_RELEASE)
        run("tar", "--extract", "--file", source / "source.tar", "--directory", source)
        run("env", "--chdir", source, "cargo", "build", "--locked", "--bin", "o3", "--target-dir", "target")
    return binary


def format_of(server: Server) -> int:
    return int(tomllib.loads((server.data / "o3.toml").read_text())["format"])
