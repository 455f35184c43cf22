from itertools import count

import pytest

from rigs.content import KIB, MIB, noise
from rigs.files import Mount, Shell, why_no_mounts, write_tree


@pytest.fixture
def fs(server):
    return Shell(server.endpoint)


@pytest.fixture
def root(bucket):
    """The path of this test's bucket."""
    return f"/s3v/{bucket.name}"


@pytest.fixture
def versioned(bucket):
    bucket.put_bucket_versioning(VersioningConfiguration={"Status": "Enabled"})


@pytest.fixture
def tree(tmp_path):
    """A local folder with files on both sides of each size at which they move in another way."""
    sizes = [0, 1, 4 * KIB + 1, 256 * KIB + 1, 4 * MIB, 4 * MIB + 1]
    files = {f"sizes/{size}": noise(size) for size in sizes} | {f"many/{n % 5}/{n}": noise(n) for n in range(40)}
    names = ["a b+c", "100%41", "what?op=DELETE#x&y", "ünï 日本語", "a:b\\c", "-rf", ".hidden", "tab\tnew\nline"]
    return write_tree(tmp_path / "tree", files | {name: name.encode() for name in names} | {"empty/inside": None})


@pytest.fixture
def new_mount(fs, root, tmp_path, cleanup):
    if reason := why_no_mounts():
        pytest.skip(reason)
    numbers = count()

    def make(*flags, path=root, shell=fs):
        mount = Mount(shell, path, tmp_path / f"mount-{next(numbers)}", *flags)
        cleanup.callback(mount.close)
        return mount

    return make


@pytest.fixture
def mnt(new_mount):
    """This test's bucket as a local folder."""
    return new_mount().folder
