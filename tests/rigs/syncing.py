"""`o3 sync`, the trees that it works on, and a proxy that watches or spoils its requests."""

import json
import os
import re
import subprocess
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, replace
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from threading import Thread
from typing import Any
from urllib.parse import unquote

from . import sdk
from .endpoint import Endpoint
from .files import write_tree
from .programs import O3, Argument, Cli
from .raw import RawClient

Keys = dict[str, bytes]
"""A key that ends in a slash is an empty folder, or an object that stands for a directory."""


class Folder:
    def __init__(self, path: Path) -> None:
        self.path, self.address = path, str(path)

    def write(self, keys: Mapping[str, bytes]) -> None:
        write_tree(self.path, {key: None if key.endswith("/") else body for key, body in keys.items()})

    def delete(self, key: str) -> None:
        (self.path / key).unlink()

    def read(self) -> Keys:
        keys = {}
        for path in self.path.rglob("*"):
            key = str(path.relative_to(self.path))
            if path.is_file():
                keys[key] = path.read_bytes()
            elif path.is_dir() and not any(path.iterdir()):
                keys[f"{key}/"] = b""
        return keys

    def holds(self, keys: Keys) -> bool:
        implied = {key for key in keys if key.endswith("/") and sum(other.startswith(key) for other in keys) > 1}
        assert self.read() == {key: body for key, body in keys.items() if key not in implied}
        return True

    def variables(self, role: str) -> dict[str, str]:
        return {}


@dataclass
class Prefix:
    """In a bucket that is named to `o3 sync` as Ozonide's, or else as that of any S3 store."""

    endpoint: Endpoint
    bucket: sdk.Bucket
    prefix: str = ""
    is_plain: bool = False
    via: Endpoint | None = None

    @property
    def path(self) -> str:
        return f"/s3v/{self.bucket.name}/{self.prefix}".removesuffix("/")

    @property
    def address(self) -> str:
        return f"s3://{self.bucket.name}/{self.prefix}" if self.is_plain else f"ofs://{self.path}"

    def at(self, snapshot: str) -> "Prefix":
        return replace(self, prefix=f".snapshot/{snapshot}/{self.prefix}")

    def through(self, tap: "Tap") -> "Prefix":
        return replace(self, via=tap.endpoint)

    def write(self, keys: Mapping[str, bytes]) -> None:
        with closing(RawClient(self.endpoint)) as client:
            for key, body in keys.items():
                client.put(self.bucket.path(self.prefix + key), body).ok()

    def delete(self, key: str) -> None:
        self.bucket.delete_object(Key=self.prefix + key)

    def read(self) -> Keys:
        keys = [key for key in self.bucket.keys(Prefix=self.prefix) if key != self.prefix]
        with closing(RawClient(self.endpoint)) as client:
            return {key.removeprefix(self.prefix): client.get(self.bucket.path(key)).ok().body for key in keys}

    def holds(self, keys: Keys) -> bool:
        assert self.read() == keys
        return True

    def snapshot(self, name: str) -> None:
        Cli(self.endpoint)("snapshot", "create", f"/s3v/{self.bucket.name}", name)

    def snapshots(self) -> list[str]:
        return [one["name"] for one in Cli(self.endpoint).json("snapshot", "list", self.path)["snapshots"]]

    def variables(self, role: str) -> dict[str, str]:
        variables = Cli(self.via or self.endpoint).env
        return {f"O3_{role}_{name.removeprefix('O3_')}": value for name, value in variables.items()}


Side = Folder | Prefix


class Sync:
    """The command for one source and one target. Each side's key is given for that side alone."""

    def __init__(self, source: Side, target: Side, state: Path) -> None:
        self.command: list[Argument] = [O3, "sync", "--json", source.address, target.address]
        self.env = os.environ | source.variables("SOURCE") | target.variables("TARGET") | {"O3_SYNC_STATE": str(state)}

    def start(self, *flags: Argument, **options: Any) -> subprocess.Popen[str]:
        words = [str(word) for word in (*self.command, *flags)]
        pipe = subprocess.PIPE
        return subprocess.Popen(words, env=self.env, text=True, stdout=pipe, stderr=pipe, **options)

    def exits(self, status: int, *flags: Argument) -> tuple[list[Any], str]:
        process = self.start(*flags)
        output, errors = process.communicate()
        assert process.returncode == status, f"{self.command} {flags} exited {process.returncode}:\n{errors}"
        return [json.loads(line) for line in output.split("\n") if line], errors

    def __call__(self, *flags: Argument) -> dict[str, int]:
        """Returns the counts that are not zero, but for that of the bytes."""
        totals = self.exits(0, *flags)[0][-1]["totals"]
        return {name: count for name, count in totals.items() if count and name != "bytes"}

    def fails(self, status: int, *flags: Argument) -> str:
        return self.exits(status, *flags)[1]


@contextmanager
def following(sync: Sync, *flags: Argument) -> Iterator[subprocess.Popen[str]]:
    with sync.start("--follow", "--interval=20ms", *flags) as process:
        try:
            yield process
        finally:
            process.kill()


def wait_for_round(process: subprocess.Popen[str]) -> None:
    assert process.stdout
    assert process.stderr
    assert any("totals" in json.loads(line) for line in process.stdout), process.stderr.read()


@dataclass
class Exchange:
    method: str
    target: str
    headers: Mapping[str, str]
    status: int
    reply_headers: dict[str, str]
    reply: bytes


class Tap:
    """Passes requests to one server. `hook` sees each reply before the client does, and may change it."""

    def __init__(self, upstream: Endpoint) -> None:
        self.seen: list[Exchange] = []
        self.hook: Callable[[Exchange], object] = lambda _: None
        self.spoil: Callable[[bytes], bytes] = lambda body: body
        self.is_disguised = False
        tap = self

        class Handler(BaseHTTPRequestHandler):
            protocol_version = "HTTP/1.1"
            disable_nagle_algorithm = True

            def handle(self) -> None:
                with suppress(ConnectionError):
                    super().handle()

            def relay(self) -> None:
                length = int(self.headers.get("content-length", 0))
                if len(body := self.rfile.read(length)) < length:
                    raise ConnectionError
                with closing(HTTPConnection(upstream.host)) as server:
                    server.request(self.command, self.path, tap.spoil(body) or None, dict(self.headers))
                    reply = server.getresponse()
                    headers = {name.lower(): value for name, value in reply.getheaders()}
                    done = Exchange(
                        self.command, unquote(self.path), dict(self.headers), reply.status, headers, reply.read()
                    )
                if tap.is_disguised:
                    for name in [name for name in headers if name.startswith("x-o3-")]:
                        del headers[name]
                    done.reply = re.sub(rb"<Details>[^<]*</Details>", b"", done.reply)
                tap.seen.append(done)
                tap.hook(done)
                if self.command != "HEAD":
                    headers.pop("transfer-encoding", None)
                    headers["content-length"] = str(len(done.reply))
                self.send_response_only(done.status)
                for name, value in headers.items():
                    self.send_header(name, value)
                self.end_headers()
                self.wfile.write(done.reply)

            do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = relay

        class Server(ThreadingHTTPServer):
            request_queue_size = 256

        self._server = Server(("127.0.0.1", 0), Handler)
        self.endpoint = replace(upstream, url=f"http://127.0.0.1:{self._server.server_port}")
        Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()

    def close(self) -> None:
        self._server.shutdown()
        self._server.server_close()

    def disguise(self) -> "Tap":
        """Makes the store look like any other, by leaving out all that only Ozonide says."""
        self.is_disguised = True
        return self

    def changes(self) -> list[Exchange]:
        return [one for one in self.seen if one.method not in ("GET", "HEAD")]

    def uploads(self) -> list[Exchange]:
        return [one for one in self.seen if one.method == "PUT" and int(one.headers.get("content-length", 0))]
