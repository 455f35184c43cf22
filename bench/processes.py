"""The processes of one server under test, and what they use. It reads Linux's /proc."""

import bisect
import os
import re
import signal
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from http.client import HTTPConnection
from pathlib import Path
from typing import TypeVar

T = TypeVar("T")

HOST = "127.0.0.1"
START_TIMEOUT_SECONDS = 90
SAMPLE_SECONDS = 0.05


class RunError(Exception):
    """A command or a server failed."""


def run_main(main: Callable[[], int | None]) -> None:
    # So that servers are stopped and their data removed, as after Ctrl-C.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        sys.exit(main())
    except (RunError, OSError) as error:
        sys.exit(f"error: {error}")
    except KeyboardInterrupt:
        sys.exit("interrupted")


class Processes:
    """Runs programs in one scratch folder, which is also their home, so that no personal setting reaches them."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._environment = {"HOME": str(folder), "PATH": os.environ["PATH"]}
        self._logs: dict[subprocess.Popen[bytes], Path] = {}
        self._launches: list[tuple[tuple[str | Path, ...], Mapping[str, str] | None]] = []
        self.ports: set[int] = set()

    def port(self) -> int:
        """A free port that has not been handed out before."""
        while True:
            with socket.create_server((HOST, 0)) as probe:
                port: int = probe.getsockname()[1]
            if port not in self.ports:
                self.ports.add(port)
                return port

    def address(self) -> str:
        return f"{HOST}:{self.port()}"

    def start(self, *command: str | Path, env: Mapping[str, str] | None = None) -> None:
        self._launches.append((command, env))
        self._launch(command, env)

    def start_again(self) -> None:
        """After `kill`, runs the same commands."""
        for command, env in self._launches:
            self._launch(command, env)

    def _launch(self, command: tuple[str | Path, ...], env: Mapping[str, str] | None) -> None:
        log = self.folder / f"{len(self._logs)}.log"
        environment = {**self._environment, **(env or {})}
        with log.open("wb") as output:
            process = subprocess.Popen(
                command, cwd=self.folder, env=environment, stdin=subprocess.DEVNULL, stdout=output, stderr=output
            )
        self._logs[process] = log

    def run(self, *command: str | Path, env: Mapping[str, str] | None = None, timeout: float | None = None) -> str:
        """Runs a command to its end, and returns what it printed."""
        environment = {**self._environment, **(env or {})}
        try:
            done = subprocess.run(
                command, cwd=self.folder, env=environment, capture_output=True, text=True, timeout=timeout
            )
        except subprocess.TimeoutExpired as error:
            raise RunError(f"{command[0]} did not finish in {timeout} s") from error
        if done.returncode != 0:
            raise RunError(f"{command[0]} failed: {done.stderr.strip()}")
        return done.stdout

    def run_with_pause(self, *command: str | Path, env: Mapping[str, str], meanwhile: Callable[[], None]) -> str:
        """Runs a command that says a line on standard error, and then waits for one."""
        pipe, environment = subprocess.PIPE, {**self._environment, **env}
        with subprocess.Popen(command, env=environment, stdin=pipe, stdout=pipe, stderr=pipe, text=True) as process:
            assert process.stderr
            said = process.stderr.readline()
            if not said.startswith("error"):
                meanwhile()
            output, errors = process.communicate("\n")
        if process.returncode != 0:
            raise RunError(f"{command[0]} failed: {(said + errors).strip()}")
        return output

    def retry(self, attempt: Callable[[], T]) -> T:
        """Tries until the servers are far enough along for it to work."""
        deadline = time.monotonic() + START_TIMEOUT_SECONDS
        while True:
            try:
                return attempt()
            except RunError:
                self.check_alive()
                if time.monotonic() > deadline:
                    raise
                time.sleep(0.01)

    def wait_for_page(self, address: str, path: str) -> None:
        def fetch() -> None:
            try:
                with closing(HTTPConnection(address, timeout=START_TIMEOUT_SECONDS)) as connection:
                    connection.request("GET", path)
                    status = connection.getresponse().status
            except OSError as error:
                raise RunError(f"{address}: {error}") from error
            if status != 200:
                raise RunError(f"{address}{path} answers {status}")

        self.retry(fetch)

    def check_alive(self) -> None:
        for process, log in self._logs.items():
            if process.poll() is not None:
                ending = log.read_text(errors="replace")[-2000:]
                raise RunError(f"a server exited with status {process.returncode}:\n{ending}")

    def kill(self) -> None:
        for process in self._logs:
            process.kill()
            process.wait()
        self._logs.clear()

    def evict_files(self) -> None:
        """Drops the contents of the folder's files from the page cache. Their inodes and names stay cached."""
        os.sync()
        for path in filter(Path.is_file, self.folder.rglob("*")):
            with suppress(FileNotFoundError), path.open("rb") as file:
                os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)

    def cache_files(self, pattern: str) -> None:
        """Reads the files into the page cache. A server may remove some meanwhile."""
        for path in self.folder.glob(pattern):
            with suppress(FileNotFoundError), path.open("rb") as file:
                while file.read(1 << 20):
                    pass

    def peak_memory_bytes(self) -> int:
        """The sum of each server's own peak of resident memory."""
        self.check_alive()
        return sum(int(kib) << 10 for text in self._read("status") for kib in re.findall(r"VmHWM:\s*(\d+)", text))

    def cpu_seconds(self) -> float:
        fields = (text.rpartition(")")[2].split() for text in self._read("stat"))
        return sum(int(after_name[11]) + int(after_name[12]) for after_name in fields) / os.sysconf("SC_CLK_TCK")

    def _read(self, name: str) -> list[str]:
        return [Path(f"/proc/{process.pid}/{name}").read_text() for process in self._logs]


class CpuHistory:
    """The CPU time used so far, at moments of the wall clock."""

    def __init__(self) -> None:
        self._samples: list[tuple[float, float]] = []

    @contextmanager
    def recording(self, processes: Processes) -> Iterator[None]:
        done = threading.Event()

        def sample() -> None:
            self._samples.append((time.time(), processes.cpu_seconds()))

        def keep_sampling() -> None:
            while not done.wait(SAMPLE_SECONDS):
                sample()

        sample()
        sampler = threading.Thread(target=keep_sampling)
        sampler.start()
        try:
            yield
        finally:
            done.set()
            sampler.join()
        sample()

    def used(self, start: float, seconds: float) -> float:
        return self._at(start + seconds) - self._at(start)

    def _at(self, moment: float) -> float:
        index = bisect.bisect(self._samples, (moment, 0.0), 1, len(self._samples) - 1)
        (before, used_before), (after, used_after) = self._samples[index - 1 : index + 1]
        return used_before + (used_after - used_before) * (moment - before) / (after - before)
