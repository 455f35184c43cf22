"""The pytest plugin, in runs of pytest that stand for a user's."""

import os
import subprocess
from pathlib import Path

import pytest

from rigs.network import Port
from rigs.waiting import wait_until


@pytest.fixture
def account(tmp_path, cleanup):
    """The variables and files of someone who uses AWS. They lead to a closed port, so that heeding one fails."""
    port = Port()
    cleanup.callback(port.close)
    elsewhere = f"http://{port}"
    profile = f"endpoint_url = {elsewhere}\nuse_fips_endpoint = true\naws_access_key_id = a\naws_secret_access_key = b"
    (tmp_path / "config").write_text(f"[default]\n{profile}\n[profile work]\n{profile}\n")
    return {
        "AWS_CONFIG_FILE": str(tmp_path / "config"),
        "AWS_PROFILE": "work",
        "AWS_SESSION_TOKEN": "token",
        "AWS_USE_DUALSTACK_ENDPOINT": "true",
        **dict.fromkeys(["AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL_SQS", "O3_ENDPOINT"], elsewhere),
        **dict.fromkeys(["http_proxy", "https_proxy"], elsewhere),
    }


def test_the_manual(project, account):
    project.copy_the_manual()
    assert "4 passed" in project.test(**account)
    assert project.data_folders == []


def test_a_test_sees_no_account_and_no_earlier_test_and_leaves_the_variables_as_they_were(project, account):
    project.write(
        "test_it.py",
        """
        import os, subprocess
        import boto3, pytest

        boto3.client("s3", region_name="us-east-1", config=boto3.session.Config(use_fips_endpoint=False))
        BEFORE = dict(os.environ)

        @pytest.mark.parametrize("round", [1, 2])
        def test_inside(ozonide, round, monkeypatch):
            monkeypatch.undo()
            s3 = boto3.client("s3")
            assert s3.meta.endpoint_url == boto3.client("sqs").meta.endpoint_url == ozonide.endpoint
            assert [bucket["Name"] for bucket in s3.list_buckets()["Buckets"]] == ["uploads"]
            assert s3.list_objects_v2(Bucket="uploads")["KeyCount"] == 0
            s3.put_object(Bucket="uploads", Key="key")
            subprocess.run([os.environ["O3_BIN"], "bucket", "create", "/s3v/more"], check=True)
            assert len(s3.list_buckets()["Buckets"]) == 2
            ozonide.faults.slow_down()

        def test_afterwards():
            assert {**os.environ, "PYTEST_CURRENT_TEST": ""} == {**BEFORE, "PYTEST_CURRENT_TEST": ""}
            assert boto3.DEFAULT_SESSION.profile_name == "work"
        """,
    )
    assert "3 passed" in project.test(**account)


def test_each_xdist_worker_has_its_own_server_from_before_conftest_is_imported(project, account):
    project.write("pytest.ini", "[pytest]\nozonide_whole_run = true\n")
    project.write("application.py", "import boto3\ns3 = boto3.client('s3')\n")
    project.write("conftest.py", "import application\n")
    project.write(
        "test_it.py",
        """
        from application import s3

        def test_it(ozonide, pytestconfig):
            assert s3.meta.endpoint_url == ozonide.endpoint
            s3.create_bucket(Bucket="same")
            (pytestconfig.rootpath / f"{ozonide.pid}.pid").touch()
        """,
    )
    assert "2 passed" in project.test("--numprocesses=2", "--dist=each", **account)
    assert len(list(project.folder.glob("*.pid"))) == 2
    assert project.data_folders == []


def test_the_server_and_its_data_go_when_pytest_is_killed(project):
    project.write("test_it.py", "import time\ndef test_it(ozonide):\n print(ozonide.pid, flush=True)\n time.sleep(60)")
    command = [*project.command, "-qs", project.folder]
    with subprocess.Popen(command, env=os.environ | project.env, stdout=subprocess.PIPE) as tests:
        try:
            program = Path(f"/proc/{int(tests.stdout.readline())}/exe")
            assert program.exists()
            assert project.data_folders
        finally:
            tests.kill()
    wait_until(lambda: not program.exists(), "the server has ended")
    assert project.data_folders == []


def test_only_what_asks_for_a_server_needs_one(project):
    project.write("test_it.py", "def test_without(): pass\ndef test_with(ozonide): pass\n")
    output = project.test(O3_BIN="/absent", check=False)
    assert "1 passed, 1 error" in output
    assert "O3_BIN is '/absent'" in output
    output = project.test("-o", "ozonide_whole_run=true", O3_BIN="/absent", check=False)
    assert output.startswith("ERROR: O3_BIN is '/absent'")
