#!/usr/bin/env python3
"""Times renaming and deleting a directory of a million files beside one of a single file, and prints Markdown.

    cargo build --release
    bench/directories.py

The files are loaded once. A directory can be deleted only once, so each round starts a server on a copy of that data.
Within a round the two kinds take turns, over one connection. The times are the client's, and include a sync.
"""

import argparse
import os
import shutil
import statistics
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from measuring import BUCKET, add_machine_arguments, find_binary, seconds_of
from processes import Processes, RunError, run_main
from servers import O3_KEYS, Ozonide
from webhdfs import WebHdfs

RENAMES_PER_ROUND = 50
WARM_UP_DELETES = 10

# Seconds, by operation and directory.
Samples = dict[tuple[str, str], list[float]]


class Client(WebHdfs):
    def __init__(self, o3: Path, processes: Processes, address: str) -> None:
        self._o3, self._processes = o3, processes
        self._env = O3_KEYS | {"O3_ENDPOINT": f"http://{address}"}
        super().__init__(address, self.command("user", "token", "root").strip(), f"/s3v/{BUCKET}")

    def command(self, *arguments: str) -> str:
        return self._processes.run(self._o3, *arguments, env=self._env)


@contextmanager
def serving(o3: Path, folder: Path) -> Iterator[Client]:
    server = Ozonide(o3, Processes(folder))
    try:
        [address] = server.start()
        server.processes.wait_for_page(address, "/_o3/health/ready")
        with closing(Client(o3, server.processes, address)) as client:
            yield client
    finally:
        server.stop()


def load(client: Client, files: int) -> None:
    options = [f"--bucket={BUCKET}", f"--objects={files}", "--size=16", "--connections=128", "--duration=1ms", "--keep"]
    client.command("bench", "head", *options)
    client.close()
    [name] = client.names("")
    client.rename(name, "large")
    for directory in ["single", *(f"warm-up-{number}" for number in range(WARM_UP_DELETES))]:
        client.write(f"{directory}/file", b"")
    found = client.call("GET", "GETFILESTATUS", "large")["FileStatus"]["childrenNum"]
    if found != files:
        raise RunError(f"the directory has {found} files, not {files}")


def run_round(client: Client, samples: Samples) -> None:
    for _ in range(RENAMES_PER_ROUND // 2):
        for before, after in [("", "-moved"), ("-moved", "")]:
            for directory in ("single", "large"):
                samples["rename", directory].append(seconds_of(client.rename, directory + before, directory + after))
    for number in range(WARM_UP_DELETES):
        client.delete(f"warm-up-{number}")
    # The large one goes last, or the clearing of its files would slow the other.
    for directory in ("single", "large"):
        samples["delete", directory].append(seconds_of(client.delete, directory))
    if left := client.names(""):
        raise RunError(f"{left} were not deleted")


def to_markdown(samples: Samples, files: int) -> str:
    def describe(seconds: list[float]) -> str:
        low, median, high = (1000 * value for value in statistics.quantiles(seconds, n=4, method="inclusive"))
        return f"{median:.2f} ({low:.2f} to {high:.2f})"

    lines = [f"| median ms (quartiles) | samples | 1 file | {files:,} files | ratio |", "|---|---:|---:|---:|---:|"]
    for operation in ("rename", "delete"):
        single, large = samples[operation, "single"], samples[operation, "large"]
        ratio = statistics.median(large) / statistics.median(single)
        lines.append(f"| {operation} | {len(large)} | {describe(single)} | {describe(large)} | {ratio:.2f} |")
    return "\n".join(lines)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    add = parser.add_argument
    add("--files", type=int, default=1_000_000, help="in the large directory (default: %(default)s)")
    add("--rounds", type=int, default=21, help="how often each is deleted (default: %(default)s)")
    add_machine_arguments(parser)
    arguments = parser.parse_args()
    if arguments.rounds < 2:
        parser.error("--rounds must be at least 2")

    o3 = find_binary(Ozonide, arguments)
    samples: Samples = defaultdict(list)
    with tempfile.TemporaryDirectory(dir=arguments.scratch) as scratch:
        loaded, copy = Path(scratch, "loaded").absolute(), Path(scratch, "copy").absolute()
        loaded.mkdir()
        with serving(o3, loaded) as client:
            load(client, arguments.files)
        for _ in range(arguments.rounds):
            shutil.copytree(loaded, copy)
            os.sync()
            with serving(o3, copy) as client:
                run_round(client, samples)
            shutil.rmtree(copy)
    print(to_markdown(samples, arguments.files))


if __name__ == "__main__":
    run_main(main)
