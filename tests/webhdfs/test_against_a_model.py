"""Random operations through S3 and the filesystem, against one map of keys. `--seed` replays a failure."""

import base64
import random
from urllib.parse import quote

import pytest

from rigs.content import checksum
from rigs.programs import Cli
from rigs.raw import RawClient
from rigs.waiting import wait_until
from rigs.webhdfs import Refused

# Few enough to collide often. The dot sorts before the slash.
NAMES = ["a", "a", "a.b", "b"]
SIZES = [0, 3, 3, 3000, 5000]


class Fails(Exception):
    """The code with which the model expects a request to be refused."""


def parent_of(path):
    return path.rpartition("/")[0]


class Model:
    """A bucket as S3 shows it. What the filesystem shows follows from that."""

    def __init__(self):
        self.keys = {}

    def below(self, path):
        return sorted(key for key in self.keys if key.startswith(f"{path}/" if path else ""))

    def is_directory(self, path):
        return not path or bool(self.below(path))

    def is_file(self, path):
        return path in self.keys and not self.is_directory(path)

    def file(self, path):
        if not self.is_file(path):
            raise Fails("IsDirectory" if self.is_directory(path) else "NotFound")
        return self.keys[path]

    def check_above(self, path, needs_parent=False):
        above = parent_of(path)
        if not self.is_directory(above):
            self.check_above(above, needs_parent)
            if self.is_file(above) or needs_parent:
                raise Fails("NotDirectory" if self.is_file(above) else "NotFound")

    def keep_parent(self, path):
        if not self.is_directory(parent_of(path)):
            self.keys[parent_of(path) + "/"] = b""

    def take(self, path):
        """Removes what a path names, and returns it by the rest of each key."""
        if not (self.is_directory(path) or self.is_file(path)):
            raise Fails("NotFound")
        return {key[len(path) :]: self.keys.pop(key) for key in self.below(path) or [path]}

    def names(self, path):
        if not self.is_directory(path):
            return [""] if self.file(path) is not None else []
        start = len(path) + bool(path)
        names = {"".join(key[start:].partition("/")[:2]) for key in self.below(path)}
        return sorted(name for name in names if name not in ("", "/") and f"{name}/" not in names)

    def tree(self):
        return [key for key in self.below("") if "//" not in key and (key.endswith("/") or self.is_file(key))]

    def mkdirs(self, path):
        self.check_above(path)
        if self.is_file(path):
            raise Fails("AlreadyExists")
        if not self.is_directory(path):
            self.keys[f"{path}/"] = b""

    def create(self, path, body, overwrite):
        self.check_above(path)
        if self.is_directory(path) or (path in self.keys and not overwrite):
            raise Fails("IsDirectory" if self.is_directory(path) else "AlreadyExists")
        self.keys[path] = body

    def append(self, path, body):
        self.keys[path] = self.file(path) + body

    def truncate(self, path, length):
        if length > len(self.file(path)):
            raise Fails("Invalid")
        self.keys[path] = self.keys[path][:length]

    def concat(self, path, source):
        if path == source:
            raise Fails("Invalid")
        self.keys[path] = self.file(path) + self.file(source)
        self.delete(source, recursive=False)

    def delete(self, path, recursive):
        if not recursive and self.below(path) not in ([], [f"{path}/"]):
            raise Fails("NotEmpty")
        self.take(path)
        self.keep_parent(path)

    def rename(self, source, destination, option):
        moved = self.take(source)
        self.keys |= {source + rest: body for rest, body in moved.items()}
        is_file = "" in moved
        if not option and self.is_directory(destination):
            destination = f"{destination}/{source.rpartition('/')[2]}"
        if source == destination and not option:
            return
        if source == destination or (not is_file and destination.startswith(f"{source}/")):
            raise Fails("AlreadyExists" if source == destination else "Invalid")
        self.check_above(destination, needs_parent=True)
        if self.is_directory(destination) or self.is_file(destination):
            if option != "OVERWRITE":
                raise Fails("AlreadyExists")
            if is_file != self.is_file(destination):
                raise Fails("IsDirectory" if is_file else "NotDirectory")
            if not is_file:
                self.delete(destination, recursive=False)
        self.take(source)
        self.keys |= {destination + rest: body for rest, body in moved.items()}
        self.keep_parent(source)


def outcome(action):
    try:
        return action()
    except (Fails, Refused) as error:
        return error.code if isinstance(error, Refused) else error.args[0]


class Walk:
    def __init__(self, files, raw, bucket, seed):
        self.files, self.raw, self.bucket, self.random = files, raw, bucket, random.Random(seed)
        self.model = Model()

    def path(self):
        """Mostly one that exists, or is next to one."""
        fresh = "/".join(self.random.choices(NAMES, k=self.random.randint(1, 3)))
        known = self.random.choice(self.model.tree() or [fresh]).rstrip("/")
        return self.random.choice([known, known, parent_of(known) or fresh, f"{known}/{fresh}"[:30].rstrip("/"), fresh])

    def key(self):
        return self.path() + self.random.choice(["", "", "", "", "/", "//a"])

    def body(self):
        return self.random.randbytes(self.random.choice(SIZES))

    def agree(self, real, expected, *arguments, as_false=()):
        wanted = outcome(lambda: expected(*arguments))
        found = outcome(real)
        found = found if found is False or isinstance(found, str) else None
        assert found == (False if wanted in as_false else wanted), (expected.__name__, arguments[:2], self.model.tree())

    def put_object(self):
        key, body = self.key(), self.body()
        self.raw.put(self.bucket.path(key), body).ok()
        self.model.keys[key] = body

    def append_object(self):
        key, body = self.path(), self.body() + b"."
        old = self.model.keys.get(key)
        if old is not None:
            assert self.raw.put(self.bucket.path(key), body, {"x-amz-write-offset-bytes": len(old) + 1}).status == 400
            self.raw.put(self.bucket.path(key), body, {"x-amz-write-offset-bytes": len(old)}).ok()
            self.model.keys[key] += body

    def delete_object(self):
        key = self.random.choice([self.key(), *self.model.keys])
        self.raw.delete(self.bucket.path(key)).ok()
        self.model.keys.pop(key, None)

    def copy_object(self):
        source, key = self.path(), self.key()
        if source != key and source in self.model.keys:
            self.raw.put(self.bucket.path(key), headers={"x-amz-copy-source": quote(self.bucket.path(source))}).ok()
            self.model.keys[key] = self.model.keys[source]

    def mkdirs(self):
        path = self.path()
        self.agree(lambda: self.files("MKDIRS", path), self.model.mkdirs, path)

    def create(self):
        path, body, overwrite = self.path(), self.body(), self.random.random() < 0.5
        self.agree(lambda: self.files.create(path, body, overwrite=overwrite), self.model.create, path, body, overwrite)

    def append(self):
        path, body = self.path(), self.body()
        ways = [lambda: self.files("APPEND", path, body), lambda: self.write(path, body, mode="append")]
        self.agree(self.random.choice(ways), self.model.append, path, body)

    def overwrite(self):
        path, body, hidden = self.path(), self.body(), self.random.random() < 0.5
        self.agree(lambda: self.write(path, body, mode="overwrite", hidden=hidden), self.model.create, path, body, True)

    def write(self, path, body, **how):
        writer, cut = self.files.open_writer(path, **how), self.random.randint(0, len(body))
        writer.write_at(writer.length + cut, body[cut:])
        writer.write(body[:cut])
        writer.close()

    def truncate(self):
        path = self.path()
        length = self.random.randint(0, len(self.model.keys.get(path, b"")) + 1)
        self.agree(lambda: self.files("TRUNCATE", path, newlength=length), self.model.truncate, path, length)

    def concat(self):
        path, source = self.path(), self.path()
        self.agree(lambda: self.files.concat(path, source), self.model.concat, path, source)

    def delete(self):
        path, recursive = self.path(), self.random.random() < 0.3
        real = lambda: self.files.delete(path, recursive=recursive)  # noqa: E731
        self.agree(real, self.model.delete, path, recursive, as_false=["NotFound"])

    def rename(self):
        source, to, option = self.path(), self.path(), self.random.choice(["", "", "NONE", "OVERWRITE"])
        real = lambda: self.files.rename(source, to, renameoptions=option)  # noqa: E731
        self.agree(
            real,
            self.model.rename,
            source,
            to,
            option,
            as_false=[] if option else ["NotFound", "AlreadyExists", "Invalid"],
        )

    def compare(self):
        assert self.raw.get(self.bucket.path(), {"list-type": 2}).ok().texts("Contents/Key") == self.model.below("")
        assert self.files.tree() == self.model.tree()
        path = self.random.choice(["", self.path(), self.path()])
        assert outcome(lambda: self.files.names(path)) == outcome(lambda: self.model.names(path)), path
        assert outcome(lambda: self.files.read(path)) == outcome(lambda: self.model.file(path)), path
        if self.model.is_file(path):
            body = self.raw.get(self.bucket.path(path)).ok().body
            assert body == self.model.keys[path]
            assert self.files.status(path)["crc32c"] == base64.b64decode(checksum("CRC32C", body)).hex()

    def run(self, steps):
        actions = {self.put_object: 2, self.append_object: 1, self.delete_object: 2, self.copy_object: 1}
        actions |= {self.mkdirs: 2, self.create: 3, self.append: 3, self.overwrite: 2, self.truncate: 2}
        actions |= {self.concat: 2, self.delete: 3, self.rename: 6}
        for action in self.random.choices(list(actions), list(actions.values()), k=steps):
            action()
            self.compare()
        assert {key: self.bucket.get(key) for key in self.bucket.keys()} == self.model.keys


@pytest.mark.parametrize(("walks", "steps"), [(2, 300), pytest.param(20, 1000, marks=pytest.mark.soak)])
def test_both_faces_agree_with_one_model(new_server, new_files, cleanup, seed, walks, steps):
    server = new_server().start()
    raw, o3 = RawClient(server.endpoint), Cli(server.endpoint)
    cleanup.callback(raw.close)
    for walk in range(walks):
        files = new_files(f"/s3v/walk-{walk}", server.endpoint)
        files("MKDIRS")
        Walk(files, raw, server.bucket(f"walk-{walk}"), f"{seed} {walk}").run(steps)
        assert o3.json("admin", "fsck")["clean"]
        assert files.delete(recursive=True)

    def nothing_is_left():
        report = o3.json("admin", "fsck")
        return not any(report[name] for name in ("objects", "bytes", "dead_contents"))

    wait_until(nothing_is_left, "all that was deleted is freed")
