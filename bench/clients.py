#!/usr/bin/env python3
"""Copies small and large files up and down with s5cmd, aws-cli and rclone, and prints the results in Markdown.

    micromamba create -y -p /tmp/peers -c conda-forge minio-server seaweedfs garage s5cmd rclone
    scripts/setup --tests    # for aws-cli
    bench/clients.py --peers /tmp/peers/bin

The clients have their defaults, except that rclone makes 32 transfers at once. The times include starting the client,
and what comes down is compared with what went up. A client often uses more CPU than the server, so that is shown too.
"""

import argparse
import os
import shutil
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from measuring import (
    BUCKET,
    ROOT,
    Load,
    Record,
    Result,
    Session,
    add_machine_arguments,
    add_record_arguments,
    cells,
    chosen_servers,
    find_program,
    fresh_server,
    lead,
    number,
    remark,
    table,
    times,
)
from processes import RunError, run_main
from servers import ACCESS_KEY, SECRET_KEY, SINGLE_NODES

STAMP_STEP_BYTES = 64 * 2**10
TIMEOUT_SECONDS = 300
RCLONE_FLAGS = ["--config", os.devnull, "--transfers=32", "--s3-no-check-bucket"]

# Each one's arguments to copy what a folder holds, given the endpoint, the source and the target.
CLIENTS: dict[str, Callable[[str, str, str], list[str]]] = {
    "s5cmd": lambda url, source, target: [f"--endpoint-url={url}", "--log=error", "cp", f"{source}*", target],
    "aws": lambda url, *ends: [f"--endpoint-url={url}", "s3", "cp", "--recursive", "--only-show-errors", *ends],
    "rclone": lambda url, *ends: [*RCLONE_FLAGS, f"--s3-endpoint={url}", "copy", *ends],
}
ENVIRONMENT = {
    "AWS_ACCESS_KEY_ID": ACCESS_KEY,
    "AWS_SECRET_ACCESS_KEY": SECRET_KEY,
    "AWS_REGION": "us-east-1",
    "AWS_DEFAULT_REGION": "us-east-1",
    "AWS_EC2_METADATA_DISABLED": "true",
    "RCLONE_CONFIG_S3_TYPE": "s3",
    "RCLONE_CONFIG_S3_PROVIDER": "Other",
    "RCLONE_CONFIG_S3_ACCESS_KEY_ID": ACCESS_KEY,
    "RCLONE_CONFIG_S3_SECRET_ACCESS_KEY": SECRET_KEY,
}


class Files:
    def __init__(self, parent: Path, count: int, size_name: str, size: int) -> None:
        self.folder, self.count, self.size_name, self._size = parent / size_name, count, size_name, size
        self.folder.mkdir()
        for name in range(count):
            (self.folder / str(name)).write_bytes(os.urandom(size))

    def vary(self) -> None:
        """Or Garage would find that it has these bytes already."""
        for path in self.folder.iterdir():
            with path.open("r+b") as file:
                for offset in range(0, self._size, STAMP_STEP_BYTES):
                    os.pwrite(file.fileno(), os.urandom(16), offset)


def copy_both_ways(session: Session, program: Path, files: Files, record: Record) -> None:
    processes, client, server = session.processes, program.name, session.server.name
    remote = f"s3:{'' if client == 'rclone' else '//'}{BUCKET}/{client}/{files.size_name}/"
    copy = processes.folder / "copies" / client / files.size_name
    files.vary()
    for operation, source, target in [("put", f"{files.folder}/", remote), ("get", remote, f"{copy}/")]:
        load, result = Load(operation, files.size_name, "", condition=client), None
        os.sync()
        began, cpu_before = time.monotonic(), processes.cpu_seconds()
        try:
            arguments = CLIENTS[client](session.endpoints[0], source, target)
            processes.run(program, *arguments, env=ENVIRONMENT, timeout=TIMEOUT_SECONDS)
            rate = files.count / (time.monotonic() - began)
            cpu_us = (processes.cpu_seconds() - cpu_before) * 1e6 / files.count
            if operation == "get":
                processes.run("diff", "-rq", files.folder, copy)
            result = Result(rate, 0, cpu_us, processes.peak_memory_bytes() / 2**20, session.launch_ms, session.version)
            remark(f"{title(load)}: {server}: {number(rate)} files a second")
        except RunError as error:
            remark(f"{title(load)}: {server}: {str(error)[:500]}")
        record.add(load, server, result)
    shutil.rmtree(copy, ignore_errors=True)


def title(load: Load) -> str:
    return f"{load.condition}, {load.size} {'up' if load.operation == 'put' else 'down'}"


def to_markdown(record: Record) -> str:
    def figures(heading: str, figure: str) -> str:
        rows, names = record.rows().items(), record.names()
        lines = ([title(load), *cells(row, names, figure), times(lead(row, figure))] for load, row in rows)
        return table([heading, *names, "lead over best peer"], lines)

    speed = figures("files a second", "operations_per_second")
    return "\n\n".join([speed, figures("server CPU for each file, µs", "cpu_us_per_operation"), f"{record.machine}."])


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    add = parser.add_argument
    add("--clients", nargs="+", choices=CLIENTS, default=list(CLIENTS))
    add("--aws", type=Path, default=ROOT / ".deps/venv/bin/aws", help="aws-cli's program")
    add("--files", type=int, default=2000, help="of 4 KiB (default: %(default)s)")
    add("--large-mib", type=int, default=256, help="of each of two large files (default: %(default)s)")
    add_machine_arguments(parser)
    add_record_arguments(parser)
    arguments = parser.parse_args()
    record = Record(arguments)
    if kinds := chosen_servers(SINGLE_NODES, arguments):
        programs = [find_program(arguments.aws if name == "aws" else name, arguments) for name in arguments.clients]
        with tempfile.TemporaryDirectory(prefix="o3-clients-", dir=arguments.scratch) as scratch:
            parent, mib = Path(scratch).absolute(), arguments.large_mib
            sets = [Files(parent, arguments.files, "4KiB", 4096), Files(parent, 2, f"{mib}MiB", mib * 2**20)]
            for kind in kinds:
                with fresh_server(kind, arguments) as server:
                    session = Session(server, arguments)
                    for files in sets:
                        for program in programs:
                            copy_both_ways(session, program, files, record)
    print(to_markdown(record))
    return 0 if all(all(row.values()) for row in record.rows().values()) else 1


if __name__ == "__main__":
    run_main(main)
