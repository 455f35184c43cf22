#!/usr/bin/env python3
"""Loads one node with many objects through S3, and prints each result as it comes, and then a table in Markdown.

    bench/scale.py --objects 50000000
    bench/scale.py --minutes 10 --shapes folders

The shapes get equal shares of one bucket (`o3 bench --help` describes them). Each is measured when the store has
--baseline objects, and at the end: PUTs of new keys, GETs of random keys, and pages of 1,000 keys from random places.
Before each, the namespace's files are read into the page cache, and the load runs for 3 s unmeasured.
GETs are also measured with those files dropped from it.
Loading ends early when --minutes have passed, or when the disk would have no room for two more voters.
Then come a queue, restarts after kill -9, and two new nodes that become voters while PUTs go on.
"""

import argparse
import json
import math
import secrets
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import product
from pathlib import Path
from typing import Any

from measuring import ROOT, Session, add_machine_arguments, describe_machine, fresh_server, number, save_json, table
from processes import RunError, run_main
from servers import O3_KEYS, Ozonide

SHAPES = ["flat", "tree", "folders"]
PARTS = ["queue", "restart", "voters"]
OBJECT_BYTES = 16
# How many of each size are stored, to weigh the metadata of objects that are not inline.
OBJECTS_IN_BLOCKS = {"8KiB": 20_000, "16MiB": 100}
STEP_OBJECTS = 1_000_000
# The server's default reserve is at most 10 GiB.
SPARE_DISK_BYTES = 11 * 2**30
NAMESPACE_FILES = "data/state/*/*"
WARM_UP = "3s"
RESTARTS = 3
VOTERS_TIMEOUT_SECONDS = 1800


class Scale:
    def __init__(self, session: Session, arguments: argparse.Namespace) -> None:
        self.session, self.processes, self.arguments = session, session.processes, arguments
        self.each = 0
        """How many objects each shape has."""
        self.results: dict[str, Any] = {"machine": describe_machine(arguments.scratch), "version": session.version}
        self.env = O3_KEYS | {"O3_ENDPOINT": session.endpoints[0]}

    @property
    def total(self) -> int:
        return self.each * len(self.arguments.shapes)

    def note(self, topic: str, text: str, **figures: object) -> None:
        print(text, flush=True)
        self.results.setdefault(topic, []).append(figures)
        save_json(self.arguments.results, self.results)

    def o3(self, *arguments: str) -> str:
        return self.processes.run(self.session.server.binary, *arguments, env=self.env)

    def options(self, shape: str) -> list[str]:
        stored = [f"--stored={self.each}"] if self.each else []
        return [f"--shape={shape}", f"--series={1 + SHAPES.index(shape)}", f"--size={OBJECT_BYTES}", *stored]

    def store(self, shape: str, count: int) -> float:
        began = time.monotonic()
        self.session.store(count, "--connections=256", *self.options(shape))
        return count / (time.monotonic() - began)

    def namespace_bytes(self) -> int:
        total = 0
        for path in self.processes.folder.glob(NAMESPACE_FILES):
            with suppress(FileNotFoundError):
                total += path.stat().st_size
        return total

    def backup_bytes(self) -> int:
        """Unlike the folder, a backup has the rows that are still in memory."""
        self.o3("admin", "backup", "backup")
        path = self.processes.folder / "backup"
        size = path.stat().st_size
        path.unlink()
        return size

    def peak_mib(self) -> int:
        return self.processes.peak_memory_bytes() >> 20

    @contextmanager
    def weighing(self, kind: str, count: int, inline_bytes: int) -> Iterator[None]:
        before = self.backup_bytes()
        yield
        each = (self.backup_bytes() - before) / count - inline_bytes
        self.note("metadata", f"{kind}: {each:.0f} bytes of metadata for each object", kind=kind, bytes=each)

    def load_baseline(self) -> None:
        for size, count in OBJECTS_IN_BLOCKS.items():
            with self.weighing(f"flat, {size}", count, 0):
                self.session.store(count, f"--size={size}", "--connections=16")
        count = self.arguments.baseline // len(self.arguments.shapes)
        for shape in self.arguments.shapes:
            with self.weighing(shape, count, OBJECT_BYTES):
                self.store(shape, count)
        self.each = count

    def load_the_rest(self) -> None:
        arguments, shapes = self.arguments, self.arguments.shapes
        deadline = time.monotonic() + 60 * arguments.minutes
        while (missing := arguments.objects - self.total) > 0:
            count = math.ceil(min(STEP_OBJECTS, missing) / len(shapes))
            copies = 2 if "voters" in arguments.parts else 0
            needed = SPARE_DISK_BYTES + (copies + 0.25) * self.namespace_bytes()
            if shutil.disk_usage(self.processes.folder).free < needed or time.monotonic() > deadline:
                print(f"out of {'time' if time.monotonic() > deadline else 'disk'}: loading ends here", flush=True)
                return
            rates = {shape: self.store(shape, count) for shape in shapes}
            self.each += count
            size, peak = self.namespace_bytes(), self.peak_mib()
            speeds = ", ".join(f"{shape} {number(rate)}" for shape, rate in rates.items())
            disk = f"{size >> 20:,} MiB on disk ({size / self.total - OBJECT_BYTES:.0f} bytes of metadata each)"
            text = f"{self.total:,} objects: PUTs a second: {speeds}; {disk}; peak memory {peak} MiB"
            self.note("loading", text, objects=self.total, rates=rates, namespace_bytes=size, peak_mib=peak)

    def measure(self, operation: str, shape: str, condition: str = "") -> tuple[str, float]:
        report = self.session.bench(operation, f"--duration={self.arguments.duration}", *self.options(shape))
        load = f"{operation.upper()}, {shape}{condition}"
        rate, p99, peak = report["operations_per_second"], report["latency_ms"]["p99"], self.peak_mib()
        text = f"{self.total:,} objects: {load}: {number(rate)} a second, p99 {number(p99)} ms; peak {peak} MiB"
        self.note("loads", text, objects=self.total, load=load, rate=rate, p99_ms=p99, peak_mib=peak)
        return load, rate

    def measure_warm(self) -> Iterator[tuple[str, float]]:
        for operation, shape in product(("get", "list", "put"), self.arguments.shapes):
            self.processes.cache_files(NAMESPACE_FILES)
            self.session.bench(operation, f"--duration={WARM_UP}", *self.options(shape))
            yield self.measure(operation, shape)

    def measure_cold(self) -> None:
        for shape in self.arguments.shapes:
            self.processes.evict_files()
            self.measure("get", shape, ", cold")

    def queue(self) -> None:
        seconds = self.arguments.queue_seconds
        report = self.session.bench("queue", f"--size={OBJECT_BYTES}", "--connections=4", f"--duration={seconds}s")
        rates = [count * 10 / seconds for count in report["operations_by_tenth"]]
        text = f"queues, items a second in each tenth of {seconds} s: {'; '.join(map(number, rates))}"
        self.note("queue", text, rates=rates, p99_ms=report["latency_ms"]["p99"])

    def put_for_a_while(self) -> Any:
        return self.session.bench("put", f"--size={OBJECT_BYTES}", "--duration=2s", "--opaque-etags")

    def restart(self) -> None:
        for _ in range(RESTARTS):
            self.put_for_a_while()
            peak, seconds = self.peak_mib(), self.session.restart()
            text = f"kill -9 after PUTs, at a peak of {peak} MiB: serving again in {seconds:.2f} s"
            self.note("restarts", text, seconds=seconds, peak_mib=peak)
        for shape in self.arguments.shapes:
            self.session.bench("get", "--duration=500ms", *self.options(shape))

    def voters(self) -> None:
        """A sole voter stays alone until there are three, so two nodes join."""
        processes, address = self.processes, self.session.endpoints[0].removeprefix("http://")
        env, first = O3_KEYS | {"O3_CLUSTER_SECRET": secrets.token_hex(32)}, processes.address()
        server = (self.session.server.binary, "server")
        processes.kill()
        processes.start(*server, "--data=data", f"--listen={address}", f"--cluster-listen={first}", env=env)
        processes.wait_for_page(address, "/_o3/health/ready")
        began, reports = time.monotonic(), []
        for node in (2, 3):
            ports = (f"--listen={processes.address()}", f"--cluster-listen={processes.address()}")
            processes.start(*server, f"--data=data{node}", *ports, f"--join={first}", env=env)
        while sum(node["voter"] for node in json.loads(self.o3("admin", "status", "--json"))["nodes"]) < 3:
            if time.monotonic() > began + VOTERS_TIMEOUT_SECONDS:
                raise RunError(f"the new nodes are not voters after {VOTERS_TIMEOUT_SECONDS} s")
            reports.append(self.put_for_a_while())
            rate = reports[-1]["operations_per_second"]
            print(f"catching up, {time.monotonic() - began:.0f} s: {number(rate)} PUTs a second", flush=True)
        seconds, peak = time.monotonic() - began, self.peak_mib()
        rate = sum(report["operations"] for report in reports) / seconds
        longest = max((report["latency_ms"]["max"] for report in reports), default=0)
        text = f"two new voters in {seconds:.0f} s, beside {number(rate)} PUTs a second, the longest {longest:.0f} ms"
        text += f"; the three peak at {peak} MiB in all"
        self.note("voters", text, seconds=seconds, rate=rate, longest_ms=longest, peak_mib=peak)

    def run(self) -> None:
        self.load_baseline()
        few, before = self.total, dict(self.measure_warm())
        self.load_the_rest()
        after = dict(self.measure_warm())
        rows = ([it, number(before[it]), number(after[it]), f"{before[it] / after[it]:.2f}x"] for it in before)
        heading = ["operations a second", f"{few:,} objects", f"{self.total:,} objects", "times as slow"]
        print(f"\n{table(heading, rows)}\n", flush=True)
        self.measure_cold()
        for part, action in zip(PARTS, (self.queue, self.restart, self.voters), strict=True):
            if part in self.arguments.parts:
                action()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    add, results = parser.add_argument, "target/bench/scale.json"
    add("--objects", type=int, default=50_000_000, help="in all (default: %(default)s)")
    add("--baseline", type=int, default=1_000_000, help="objects at the first measurement (default: %(default)s)")
    add("--minutes", type=float, default=float("inf"), help="the most to spend on loading beyond the baseline")
    add("--shapes", nargs="+", choices=SHAPES, default=SHAPES)
    add("--parts", nargs="*", choices=PARTS, default=PARTS, help="what follows the loading (default: all)")
    add("--duration", default="3s", help="of each measurement (default: %(default)s)")
    add("--queue-seconds", type=int, default=40, help="(default: %(default)s)")
    add("--results", type=Path, default=ROOT / results, help=f"the file of raw results (default: {results})")
    add_machine_arguments(parser)
    arguments = parser.parse_args()
    if not len(arguments.shapes) <= arguments.baseline <= arguments.objects:
        parser.error("--baseline must be at most --objects, and at least one for each shape")
    with fresh_server(Ozonide, arguments) as server:
        Scale(Session(server, arguments), arguments).run()


if __name__ == "__main__":
    run_main(main)
