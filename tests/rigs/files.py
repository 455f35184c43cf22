"""`o3 fs`, `o3 mount`, and local trees to compare with."""

import json
import os
import shutil
import signal
import subprocess
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from .endpoint import Endpoint
from .programs import O3, Argument, Cli, run

USAGE, NOT_FOUND, DENIED, IN_THE_WAY, NO_ANSWER = range(2, 7)

Tree = Mapping[str, bytes | None]
"""By relative path. A folder is None."""


def write_tree(root: Path, tree: Tree) -> Path:
    for name, content in tree.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        if content is None:
            (root / name).mkdir(exist_ok=True)
        else:
            (root / name).write_bytes(content)
    return root


def read_tree(root: Path) -> Tree:
    return {str(path.relative_to(root)): None if path.is_dir() else path.read_bytes() for path in root.rglob("*")}


@contextmanager
def fails_with(number: int) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        assert error.errno == number, f"wanted {os.strerror(number)}, got {error}"
    else:
        raise AssertionError(f"wanted {os.strerror(number)}, but it succeeded")


class Shell:
    """`o3 fs`, aimed at one or more nodes."""

    def __init__(self, *nodes: Endpoint) -> None:
        self.env = Cli(nodes[0]).env | {"O3_ENDPOINT": ",".join(node.url for node in nodes)}

    def start(self, *arguments: Argument, **streams: Any) -> subprocess.Popen[bytes]:
        pipes: dict[str, Any] = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE) | streams
        return subprocess.Popen([O3, "fs", *map(str, arguments)], env={**os.environ, **self.env}, **pipes)

    def exits(self, status: int, *arguments: Argument, feed: bytes = b"") -> tuple[bytes, str]:
        process = self.start(*arguments)
        output, errors = process.communicate(feed)
        assert process.returncode == status, f"{arguments} exited {process.returncode}:\n{errors!r}"
        return output, errors.decode()

    def __call__(self, *arguments: Argument, feed: bytes = b"") -> bytes:
        return self.exits(0, *arguments, feed=feed)[0]

    def fails(self, status: int, *arguments: Argument, feed: bytes = b"") -> str:
        return self.exits(status, *arguments, feed=feed)[1]

    def json(self, *arguments: Argument) -> list[Any]:
        return [json.loads(line) for line in self(*arguments, "--json").splitlines()]


def why_no_mounts() -> str | None:
    if not os.access("/dev/fuse", os.R_OK | os.W_OK):
        return "/dev/fuse cannot be opened"
    return None if os.geteuid() == 0 or shutil.which("fusermount3") else "fusermount3 is not installed"


class Mount:
    """An `o3 mount` process."""

    def __init__(self, shell: Shell, path: str, folder: Path, *flags: Argument) -> None:
        self.folder = folder
        self._log = folder.with_suffix(".log")
        folder.mkdir()
        with self._log.open("wb") as log:
            command = [str(word) for word in (O3, "mount", path, folder, *flags)]
            self.process = subprocess.Popen(
                command, env={**os.environ, **shell.env}, stdout=subprocess.PIPE, stderr=log
            )
        assert self.process.stdout
        with self.process.stdout as output:
            assert b"is mounted at" in output.readline(), self.log

    @property
    def log(self) -> str:
        return self._log.read_text()

    @property
    def is_mounted(self) -> bool:
        return f" {self.folder} " in Path("/proc/self/mounts").read_text()

    def stop(self, number: signal.Signals = signal.SIGTERM) -> int:
        self.process.send_signal(number)
        return self.process.wait(60)

    def unmount(self, *flags: str) -> None:
        run(*(["umount", *flags] if os.geteuid() == 0 else ["fusermount3", "-uz" if flags else "-u"]), self.folder)

    def close(self) -> None:
        """Leaves nothing mounted, and fails if the process ever panicked."""
        self.process.kill()
        self.process.wait()
        if self.is_mounted:
            self.unmount("--lazy")
        assert "panicked at" not in self.log, self.log
