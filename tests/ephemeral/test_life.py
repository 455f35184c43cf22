import json
import shutil
import signal
import stat
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from rigs import sdk
from rigs.content import MIB, noise, tree_digests
from rigs.programs import O3, run
from rigs.raw import RawClient
from rigs.server import ROOT_KEY, RefusedToStart


def entries(folder):
    return sorted(folder.iterdir())


def leave_a_folder(start, temporary):
    before, server = entries(temporary), start("--bucket", "data")
    server.bucket("data").put("key", noise(100_000))
    server.process.kill()
    server.process.wait()
    (leftover,) = set(entries(temporary)) - set(before)
    return leftover


def test_the_report_is_all_that_a_client_needs(start, temporary):
    server = start("--bucket", "two", "--region", "eu-west-3", "--no-console", env={"O3_PUBLIC_BUCKETS": "one,two"})
    report = server.report
    assert report["endpoint"] == f"http://127.0.0.1:{report['port']}"
    assert (report["region"], report["buckets"], report["pid"]) == ("eu-west-3", ["one", "two"], server.process.pid)
    assert (report["ca_bundle"], report["console"]) == (None, None)
    server.bucket("one").put("key", noise(3 * MIB))
    assert server.bucket("one").get("key") == noise(3 * MIB)
    assert [stat.S_IMODE(folder.stat().st_mode) for folder in entries(temporary)] == [0o700]
    server.stop()
    assert entries(temporary) == []


def test_each_start_has_a_key_of_its_own_unless_it_is_given_one(start):
    assert start().endpoint.secret_key != start().endpoint.secret_key
    given = start("--bucket", "data", env=ROOT_KEY)
    assert ROOT_KEY["O3_SECRET_KEY"] not in json.dumps(given.report)
    assert given.bucket("data").keys() == []


def test_the_environment_alone_starts_one_with_a_banner(new_server, temporary):
    env = {"O3_EPHEMERAL": "1", "O3_BUCKETS": "first,second", "O3_TLS_SELF_SIGNED": "true", "TMPDIR": str(temporary)}
    server = new_server(env=env, data=None).start()
    assert run("sh", "-c", server.aws_command).stdout.split()[2::3] == ["first", "second"]
    server.stop()
    assert (entries(temporary), server.data.exists()) == ([], False)


@pytest.mark.parametrize("name", ["SIGTERM", "SIGINT", "SIGHUP", "SIGQUIT"])
def test_signals_remove_the_folder_even_with_a_client_stuck(start, temporary, name):
    server = start("--bucket", "data", launcher=["env", "--default-signal"])
    with RawClient(server.endpoint).begin_put("/data/stuck", 24 * MIB) as put:
        put.send(noise(5 * MIB))
        for _ in range(3):
            server.process.send_signal(signal.Signals[name])
        assert server.process.wait(30) == 0
    assert entries(temporary) == []
    assert "ERROR" not in server.log


def test_under_nohup_it_outlives_a_hangup(start):
    server = start("--bucket", "data", launcher=["nohup"])
    server.process.send_signal(signal.SIGHUP)
    server.bucket("data").put("key", noise(MIB))
    assert server.bucket("data").keys() == ["key"]
    assert server.process.poll() is None


def test_it_ends_when_its_starter_is_killed(temporary):
    command = [str(O3), "server", "--ephemeral", "--listen=127.0.0.1:0", "--json", "--until-stdin-closes"]
    script = f"import subprocess; server = subprocess.Popen({command!r}, stdin=subprocess.PIPE); input()"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", script], env={"TMPDIR": str(temporary)}, **pipes) as starter:
        assert json.loads(starter.stdout.readline())["port"] > 0
        starter.kill()
        # The server holds this pipe too.
        assert starter.stdout.read() == b""
    assert entries(temporary) == []


def test_a_stop_during_the_start_leaves_nothing(temporary):
    run(O3, "server", "--ephemeral", "--listen=127.0.0.1:0", "--until-stdin-closes", env={"TMPDIR": str(temporary)})
    assert entries(temporary) == []


def test_the_next_start_clears_a_killed_servers_folder_and_nothing_else(start, temporary, tmp_path):
    running = start("--bucket", "data")
    running.bucket("data").put("key", noise(MIB))
    moved = leave_a_folder(start, temporary)
    moved = moved.rename(tmp_path / moved.name)
    (temporary / moved.name).symlink_to(moved)
    leftover = leave_a_folder(start, temporary)
    copy = shutil.copytree(leftover, temporary / f"{leftover.name}.kept")
    namesake = temporary / "o3-ephemeral-notes"
    (namesake / "data").mkdir(parents=True)
    (namesake / "ephemeral").write_text("mine")
    kept = [path for path in entries(temporary) if path != leftover]
    before = [tree_digests(folder) for folder in (moved, copy, namesake)]

    start().stop()
    assert entries(temporary) == kept
    assert [tree_digests(folder) for folder in (moved, copy, namesake)] == before
    assert running.bucket("data").get("key") == noise(MIB)


def test_servers_that_start_together_leave_each_other_alone(start, temporary):
    leave_a_folder(start, temporary)
    with ThreadPoolExecutor(6) as pool:
        servers = list(pool.map(lambda _: start("--bucket", "data"), range(6)))
    assert len(entries(temporary)) == 6
    for server in servers:
        RawClient(server.endpoint).put("/data/key", noise(10_000)).ok()
        server.stop()
    assert entries(temporary) == []


def test_a_lasting_server_refuses_a_folder_that_will_be_cleared(start, temporary, new_server):
    with pytest.raises(RefusedToStart, match="move it out"):
        new_server(data=leave_a_folder(start, temporary) / "data").start()


def test_a_users_data_folder_is_never_touched(start, new_server, temporary, tmp_path):
    lasting = new_server("--bucket", "kept").start()
    lasting.stop()
    before, config = tree_digests(lasting.data), tmp_path / "o3.toml"
    config.write_text(f'data = "{lasting.data}"')

    for settings in ({"O3_DATA": str(lasting.data)}, {"O3_CONFIG": str(config)}):
        overruled = start(env=settings)
        assert sdk.client(overruled.endpoint).list_buckets()["Buckets"] == []
        overruled.stop()
        with pytest.raises(RefusedToStart, match="keeps no data"):
            new_server(data=None, env=settings | {"O3_EPHEMERAL": "true"}).start()
    with pytest.raises(RefusedToStart, match="keeps no data"):
        start("--data", lasting.data)
    assert (tree_digests(lasting.data), entries(temporary)) == (before, [])


def test_a_start_that_fails_says_why_and_leaves_nothing(start, temporary):
    other = start()
    for arguments, cause in [
        (["--console-listen", other.endpoint.host], other.endpoint.host),
        (["--cluster-listen", "127.0.0.1:0"], "cluster"),
        (["--public-bucket", "No_Good"], "No_Good"),
    ]:
        with pytest.raises(RefusedToStart, match=cause):
            start(*arguments)
    with pytest.raises(RefusedToStart, match="TMPDIR"):
        start(under=temporary / "absent")
    assert len(entries(temporary)) == 1


def test_it_works_on_a_small_disk_and_says_when_that_is_full(new_disk, start):
    disk = new_disk(64 * MIB)
    server = start("--bucket", "data", under=disk.root)
    client, stored = RawClient(server.endpoint), 0
    while (reply := client.put(f"/data/{stored}", noise(MIB, stored))).status == 200:
        stored += 1
    assert stored >= 12
    assert b"full" in reply.body
    assert client.get("/data/0").body == noise(MIB, 0)
    assert client.delete("/data/0").status == 204

    filler = disk.fill()
    with pytest.raises(RefusedToStart, match="free, and the server needs"):
        start(under=disk.root)
    server.stop()
    assert entries(disk.root) == [filler, disk.root / "lost+found"]
