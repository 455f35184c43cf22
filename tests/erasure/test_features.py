"""The other suites pass on erasure-coded buckets. `pytest --ec 4+2` runs any of them so."""

import sys

import pytest

from rigs.programs import REPOSITORY, run

THAT_STORE_BLOCKS = [
    "s3/test_objects.py s3/test_multipart.py s3/test_append.py s3/test_copy_and_rename.py",
    "webhdfs/test_files.py webhdfs/test_writers.py webhdfs/test_snapshots.py",
]
WHOLE = [pytest.param(suite, marks=pytest.mark.soak) for suite in ("s3", "webhdfs", "fs", "snapshots")]


@pytest.mark.parametrize("tests", THAT_STORE_BLOCKS + WHOLE)
def test_a_suite(tests, tmp_path):
    paths = [REPOSITORY / "tests" / name for name in tests.split()]
    witness = f"{__file__}::test_the_option_reaches_the_bucket"
    run(sys.executable, "-m", "pytest", "--ec=4+2", "--quiet", f"--basetemp={tmp_path}/suite", witness, *paths)


def test_the_option_reaches_the_bucket(bucket, o3, pytestconfig):
    assert o3.json("bucket", "info", f"/s3v/{bucket.name}")["ec"] == pytestconfig.getoption("ec")
