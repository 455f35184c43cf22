#!/usr/bin/env python3
"""Measures what a policy, versioning and encryption cost beside a plain bucket, and prints the results in Markdown.

Short runs, each on a fresh server, take turns until the time is up. A cost is the median over those rounds of the loss
against the plain run of the same round. It needs boto3:

    cargo build --release
    .deps/venv/bin/python bench/features.py
"""

import argparse
import json
import statistics
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import boto3

from compare import parse_loads
from measuring import Load, add_machine_arguments, fresh_server, number, table
from processes import run_main
from servers import ACCESS_KEY, O3_KEYS, SECRET_KEY, Ozonide

LOADS = ["put:1KiB:32", "get:1KiB:32", "put:16MiB:8", "get:16MiB:8"]
BUCKET = "bench"
USER = "bencher"
# The share of the time that goes to the key with many versions.
VERSIONS_SHARE = 0.2


def policy() -> str:
    """Every statement names the user and the actions, so none is passed over at a glance. The last one grants."""
    arn = f"arn:aws:s3:::{BUCKET}"
    conditions = [
        {"IpAddress": {"aws:SourceIp": "192.0.2.0/24"}},
        {"DateLessThan": {"aws:CurrentTime": "2020-01-01T00:00:00Z"}},
        {"StringLike": {"aws:UserAgent": "crawler-*"}},
    ]
    by_prefix = [{"Effect": "Allow", "Resource": f"{arn}/team-{team}/*"} for team in range(10)]
    by_suffix = [{"Effect": "Deny", "Resource": f"{arn}/*.secret-{level}"} for level in range(6)]
    by_condition = [{"Effect": "Deny", "Resource": f"{arn}/*", "Condition": each} for each in conditions]
    local = {"IpAddress": {"aws:SourceIp": "127.0.0.0/8"}}
    grant = {"Effect": "Allow", "Resource": [arn, f"{arn}/*"], "Condition": local}
    common = {
        "Principal": {"AWS": f"arn:aws:iam:::user/{USER}"},
        "Action": ["s3:GetObject", "s3:PutObject", "s3:ListBucket"],
    }
    statements: list[Any] = [*by_prefix, *by_suffix, *by_condition, grant]
    return json.dumps({"Version": "2012-10-17", "Statement": [common | statement for statement in statements]})


@dataclass(frozen=True)
class Variant:
    name: str
    configure: Callable[[Any], object] = lambda s3: None
    owner: str = USER
    options: tuple[str, ...] = ()


def enable_versioning(s3: Any) -> None:
    s3.put_bucket_versioning(Bucket=BUCKET, VersioningConfiguration={"Status": "Enabled"})


def enable_encryption(s3: Any) -> None:
    rules = [{"ApplyServerSideEncryptionByDefault": {"SSEAlgorithm": "AES256"}}]
    s3.put_bucket_encryption(Bucket=BUCKET, ServerSideEncryptionConfiguration={"Rules": rules})


FEATURES = [
    Variant("plain"),
    Variant("policy", lambda s3: s3.put_bucket_policy(Bucket=BUCKET, Policy=policy()), owner="root"),
    Variant("versioning", enable_versioning),
    Variant("encryption", enable_encryption),
]


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    add = parser.add_argument
    add("loads", nargs="*", type=parse_loads, metavar="LOAD", help=f"(default: {' '.join(LOADS)})")
    add("--seconds", type=float, default=220, help="for all rounds together (default: %(default)s)")
    add("--duration", default="700ms", help="of each run (default: %(default)s)")
    add("--versions", type=int, default=100_000, help="of the key that has many (default: %(default)s)")
    add_machine_arguments(parser)
    return parser.parse_args()


def measure(server: Ozonide, load: Load, variant: Variant, duration: str) -> float:
    (address,) = server.start()
    server.processes.wait_for_page(address, "/_o3/health/ready")

    def o3(keys: dict[str, str], *command: str) -> Any:
        env = {**keys, "O3_ENDPOINT": f"http://{address}"}
        return json.loads(server.processes.run(server.binary, *command, "--json", env=env))

    key = o3(O3_KEYS, "user", "create", USER)
    o3(O3_KEYS, "bucket", "create", f"/s3v/{BUCKET}", "--owner", variant.owner)
    root = {"aws_access_key_id": ACCESS_KEY, "aws_secret_access_key": SECRET_KEY}
    variant.configure(boto3.client("s3", "us-east-1", endpoint_url=f"http://{address}", **root))
    report = o3(
        {"O3_ACCESS_KEY": key["access_key"], "O3_SECRET_KEY": key["secret_key"]},
        *("bench", load.operation, f"--size={load.size}", f"--connections={load.connections}", *variant.options),
        # Hashing all that was uploaded would take longer than the run.
        *(f"--duration={duration}", f"--bucket={BUCKET}", "--keep", "--opaque-etags"),
    )
    return float(report["operations_per_second"])


def run(load: Load, variant: Variant, arguments: argparse.Namespace) -> float:
    with fresh_server(Ozonide, arguments) as server:
        return measure(server, load, variant, arguments.duration)


def compare(loads: list[Load], variants: list[Variant], seconds: float, arguments: argparse.Namespace) -> str:
    """A table of the later variants against the first."""
    speeds: dict[tuple[Load, Variant], list[float]] = {(load, variant): [] for load in loads for variant in variants}
    started, rounds = time.monotonic(), 0
    while rounds == 0 or (time.monotonic() - started) / rounds * (rounds + 1) < seconds:
        first = rounds % len(variants)
        for load in loads:
            for variant in variants[first:] + variants[:first]:
                speeds[load, variant].append(run(load, variant, arguments))
            print(f"{load}: {', '.join(number(speeds[load, each][-1]) for each in variants)}", file=sys.stderr)
        rounds += 1

    def cell(load: Load, variant: Variant) -> str:
        pairs = zip(speeds[load, variant], speeds[load, variants[0]], strict=True)
        cost = statistics.median(1 - speed / plain for speed, plain in pairs)
        return number(statistics.median(speeds[load, variant])) + ("" if variant is variants[0] else f" ({cost:.0%})")

    heading = [f"operations a second (cost), median of {rounds}", *(variant.name for variant in variants)]
    return table(heading, ([str(load), *(cell(load, variant) for variant in variants)] for load in loads))


def main() -> None:
    arguments = parse_arguments()
    loads = [load for group in arguments.loads or map(parse_loads, LOADS) for load in group]
    print(compare(loads, FEATURES, arguments.seconds * (1 - VERSIONS_SHARE), arguments), end="\n\n", flush=True)
    histories = [
        Variant(f"one key, versions: {count:,}", enable_versioning, options=("--objects=1", f"--versions={count}"))
        for count in (1, arguments.versions)
    ]
    print(compare(parse_loads("get:1KiB:32"), histories, arguments.seconds * VERSIONS_SHARE, arguments))


if __name__ == "__main__":
    run_main(main)
