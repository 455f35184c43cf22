import os
import stat

import pytest

from rigs import sdk
from rigs.programs import REPOSITORY, Cli, run
from rigs.server import ANY_PORT, ROOT_KEY, RefusedToStart


def test_the_printed_aws_command_works_on_every_start(new_server):
    server = new_server("--bucket", "first", "--bucket", "second", env={}, data=None).start()
    key_file = server.data / "root-key"
    key = key_file.read_text()
    assert stat.S_IMODE(key_file.stat().st_mode) == 0o600
    assert key.split("=")[-1].strip() not in server.output + server.log
    for _ in range(2):
        assert server.endpoint.url in server.aws_command
        assert run("sh", "-c", server.aws_command).stdout.split()[2::3] == ["first", "second"]
        server.restart()
    assert key_file.read_text() == key


def test_there_is_no_default_secret(new_server):
    first, second = (new_server(env={}).start() for _ in range(2))
    assert set((first.data / "root-key").read_text().split()).isdisjoint((second.data / "root-key").read_text().split())


def test_a_new_root_key_replaces_the_old(new_server):
    server = new_server().start()
    old = server.endpoint
    server.env = {"O3_ACCESS_KEY": "new-root", "O3_SECRET_KEY": "a-new-secret"}
    server.restart()
    assert sdk.client(server.endpoint).list_buckets()["Owner"]["ID"] == "root"
    with sdk.fails(403, "InvalidAccessKeyId"):
        sdk.client(server.endpoint.with_key(old.access_key, old.secret_key)).list_buckets()


@pytest.mark.parametrize("winner", ["file", "environment", "flag"])
def test_flags_over_environment_over_file(new_server, tmp_path, winner):
    config = tmp_path / "o3.toml"
    config.write_text(f'data = "{tmp_path}/file"\nlisten = "{ANY_PORT}"\nbuckets = ["from-file"]\n')
    env = ROOT_KEY | {"O3_CONFIG": str(config)} | ({} if winner == "file" else {"O3_DATA": f"{tmp_path}/environment"})
    server = new_server(env=env, data=tmp_path / "flag" if winner == "flag" else None, listen=None).start()
    assert [name for name in ("file", "environment", "flag") if (tmp_path / name).exists()] == [winner]
    assert server.bucket("from-file").keys() == []


def test_a_file_saved_on_windows(new_server, tmp_path):
    config = tmp_path / "o3.toml"
    config.write_text('region = "eu-north-1"\nbuckets = ["made"]\ncache = "16 MiB"\n', "utf-8-sig", newline="\r\n")
    server = new_server("--config", config).start()
    assert server.bucket("made").head_bucket()["BucketRegion"] == "eu-north-1"


def test_the_sample_file_starts_a_server(new_server):
    server = new_server("--config", REPOSITORY / "conf/single-node.toml").start()
    assert sdk.client(server.endpoint).list_buckets()["Buckets"] == []


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('lissen = "x"', "lissen"),
        ('cache = "lots"', "cache"),
        ("data = ", "line 1"),
        ('buckets = ["No_Good"]', "No_Good"),
    ],
)
def test_a_bad_file_is_refused_by_its_cause(new_server, tmp_path, text, cause):
    (tmp_path / "o3.toml").write_text(text)
    server = new_server("--config", tmp_path / "o3.toml")
    with pytest.raises(RefusedToStart, match=cause):
        server.start()
    assert not server.data.exists()


@pytest.mark.parametrize(
    ("arguments", "env", "cause"),
    [
        (["--config", "absent.toml"], ROOT_KEY, "absent.toml"),
        (["--tls-cert", "absent.pem", "--tls-key", "absent.pem"], ROOT_KEY, "absent.pem"),
        (["--tls-cert", os.devnull], ROOT_KEY, "tls-key"),
        ([], {"O3_ACCESS_KEY": "only-half"}, "O3_SECRET_KEY"),
    ],
)
def test_a_bad_setting_is_refused_by_its_cause(new_server, arguments, env, cause):
    with pytest.raises(RefusedToStart, match=cause):
        new_server(*arguments, env=env).start()


def test_a_misspelt_log_level_is_refused(new_server):
    with pytest.raises(RefusedToStart, match="O3_LOG"):
        new_server(env={"O3_LOG": "warning"}).start()


def test_a_port_in_use_is_named(server, new_server):
    with pytest.raises(RefusedToStart, match=server.endpoint.host):
        new_server(listen=server.endpoint.host).start()


def test_the_cli_falls_back_on_aws_variables(either_endpoint):
    o3 = Cli(either_endpoint)
    o3.env["AWS_ACCESS_KEY_ID"] = o3.env.pop("O3_ACCESS_KEY")
    o3.env["AWS_SECRET_ACCESS_KEY"] = o3.env.pop("O3_SECRET_KEY")
    assert o3.json("volume", "info", "s3v")["owner"] == "root"
