import pytest

from rigs.programs import Cli
from rigs.webhdfs import Files


@pytest.fixture
def new_files(server, cleanup):
    """Makes clients of the filesystem: by default root's, at `/`."""

    def make(root="", endpoint=None, token=None):
        files = Files(endpoint or server.endpoint, root, token)
        cleanup.callback(files.close)
        return files

    return make


@pytest.fixture
def files(new_files, bucket):
    """In `bucket`."""
    return new_files(f"/s3v/{bucket.name}")


@pytest.fixture(scope="session")
def token(server):
    return Cli(server.endpoint)("user", "token", "root").strip()
