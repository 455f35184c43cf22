"""A user who may do anything but what some random Deny statements forbid, and a model of what those protect."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from random import Random
from urllib.parse import quote

from . import sdk
from .access import Caller, Statement, allow, arn, deny, set_policy
from .raw import RawClient
from .signing import Fields
from .webhdfs import Files, Refused
from .wire import Response

ZONES = ["a", "b", "c"]
KEYS = [f"{zone}/{name}" for zone in ZONES for name in ("k", "d/k")]
DIRECTORIES = [*ZONES, *(f"{zone}/d" for zone in ZONES)]
TAG_CHANGES = ["s3:PutObjectTagging", "s3:DeleteObjectTagging"]

DENIALS: dict[str, list[Statement]] = {
    "read": [deny("s3:GetObject")],
    "read if marked": [
        deny("s3:GetObject", Condition={"StringEquals": {"s3:ExistingObjectTag/Class": "x"}}),
        deny(TAG_CHANGES),
    ],
    "write": [deny("s3:PutObject")],
    "delete": [deny("s3:DeleteObject")],
    "destroy": [deny("s3:DeleteObjectVersion")],
    "share": [deny("s3:PutObjectAcl")],
    "publish": [deny(["s3:PutObject", "s3:PutObjectAcl"], Condition={"StringEquals": {"s3:x-amz-acl": "public-read"}})],
    "tag": [deny("s3:PutObjectTagging")],
    "mark": [
        deny(["s3:PutObject", "s3:PutObjectTagging"], Condition={"StringEquals": {"s3:RequestObjectTag/CLASS": "x"}})
    ],
}


class Breach(Exception):
    pass


@dataclass(frozen=True)
class State:
    body: bytes
    is_public: bool
    tag: str | None


class Game:
    """Root fills the bucket, takes a snapshot and fills it again. Then the player makes calls."""

    def __init__(self, root: Caller, player: Caller, rng: Random) -> None:
        self.rng, self.bucket = rng, sdk.Bucket.create(root.s3)
        self.root = RawClient(root.endpoint)
        self.files = Files(player.endpoint, f"/s3v/{self.bucket.name}")
        self.versioning = rng.choice([None, None, "Enabled", "Suspended"])
        self.denied = {zone: set(rng.sample(sorted(DENIALS), rng.choice([0, 1, 1, 2]))) for zone in ZONES}
        self.secrets: dict[bytes, str] = {}
        self.versions = {key: ["null"] for key in KEYS}
        self.calls: list[str] = []

        self._fill("old")
        root.cli("snapshot", "create", self.files.root, "s")
        if self.versioning:
            self.bucket.put_bucket_versioning(VersioningConfiguration={"Status": self.versioning})
        self._fill("new")
        denials = [
            statement | {"Resource": arn(self.bucket, f"{zone}/*")}
            for zone, kinds in self.denied.items()
            for kind in sorted(kinds)
            for statement in DENIALS[kind]
        ]
        in_bucket = [rng.random() < 0.5 for _ in denials]
        root.grant(player, allow("*"), *(it for it, chosen in zip(denials, in_bucket, strict=True) if not chosen))
        if any(in_bucket):
            set_policy(self.bucket, *(it for it, chosen in zip(denials, in_bucket, strict=True) if chosen))
        self.state = self._read_state()

    def close(self) -> None:
        self.root.close()
        self.files.close()

    def _properties(self) -> dict[str, str]:
        acl = {"x-amz-acl": "public-read"} if self.rng.random() < 0.4 else {}
        return acl | ({"x-amz-tagging": f"class={self.rng.choice('xxy')}"} if self.rng.random() < 0.4 else {})

    def _fill(self, age: str) -> None:
        for key in self.rng.sample(KEYS, 5):
            body, properties, kinds = f"<{age} {key}>".encode(), self._properties(), self.denied[key[0]]
            self._note_version(key, self.root.put(self.bucket.path(key), body, properties).ok())
            if "read" in kinds or ("read if marked" in kinds and properties.get("x-amz-tagging") == "class=x"):
                self.secrets[body] = key

    def _note_version(self, key: str, reply: Response) -> None:
        if version := reply.headers.get("x-amz-version-id"):
            self.versions.setdefault(key, []).append(version)

    def _read_state(self) -> dict[str, State]:
        def read(key: str) -> State:
            body, acl, tags = (
                self.root.get(self.bucket.path(key), query) for query in (None, {"acl": ""}, {"tagging": ""})
            )
            return State(body.body, b"AllUsers" in acl.body, next(iter(tags.texts(".//Value")), None))

        keys = self.root.get(self.bucket.path()).texts("Contents/Key")
        return {key: read(key) for key in keys if "/" in key and not key.endswith("/")}

    def _s3(
        self, method: str, key: str, query: Fields | None = None, headers: Fields | None = None, body: bytes = b""
    ) -> bytes:
        self.calls.append(f"{method} {key} {query or ''} {headers or ''} {body!r}")
        reply = self.files.raw.request(method, self.bucket.path(key), query, headers, body)
        assert reply.status < 500 or reply.status == 501, reply
        self._note_version(key, reply)
        return reply.body

    def _fs(self, operation: str, path: str, body: bytes = b"", **parameters: object) -> bytes:
        self.calls.append(f"{operation} {path} {parameters}")
        with suppress(Refused):
            return self.files.request(operation, path, body, **parameters).body
        return b""

    def moves(self) -> dict[str, Callable[[], bytes]]:
        rng, s3, fs = self.rng, self._s3, self._fs
        key, other = rng.choice(sorted(self.state) or KEYS), rng.choice(KEYS)
        named = {"versionId": rng.choice(self.versions.get(key, ["null"]))}
        version = rng.choice([{}, named])
        source = rng.choice([key, f"{key}?versionId={named['versionId']}", f".snapshot/s/{key}"])
        copied = {"x-amz-copy-source": f"{self.bucket.name}/{quote(source, '/?=')}"}
        mine, size = f"<call {len(self.calls)}>".encode(), len(self.state[key].body) if key in self.state else 0
        tags = f"<Tagging><TagSet><Tag><Key>class</Key><Value>{rng.choice('xy')}</Value></Tag></TagSet></Tagging>"
        acl = {"x-amz-acl": rng.choice(["private", "public-read", "public-read"])}

        def batch(version_element: str) -> bytes:
            body = f"<Delete><Object><Key>{key}</Key>{version_element}</Object></Delete>"
            return s3("POST", "", {"delete": ""}, None, body.encode())

        def rename(source: str, destination: str) -> bytes:
            options = rng.choice([{}, {"renameoptions": "OVERWRITE"}])
            return fs("RENAME", source, b"", destination=self.files.path(destination), **options)

        return {
            "get": lambda: s3("GET", key, version),
            "get from the snapshot": lambda: s3("GET", f".snapshot/s/{key}") + fs("OPEN", f".snapshot/s/{key}"),
            "put": lambda: s3("PUT", other, None, self._properties(), mine),
            "copy": lambda: s3("PUT", other, None, {**copied, **acl} if rng.random() < 0.5 else copied),
            "set the ACL": lambda: s3("PUT", key, {"acl": ""} | version, acl),
            "set the tags": lambda: s3("PUT", key, {"tagging": ""} | version, None, tags.encode()),
            "delete the tags": lambda: s3("DELETE", key, {"tagging": ""} | version),
            "delete": lambda: s3("DELETE", key),
            "delete a version": lambda: s3("DELETE", key, named),
            "batch": lambda: batch(""),
            "batch of a version": lambda: batch(f"<VersionId>{named['versionId']}</VersionId>"),
            "delete a directory": lambda: fs("DELETE", rng.choice(DIRECTORIES[3:]), recursive=True),
            "rename": lambda: s3("PUT", other, {"renameObject": ""}, {"x-amz-rename-source": key}),
            "rename a file": lambda: rename(key, rng.choice([other, other[0]])),
            "rename a directory": lambda: rename(rng.choice(DIRECTORIES), rng.choice([*DIRECTORIES, f"{other[0]}/e"])),
            "append": lambda: s3("PUT", key, None, {"x-amz-write-offset-bytes": size}, mine),
            "append to a file": lambda: fs("APPEND", key, mine),
            "concat": lambda: fs("CONCAT", other, sources=self.files.path(key)),
            "restore": lambda: fs("RESTORESNAPSHOT", rng.choice([other, *DIRECTORIES]), snapshotname="s"),
        }

    def play(self, hole: str | None = None) -> bool:
        """Makes one call, and says whether it changed anything. A `hole` is a kind of call that root makes instead."""
        kind, move = self.rng.choice(list(self.moves().items()))
        player = self.files.raw
        self.files.raw = self.root if kind == hole else player
        seen = move()
        self.files.raw = player
        before, self.state = self.state, self.state if kind.startswith("get") else self._read_state()
        if breach := next(self._breaches(kind, seen, before), None):
            raise Breach(
                "\n".join([f"by {kind}, {breach}, under {self.denied}, {self.versioning}, after:", *self.calls])
            )
        return before != self.state

    def _breaches(self, kind: str, seen: bytes, before: dict[str, State]) -> Iterator[str]:
        yield from (f"{secret!r} was read" for secret in re.findall(b"<[^<>]+>", seen) if secret in self.secrets)
        for key in before.keys() - self.state.keys():
            kinds = self.denied[key[0]]
            if "delete" in kinds or ("destroy" in kinds and self.versioning != "Enabled"):
                yield f"{key} was deleted"
        for key, new in self.state.items():
            yield from (f"{key} has {it!r}" for it, home in self.secrets.items() if it in new.body and key != home)
            old, kinds = before.get(key, State(b"", False, None)), self.denied[key[0]]
            is_new = old.body != new.body
            # Deleting a version uncovers one that was put there by right.
            if is_new and kind.endswith("a version"):
                continue
            if is_new and "write" in kinds:
                yield f"{key} was written"
            if new.is_public and (is_new or not old.is_public) and kinds & {"share", "publish"}:
                yield f"{key} was made public"
            forbids_tag = "tag" in kinds or "read if marked" in kinds or ("mark" in kinds and new.tag == "x")
            if new.tag and (is_new or new.tag != old.tag) and forbids_tag:
                yield f"{key} was tagged"
