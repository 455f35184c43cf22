"""What the comparisons share: their options, a server under `o3 bench`, and the file of results."""

import argparse
import json
import os
import re
import shutil
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, TypeVar

from processes import START_TIMEOUT_SECONDS, CpuHistory, Processes, RunError
from servers import CERTIFICATE, O3_KEYS, SINGLE_NODES, Ozonide, Server

S = TypeVar("S", bound=Server)

BUCKET = "bench"
ROOT = Path(__file__).absolute().parents[1]


@dataclass(frozen=True)
class Load:
    operation: str
    size: str
    connections: str
    payload: str = "unsigned"
    condition: str = ""

    def __str__(self) -> str:
        size = f"{int(self.size):,} B" if self.size.isdigit() else self.size
        notes = [note for note in (self.payload, self.condition) if note not in ("", "unsigned")]
        return ", ".join([f"{self.operation.upper()} {size}", f"{self.connections} at a time", *notes])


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


def add_machine_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--o3", type=Path, default=ROOT / "target/release/o3", help="the o3 binary")
    add("--peers", type=Path, help="the folder of the other programs, such as minio (default: PATH)")
    add("--scratch", type=Path, help="a folder on the disk to measure (default: the temporary folder)")


def add_record_arguments(parser: argparse.ArgumentParser) -> None:
    add, path = parser.add_argument, f"target/bench/{Path(sys.argv[0]).stem}.json"
    names = [kind.name.lower() for kind in SINGLE_NODES]
    add("--server", action="append", choices=names, help="run only this one; can be repeated")
    add("--results", type=Path, default=ROOT / path, help=f"the file of raw results (default: {path})")
    add("--amend", action="store_true", help="keep the results in that file which this run does not replace")
    add("--redraw", action="store_true", help="run nothing, and report what that file holds")


def chosen_servers(known: list[type[Server]], arguments: argparse.Namespace) -> list[type[Server]]:
    if arguments.redraw:
        return []
    kinds = [kind for kind in known if not arguments.server or kind.name.lower() in arguments.server]
    find_binary(Ozonide, arguments)
    for kind in kinds:
        find_binary(kind, arguments)
    return kinds


def find_binary(kind: type[Server], arguments: argparse.Namespace) -> Path:
    return find_program(arguments.o3.absolute() if issubclass(kind, Ozonide) else kind.program, arguments)


def find_program(program: str | Path, arguments: argparse.Namespace) -> Path:
    found = shutil.which(program, path=arguments.peers)
    if found is None:
        sys.exit(f"error: cannot find {program}; --help says how to get it")
    return Path(found).absolute()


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


class Session:
    """Starts a server, and waits until it takes a PUT."""

    def __init__(self, server: Server, arguments: argparse.Namespace) -> None:
        self.server, self.processes, self._o3 = server, server.processes, find_binary(Ozonide, arguments)
        launched = time.monotonic()
        self.endpoints = [f"{'https' if server.tls else 'http'}://{address}" for address in server.start()]
        self._await("put", f"--connections={len(self.endpoints)}")
        self.launch_ms = (time.monotonic() - launched) * 1000
        self.version = server.version()

    def restart(self, *, cold: bool = False) -> float:
        """Kills the server and starts it again. Returns the seconds until it has served a PUT and an old object."""
        self.processes.kill()
        if cold:
            self.processes.evict_files()
        launched = time.monotonic()
        self.processes.start_again()
        self._await("get", "--connections=1", "--stored=1")
        self.processes.retry(lambda: self.bench("put", "--connections=1", "--duration=1ms"))
        return time.monotonic() - launched

    def _await(self, *options: str) -> None:
        self.processes.retry(
            lambda: self.bench(*options, "--series=0", "--duration=1ms", timeout=START_TIMEOUT_SECONDS)
        )

    def bench(self, *options: str, timeout: float | None = None) -> Any:
        endpoints = [f"--endpoint={endpoint}" for endpoint in self.endpoints]
        command = ("bench", *options, *endpoints, f"--bucket={BUCKET}", "--keep", "--json")
        trust = {"AWS_CA_BUNDLE": CERTIFICATE} if self.server.tls else {}
        return json.loads(self.processes.run(self._o3, *command, env=O3_KEYS | trust, timeout=timeout))

    def store(self, count: int, *options: str) -> None:
        self.bench("head", f"--objects={count}", "--duration=1ms", "--opaque-etags", *options)

    def measure(self, load: Load, duration: str, *options: str) -> Result | None:
        """Says the outcome at once."""
        options += (f"--size={load.size}", f"--connections={load.connections}", f"--payload={load.payload}")
        cpu = CpuHistory()
        # What the last load left unwritten must not be charged to this one.
        os.sync()
        try:
            self.processes.check_alive()
            with cpu.recording(self.processes):
                report = self.bench(load.operation, f"--duration={duration}", *options)
            peak_bytes = self.processes.peak_memory_bytes()
        except RunError as error:
            remark(f"{load}: {self.server.name}: {error}")
            return None
        cpu_seconds = sum(cpu.used(window["start_unix_seconds"], window["seconds"]) for window in report["windows"])
        rate, p99_ms = report["operations_per_second"], report["latency_ms"]["p99"]
        remark(f"{load}: {self.server.name}: {number(rate)} a second, p99 {number(p99_ms)} ms")
        cpu_us = cpu_seconds * 1e6 / report["operations"]
        return Result(rate, p99_ms, cpu_us, peak_bytes / 2**20, self.launch_ms, self.version)


class Record:
    """The raw results, saved as each comes."""

    def __init__(self, arguments: argparse.Namespace) -> None:
        self._path: Path = arguments.results
        if arguments.redraw or arguments.amend:
            saved = json.loads(self._path.read_text())
        else:
            saved = {"machine": describe_machine(arguments.scratch), "results": []}
        self.machine: str = saved["machine"]
        self._entries: list[Any] = saved["results"]

    def add(self, load: Load, server: str, result: Result | None) -> None:
        self._entries.append({"load": asdict(load), "server": server, "result": result and asdict(result)})
        save_json(self._path, {"machine": self.machine, "results": self._entries})

    def names(self) -> list[str]:
        return [kind.name for kind in SINGLE_NODES if any(entry["server"] == kind.name for entry in self._entries)]

    def rows(self) -> dict[Load, Row]:
        rows: dict[Load, Row] = {}
        for entry in self._entries:
            result = Result(**entry["result"]) if entry["result"] else None
            rows.setdefault(Load(**entry["load"]), {})[entry["server"]] = result
        return rows


def save_json(path: Path, value: object) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(path.name + ".new")
    draft.write_text(json.dumps(value, indent=1) + "\n")
    draft.replace(path)


def describe_machine(scratch: Path | None) -> str:
    models = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text()) or [os.uname().machine]
    memory_gib = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    folder = Path(scratch or tempfile.gettempdir()).absolute()
    filesystem = Processes(folder).run("df", "--output=fstype", folder).split()[-1]
    cores = f"{len(os.sched_getaffinity(0))} cores of {models[0]}"
    return f"{cores}, {memory_gib:.0f} GiB of memory, {filesystem}, Linux {os.uname().release.partition('-')[0]}"


def seconds_of(action: Callable[..., object], *arguments: Any, **options: Any) -> float:
    start = time.perf_counter()
    action(*arguments, **options)
    return time.perf_counter() - start


def remark(text: str) -> None:
    print(text, file=sys.stderr)


def number(value: float) -> str:
    return f"{value:,.0f}" if value >= 99.5 else f"{value:.3g}"


def table(heading: list[str], rows: Iterable[list[str]]) -> str:
    lines = [heading, ["---", *["--:"] * (len(heading) - 1)], *rows]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


def cells(row: Row, names: list[str], figure: str) -> list[str]:
    """One field of each server's result. Empty where it did not run."""
    return ["" if name not in row else number(getattr(row[name], figure)) if row[name] else "failed" for name in names]


def lead(row: Row, figure: str = "operations_per_second") -> float | None:
    """How many times as good as the best peer Ozonide is, among those that finished."""
    values: dict[str, float] = {name: getattr(result, figure) for name, result in row.items() if result}
    ours = values.pop(Ozonide.name, None)
    if not ours or not values:
        return None
    return ours / max(values.values()) if figure == "operations_per_second" else min(values.values()) / ours


def times(ratio: float | None) -> str:
    return "" if ratio is None else f"{ratio:.2f}x"
