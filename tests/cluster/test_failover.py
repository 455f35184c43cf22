"""Requests go on, and nothing is lost, when nodes die, hang, restart or lose power."""

import statistics
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from threading import Barrier

import pytest

from rigs import sdk
from rigs.cluster import BUCKET, path_of
from rigs.content import GIB, KIB, MIB, noise
from rigs.load import Load
from rigs.network import calls, link, packets
from rigs.raw import RawClient
from rigs.steady import SteadyWriters
from rigs.waiting import wait_until


@pytest.mark.parametrize("rounds", [4, pytest.param(40, marks=pytest.mark.soak)])
def test_a_power_cut_of_all_nodes_at_once(new_disk, new_cluster, seed, rounds):
    cluster, disks = new_cluster(), [new_disk(8 * GIB) for _ in range(3)]
    for disk in disks:
        cluster.new_node().data = disk.root / "data"
    endpoint, load = cluster.form().balancer(), Load(BUCKET, seed)

    def cut_power():
        # Frozen first, so that they see no error and say no more, as in a real cut.
        for node in cluster.nodes:
            node.pause()
        for disk in disks:
            disk.cut_power()
        for disk, node in zip(disks, cluster.nodes, strict=True):
            node.kill()
            disk.restore_power()

    for number in range(rounds):
        cluster.fill(f"keepsake-{number}", cluster.nodes[number % 3])
        load.run_until(endpoint, cut_power)
        cluster.start(*cluster.nodes)
        load.verify(endpoint)
    cluster.verify_at_full_strength()


def writers_through(nodes, prefix, pause=0.05):
    """They do not retry."""
    puts = [lambda key, body, node=node: node.request("PUT", path_of(key), body).ok() for node in nodes]
    return SteadyWriters(prefix, puts, pause)


def kill_under_writes(cluster, victim, prefix, pause=0.05):
    writers = writers_through(cluster.others(victim), prefix, pause)
    with writers.running():
        victim.kill()
    cluster.objects |= writers.acknowledged
    cluster.verify(cluster.others(victim)[0])
    victim.start()
    cluster.wait_until_healthy()
    return writers


def test_writes_resume_after_kills(cluster, choose_victim):
    for number in range(3):
        writers = kill_under_writes(cluster, choose_victim(cluster), f"round-{number}")
        # Puts wait for an election, unless the machine is so busy that it takes seconds.
        assert [failure for failure in writers.failures if "cannot reach a quorum" not in failure] == []
    cluster.verify_at_full_strength()


@pytest.mark.soak
def test_measure_the_pause_after_a_kill(cluster, choose_victim):
    pauses, failures = [], []
    for number in range(15):
        writers = kill_under_writes(cluster, choose_victim(cluster), f"round-{number}", pause=0.005)
        pauses.append(writers.longest_pause())
        failures += writers.failures
    print(
        f"\n{len(pauses)} kills of a {choose_victim.__name__}: the longest pause of any writer had a median of"
        f" {statistics.median(pauses):.2f} s and a maximum of {max(pauses):.2f} s; {len(failures)} puts failed",
        *failures[:5],
        sep="\n",
    )


def test_a_rolling_restart_fails_no_request(cluster):
    bucket = sdk.Bucket(sdk.default_client(cluster.balancer()), BUCKET)

    def put_and_get(key, body):
        bucket.put(key, body)
        assert bucket.get(key) == body

    writers, leader = SteadyWriters("rolling", [put_and_get] * 2), cluster.leader()
    with writers.running():
        for node in [leader, *cluster.others(leader)]:
            node.stop()
            writers.wait_for_progress()
            node.start()
            cluster.wait_until_healthy()
    assert writers.failures == []
    cluster.objects |= writers.acknowledged
    cluster.verify_at_full_strength()


@pytest.mark.parametrize("size", [100, 50 * KIB])
def test_racing_creators_have_one_winner(cluster, size):
    racers = cluster.nodes * 2
    line = Barrier(len(racers))

    def race(node, path, body):
        with closing(RawClient(node.endpoint)) as client:
            line.wait()
            return client.put(path, body, {"if-none-match": "*"}).status

    with ThreadPoolExecutor(len(racers)) as pool:
        for path in (path_of(f"race-{number}") for number in range(25)):
            bodies = [noise(size, (path, racer)) for racer in range(len(racers))]
            statuses = list(pool.map(race, racers, [path] * len(racers), bodies))
            assert sorted(statuses) == [200] + [412] * (len(racers) - 1)
            cluster.objects[path] = bodies[statuses.index(200)]
    cluster.verify()


def test_an_upload_carries_on_through_a_death(cluster, choose_victim):
    victim, path, body = choose_victim(cluster), path_of("large"), noise(16 * MIB)
    with RawClient(cluster.others(victim)[0].endpoint).begin_put(path, len(body)) as upload:
        upload.send(body[: 8 * MIB])
        wait_until(lambda: victim.holding([body[:MIB]]), "the upload reaches the victim")
        victim.kill()
        upload.send(body[8 * MIB :])
        upload.read_response().ok()
    cluster.objects[path] = body
    cluster.verify()
    victim.start()
    cluster.verify_at_full_strength()


@pytest.fixture
def door(cluster):
    """A node with no data, so that all it reads comes from the others."""
    return cluster.new_node(roles="gateway").start()


def test_a_download_carries_on_through_a_death(cluster, door, choose_victim):
    # Far more than the sockets hold and the server reads ahead.
    client, path, body = RawClient(door.endpoint), path_of("large"), noise(64 * MIB)
    door.request("PUT", path, body).ok()
    with client.begin(client.sign("GET", path)) as download:
        download.read_head().ok()
        start = download.read(MIB)
        choose_victim(cluster).kill()
        assert start + download.read(len(body) - MIB) == body


def test_requests_do_not_wait_for_a_hung_node(cluster, door, choose_victim):
    cluster.verify(door)
    with choose_victim(cluster).paused():
        cluster.verify()
        cluster.fill("meanwhile")
        cluster.verify()
    cluster.verify_at_full_strength()


def assert_unavailable(node):
    wait_until(lambda: node.readiness() == 503, f"{node} is not ready")
    for method, body in [("GET", b""), ("DELETE", b""), ("PUT", b"small"), ("PUT", noise(50 * KIB))]:
        assert node.request(method, path_of("refused"), body).error == (503, "ServiceUnavailable")


def test_a_node_without_a_quorum_refuses_requests(cluster, choose_victim):
    survivor = choose_victim(cluster)
    first, second = cluster.others(survivor)
    first.kill()
    second.kill()
    assert_unavailable(survivor)

    first.start()
    wait_until(lambda: survivor.readiness() == 200, "the survivor is ready again")
    cluster.fill("afterwards")
    cluster.verify()


def test_an_isolated_leader_gives_no_old_value(new_cluster):
    cluster = new_cluster(cuttable=True).form(3)
    leader, path = cluster.leader(), path_of("key")
    others = cluster.others(leader)
    leader.request("PUT", path, b"old").ok()
    with cluster.network.cut([flow for other in others for flow in link(leader.name, other.name)]):
        wait_until(lambda: others[0].request("PUT", path, b"new").status == 200, "the majority takes writes")
        assert leader.request("GET", path).status == 503
        assert_unavailable(leader)
    wait_until(lambda: leader.readiness() == 200, "the old leader is back")
    assert leader.request("GET", path).body == b"new"


@pytest.mark.parametrize("flows", [calls, packets])
@pytest.mark.parametrize("outward", [True, False], ids=["from", "to"])
def test_two_nodes_carry_on_through_a_one_way_partition(new_cluster, choose_victim, flows, outward):
    cluster = new_cluster(cuttable=True).form(3)
    victim = choose_victim(cluster)
    others = cluster.others(victim)
    pairs = [(victim.name, other.name) if outward else (other.name, victim.name) for other in others]
    writers = writers_through(others, "during")
    with writers.running(), cluster.network.cut([flow for pair in pairs for flow in flows(*pair)]):
        writers.wait_for_progress()
    cluster.objects |= writers.acknowledged
    cluster.verify_at_full_strength()
