#!/usr/bin/env python3
"""Sweeps PUT and GET over sizes, payloads, connections, TLS and a cold cache, and prints Markdown with the cliffs.

    bench/sweep.py --peers /tmp/peers/bin
    bench/sweep.py --server ozonide --parts sizes connections

compare.py --help says how to get the servers. Garage has no TLS, and only Ozonide runs the sizes that are close to its
own edges. A server needs up to 20 GiB of disk.

A cliff is a load on which Ozonide is 1.5 times as slow as on its neighbour: the next smaller size (in both operations
and bytes a second), the next lower number of connections, or the same load with no signed payload and no TLS.
For the cold part, the server is killed, its files are dropped from the page cache, and each object is read once.
Loads of 1 GiB, or on 512 connections or more, run three times as long as the others.
"""

import argparse
from collections.abc import Iterator
from dataclasses import dataclass, replace

from measuring import (
    Load,
    Record,
    Row,
    Session,
    add_machine_arguments,
    add_record_arguments,
    cells,
    chosen_servers,
    fresh_server,
    lead,
    remark,
    table,
    times,
)
from processes import RunError, run_main
from servers import SINGLE_NODES, Ozonide, Server

KIB, MIB, GIB = 2**10, 2**20, 2**30
UNITS = {"GiB": GIB, "MiB": MIB, "KiB": KIB}
CLIFF = 1.5
OPERATIONS = ["put", "get"]
SIZES = [0, KIB, 4 * KIB + 1, 16 * KIB, 128 * KIB, MIB, 2 * MIB + 1, 16 * MIB]
# Up to 4 KiB is kept inline, direct I/O begins at 128 KiB, and a block has 2 MiB.
EDGE_SIZES = [4 * KIB, 8 * KIB, 64 * KIB, 128 * KIB - 1, 128 * KIB + 1, 256 * KIB, 2 * MIB - 1, 2 * MIB, 4 * MIB]
CONNECTIONS = [1, 8, 64, 512, 2000]
MANY_CONNECTIONS = 512
SAMPLES = [("4KiB", "32"), ("256KiB", "16"), ("16MiB", "8")]
# How many objects of each size are stored to be read cold.
COLD_OBJECTS = {"4KiB": 4000, "16KiB": 2000, "256KiB": 600, "16MiB": 16}
WARM_BYTES, WARM_OBJECTS = 64 * MIB, 200


@dataclass(frozen=True)
class Case:
    load: Load
    neighbour: Load | None = None
    for_peers: bool = True


def size_name(size: int) -> str:
    return next((f"{size // unit}{name}" for name, unit in UNITS.items() if size and size % unit == 0), str(size))


def size_of(load: Load) -> int:
    return int(load.size) if load.size.isdigit() else int(load.size[:-3]) * UNITS[load.size[-3:]]


def series(loads: dict[Load, bool]) -> list[Case]:
    """Each is the next one's neighbour. The peers run those that map to True."""
    return [Case(load, before, loads[load]) for before, load in zip([None, *loads], loads, strict=False)]


def sizes() -> Iterator[Case]:
    for operation in OPERATIONS:
        yield from series({Load(operation, size_name(it), "8"): it in SIZES for it in sorted(SIZES + EDGE_SIZES)})


def large() -> Iterator[Case]:
    for operation in OPERATIONS:
        yield from series({Load(operation, size, "1"): size == "1GiB" for size in ("16MiB", "128MiB", "1GiB")})


def connections() -> Iterator[Case]:
    for operation in OPERATIONS:
        for size in ("1KiB", "64KiB"):
            yield from series(
                {Load(operation, size, str(it)): size == "1KiB" or it == MANY_CONNECTIONS for it in CONNECTIONS}
            )


def payloads() -> Iterator[Case]:
    for plain in (Load("put", *sample) for sample in SAMPLES):
        yield Case(plain, for_peers=False)
        yield from (Case(replace(plain, payload=payload), plain) for payload in ("signed", "chunked", "checksummed"))


def tls() -> Iterator[Case]:
    for plain in (Load(operation, *sample) for operation in OPERATIONS for sample in SAMPLES):
        yield from (Case(plain, for_peers=False), Case(replace(plain, condition="TLS"), plain))


def cold() -> Iterator[Case]:
    return (Case(Load("get", size, "8", condition="cold")) for size in COLD_OBJECTS)


PARTS = {part.__name__: list(part()) for part in (cold, sizes, connections, payloads, tls, large)}


def run_cold(session: Session, loads: list[Load], record: Record) -> None:
    for load in loads:
        session.store(COLD_OBJECTS[load.size], f"--series={size_of(load)}", f"--size={load.size}", "--connections=16")
    session.restart(cold=True)
    for load in loads:
        options = (f"--series={size_of(load)}", f"--stored={COLD_OBJECTS[load.size]}", "--once")
        record.add(load, session.server.name, session.measure(load, "2s", *options))


def run_warm(session: Session, loads: list[Load], record: Record, seconds: int) -> None:
    for load in loads:
        objects = min(max(WARM_BYTES // max(size_of(load), 1), 1), WARM_OBJECTS) if load.operation == "get" else 1
        # Hashing what was put would take longer than putting it. A GET still checks every byte.
        options = (f"--objects={objects}", "--opaque-etags")
        is_slow_to_settle = int(load.connections) >= MANY_CONNECTIONS or size_of(load) >= GIB
        duration = f"{seconds * (3 if is_slow_to_settle else 1)}s"
        record.add(load, session.server.name, session.measure(load, duration, *options))


def run_server(kind: type[Server], cases: list[Case], record: Record, arguments: argparse.Namespace) -> None:
    loads = dict.fromkeys(case.load for case in cases if case.for_peers or kind is Ozonide)
    cold, plain, secure = ([load for load in loads if load.condition == it] for it in ("cold", "", "TLS"))
    if cold or plain:
        with fresh_server(kind, arguments) as server:
            session = Session(server, arguments)
            if cold:
                run_cold(session, cold, record)
            run_warm(session, plain, record, arguments.seconds)
    if secure and kind.has_tls:
        with fresh_server(kind, arguments) as server:
            server.use_tls()
            run_warm(Session(server, arguments), secure, record, arguments.seconds)


def findings(case: Case, rows: dict[Load, Row]) -> list[str]:
    row, found = rows[case.load], []
    if case.neighbour and (ours := row.get(Ozonide.name)) and (other := rows.get(case.neighbour, {}).get(Ozonide.name)):
        growth = size_of(case.load) / size_of(case.neighbour) if size_of(case.neighbour) else 1
        fall = other.operations_per_second / ours.operations_per_second
        if fall / growth >= CLIFF:
            found.append(f"cliff of {fall / growth:.1f}x")
        elif growth > 1 and 1 / fall >= CLIFF:
            found.append(f"the smaller size is {1 / fall:.1f}x as slow")
    if (lead(row) or 1) < 1:
        found.append("a peer is faster")
    if (lead(row, "p99_ms") or 1) < 1:
        found.append("a peer's p99 is lower")
    return found


def to_markdown(record: Record) -> str:
    rows, names, sections, flagged = record.rows(), record.names(), [], []
    for part, all_cases in PARTS.items():
        cases, lines = [case for case in all_cases if case.load in rows], []
        for case in cases:
            row = rows[case.load]
            figures = zip(cells(row, names, "operations_per_second"), cells(row, names, "p99_ms"), strict=True)
            both = [rate if rate in ("", "failed") else f"{rate} ({p99})" for rate, p99 in figures]
            lines.append([str(case.load), *both, times(lead(row))])
            flagged += [f"- {case.load}: {finding}" for finding in findings(case, rows)]
        if cases:
            sections.append(table([f"{part}: operations a second (p99, ms)", *names, "lead over best peer"], lines))
    summary = "\n".join(dict.fromkeys(flagged)) or "No cliff, and no load on which a peer is ahead."
    return "\n\n".join([*sections, summary, f"{record.machine}."])


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument("--seconds", type=int, default=1, help="of each warm load (default: %(default)s)")
    add_machine_arguments(parser)
    add_record_arguments(parser)
    arguments = parser.parse_args()
    cases = [case for part in PARTS if part in arguments.parts for case in PARTS[part]]
    record, status = Record(arguments), 0
    for kind in chosen_servers(SINGLE_NODES, arguments):
        try:
            run_server(kind, cases, record, arguments)
        except RunError as error:
            remark(f"{kind.name}: {error}")
            status = 1
    print(to_markdown(record))
    return status if all(all(row.values()) for row in record.rows().values()) else 1


if __name__ == "__main__":
    run_main(main)
