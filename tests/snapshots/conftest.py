from contextlib import closing
from itertools import count

import pytest

from rigs import sdk
from rigs.server import Server
from rigs.syncing import Folder, Prefix, Sync, Tap
from rigs.webhdfs import Files


@pytest.fixture(scope="package")
def other_server(tmp_path_factory):
    """A second store, with a key of its own."""
    key = {"O3_ACCESS_KEY": "other-root", "O3_SECRET_KEY": "other-root-secret"}
    with closing(Server(tmp_path_factory.mktemp("other"), env=key)) as server:
        yield server.start()


@pytest.fixture(scope="package")
def other_s3(other_server):
    return sdk.client(other_server.endpoint)


@pytest.fixture
def source(server, bucket):
    return Prefix(server.endpoint, bucket)


@pytest.fixture
def files(source):
    """The filesystem API, at the source."""
    with closing(Files(source.endpoint, source.path)) as files:
        yield files


@pytest.fixture
def new_side(server, s3, other_server, other_s3, tmp_path, new_tap):
    """`ozonide` and `s3` are in the second store, and `neighbour` is in the source's.

    `foreign` is in the second too, which then says nothing that only Ozonide would.
    """
    numbers = count()

    def make(kind, prefix="copy/"):
        if kind == "folder":
            return Folder(tmp_path / f"folder-{next(numbers)}")
        if kind == "neighbour":
            return Prefix(server.endpoint, sdk.Bucket.create(s3), prefix)
        side = Prefix(other_server.endpoint, sdk.Bucket.create(other_s3), prefix, is_plain=kind != "ozonide")
        return side.through(new_tap(side).disguise()) if kind == "foreign" else side

    return make


@pytest.fixture(params=["folder", "ozonide", "s3"])
def target(request, new_side):
    return new_side(request.param)


@pytest.fixture
def new_sync(tmp_path):
    return lambda source, target, state="state": Sync(source, target, tmp_path / state)


@pytest.fixture
def sync(new_sync, source, target):
    return new_sync(source, target)


@pytest.fixture
def new_tap(cleanup):
    return lambda side: cleanup.enter_context(closing(Tap(side.endpoint)))
