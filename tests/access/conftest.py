import pytest

from rigs.access import Caller
from rigs.sdk import Bucket


@pytest.fixture(scope="session")
def root(server):
    return Caller("root", server.endpoint)


@pytest.fixture(scope="session")
def nobody(server):
    return Caller("", server.endpoint)


@pytest.fixture(scope="session")
def ann(server):
    """Shared, as `bob` is: a test that gives a user a policy or a key takes `user`."""
    return Caller.create(server.endpoint)


@pytest.fixture(scope="session")
def bob(server):
    return Caller.create(server.endpoint)


@pytest.fixture
def user(server):
    return Caller.create(server.endpoint)


@pytest.fixture
def anns(ann):
    """A bucket of hers, in which each key holds its own name."""
    bucket = Bucket.create(ann.s3)
    for key in ("open/a", "secret/a"):
        bucket.put(key, key.encode())
    return bucket
