"""Random changes: each snapshot stays as it was, a diff takes each kind of target to any other, and space returns."""

import random
from contextlib import closing, suppress

from rigs import sdk
from rigs.content import KIB, MIB, noise
from rigs.syncing import Prefix
from rigs.waiting import wait_until
from rigs.webhdfs import Files, Refused

ROUNDS = 16
TOP = "top"


class Changer:
    """Never makes a file and a directory of one name, since a folder could not hold both."""

    def __init__(self, source, files, rng):
        self.source, self.files, self.rng = source, files, rng

    def path(self):
        return "/".join(self.rng.choices(["a", "b", "a.b"], k=self.rng.randint(1, 3)))

    def existing(self):
        names = self.rng.choice(self.files.tree() or ["a"]).removesuffix("/").split("/")
        return "/".join(names[: self.rng.randint(1, len(names))])

    def body(self):
        return self.rng.randbytes(self.rng.choice([0, 1, 1, 20 * KIB]))

    def write(self):
        self.files.create(self.path(), self.body(), overwrite=True)

    def append(self):
        self.files("APPEND", self.rng.choice(self.files.tree() or ["a"]), self.body())

    def make_directory(self):
        self.files("MKDIRS", self.path())

    def rename(self):
        self.files.rename(self.existing(), self.path(), renameoptions="OVERWRITE")

    def rotate(self):
        paths = [self.existing() for _ in range(self.rng.randint(2, 3))]
        spare = f"spare{self.rng.randrange(100)}"
        for old, new in zip([*paths, spare], [spare, *paths], strict=True):
            self.files.rename(old, new, renameoptions="NONE")

    def replace(self):
        path = self.existing()
        self.files.delete(path, recursive=True)
        self.files.create(self.rng.choice([path, f"{path}/a"]), self.body())

    def delete_key(self):
        self.source.delete(self.rng.choice(self.files.tree() or ["a"]))

    def step(self):
        steps = [self.append, self.make_directory, self.replace, self.delete_key]
        with suppress(Refused):
            self.rng.choice(steps + [self.write, self.rename, self.rotate] * 3)()


def test_random_changes(new_server, new_side, new_sync, cleanup, seed):
    server, rng = new_server().start(), random.Random(seed)
    bucket = sdk.Bucket.create(sdk.client(server.endpoint))
    source = Prefix(server.endpoint, bucket, f"{TOP}/")
    files = cleanup.enter_context(closing(Files(server.endpoint, source.path)))
    neighbour = Prefix(server.endpoint, bucket, "beside/")
    targets = [new_side("folder"), new_side("ozonide"), new_side("s3", ""), neighbour]
    syncs = [new_sync(source, target) for target in targets]
    changer, taken, current = Changer(source, files, rng), {"0": {}}, "0"
    files("MKDIRS")
    files("CREATESNAPSHOT", snapshotname=current)

    for number in range(1, ROUNDS + 1):
        for _ in range(rng.randint(1, 12)):
            changer.step()
        files("CREATESNAPSHOT", snapshotname=number)
        taken[str(number)] = source.read()
        wanted = str(number) if rng.random() < 0.7 else rng.choice(list(taken))
        flags = ["--diff", current, wanted] + ["--quick"] * (rng.random() < 0.3)
        for sync, target in zip(syncs, targets, strict=True):
            sync(*flags)
            assert target.holds(taken[wanted])
        current, other = wanted, rng.choice(list(taken))
        assert source.at(other).holds(taken[other])
        if other != current and rng.random() < 0.7:
            files("DELETESNAPSHOT", snapshotname=other)
            del taken[other]

    for name, keys in taken.items():
        assert source.at(name).holds(keys)
    source.write({"held": noise(MIB)})
    files("CREATESNAPSHOT", snapshotname="last")
    assert server.disk_bytes("containers") > MIB
    for key in bucket.keys():
        bucket.delete_object(Key=key)
    names = Prefix(server.endpoint, bucket).snapshots()
    for name in rng.sample(names, len(names)):
        files("DELETESNAPSHOT", f"/s3v/{bucket.name}", snapshotname=name)
    wait_until(lambda: server.disk_bytes("containers") < 64 * KIB, "all space returns")
