"""An ephemeral `o3 server` process."""

from __future__ import annotations

import json
import os
import subprocess
import tempfile
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from .binary import find_binary
from .calls import Calls
from .errors import OzonideError
from .faults import Faults

COMMAND = ["server", "--ephemeral", "--listen=127.0.0.1:0", "--no-console", "--json", "--until-stdin-closes"]
STOP_SECONDS = 10


class Server:
    """Serves from when it is made until `stop`, the end of its `with` block, or the end of this process.

    `arguments` go to `o3 server`. Relative paths in them start at `cwd`.
    """

    def __init__(self, *arguments: str | os.PathLike[str], cwd: str | os.PathLike[str] | None = None) -> None:
        with ExitStack() as self._resources:
            report = self._start([find_binary(), *COMMAND, *arguments], cwd)
            self.endpoint: str = report["endpoint"]
            self.access_key: str = report["access_key"]
            self.secret_key: str = report["secret_key"]
            self.region: str = report["region"]
            self.ca_bundle: str | None = report["ca_bundle"]
            self.pid: int = report["pid"]
            self._report = report
            self._calls = Calls(self.endpoint, self.access_key, self.secret_key, self.ca_bundle)
            self.faults = Faults(self._calls)
            self._resources = self._resources.pop_all()

    def _start(self, command: list[str | os.PathLike[str]], cwd: str | os.PathLike[str] | None) -> Any:
        self._log = self._resources.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        process = subprocess.Popen(
            command,
            cwd=cwd,
            env={name: value for name, value in os.environ.items() if not name.startswith("O3_") or name == "O3_LOG"},
            # The kernel closes this pipe however this process ends, and that stops the server.
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._log,
            # After Ctrl-C, the tests' own clean-up still needs the server.
            start_new_session=True,
        )
        self._resources.enter_context(process)
        self._resources.callback(_end, process)
        assert process.stdout
        if line := process.stdout.readline():
            return json.loads(line)
        raise OzonideError(f"{command[0]} exited with status {process.wait()} before it served:\n{self.log}")

    @property
    def environment(self) -> dict[str, str | None]:
        """The variables that aim clients at this server. Those with None are to be removed."""
        prefixes, kept = tuple(self._report["clear"]), self._report["keep"]
        cleared = [name for name in os.environ if name.startswith(prefixes) and name not in kept]
        return {**dict.fromkeys(cleared), **self._report["environment"]}

    @property
    def client_arguments(self) -> dict[str, Any]:
        """For `boto3.client("s3", **server.client_arguments)`, which then needs no variables."""
        return {
            "endpoint_url": self.endpoint,
            "aws_access_key_id": self.access_key,
            "aws_secret_access_key": self.secret_key,
            "region_name": self.region,
            "verify": self.ca_bundle,
        }

    @property
    def log(self) -> str:
        """All that the running server has written to standard error."""
        # Opened again, since a seek would also move the place where the server writes.
        return Path(f"/proc/self/fd/{self._log.fileno()}").read_text(errors="replace")

    def reset(self) -> None:
        """Removes all data, users and fault rules, then makes the buckets and seeds of its arguments again."""
        self._calls.make("POST", "reset")

    def stop(self) -> None:
        """Ends the process, which removes its data."""
        self._resources.close()

    def __enter__(self) -> Server:
        return self

    def __exit__(self, *exception: object) -> None:
        self.stop()


def _end(process: subprocess.Popen[bytes]) -> None:
    # Closing the pipe would not do: a forked child may hold it too.
    process.terminate()
    try:
        process.wait(STOP_SECONDS)
    except subprocess.TimeoutExpired:
        process.kill()
