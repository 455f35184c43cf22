"""Runs `o3` and other people's S3 clients, shielded from the settings of whoever runs the tests."""

import json
import os
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from .endpoint import Endpoint

REPOSITORY = Path(__file__).parents[2]
O3 = Path(os.environ.get("O3_BIN", REPOSITORY / "target/debug/o3")).resolve()

Argument = str | int | Path
Finished = subprocess.CompletedProcess[str]


def isolate_environment() -> None:
    """Keeps this process and its children from any real account, profile or proxy."""
    for name in list(os.environ):
        if (name.startswith(("AWS_", "O3_", "RCLONE_", "S3_")) and name != "O3_BIN") or name.lower().endswith("_proxy"):
            del os.environ[name]
    tools = [Path(sys.executable).parent, REPOSITORY / ".deps/clients/bin", os.environ["PATH"]]
    os.environ.update(
        AWS_EC2_METADATA_DISABLED="true",
        AWS_CONFIG_FILE=os.devnull,
        AWS_SHARED_CREDENTIALS_FILE=os.devnull,
        PATH=os.pathsep.join(map(str, tools)),
    )


def run(*command: Argument, env: Mapping[str, str] | None = None, check: bool = True) -> Finished:
    words = [str(word) for word in command]
    environment = {**os.environ, **(env or {})}
    done = subprocess.run(words, env=environment, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    assert not check or done.returncode == 0, f"{words} exited {done.returncode}:\n{done.stdout}{done.stderr}"
    return done


def aws_variables(endpoint: Endpoint) -> dict[str, str]:
    keys = {"AWS_ACCESS_KEY_ID": endpoint.access_key, "AWS_SECRET_ACCESS_KEY": endpoint.secret_key}
    return keys | ({"AWS_CA_BUNDLE": str(endpoint.authority)} if endpoint.authority else {})


def aws(endpoint: Endpoint, *arguments: Argument) -> str:
    return run("aws", "--endpoint-url", endpoint.url, *arguments, env=aws_variables(endpoint)).stdout


def s5cmd(endpoint: Endpoint, *arguments: Argument) -> str:
    return run("s5cmd", "--endpoint-url", endpoint.url, *arguments, env=aws_variables(endpoint)).stdout


def rclone(endpoint: Endpoint, *arguments: Argument) -> str:
    """The server is the remote `o3:`."""
    remote = {
        "TYPE": "s3",
        "PROVIDER": "Other",
        "ENDPOINT": endpoint.url,
        "ACCESS_KEY_ID": endpoint.access_key,
        "SECRET_ACCESS_KEY": endpoint.secret_key,
    }
    env = {f"RCLONE_CONFIG_O3_{name}": value for name, value in remote.items()}
    trust: list[Argument] = ["--ca-cert", endpoint.authority] if endpoint.authority else []
    return run("rclone", "--config", os.devnull, *trust, *arguments, env=env).stdout


class Cli:
    """The client commands of `o3`, aimed at one endpoint."""

    def __init__(self, endpoint: Endpoint) -> None:
        self.env = {
            "O3_ENDPOINT": endpoint.url,
            "O3_ACCESS_KEY": endpoint.access_key,
            "O3_SECRET_KEY": endpoint.secret_key,
        } | ({"AWS_CA_BUNDLE": str(endpoint.authority)} if endpoint.authority else {})

    def __call__(self, *arguments: Argument) -> str:
        return run(O3, *arguments, env=self.env).stdout

    def json(self, *arguments: Argument) -> Any:
        return json.loads(self(*arguments, "--json"))

    def refuses(self, *arguments: Argument) -> str:
        """Returns the message of a command that has to fail, and not by a crash."""
        done = run(O3, *arguments, env=self.env, check=False)
        assert done.returncode in (1, 2), f"{arguments} exited {done.returncode}:\n{done.stdout}{done.stderr}"
        return done.stderr


def store_many(endpoint: Endpoint, bucket: str, count: int, size: int) -> None:
    """Fills a bucket faster than Python could, by having `o3 bench` leave its objects behind."""
    Cli(endpoint)("bench", "head", "--bucket", bucket, "--objects", count, "--size", size, "--duration=1ms", "--keep")
