#!/usr/bin/env python3
"""Times snapshots, diffs and `o3 sync`, the last beside rclone, and prints each result as it comes.

    cargo build --release
    bench/snapshots.py --keys 5000000

One server holds a big bucket, its mirror, and a bucket of a thousand keys. Each has a hundred directories.
"""

import argparse
import json
import os
import random
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping
from itertools import count
from pathlib import Path

from measuring import seconds_of
from processes import Processes, RunError, run_main
from servers import ACCESS_KEY, O3_KEYS, SECRET_KEY, Ozonide
from webhdfs import WebHdfs

DIRECTORIES = 100
SMALL_KEYS = 1000
SNAPSHOTS = 1000
PARTS = ["snapshot", "diff-sync", "live", "plain"]
# As many requests at once as `o3 sync` makes.
RCLONE_FLAGS = ["--config", os.devnull, "--transfers", "32", "--checkers", "32", "--s3-no-check-bucket"]


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--o3", type=Path, default=Path(__file__).parents[1] / "target/release/o3")
    parser.add_argument("--rclone", type=Path, default=Path(__file__).parents[1] / ".deps/clients/bin/rclone")
    parser.add_argument("--keys", type=int, default=100_000, help="in the big bucket (default: %(default)s)")
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--rclone-seconds", type=float, default=60, help="when to stop its sync of the big bucket")
    parser.add_argument("--live-rounds", type=int, default=40, help="of half a second each (default: %(default)s)")
    parser.add_argument("--files", type=int, default=20_000, help="of 4 KiB, to sync (default: %(default)s)")
    parser.add_argument("--large-mib", type=int, default=256, help="of each of four files (default: %(default)s)")
    parser.add_argument("--plain-rounds", type=int, default=3)
    return parser.parse_args()


def medians(rounds: int, names: list[str], measure: Callable[[str], float]) -> list[float]:
    """Takes turns, and changes who goes first, so that a drift of the machine counts against neither."""
    samples: dict[str, list[float]] = {name: [] for name in names}
    for number in range(rounds):
        for name in names[:: -1 if number % 2 else 1]:
            samples[name].append(measure(name))
    return [statistics.median(samples[name]) for name in names]


def say(text: str) -> None:
    print(text, flush=True)


class Bench:
    def __init__(self, arguments: argparse.Namespace, processes: Processes) -> None:
        self.arguments, self.processes, self.numbers = arguments, processes, count()
        self.address = Ozonide(arguments.o3.resolve(), processes).start()[0]
        processes.wait_for_page(self.address, "/_o3/health/ready")
        remote = {"TYPE": "s3", "PROVIDER": "Other", "ENDPOINT": f"http://{self.address}", "LIST_VERSION": "2"}
        remote |= {"ACCESS_KEY_ID": ACCESS_KEY, "SECRET_ACCESS_KEY": SECRET_KEY}
        self.env = {**O3_KEYS, "O3_ENDPOINT": remote["ENDPOINT"]}
        self.env |= {f"RCLONE_CONFIG_O3_{name}": value for name, value in remote.items()}
        self.files = WebHdfs(self.address, self.o3("user", "token", "root").strip(), "/s3v")

    def o3(self, *arguments: object) -> str:
        return self.processes.run(self.arguments.o3.resolve(), *map(str, arguments), env=self.env)

    def rclone(self, *arguments: object, timeout: float | None = None) -> None:
        command = [self.arguments.rclone.resolve(), *RCLONE_FLAGS, *map(str, arguments)]
        self.processes.run(*command, env=self.env, timeout=timeout)

    def snapshot(self, bucket: str, name: str) -> None:
        self.files.call("PUT", "CREATESNAPSHOT", bucket, snapshotname=name)

    def children(self, path: str) -> list[str]:
        return [f"{path}/{name}" for name in self.files.names(path)]

    def load(self, bucket: str, keys: int) -> list[str]:
        """Fills a bucket, and has the snapshots `a` and `b` around a hundred changes. Returns its directories."""
        each, start = keys // DIRECTORIES, time.perf_counter()
        flags = ["--objects", each, "--connections", min(each, 128), "--size=16", "--duration=1ms", "--opaque-etags"]
        for _ in range(DIRECTORIES):
            self.o3("bench", "head", "--bucket", bucket, "--keep", *flags)
        say(f"loaded {each * DIRECTORIES:,} keys in {time.perf_counter() - start:.0f} s")
        self.files.close()
        directories = self.children(bucket)
        self.snapshot(bucket, "a")
        for number, directory in enumerate(directories):
            key = random.choice(self.children(directory))
            if number % 10 < 7:
                self.files.write(key if number % 10 < 4 else f"{key}.new", os.urandom(16))
            elif number % 10 < 9:
                self.files.delete(key)
            else:
                self.files.rename(key, f"{key}.renamed")
        self.snapshot(bucket, "b")
        return directories

    def time_snapshots(self) -> None:
        self.load("small", SMALL_KEYS)

        def snapshot(bucket: str) -> float:
            seconds = seconds_of(self.snapshot, bucket, "timed")
            self.files.call("DELETE", "DELETESNAPSHOT", bucket, snapshotname="timed")
            return seconds

        def diff(bucket: str) -> float:
            start = time.perf_counter()
            page = self.files.call("GET", "DIFFSNAPSHOTS", bucket, None, **{"from": "a", "to": "b"})
            if "cursor" in page or len(page["differences"]) < DIRECTORIES:
                raise RunError(f"the diff is not the expected one: {page}")
            return time.perf_counter() - start

        for what, measure in [("a snapshot", snapshot), ("a diff of 100 changes", diff)]:
            big, small = medians(101, ["big", "small"], measure)
            say(f"{what}: {big * 1e3:.2f} ms in the big bucket, {small * 1e3:.2f} ms in the small: {big / small:.2f}x")

    def make_mirror(self) -> None:
        self.o3("bucket", "create", "/s3v/mirror")
        start = time.perf_counter()
        command = [self.arguments.o3.resolve(), "sync", "--snapshot", "a", "ofs:///s3v/big", "ofs:///s3v/mirror"]
        process = subprocess.Popen(command, env=self.env | {"HOME": str(self.processes.folder)})
        _, status, usage = os.wait4(process.pid, 0)
        if status != 0:
            raise RunError("the first sync failed")
        say(f"the first sync to the mirror: {time.perf_counter() - start:.1f} s, {usage.ru_maxrss >> 10} MiB at most")
        self.files.close()

    def time_diff_sync(self, directory: str) -> None:
        self.files.rename(directory, f"{directory}.renamed")
        self.snapshot("big", "c")
        times = []
        for _ in range(5):
            times.append(seconds_of(self.o3, "sync", "--diff", "a", "c", "ofs:///s3v/big", "ofs:///s3v/mirror"))
            self.o3("sync", "--diff", "c", "a", "ofs:///s3v/big", "ofs:///s3v/mirror")
        ours, limit, bound = statistics.median(times), self.arguments.rclone_seconds, ""
        say(f"100 changes and a renamed directory: o3 sync --diff {ours:.3f} s (the first time, {times[0]:.3f} s)")
        try:
            # Without --checksum it would also ask for each key's time, with a request of its own.
            theirs = seconds_of(self.rclone, "sync", "--checksum", "o3:big", "o3:mirror", timeout=limit)
        except RunError as error:
            if not isinstance(error.__cause__, subprocess.TimeoutExpired):
                raise
            theirs, bound = limit, "over "
        say(f"100 changes and a renamed directory: rclone sync {bound}{theirs:.1f} s: {bound}{theirs / ours:,.0f}x")
        self.files.close()

    def time_live(self) -> None:
        """Beside a new bucket on the same server."""
        self.o3("bucket", "create", "/s3v/none")
        for number in range(len(self.files.call("GET", "LISTSNAPSHOTS", "big")["Snapshots"]), SNAPSHOTS):
            self.files.write(f"big/churn/{number % 10}", os.urandom(16))
            self.snapshot("big", f"many-{number}")
        for load in ("get", "put"):
            totals = dict.fromkeys(["big", "none"], 0.0)
            # RocksDB compacts every few seconds. In a fixed order, or by medians, one side could get all of that.
            for _ in range(self.arguments.live_rounds):
                for bucket in random.sample(list(totals), k=2):
                    report = self.o3("bench", load, "--bucket", bucket, "--duration=500ms", "--keep", "--json")
                    totals[bucket] += json.loads(report)["operations_per_second"]
            many, none = (total / self.arguments.live_rounds for total in totals.values())
            rates = f"{many:,.0f} a second with {SNAPSHOTS:,} snapshots, {none:,.0f} with none"
            say(f"live {load.upper()} of 1 KiB: {rates}: {many / none - 1:+.1%}")

    def time_plain(self, what: str, sizes: Mapping[str, int]) -> None:
        tree, copy = self.processes.folder / "tree", self.processes.folder / "copy"
        for name, size in sizes.items():
            (tree / name).parent.mkdir(parents=True, exist_ok=True)
            (tree / name).write_bytes(os.urandom(size))
        # o3 sync does not trust the time of a file that has changed in the last 2 s, and would read it again.
        time.sleep(2)
        buckets: dict[str, str] = {}

        def sync(tool: str, is_upload: bool) -> float:
            remote = ("ofs:///s3v/" if tool == "o3" else "o3:") + buckets[tool]
            os.sync()
            paths = (tree, remote) if is_upload else (remote, copy)
            return seconds_of(self.o3 if tool == "o3" else self.rclone, "sync", *paths)

        def upload(tool: str) -> float:
            buckets[tool] = f"plain-{next(self.numbers)}"
            self.o3("bucket", "create", f"/s3v/{buckets[tool]}")
            return sync(tool, True)

        def download(tool: str) -> float:
            seconds = sync(tool, False)
            self.processes.run("diff", "-rq", tree, copy)
            # Deleting many files would slow the making of the next.
            copy.rename(copy.with_name(f"done-{next(self.numbers)}"))
            return seconds

        for step, measure in [("up", upload), ("up, unchanged", lambda tool: sync(tool, True)), ("down", download)]:
            ours, theirs = medians(self.arguments.plain_rounds, ["o3", "rclone"], measure)
            say(f"{what}, {step}: o3 sync {ours:.2f} s, rclone sync {theirs:.2f} s: {theirs / ours:.1f}x")
        for folder in [tree, *self.processes.folder.glob("done-*")]:
            shutil.rmtree(folder)

    def run(self) -> None:
        arguments, parts = self.arguments, set(self.arguments.parts)
        if "plain" in parts:
            small = {f"{number % DIRECTORIES}/{number}": 4096 for number in range(arguments.files)}
            self.time_plain(f"{arguments.files:,} files of 4 KiB", small)
            self.time_plain(f"4 files of {arguments.large_mib} MiB", dict.fromkeys("abcd", arguments.large_mib << 20))
        if not parts - {"plain"}:
            return
        directories = self.load("big", arguments.keys)
        if "snapshot" in parts:
            self.time_snapshots()
        if "diff-sync" in parts:
            self.make_mirror()
            self.time_diff_sync(directories[0])
        if "live" in parts:
            self.time_live()


def main() -> None:
    arguments = parse_arguments()
    if arguments.keys < SMALL_KEYS:
        sys.exit(f"error: --keys must be {SMALL_KEYS} or more")
    with tempfile.TemporaryDirectory(prefix="o3-snapshots-") as folder:
        processes = Processes(Path(folder))
        try:
            Bench(arguments, processes).run()
        finally:
            processes.kill()


if __name__ == "__main__":
    run_main(main)
