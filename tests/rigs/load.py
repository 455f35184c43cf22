"""Writers that remember what was acknowledged, so that a server can be held to it after a crash."""

import random
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from threading import Event

from .content import KIB, MIB, MIN_PART, etag
from .endpoint import Endpoint
from .raw import RawClient
from .waiting import wait_until
from .wire import Response

Objects = dict[str, str]
"""The MD5 of each key's bytes."""

SMALL = [0, 1, 100, KIB, 4 * KIB]
MEDIUM = [*SMALL, 4 * KIB + 1, 30 * KIB, 64 * KIB, 300 * KIB]
LARGE = [100 * KIB, MIB, 2 * MIB + 1, 6 * MIB]
NAMES = ["a", "a/b", "a/c", "d/e/f", "d/e/g", "h/", "i", "j"]


@dataclass
class OpenUpload:
    key: str
    id: str
    parts: list[bytes] = field(default_factory=list)


class Writer:
    """Changes its own keys one request at a time, so at most one change is in doubt when the server dies."""

    def __init__(self, bucket: str, prefix: str, seed: int, sizes: list[int], multipart: bool = False) -> None:
        self.bucket, self.prefix, self.sizes, self.multipart = bucket, prefix, sizes, multipart
        self.random = random.Random(f"{seed} {prefix}")
        self.acknowledged = 0
        self.certain: Objects = {}
        self.possible: Objects = {}
        self.upload: OpenUpload | None = None

    def step(self, client: RawClient) -> None:
        key = self.prefix + self.random.choice(NAMES)
        sources = sorted(self.certain.keys() - {key})
        action = self.random.choice(["put", "put", "put", "delete", "rename", "copy"]) if sources else "put"
        if self.upload:
            self._continue_upload(client, self.upload)
        elif action == "put" and self.multipart:
            self.upload = OpenUpload(key, client.create_upload(self._path(key)))
        elif action == "put":
            body = self.random.randbytes(self.random.choice(self.sizes))
            self._change({key: etag(body)}, lambda: client.put(self._path(key), body))
        elif action == "delete":
            self._change({key: None}, lambda: client.delete(self._path(key)))
        else:
            self._copy_or_rename(client, self.random.choice(sources), key, action == "rename")
        self.acknowledged += 1

    def verify(self, client: RawClient) -> None:
        """Reads everything back. The change in doubt must have happened wholly or not at all."""
        listing = client.get(f"/{self.bucket}", {"list-type": 2, "prefix": self.prefix}).ok()
        replies = {self.prefix + name: client.get(self._path(self.prefix + name)) for name in NAMES}
        present = {key: reply.ok() for key, reply in sorted(replies.items()) if reply.status != 404}
        found = {key: etag(reply.body) for key, reply in present.items()}
        assert found in (self.certain, self.possible)
        assert listing.texts("Contents/Key") == list(present)
        assert listing.texts("Contents/Size") == [str(len(reply.body)) for reply in present.values()]
        if self.upload:
            self._verify_upload(client, self.upload, completed=found != self.certain)
        self.certain = self.possible = found

    def _verify_upload(self, client: RawClient, upload: OpenUpload, completed: bool) -> None:
        parts = client.get(self._path(upload.key), {"uploadId": upload.id})
        if completed:
            assert parts.error == (404, "NoSuchUpload")
            self.upload = None
        else:
            assert parts.ok().texts("Part/ETag")[: len(upload.parts)] == [etag(part) for part in upload.parts]

    def _continue_upload(self, client: RawClient, upload: OpenUpload) -> None:
        path = self._path(upload.key)
        if len(upload.parts) < 2:
            body = self.random.randbytes(self.random.choice(self.sizes) if upload.parts else MIN_PART)
            client.upload_part(path, upload.id, len(upload.parts) + 1, body).ok()
            upload.parts.append(body)
            return
        etags = [etag(part) for part in upload.parts]
        self._change({upload.key: etag(b"".join(upload.parts))}, lambda: client.complete_upload(path, upload.id, etags))
        self.upload = None

    def _copy_or_rename(self, client: RawClient, source: str, key: str, rename: bool) -> None:
        effect: dict[str, str | None] = {key: self.certain[source]}
        if rename:
            effect[source] = None
            head = client.sign(
                "PUT", self._path(key), {"renameObject": ""}, {"x-amz-rename-source": self._path(source)}
            )
        else:
            head = client.sign("PUT", self._path(key), None, {"x-amz-copy-source": self._path(source)})
        self._change(effect, lambda: client.send(head))

    def _change(self, effect: dict[str, str | None], request: Callable[[], Response]) -> None:
        self.possible = {key: digest for key, digest in (self.certain | effect).items() if digest}
        request().ok()
        self.certain = self.possible

    def _path(self, key: str) -> str:
        return f"/{self.bucket}/{key}"


class Load:
    """Concurrent puts, overwrites, multipart uploads, copies, renames and deletes, of all sizes."""

    def __init__(self, bucket: str, seed: int) -> None:
        self.random = random.Random(seed)
        kinds = [(SMALL, False), (SMALL, False), (MEDIUM, False), (MEDIUM, False), (LARGE, False), (MEDIUM, True)]
        self.writers = [Writer(bucket, f"writer-{n}/", seed, *kind) for n, kind in enumerate(kinds)]

    @property
    def acknowledged(self) -> int:
        return sum(writer.acknowledged for writer in self.writers)

    def run_until(self, endpoint: Endpoint, crash: Callable[[], None], due: Callable[[], bool] | None = None) -> None:
        """Calls `crash` when it is due, by default after a random number of replies. Until then no request may fail."""
        crashing, ended = Event(), Event()

        def write(writer: Writer) -> None:
            client = RawClient(endpoint)
            try:
                while not ended.is_set():
                    writer.step(client)
            except ConnectionError:
                if not crashing.is_set():
                    raise
            finally:
                client.close()

        goal = self.acknowledged + self.random.randint(1, 200)
        is_due = due or (lambda: self.acknowledged >= goal)
        with ThreadPoolExecutor(len(self.writers)) as pool:
            work = [pool.submit(write, writer) for writer in self.writers]
            try:
                wait_until(
                    lambda: is_due() or any(task.done() for task in work),
                    "the crash is due",
                    pause=0.002,
                )
                crashing.set()
                crash()
            finally:
                ended.set()
        for task in work:
            task.result()

    def verify(self, endpoint: Endpoint) -> None:
        client = RawClient(endpoint)
        for writer in self.writers:
            writer.verify(client)
        client.close()
