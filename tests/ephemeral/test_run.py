import json
import os
import pty
import select
import signal
import socket
import subprocess
import sys

import pytest

from rigs.programs import O3, run
from rigs.waiting import wait_until

# Counts signals until a line comes, and then shows that the server is still there.
LISTENER = """
import os, select, signal, sys, urllib.request
caught = []
def note(number, _):
    caught.append(number)
    os.write(1, b"caught\\n")
signal.signal(int(sys.argv[1]), note)
os.write(1, b"ready\\n")
# Python would put off a signal that came just before a blocking read.
while not select.select([0], [], [], 0.01)[0]: pass
urllib.request.urlopen(os.environ["AWS_ENDPOINT_URL"] + "/_o3/health/ready")
sys.exit(40 + len(caught))
"""


@pytest.fixture
def o3_run(temporary):
    def call(*arguments, env=None):
        done = run(O3, "run", *arguments, env={"TMPDIR": str(temporary), **(env or {})}, check=False)
        assert list(temporary.iterdir()) == []
        return done

    return call


@pytest.fixture
def launch(temporary, cleanup):
    def call(*command, launcher=(), stdin=subprocess.PIPE):
        words, env = [*launcher, O3, "run", "--", *map(str, command)], {**os.environ, "TMPDIR": str(temporary)}
        process = cleanup.enter_context(subprocess.Popen(words, env=env, stdin=stdin, stdout=subprocess.PIPE))
        cleanup.callback(process.kill)
        return process

    return call


def test_the_commands_streams_and_status_are_its_own(launch, o3_run):
    assert launch("cat").communicate(b"in\0\xff")[0] == b"in\0\xff"
    done = o3_run("sh", "-c", 'printf "%s|" "$@"; echo err >&2; exit 7', "sh", "--bucket", "a b", "$HOME", "--help")
    assert (done.returncode, done.stdout, done.stderr) == (7, "--bucket|a b|$HOME|--help|", "err\n")


@pytest.mark.parametrize(
    ("arguments", "status", "cause"),
    [
        (["sh", "-c", "kill -KILL $$"], 137, ""),
        (["no-such-program"], 127, "no-such-program"),
        ([os.devnull], 126, os.devnull),
        (["--bucket", "No_Good", "echo", "ran"], 125, "No_Good"),
        (["--seed", "data=absent", "echo", "ran"], 125, "absent"),
        ([], 2, "COMMAND"),
    ],
)
def test_a_failure_has_the_status_that_a_shell_would_give(o3_run, arguments, status, cause):
    done = o3_run(*arguments)
    assert (done.returncode, done.stdout, done.stderr.count("error:")) == (status, "", int(bool(cause)))
    assert cause in done.stderr


@pytest.mark.parametrize("scheme", [[], ["--tls-self-signed"]], ids=["http", "https"])
def test_clients_reach_it_whatever_the_user_has_set(o3_run, tmp_path, cleanup, scheme):
    # Being the proxy too, it would also get what was meant for any other host.
    decoy = cleanup.enter_context(socket.create_server(("127.0.0.1", 0)))
    url = f"http://127.0.0.1:{decoy.getsockname()[1]}"
    settings = f"endpoint_url = {url}\nignore_configured_endpoint_urls = true\naws_access_key_id = mine\n"
    (tmp_path / "config").write_text(f"[default]\n{settings}[profile work]\n{settings}")
    endpoints = ["AWS_ENDPOINT_URL", "AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL_STS", "S3_ENDPOINT_URL", "O3_ENDPOINT"]
    env = dict.fromkeys([*endpoints, "http_proxy", "https_proxy"], url) | {
        "AWS_CONFIG_FILE": str(tmp_path / "config"),
        "AWS_PROFILE": "work",
        "AWS_ACCESS_KEY_ID": "mine",
        "AWS_SECRET_ACCESS_KEY": "my-secret",
        "AWS_SESSION_TOKEN": "my-token",
        "AWS_IGNORE_CONFIGURED_ENDPOINT_URLS": "true",
        "AWS_USE_FIPS_ENDPOINT": "true",
        "O3_ACCESS_KEY": "mine",
        "O3_SECRET_KEY": "my-secret",
        "O3_DATA": str(tmp_path / "mine"),
        "O3_CONFIG": str(tmp_path / "absent.toml"),
        "O3_BUCKETS": "data",
        "NO_PROXY": "intranet",
    }
    boto = "import boto3; boto3.client('s3').put_object(Bucket='data', Key='key', Body=b'text ')"
    script = f"""set -e
        python -c "{boto}"
        aws s3 cp s3://data/key -
        s5cmd cat s3://data/key
        "$0" fs cat /s3v/data/key
        test "$AWS_SECRET_ACCESS_KEY" != my-secret
        echo "$AWS_REGION $no_proxy"
    """
    done = o3_run(*scheme, "--region", "eu-west-1", "--", "sh", "-c", script, O3, env=env)
    assert (done.returncode, done.stdout) == (0, "text text text eu-west-1 intranet,127.0.0.1\n"), done.stderr
    assert select.select([decoy], [], [], 0)[0] == []
    assert not (tmp_path / "mine").exists()


def test_none_of_the_users_settings_reach_the_command(o3_run):
    mine = ["AWS_ENDPOINT_URL_SQS", "AWS_ANYTHING", "O3_DATA", "O3_CLUSTER_SECRET", "O3_ACCESS_KEY", "O3_SECRET_KEY"]
    lines = o3_run("env", env=dict.fromkeys([*mine, "O3_BIN", "OTHER"], "mine")).stdout.splitlines()
    assert sorted(line for line in lines if line.endswith("=mine")) == ["O3_BIN=mine", "OTHER=mine"]


def test_a_lasting_server_that_the_command_starts_keeps_its_root_key(o3_run, new_server):
    lasting = new_server(env={}).start()
    lasting.stop()
    key = (lasting.data / "root-key").read_text()
    script = (
        'mkfifo "$1/report"; read line < "$1/report" | "$0" server --until-stdin-closes --json "$2" "$3" > "$1/report"'
    )
    assert o3_run("sh", "-c", script, O3, lasting.home, *lasting.arguments).returncode == 0
    assert (lasting.data / "root-key").read_text() == key


def test_the_audit_log_has_the_commands_last_request(o3_run, tmp_path):
    log = tmp_path / "audit.log"
    assert (
        o3_run("--audit-log", log, "--bucket", "data", O3, "fs", "mkdir", "/s3v/data/a", "/s3v/data/b").returncode == 0
    )
    assert json.loads(log.read_text().splitlines()[-1])["key"] == "b"


@pytest.mark.parametrize("name", ["SIGTERM", "SIGINT", "SIGHUP", "SIGUSR1"])
def test_a_signal_goes_to_the_command_and_the_server_waits_for_it(launch, temporary, name):
    number = signal.Signals[name]
    process = launch(sys.executable, "-c", LISTENER, number.value, launcher=["env", "--default-signal"])
    assert process.stdout.readline() == b"ready\n"
    process.send_signal(number)
    assert process.stdout.readline() == b"caught\n"
    process.communicate(b"\n")
    assert (process.returncode, list(temporary.iterdir())) == (41, [])


def test_ctrl_c_reaches_the_command_once(launch, temporary, cleanup):
    keyboard, terminal = pty.openpty()
    for descriptor in (keyboard, terminal):
        cleanup.callback(os.close, descriptor)
    launcher = ["setsid", "--ctty", "env", "--default-signal"]
    process = launch(sys.executable, "-c", LISTENER, signal.SIGINT.value, launcher=launcher, stdin=terminal)
    assert process.stdout.readline() == b"ready\n"
    # Held back, so that a signal that it wrongly passed on could not merge with the terminal's.
    process.send_signal(signal.SIGSTOP)
    os.waitpid(process.pid, os.WUNTRACED)
    os.write(keyboard, b"\x03")
    assert process.stdout.readline() == b"caught\n"
    process.send_signal(signal.SIGCONT)
    os.write(keyboard, b"\n")
    assert (process.wait(), list(temporary.iterdir())) == (41, [])


def test_under_nohup_the_command_still_ignores_a_hangup(launch):
    assert launch("sh", "-c", "kill -HUP $$ $PPID; echo alive", launcher=["nohup"]).communicate()[0] == b"alive\n"


def test_the_server_cleans_up_even_if_o3_run_is_killed(launch, temporary):
    process = launch("sh", "-c", "echo ready; read line")
    assert process.stdout.readline() == b"ready\n"
    assert len(list(temporary.iterdir())) == 1
    process.kill()
    wait_until(lambda: not list(temporary.iterdir()), "the folder is removed", pause=0.01)
