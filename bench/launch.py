#!/usr/bin/env python3
"""Measures the time from launch to the first PUT, the memory then, and the CPU of an idle server, beside Garage's.

The time covers a server's set-up commands, CreateBucket and a PUT, on an empty folder. Ozonide syncs that PUT unless it
is ephemeral; Garage, with its defaults, does not. The servers take turns. Get them with:

    cargo build --release
    micromamba create -y -p /tmp/peers -c conda-forge garage
    bench/launch.py --peers /tmp/peers/bin
"""

import argparse
import hashlib
import hmac
import os
import statistics
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from http.client import HTTPConnection
from pathlib import Path

from measuring import add_machine_arguments, find_binary, number, table
from processes import START_TIMEOUT_SECONDS, Processes, RunError, run_main
from servers import ACCESS_KEY, O3_KEYS, SECRET_KEY, Garage, Ozonide, Server

# Too large to be kept with the metadata, so the path for blocks has to be ready too.
OBJECT_BYTES = 64 << 10
POLL_SECONDS = 0.001
SETTLING_SECONDS = 2


class EphemeralOzonide(Ozonide):
    name = "Ozonide, ephemeral"

    def start(self) -> list[str]:
        address, env = self.processes.address(), {**O3_KEYS, "TMPDIR": str(self.processes.folder)}
        self.processes.start(self.binary, "server", "--ephemeral", "--listen", address, env=env)
        return [address]


KINDS: list[type[Server]] = [Ozonide, EphemeralOzonide, Garage]


@dataclass(frozen=True)
class Launch:
    server: Server
    milliseconds: float
    memory_mib: float


def sign(method: str, address: str, path: str, body: bytes) -> dict[str, str]:
    """The headers for SigV4. A client in a process of its own would take as long to start as the server does."""
    now, digest = time.strftime("%Y%m%dT%H%M%SZ", time.gmtime()), hashlib.sha256(body).hexdigest()
    headers = {"host": address, "x-amz-content-sha256": digest, "x-amz-date": now}
    names, scope = ";".join(headers), f"{now[:8]}/us-east-1/s3/aws4_request"
    canonical = "\n".join([method, path, "", *map(":".join, headers.items()), "", names, digest])
    text = "\n".join(["AWS4-HMAC-SHA256", now, scope, hashlib.sha256(canonical.encode()).hexdigest()])
    signature = f"AWS4{SECRET_KEY}".encode()
    for part in [*scope.split("/"), text]:
        signature = hmac.digest(signature, part.encode(), "sha256")
    claim = f"Credential={ACCESS_KEY}/{scope}, SignedHeaders={names}, Signature={signature.hex()}"
    return {**headers, "authorization": f"AWS4-HMAC-SHA256 {claim}"}


def request(server: Server, address: str, method: str, path: str, body: bytes = b"") -> bytes:
    """Repeats it until the server is far enough along to grant it."""
    deadline = time.monotonic() + START_TIMEOUT_SECONDS
    while True:
        try:
            with closing(HTTPConnection(address, timeout=START_TIMEOUT_SECONDS)) as connection:
                connection.request(method, path, body, sign(method, address, path, body))
                reply = connection.getresponse()
                answer = reply.read()
            if reply.status == 200:
                return answer
        except ConnectionRefusedError:
            answer = b"the port is closed"
        server.processes.check_alive()
        if time.monotonic() > deadline:
            raise RunError(f"{server.name}: {method} {path}: {answer.decode(errors='replace')}")
        time.sleep(POLL_SECONDS)


@contextmanager
def launched(kind: type[Server], arguments: argparse.Namespace) -> Iterator[Launch]:
    content = os.urandom(OBJECT_BYTES)
    # What the last server left unwritten must not be charged to this one.
    os.sync()
    with tempfile.TemporaryDirectory(prefix="o3-launch-", dir=arguments.scratch) as folder:
        server = kind(find_binary(kind, arguments), Processes(Path(folder).absolute()))
        try:
            begun = time.monotonic()
            [address] = server.start()
            request(server, address, "PUT", "/launch")
            request(server, address, "PUT", "/launch/first", content)
            launch = Launch(server, (time.monotonic() - begun) * 1000, server.processes.peak_memory_bytes() / 2**20)
            if request(server, address, "GET", "/launch/first") != content:
                raise RunError(f"{kind.name} gives back other bytes")
            yield launch
        finally:
            server.stop()


def idle_percent(processes: Processes, seconds: float) -> float:
    time.sleep(SETTLING_SECONDS)
    before = processes.cpu_seconds()
    time.sleep(seconds)
    processes.check_alive()
    return 100 * (processes.cpu_seconds() - before) / seconds


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    add = parser.add_argument
    add("--rounds", type=int, default=21, help="launches of each server (default: %(default)s)")
    add("--idle-seconds", type=float, default=20, help="how long to watch each idle server (default: %(default)s)")
    add_machine_arguments(parser)
    arguments = parser.parse_args()
    if arguments.rounds < 1 or arguments.idle_seconds <= 0:
        parser.error("--rounds and --idle-seconds must be above zero")
    return arguments


def main() -> None:
    arguments = parse_arguments()
    # These launches are not timed: they bring the programs into the page cache.
    idle = {}
    for kind in KINDS:
        with launched(kind, arguments) as launch:
            idle[kind] = idle_percent(launch.server.processes, arguments.idle_seconds)
    launches: dict[type[Server], list[Launch]] = {kind: [] for kind in KINDS}
    for kind in KINDS * arguments.rounds:
        with launched(kind, arguments) as launch:
            launches[kind].append(launch)

    def row(kind: type[Server]) -> list[str]:
        times, garages = ([launch.milliseconds for launch in launches[each]] for each in (kind, Garage))
        return [
            kind.name,
            number(statistics.median(times)),
            f"{number(min(times))} to {number(max(times))}",
            f"{statistics.median(times) / statistics.median(garages):.2f}",
            number(max(launch.memory_mib for launch in launches[kind])),
            f"{idle[kind]:.2f}",
        ]

    heading = ["server", "launch to first PUT, median ms", "range, ms", "share of Garage's", "most memory then, MiB"]
    print(table([*heading, "idle, % of a core"], map(row, KINDS)))


if __name__ == "__main__":
    run_main(main)
