"""Tests and commands get AWS files that every client can load, and do not reach the user's account."""

import select
import socket
import sys

from rigs.programs import O3, run

# As dvc does, which fails on a path that exists and is not a regular file.
LOAD = """
import os, botocore.configloader
for name in ("AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE"):
    assert botocore.configloader.load_config(os.environ[name])["profiles"] == {}
"""


def test_o3_run_gives_files_that_load(tmp_path):
    run(O3, "run", "--", sys.executable, "-c", LOAD, env={"TMPDIR": str(tmp_path)})
    assert list(tmp_path.iterdir()) == []


def test_the_fixture_gives_files_that_load(project):
    project.write("test_it.py", f"def test_it(ozonide):\n    exec({LOAD!r})\n")
    assert "1 passed" in project.test()


def test_a_client_from_before_the_fixture_is_stopped(project, cleanup):
    account = cleanup.enter_context(socket.create_server(("127.0.0.1", 0)))
    project.write(
        "test_it.py",
        """
        import boto3, botocore.config

        config = botocore.config.Config(read_timeout=1, retries={"total_max_attempts": 1})
        s3 = boto3.client("s3", "us-east-1", aws_access_key_id="a", aws_secret_access_key="b", config=config)

        def test_earlier(ozonide):
            try:
                s3.delete_object(Bucket="uploads", Key="key")
            except Exception:
                pass

        def test_own(ozonide):
            boto3.client("s3").delete_object(Bucket="uploads", Key="key")

        def test_which_urls_are_the_accounts():
            from ozonide.earlier_clients import is_of_account
            assert is_of_account("https://bucket.s3.eu-west-1.amazonaws.com/key", set())
            assert is_of_account("http://bucket.store.test:9000/key", {"store.test:9000"})
            assert not is_of_account("http://store.test:9001/amazonaws.com", {"store.test:9000"})
        """,
    )
    output = project.test(AWS_ENDPOINT_URL=f"http://127.0.0.1:{account.getsockname()[1]}", check=False)
    assert select.select([account], [], [], 0)[0] == []
    assert "1 failed, 2 passed" in output
    assert "DeleteObject would have gone to 127.0.0.1" in output
