#!/usr/bin/env python3
"""Runs `o3 bench` against Ozonide and its peers, prints the results in Markdown, and draws a chart.

One server runs at a time, through all of the loads. Build Ozonide and install the peers with:

    cargo build --release
    micromamba create -y -p /tmp/peers -c conda-forge minio-server seaweedfs garage
    bench/compare.py --peers /tmp/peers/bin --chart docs/images/comparison.svg
"""

import argparse
import statistics
import sys
from pathlib import Path

import chart
from measuring import (
    Load,
    Record,
    Result,
    Row,
    Session,
    add_machine_arguments,
    add_record_arguments,
    cells,
    chosen_servers,
    fresh_server,
    lead,
    number,
    table,
    times,
)
from processes import run_main
from servers import CLUSTERS, SINGLE_NODES, Server

# The least ratio to the best peer, on one node.
GOALS = {
    Load("put", "1KiB", "32"): 4,
    Load("put", "4KiB", "32"): 6,
    Load("put", "4KiB", "1"): 2,
    Load("put", "256KiB", "16"): 2,
    Load("put", "16MiB", "8"): 2,
    Load("get", "1KiB", "32"): 2,
    Load("get", "4KiB", "32"): 10,
    Load("get", "4KiB", "1"): 3,
    Load("get", "256KiB", "16"): 2.5,
    Load("get", "16MiB", "8"): 1,
    Load("head", "1KiB", "32"): 2,
    Load("list", "1KiB", "32"): 4,
    Load("delete", "1KiB", "32"): 6,
    Load("copy", "16MiB", "8"): 10,
}
# Here the client is the limit, so the goal is also to use at most two thirds of the best peer's CPU.
CPU_GOALS = {Load("get", "16MiB", "8"): 1.5}
# Those that leave a server work to do in the background come last.
ORDER = ["head", "list", "get", "put", "mix", "delete", "copy"]
USUAL = [f"{load.operation}:{load.size}:{load.connections}" for load in GOALS]


def parse_loads(text: str) -> list[Load]:
    """A whole load, or the start of some of the usual ones."""
    fields = text.split(":")
    if len(fields) == 3 and fields[0] in ORDER:
        return [Load(*fields)]
    chosen = [Load(*load.split(":")) for load in USUAL if load.startswith(f"{text}:")]
    if not chosen:
        raise argparse.ArgumentTypeError(f"{text!r} is not OPERATION:SIZE:CONNECTIONS, nor the start of a usual load")
    return chosen


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__,
        epilog="The usual loads: " + " ".join(USUAL),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add_common_arguments(parser)
    add_record_arguments(parser)
    parser.add_argument("--cluster", action="store_true", help="run three nodes each of Ozonide, MinIO and Garage")
    parser.add_argument("--chart", type=Path, metavar="FILE", help="where to draw an SVG chart")
    return parser.parse_args()


def add_common_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("loads", nargs="*", type=parse_loads, metavar="LOAD", help="such as get, put:4KiB or mix:1MiB:64")
    add("--duration", default="3s", help="of each load (default: %(default)s)")
    add_machine_arguments(parser)


def run(kind: type[Server], load: Load, arguments: argparse.Namespace) -> Result | None:
    """One load, on a server of its own."""
    with fresh_server(kind, arguments) as server:
        return Session(server, arguments).measure(load, arguments.duration)


def to_markdown(results: dict[Load, Row], names: list[str], *, with_goals: bool = False) -> str:
    def figures(title: str, figure: str, goals: dict[Load, float]) -> str:
        def line(load: Load, row: Row) -> list[str]:
            # A server that failed may have been the best.
            ratio = lead(row, figure) if all(row.get(name) for name in names) else None
            verdict = "" if ratio is None or load not in goals or ratio >= goals[load] else ", missed"
            goal = [f"{goals[load]:g}x{verdict}" if load in goals else ""] if with_goals else []
            return [str(load), *cells(row, names, figure), times(ratio), *goal]

        heading = [title, *names, "lead over best peer", *(["goal"] if with_goals else [])]
        return table(heading, (line(load, row) for load, row in results.items()))

    def summary(name: str) -> list[str]:
        runs = [result for row in results.values() if (result := row.get(name))]
        if not runs:
            return [name, "failed", "", "", ""]
        syncs = "yes" if any(kind.syncs for kind in SINGLE_NODES if kind.name == name) else "no"
        launch_ms, peak_mib = statistics.median(it.launch_ms for it in runs), max(it.peak_memory_mib for it in runs)
        return [name, runs[0].version, syncs, number(launch_ms), number(peak_mib)]

    servers = ["server", "version", "syncs before it replies", "launch to first PUT, ms", "peak memory, MiB"]
    tables = [
        figures("operations a second", "operations_per_second", GOALS),
        figures("99th percentile, ms", "p99_ms", dict.fromkeys(GOALS, 1)),
        figures("server CPU for each operation, µs", "cpu_us_per_operation", CPU_GOALS),
        table(servers, map(summary, names)),
    ]
    return "\n\n".join(tables)


def main() -> int:
    arguments = parse_arguments()
    known = CLUSTERS if arguments.cluster else SINGLE_NODES
    if absent := set(arguments.server or ()) - {kind.name.lower() for kind in known}:
        sys.exit(f"error: --cluster does not run {', '.join(absent)}")
    loads = [load for group in arguments.loads for load in group] or list(GOALS)
    record = Record(arguments)
    for kind in chosen_servers(known, arguments):
        with fresh_server(kind, arguments) as server:
            session = Session(server, arguments)
            for load in sorted(loads, key=lambda load: ORDER.index(load.operation)):
                record.add(load, kind.name, session.measure(load, arguments.duration))

    rows = record.rows()
    results = {load: rows[load] for load in GOALS if load in rows} | rows
    print(f"{to_markdown(results, record.names(), with_goals=not arguments.cluster)}\n\n{record.machine}.")
    if arguments.chart:
        arguments.chart.write_text(chart.draw(results, record.names()))
    return 0 if all(all(row.values()) for row in results.values()) else 1


if __name__ == "__main__":
    run_main(main)
