"""An `o3 server` process that is, or will be, a node of a cluster."""

import shutil
import signal
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

from .endpoint import Endpoint
from .network import Port
from .programs import Argument, Cli, Finished, run
from .raw import RawClient
from .rot import flip_where_stored
from .server import ROOT_KEY, Server
from .waiting import wait_until
from .wire import Response

SECRET = "the secret of the test cluster"
STRIDE, MARK = 1024, 16

Flags = dict[str, Argument | list[str] | None]
"""As `repair_after="5s"`. A list repeats the flag, and None leaves it out."""


class Node(Server):
    """Keeps its ports from one start to the next. `flags` may be changed between starts."""

    def __init__(self, home: Path, s3_port: Port, cluster_port: Port, disks: int = 1) -> None:
        super().__init__(home, env={**ROOT_KEY, "O3_CLUSTER_SECRET": SECRET}, disks=disks)
        self.name = home.name
        self.s3_port, self.cluster_port = s3_port, cluster_port
        self.flags: Flags = {"listen": str(s3_port), "cluster_listen": str(cluster_port)}
        self.endpoint = Endpoint(f"http://{s3_port}", ROOT_KEY["O3_ACCESS_KEY"], ROOT_KEY["O3_SECRET_KEY"])
        self.cli = Cli(self.endpoint)
        self.is_paused = False

    def __repr__(self) -> str:
        return self.name

    @property
    def address(self) -> str:
        """What other nodes call."""
        return str(self.flags.get("advertise") or self.flags["cluster_listen"])

    @property
    def is_gateway(self) -> bool:
        return "gateway" in str(self.flags.get("roles", "gateway"))

    @property
    def pid(self) -> int:
        assert self._process is not None
        return self._process.pid

    @property
    def latest_log(self) -> str:
        return self.log[self._log_start :]

    def launch(self) -> None:
        self.arguments = [f"--data={self.data}"] + [
            f"--{flag.replace('_', '-')}={value}"
            for flag, values in self.flags.items()
            for value in (values if isinstance(values, list) else [values])
            if value is not None
        ]
        super().launch()

    def start(self) -> "Node":
        self.launch()
        self.wait_until_serving()
        return self

    def wait_until_serving(self) -> None:
        banner = "is serving S3" if self.is_gateway else "is running"
        wait_until(lambda: not self.running or banner in self.output, f"{self} serves", pause=0.05)
        assert self.running, f"{self} ended with status {self.wait()}"

    def refusal_to_start(self) -> str:
        """What the node says as it exits, in good order and without having served."""
        self.launch()
        assert self.wait() in (1, 2)
        assert "Ozonide" not in self.output
        return self.latest_log

    def offline(self, *arguments: Argument, check: bool = True) -> Finished:
        """Runs a command that works on the data folder."""
        return run(self.binary, *arguments, "--data", self.data, env=self.env, check=check)

    def wipe(self) -> None:
        self.kill()
        for disk in self.disks:
            shutil.rmtree(disk)

    def disk_rows(self) -> dict[Path, Any]:
        """What the status says of the newest disk at each path, on any node."""
        rows = [disk for node in self.cli.json("admin", "status")["nodes"] for disk in node["disks"]]
        return {Path(row["path"]): row for row in sorted(rows, key=lambda row: row["id"])}

    def wait_for_disk(self, disk: Path, condition: str) -> None:
        def is_so() -> bool:
            # The status fails while the voters elect a leader, who then knows no paths until it hears the nodes.
            with suppress(AssertionError, KeyError):
                return bool(self.disk_rows()[disk]["condition"] == condition)
            return False

        wait_until(is_so, f"{disk} is {condition}")

    def add_disk(self, disk: Path) -> Any:
        """Makes the folder if need be."""
        disk.mkdir(exist_ok=True)
        name = self.address if self.flags["cluster_listen"] else 1
        return self.cli.json("admin", "disk", "add", name, disk)

    @contextmanager
    def paused(self) -> Iterator[None]:
        self.pause()
        self.is_paused = True
        try:
            yield
        finally:
            self.is_paused = False
            self.send(signal.SIGCONT)

    def request(self, method: str, path: str, body: bytes = b"") -> Response:
        with closing(RawClient(self.endpoint)) as client:
            return client.request(method, path, body=body)

    def readiness(self) -> int:
        return self.request("GET", "/_o3/health/ready").status

    def holding(self, bodies: Iterable[bytes]) -> list[bytes]:
        """Those of these random bodies whose start and end are in this node's containers."""
        # One search for each body would take too long, so the files are indexed by a mark in every stride.
        marks = defaultdict(list)
        for path in self.files("containers"):
            with suppress(FileNotFoundError):
                file = path.read_bytes()
                for at in range(0, len(file), STRIDE):
                    marks[file[at : at + MARK]].append((file, at))

        def is_stored(piece: bytes) -> bool:
            return any(
                file.startswith(piece, at - shift)
                for shift in range(STRIDE)
                for file, at in marks.get(piece[shift : shift + MARK], [])
            )

        return [body for body in bodies if is_stored(body[: STRIDE + MARK]) and is_stored(body[-STRIDE - MARK :])]

    def damage(self, body: bytes) -> None:
        """Afterwards the node is not `holding` it."""
        flip_where_stored(self.files("containers"), body[:32])
