#!/usr/bin/env python3
"""Times `o3 mount` beside `rclone mount`, and `o3 fs` beside s5cmd and rclone, and prints the results in Markdown.

The peers run with their defaults, on MinIO and on Ozonide's S3. Each load on a mount gets a new mount, so that nothing
is cached in it. All that is read is checked. A figure is the median of the rounds, in which the clients of a server
take turns. It needs FUSE and fusermount3. Build Ozonide and install the peers with:

    cargo build --release
    micromamba create -y -p /tmp/peers -c conda-forge minio-server rclone s5cmd
    bench/mount.py --peers /tmp/peers/bin
"""

import argparse
import os
import shutil
import statistics
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import product
from pathlib import Path

from measuring import add_machine_arguments, find_binary, find_program, fresh_server, number, table
from mount_loads import Inputs, check, mount_loads
from processes import Processes, RunError, run_main
from servers import ACCESS_KEY, O3_KEYS, SECRET_KEY, Minio, Ozonide, Server

BUCKET = "bench"
Command = list[str | Path]
# The seconds of each round, by load and by contender.
Results = dict[str, dict[str, list[float]]]
# The clients that only this server has.
OWN_CLIENTS: dict[type[Server], list[str]] = {Ozonide: ["o3"], Minio: []}


class Clients:
    """The commands of each client, for one server. They take the names of files or folders in its bucket."""

    def __init__(self, server: Server, programs: dict[str, Path]) -> None:
        self.name, self.processes, self.programs = server.name, server.processes, programs
        url = f"http://{server.start()[0]}"
        self.env = O3_KEYS | {
            "O3_ENDPOINT": url,
            "S3_ENDPOINT_URL": url,
            "AWS_ACCESS_KEY_ID": ACCESS_KEY,
            "AWS_SECRET_ACCESS_KEY": SECRET_KEY,
            "AWS_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
            "RCLONE_CONFIG_S3_TYPE": "s3",
            "RCLONE_CONFIG_S3_PROVIDER": "Minio" if isinstance(server, Minio) else "Other",
            "RCLONE_CONFIG_S3_ENDPOINT": url,
            "RCLONE_CONFIG_S3_ENV_AUTH": "true",
        }
        self.processes.retry(partial(self.run, [programs["s5cmd"], "--retry-count=0", "mb", f"s3://{BUCKET}"]))

    def run(self, command: Command) -> None:
        self.processes.run(*command, env=self.env)

    def transfer(self, client: str, local: Path, name: str, *, up: bool) -> Command:
        """Copies what is in one folder to another."""
        if client == "o3":
            ends = [f"{local}/.", f"/s3v/{BUCKET}/{name}/."]
            return [self.programs[client], "fs", "put" if up else "get", "-r", *(ends if up else ends[::-1])]
        if client == "s5cmd":
            remote = f"s3://{BUCKET}/{name}/"
            return [self.programs[client], "cp", *([f"{local}/", remote] if up else [f"{remote}*", f"{local}/"])]
        ends = [str(local), f"s3:{BUCKET}/{name}"]
        return [self.programs[client], "copy", *(ends if up else ends[::-1])]

    @contextmanager
    def mounted(self, client: str) -> Iterator[Path]:
        folder = Path(tempfile.mkdtemp(dir=self.processes.folder))
        mounter = Processes(Path(tempfile.mkdtemp(dir=self.processes.folder)))
        remote = f"/s3v/{BUCKET}" if client == "o3" else f"s3:{BUCKET}"

        def check_mounted() -> None:
            if not folder.is_mount():
                raise RunError(f"{client} has not mounted {folder}")

        mounter.start(self.programs[client], "mount", remote, folder, env=self.env)
        try:
            mounter.retry(check_mounted)
            yield folder
        finally:
            mounter.kill()
            if f" {folder} " in Path("/proc/self/mounts").read_text():
                self.run(["fusermount3", "-uz", folder])


def timed(work: Callable[[], object]) -> float:
    # What the last load left unwritten must not be charged to this one.
    os.sync()
    start = time.monotonic()
    work()
    return time.monotonic() - start


def measure_mount(clients: Clients, client: str, turn: int, inputs: Inputs, results: Results) -> None:
    for load, work in mount_loads(inputs).items():
        with clients.mounted(client) as folder:
            seconds = timed(partial(work, folder / f"{client}-{turn}-mount"))
        results.setdefault(load, defaultdict(list))[f"{client} mount, {clients.name}"].append(seconds)


def measure_transfers(clients: Clients, client: str, turn: int, inputs: Inputs, results: Results) -> None:
    for what, source in [(inputs.small_text, inputs.small), (inputs.large_text, inputs.large)]:
        name, copy = f"{client}-{turn}-{source.name}", clients.processes.folder / "copy"
        for verb, local in [("put", source), ("get", copy)]:
            seconds = timed(partial(clients.run, clients.transfer(client, local, name, up=verb == "put")))
            results.setdefault(f"{verb} {what}", defaultdict(list))[f"{client}, {clients.name}"].append(seconds)
        check(inputs.holds_the_same(copy, source), f"{client} got other files than it put")
        shutil.rmtree(copy)


def to_markdown(results: Results) -> str:
    """The first contender is Ozonide's own client."""

    def cells(ours: float, *theirs: float) -> list[str]:
        return [number(ours * 1000), *(f"{number(seconds * 1000)} ({seconds / ours:.1f}x)" for seconds in theirs)]

    heading = ["milliseconds", *next(iter(results.values()))]
    return table(heading, ([load, *cells(*map(statistics.median, row.values()))] for load, row in results.items()))


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    add = parser.add_argument
    add("--files", type=int, default=500, help="how many small files (default: %(default)s)")
    add("--large-mib", type=int, default=256, help="the size of the large file (default: %(default)s)")
    add("--rounds", type=int, default=3, help="how many times each load runs (default: %(default)s)")
    add_machine_arguments(parser)
    return parser.parse_args()


def main() -> None:
    arguments = parse_arguments()
    programs = {name: find_program(name, arguments) for name in ("minio", "rclone", "s5cmd")}
    programs["o3"] = find_binary(Ozonide, arguments)
    mounts: Results = {}
    transfers: Results = {}
    with tempfile.TemporaryDirectory(prefix="o3-mount-", dir=arguments.scratch) as scratch:
        inputs = Inputs(Path(scratch).absolute(), arguments.files, arguments.large_mib)
        for kind, ours in OWN_CLIENTS.items():
            with fresh_server(kind, arguments) as server:
                clients = Clients(server, programs)
                for turn, client in product(range(arguments.rounds), [*ours, "rclone"]):
                    measure_mount(clients, client, turn, inputs, mounts)
                for turn, client in product(range(arguments.rounds), [*ours, "s5cmd", "rclone"]):
                    measure_transfers(clients, client, turn, inputs, transfers)
    print(to_markdown(mounts), to_markdown(transfers), sep="\n\n")


if __name__ == "__main__":
    run_main(main)
