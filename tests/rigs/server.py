"""An `o3 server` process."""

import os
import re
import signal
import subprocess
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import trustme

from . import sdk
from .endpoint import Endpoint
from .folders import files_in, space_of
from .programs import O3, Argument
from .waiting import wait_until

ROOT_KEY = {"O3_ACCESS_KEY": "test-root", "O3_SECRET_KEY": "test-root/secret+key"}
ANY_PORT = "127.0.0.1:0"


class RefusedToStart(Exception):
    """The server exited in good order before it served. The text is its standard error."""


@dataclass(frozen=True)
class Certificate:
    authority: Path
    chain: Path
    key: Path

    @classmethod
    def issue(cls, folder: Path) -> "Certificate":
        files = cls(folder / "authority.pem", folder / "chain.pem", folder / "key.pem")
        authority = trustme.CA()
        issued = authority.issue_cert("127.0.0.1", "localhost")
        authority.cert_pem.write_to_path(files.authority)
        issued.cert_chain_pems[0].write_to_path(files.chain)
        issued.private_key_pem.write_to_path(files.key)
        return files


class Server:
    """Runs in `home`, which keeps its output. `data` and `listen` may be None, to leave their flags out.

    With several `disks`, the folders after `data` are `more_disks`.
    """

    endpoint: Endpoint
    """As root. Each start picks a new port."""

    def __init__(
        self,
        home: Path,
        *arguments: Argument,
        data: Path | None = Path("data"),
        listen: str | None = ANY_PORT,
        env: Mapping[str, str] = ROOT_KEY,
        tls: Certificate | None = None,
        disks: int = 1,
    ) -> None:
        self.home = home
        self.binary = O3
        self.data = home / (data or "o3-data")
        self.more_disks = [home / f"disk-{number}" for number in range(2, disks + 1)]
        self.env = dict(env)
        self.tls = tls
        flags = {"--data": data and self.data, "--listen": listen}
        if tls:
            flags |= {"--tls-cert": tls.chain, "--tls-key": tls.key}
        self.arguments = [f"{flag}={value}" for flag, value in flags.items() if value] + list(map(str, arguments))
        self._process: subprocess.Popen[bytes] | None = None
        self._log_start = 0

    def launch(self) -> None:
        """Starts the process, and does not wait for it to serve."""
        assert not self.running
        with (self.home / "stdout").open("wb") as stdout, (self.home / "stderr").open("ab") as stderr:
            self._log_start = stderr.tell()
            self._process = subprocess.Popen(
                [self.binary, "server", *self.arguments, *(f"--data={disk}" for disk in self.more_disks)],
                cwd=self.home,
                env={**os.environ, **self.env},
                stdin=subprocess.DEVNULL,
                stdout=stdout,
                stderr=stderr,
            )

    def start(self) -> "Server":
        self.launch()
        wait_until(lambda: not self.running or self.aws_command, "the server starts or exits", pause=0.01)
        served = re.search(r"Ozonide is serving S3 at (\S+)", self.output)
        if not served:
            status, log = self.wait(), self.log[self._log_start :]
            assert status in (1, 2), f"the server ended with status {status}:\n{log}"
            raise RefusedToStart(log)
        keys = self.env.get("O3_ACCESS_KEY", ""), self.env.get("O3_SECRET_KEY", "")
        self.endpoint = Endpoint(served[1], *keys, self.tls.authority if self.tls else None)
        return self

    @property
    def disks(self) -> list[Path]:
        return [self.data, *self.more_disks]

    @property
    def running(self) -> bool:
        return self._process is not None and self._process.poll() is None

    @property
    def output(self) -> str:
        return (self.home / "stdout").read_text()

    @property
    def log(self) -> str:
        """Standard error, over all starts."""
        return (self.home / "stderr").read_text(errors="replace")

    @property
    def aws_command(self) -> str:
        line = re.search(r"^\s*(AWS_.*)\n", self.output, re.MULTILINE)
        return line[1] if line else ""

    def send(self, number: signal.Signals) -> None:
        assert self._process is not None
        assert self.running, f"the server had already ended with status {self._process.returncode}"
        self._process.send_signal(number)

    def pause(self) -> None:
        assert self._process is not None
        self.send(signal.SIGSTOP)
        # On a busy machine, its threads go on answering for a while after the signal.
        os.waitid(os.P_PID, self._process.pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT)

    def wait(self) -> int:
        assert self._process is not None
        return self._process.wait(60)

    def stop(self) -> None:
        self.send(signal.SIGTERM)
        assert self.wait() == 0, self.log

    def kill(self) -> None:
        self.send(signal.SIGKILL)
        self.wait()

    def restart(self) -> None:
        self.stop()
        self.start()

    def close(self) -> None:
        """Ends the process if it runs, and fails if it ever panicked."""
        if self.running:
            self.kill()
        assert self._process is None or "panicked at" not in self.log, self.log

    def peak_memory_bytes(self) -> int:
        assert self._process is not None
        peak = re.search(r"VmHWM:\s*(\d+) kB", Path(f"/proc/{self._process.pid}/status").read_text())
        assert peak
        return int(peak[1]) * 1024

    def files(self, folder: str) -> list[Path]:
        """In that folder of each disk."""
        return [path for disk in self.disks for path in files_in(disk / folder)]

    def disk_bytes(self, folder: str) -> int:
        return space_of(self.files(folder))

    def bucket(self, name: str) -> sdk.Bucket:
        """As root, on the port of the latest start."""
        return sdk.Bucket(sdk.client(self.endpoint), name)
