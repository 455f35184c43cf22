#!/usr/bin/env python3
"""Compares Ozonide at 4+2 with MinIO at parity 2, each on six folders, and prints the results in Markdown.

After the loads, each reads large objects with all of its folders and with two of them gone, and rebuilds those two.
compare.py --help says how to get the servers.

    bench/erasure.py --peers /tmp/peers/bin
"""

import argparse
import json
import os
import shutil
import struct
import time
from abc import abstractmethod
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import compare
from measuring import Load, find_binary, fresh_server, number, table
from processes import RunError, run_main
from servers import O3_KEYS, Minio, Ozonide, Server

DATA_SHARDS, PARITY = 4, 2
FOLDERS = [f"disk{number}" for number in range(DATA_SHARDS + PARITY)]
# Ozonide keeps the first size in its namespace, the second as three copies, and cuts the others into shards.
SIZES = ["1KiB:32", "16KiB:32", "256KiB:16", "16MiB:8"]
LOADS = [Load(operation, *size.split(":")) for operation in ("put", "get") for size in SIZES]
LARGE_MIB = 16
REBUILD_TIMEOUT_SECONDS = 600


class Coded(Server):
    """A server on `FOLDERS`."""

    shard_files: str
    """A pattern for them, within a folder."""

    def folders(self) -> list[Path]:
        return [self.processes.folder / name for name in FOLDERS]

    def shard_bytes(self, folders: list[Path]) -> int:
        total = 0
        for folder in folders:
            with suppress(FileNotFoundError):
                for path in folder.glob(self.shard_files):
                    total += path.stat().st_blocks * 512
        return total

    @abstractmethod
    def with_most_data(self) -> list[Path]:
        """The folders, those first whose loss leaves the most to decode."""

    def notice(self, lost: list[Path]) -> None:
        """Returns when no read is served from files that are still open."""

    def adopt(self, empty: Path) -> None:
        """Has it take the place of the folder that was lost there."""


class CodedOzonide(Coded, Ozonide):
    shard_files = "containers/*.blocks"

    def start(self) -> list[str]:
        self._address = self.processes.address()
        self.processes.start(self.binary, "server", "--listen", self._address, "--data", *FOLDERS, env=O3_KEYS)
        self.processes.wait_for_page(self._address, "/_o3/health/ready")
        self._command("bucket", "create", "/s3v/bench", "--ec", f"{DATA_SHARDS}+{PARITY}")
        self._command("admin", "status", "--wait-healthy")
        return [self._address]

    def with_most_data(self) -> list[Path]:
        def data_bytes(folder: Path) -> int:
            return sum(path.stat().st_blocks for path in folder.glob(self.shard_files) if holds_data(path))

        def holds_data(container: Path) -> bool:
            with container.open("rb") as file:
                magic, shard = struct.unpack("<4s24xI", file.read(32).ljust(32))
            return bool(magic == b"O3B1" and shard < DATA_SHARDS)

        return sorted(self.folders(), key=data_bytes, reverse=True)

    def notice(self, lost: list[Path]) -> None:
        def check() -> None:
            (node,) = json.loads(self._command("admin", "status", "--json"))["nodes"]
            if sum(disk["condition"] == "failed" for disk in node["disks"]) != len(lost):
                raise RunError("the lost disks are not seen to have failed")

        self.processes.retry(check)

    def adopt(self, empty: Path) -> None:
        # It takes a moment to let go of the lost one.
        self.processes.retry(lambda: self._command("admin", "disk", "add", "1", str(empty)))

    def _command(self, *arguments: str) -> str:
        return self.processes.run(self.binary, *arguments, f"--endpoint=http://{self._address}", env=O3_KEYS)


class CodedMinio(Coded, Minio):
    shard_files = "bench/**/part.1"

    def start(self) -> list[str]:
        address = self.processes.address()
        # The first lets it use folders on the system's disk.
        env = {**self.environment, "MINIO_CI_CD": "on", "MINIO_STORAGE_CLASS_STANDARD": f"EC:{PARITY}"}
        self.processes.start(self.binary, "server", "--address", address, *self.folders(), env=env)
        self.processes.wait_for_page(address, "/minio/health/cluster")
        return [address]

    def with_most_data(self) -> list[Path]:
        """It rotates the shards by key. So these two have a data shard of every object, and two of a third of them."""
        return self.folders()[::3]


@dataclass(frozen=True)
class Recovery:
    """In MiB of objects a second."""

    healthy: float
    degraded: float
    rebuilt: float


def recover(server: Coded, arguments: argparse.Namespace) -> Recovery:
    (address,), lost, lost_bytes = server.start(), list[Path](), 0

    def read(*options: str, when_stored: Callable[[], None]) -> float:
        command = ("bench", "get", f"--endpoint=http://{address}", "--bucket=bench", "--json", "--pause", *options)
        load = (f"--size={LARGE_MIB}MiB", "--connections=8", f"--objects={arguments.objects}")
        o3 = find_binary(Ozonide, arguments)
        report = server.processes.run_with_pause(
            o3, *command, *load, f"--duration={arguments.duration}", env=O3_KEYS, meanwhile=when_stored
        )
        return float(json.loads(report)["operations_per_second"]) * LARGE_MIB

    def lose_folders() -> None:
        nonlocal lost_bytes
        lost.extend(server.with_most_data()[:PARITY])
        lost_bytes = server.shard_bytes(lost)
        for folder in lost:
            shutil.rmtree(folder.rename(folder.with_suffix(".lost")))
            folder.touch()  # Or MinIO would make the folder again, and heal it during the reads.
        server.notice(lost)
        os.sync()

    healthy = read("--keep", when_stored=os.sync)
    degraded = read("--keep", when_stored=lose_folders)
    for folder in lost:
        folder.unlink()
        folder.mkdir()
    for folder in lost:
        server.adopt(folder)
    # The clock starts with the first shard, since MinIO looks for new folders only now and then.
    begun = moment_of(lambda: server.shard_bytes(lost) > 0)
    seconds = moment_of(lambda: server.shard_bytes(lost) >= 0.99 * lost_bytes) - begun
    return Recovery(healthy, degraded, 2 * arguments.objects * LARGE_MIB / seconds)


def moment_of(condition: Callable[[], bool]) -> float:
    deadline = time.monotonic() + REBUILD_TIMEOUT_SECONDS
    while not condition():
        if time.monotonic() > deadline:
            raise RunError(f"the folders were not rebuilt in {REBUILD_TIMEOUT_SECONDS} s")
        time.sleep(0.05)
    return time.monotonic()


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    compare.add_common_arguments(parser)
    parser.add_argument("--objects", type=int, default=64, help="how many of 16 MiB to read (default: %(default)s)")
    arguments = parser.parse_args()
    kinds: list[type[Coded]] = [CodedOzonide, CodedMinio]
    names = [kind.name for kind in kinds]
    for kind in kinds:
        find_binary(kind, arguments)

    loads = [load for group in arguments.loads for load in group] or LOADS
    results = {load: {kind.name: compare.run(kind, load, arguments) for kind in kinds} for load in loads}
    print(compare.to_markdown(results, names), flush=True)
    recoveries = []
    for kind in kinds:
        with fresh_server(kind, arguments) as server:
            recoveries.append(recover(server, arguments))
    rows = [
        ["GET, healthy", *(number(it.healthy) for it in recoveries)],
        ["GET, with two folders gone", *(number(it.degraded) for it in recoveries)],
        ["that, as a share of healthy", *(f"{it.degraded / it.healthy:.0%}" for it in recoveries)],
        ["rebuilding both folders", *(number(it.rebuilt) for it in recoveries)],
    ]
    print("\n" + table([f"MiB of {LARGE_MIB} MiB objects a second", *names], rows))
    return 0 if all(all(row.values()) for row in results.values()) else 1


if __name__ == "__main__":
    run_main(main)
