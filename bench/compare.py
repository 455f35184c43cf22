#!/usr/bin/env python3
"""Runs `o3 bench` against Ozonide and its peers, and prints the results in Markdown.

Each load gets a fresh server, and one server runs at a time. Build Ozonide and install the peers with:

    cargo build --release
    micromamba create -y -p /tmp/peers -c conda-forge minio-server seaweedfs garage
    bench/compare.py --peers /tmp/peers/bin
"""

import argparse
import json
import os
import shutil
import statistics
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from processes import START_TIMEOUT_SECONDS, CpuHistory, Processes, RunError, run_main
from servers import CLUSTERS, O3_KEYS, SINGLE_NODES, Ozonide, Server

S = TypeVar("S", bound=Server)

# OPERATION:SIZE:CONNECTIONS
LOADS = [
    *("put:1KiB:32", "put:4KiB:32", "put:4KiB:1", "put:256KiB:16", "put:16MiB:8"),
    *("get:1KiB:32", "get:4KiB:32", "get:4KiB:1", "get:256KiB:16", "get:16MiB:8"),
    *("head:1KiB:32", "list:1KiB:32", "delete:1KiB:32", "copy:16MiB:8"),
]


@dataclass(frozen=True)
class Load:
    operation: str
    size: str
    connections: str

    def __str__(self) -> str:
        return f"{self.operation.upper()} {self.size}, {self.connections} at a time"


@dataclass(frozen=True)
class Result:
    operations_per_second: float
    p99_ms: float
    cpu_us_per_operation: float
    peak_memory_mib: float
    launch_ms: float
    version: str


# For each server's name; None where the run failed.
Row = dict[str, Result | None]


def parse_loads(text: str) -> list[Load]:
    """A whole load, or the start of some of the usual ones."""
    fields = text.split(":")
    if len(fields) == 3:
        return [Load(*fields)]
    chosen = [Load(*load.split(":")) for load in LOADS if load.startswith(f"{text}:")]
    if not chosen:
        raise argparse.ArgumentTypeError(f"{text!r} is not OPERATION:SIZE:CONNECTIONS, nor the start of a usual load")
    return chosen


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__,
        epilog="The usual loads: " + " ".join(LOADS),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add_common_arguments(parser)
    parser.add_argument("--cluster", action="store_true", help="run three nodes each of Ozonide, MinIO and Garage")
    names = [kind.name.lower() for kind in SINGLE_NODES]
    parser.add_argument("--server", action="append", choices=names, help="run only this one; can be repeated")
    return parser.parse_args()


def add_common_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("loads", nargs="*", type=parse_loads, metavar="LOAD", help="such as get, put:4KiB or mix:1MiB:64")
    add("--duration", default="5s", help="of each load (default: %(default)s)")
    add("--o3", type=Path, default=Path(__file__).parent / "../target/release/o3", help="the o3 binary")
    add("--peers", type=Path, help="the folder of minio, weed and garage (default: PATH)")
    add("--scratch", type=Path, help="a folder on the disk to measure (default: the temporary folder)")


def find_binary(kind: type[Server], arguments: argparse.Namespace) -> Path:
    program = arguments.o3.absolute() if issubclass(kind, Ozonide) else kind.program
    found = shutil.which(program, path=arguments.peers)
    if found is None:
        sys.exit(f"error: cannot find {program}; --help says how to get it")
    return Path(found).absolute()


def measure(server: Server, load: Load, o3: Path, duration: str) -> Result:
    processes = server.processes
    launched = time.monotonic()
    endpoints = [f"--endpoint=http://{address}" for address in server.start()]

    def bench(*options: str, timeout: float | None = None) -> str:
        command = ("bench", *options, *endpoints, "--bucket=bench", "--keep", "--json")
        return processes.run(o3, *command, env=O3_KEYS, timeout=timeout)

    first_put = ("put", f"--connections={len(endpoints)}", "--duration=1ms")
    processes.retry(lambda: bench(*first_put, timeout=START_TIMEOUT_SECONDS))
    launch_seconds = time.monotonic() - launched

    cpu = CpuHistory()
    options = (f"--size={load.size}", f"--connections={load.connections}", f"--duration={duration}")
    with cpu.recording(processes):
        report = json.loads(bench(load.operation, *options))
    cpu_seconds = sum(cpu.used(window["start_unix_seconds"], window["seconds"]) for window in report["windows"])
    return Result(
        operations_per_second=report["operations_per_second"],
        p99_ms=report["latency_ms"]["p99"],
        cpu_us_per_operation=cpu_seconds * 1e6 / report["operations"],
        peak_memory_mib=processes.peak_memory_bytes() / 2**20,
        launch_ms=launch_seconds * 1000,
        version=server.version(),
    )


@contextmanager
def fresh_server(kind: type[S], arguments: argparse.Namespace) -> Iterator[S]:
    """Not yet started."""
    # What the last server left unwritten must not be charged to this one.
    os.sync()
    with tempfile.TemporaryDirectory(prefix="o3-compare-", dir=arguments.scratch) as folder:
        server = kind(find_binary(kind, arguments), Processes(Path(folder).absolute()))
        try:
            yield server
        finally:
            server.stop()


def run(kind: type[Server], load: Load, arguments: argparse.Namespace) -> Result | None:
    with fresh_server(kind, arguments) as server:
        try:
            result = measure(server, load, find_binary(Ozonide, arguments), arguments.duration)
        except RunError as error:
            print(f"{load}: {kind.name}: {error}", file=sys.stderr)
            return None
    print(f"{load}: {kind.name}: {number(result.operations_per_second)} a second", file=sys.stderr)
    return result


def number(value: float) -> str:
    return f"{value:,.0f}" if value >= 99.5 else f"{value:.3g}"


def ratio(row: Row) -> str:
    """Empty if any run failed, since that may have been the best peer's."""
    speeds = {name: result.operations_per_second for name, result in row.items() if result}
    if len(speeds) < max(len(row), 2) or Ozonide.name not in speeds:
        return ""
    ours = speeds.pop(Ozonide.name)
    return f"{ours / max(speeds.values()):.2f}x"


def table(heading: list[str], rows: Iterable[list[str]]) -> str:
    lines = [heading, ["---", *["--:"] * (len(heading) - 1)], *rows]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


def to_markdown(results: dict[Load, Row], names: list[str]) -> str:
    def rows(figure: Callable[[Result], float]) -> list[list[str]]:
        return [
            [str(load), *(number(figure(result)) if result else "failed" for result in row.values())]
            for load, row in results.items()
        ]

    def summary(name: str) -> list[str]:
        runs = [result for row in results.values() if (result := row[name])]
        if not runs:
            return [name, "failed", "", ""]
        launch_ms = statistics.median(run.launch_ms for run in runs)
        return [name, runs[0].version, number(launch_ms), number(max(run.peak_memory_mib for run in runs))]

    speeds = zip(rows(lambda result: result.operations_per_second), results.values(), strict=True)
    tables = [
        table(["operations a second", *names, "ratio to best peer"], ([*cells, ratio(row)] for cells, row in speeds)),
        table(["99th percentile, ms", *names], rows(lambda result: result.p99_ms)),
        table(["server CPU for each operation, µs", *names], rows(lambda result: result.cpu_us_per_operation)),
        table(["server", "version", "launch to first PUT, ms", "peak memory, MiB"], map(summary, names)),
    ]
    return "\n\n".join(tables)


def main() -> int:
    arguments = parse_arguments()
    known = CLUSTERS if arguments.cluster else SINGLE_NODES
    if absent := set(arguments.server or ()) - {kind.name.lower() for kind in known}:
        sys.exit(f"error: --cluster does not run {', '.join(absent)}")
    kinds = [kind for kind in known if not arguments.server or kind.name.lower() in arguments.server]
    find_binary(Ozonide, arguments)
    for kind in kinds:
        find_binary(kind, arguments)
    loads = [load for group in arguments.loads or map(parse_loads, LOADS) for load in group]
    results = {load: {kind.name: run(kind, load, arguments) for kind in kinds} for load in loads}
    print(to_markdown(results, [kind.name for kind in kinds]))
    return 0 if all(all(row.values()) for row in results.values()) else 1


if __name__ == "__main__":
    run_main(main)
