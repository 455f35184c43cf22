import pytest

from rigs import sdk
from rigs.hadoop import Hadoop


@pytest.fixture
def own_server(new_server):
    """For this test alone, so that its bucket can have the name that the manual uses."""
    return new_server("--bucket", "data").start()


@pytest.fixture
def data(own_server):
    return own_server.bucket("data")


@pytest.fixture
def new_hadoop(own_server, tmp_path):
    return lambda kind="plain": Hadoop(tmp_path / kind, own_server.endpoint, kind)


@pytest.fixture
def hadoop(new_hadoop):
    return new_hadoop()


@pytest.fixture
def versioned(data):
    bucket = sdk.Bucket.create(data.s3, "versioned")
    bucket.put_bucket_versioning(VersioningConfiguration={"Status": "Enabled"})
    return bucket
