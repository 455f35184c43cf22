"""An `o3 server --ephemeral`, started as a test fixture would start it."""

import json
import os
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from . import sdk
from .endpoint import Endpoint
from .programs import O3, Argument
from .server import ANY_PORT, RefusedToStart


class Ephemeral:
    """Serves once it is made. `temporary` is its TMPDIR, and `launcher` a command to start it through."""

    def __init__(
        self, temporary: Path, *arguments: Argument, env: Mapping[str, str] | None = None, launcher: Sequence[str] = ()
    ) -> None:
        flags = ["--ephemeral", "--listen", ANY_PORT, "--json", "--until-stdin-closes", *map(str, arguments)]
        self._log = tempfile.TemporaryFile("a+", errors="replace")  # noqa: SIM115 (closed in `close`)
        self.process = subprocess.Popen(
            [*launcher, str(O3), "server", *flags],
            env={**os.environ, "TMPDIR": str(temporary), **(env or {})},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._log,
        )
        assert self.process.stdout
        line = self.process.stdout.readline()
        if not line:
            status, log = self.process.wait(60), self.log
            self.close()
            assert status in (1, 2), f"the server ended with status {status}:\n{log}"
            raise RefusedToStart(log)
        self.report: dict[str, Any] = json.loads(line)
        secret_key = self.report.get("secret_key") or (env or {})["O3_SECRET_KEY"]
        authority = self.report["ca_bundle"] and Path(self.report["ca_bundle"])
        self.endpoint = Endpoint(self.report["endpoint"], self.report["access_key"], secret_key, authority)

    @property
    def log(self) -> str:
        self._log.seek(0)
        return self._log.read()

    def bucket(self, name: str) -> sdk.Bucket:
        return sdk.Bucket(sdk.client(self.endpoint), name)

    def stop(self) -> None:
        """Closes its standard input. It has to end in good order, having printed no more than its report."""
        assert self.process.communicate(timeout=60)[0] == b""
        assert self.process.returncode == 0, self.log

    def close(self) -> None:
        with self.process, self._log:
            self.process.kill()
            assert "panicked at" not in self.log, self.log
