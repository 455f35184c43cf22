"""A flipped bit on disk gives an error: never wrong bytes, and never a silently missing object."""

import os
import random
import shutil

import pytest

from rigs.content import KIB, MIB, noise, tree_digests
from rigs.programs import Cli, run
from rigs.raw import RawClient
from rigs.rot import flip, flip_where_stored
from rigs.server import RefusedToStart
from rigs.wire import CutShort

OBJECTS = {f"inline/{n:02}": noise(3 * KIB, n) for n in range(30)}
OBJECTS |= {"medium": noise(20 * KIB), "large": noise(5 * MIB), "spared": noise(300 * KIB)}


@pytest.fixture
def filled(new_server):
    server = new_server("--bucket", "data").start()
    client = RawClient(server.endpoint)
    for key, body in OBJECTS.items():
        client.put(f"/data/{key}", body).ok()
    return server


def reads_back(client, key, first=0, last=None):
    """False on an honest failure. Anything else but the right bytes fails the test."""
    wanted = OBJECTS[key][first : None if last is None else last + 1]
    try:
        reply = client.get(f"/data/{key}", headers={} if last is None else {"range": f"bytes={first}-{last}"})
    except CutShort as cut:
        assert wanted.startswith(cut.received), key
        return False
    assert reply.status >= 500 or reply.ok().body == wanted, key
    return reply.status < 500


def damage_is_noticed(server):
    try:
        client = RawClient(server.start().endpoint)
    except RefusedToStart as refusal:
        assert str(refusal).strip()
        return True
    try:
        listing = client.get("/data", {"list-type": 2})
        assert listing.status >= 500 or listing.ok().texts("Contents/Key") == sorted(OBJECTS)
        intact = [reads_back(client, key) for key in OBJECTS]
    except ConnectionError:
        # A server whose namespace is damaged may stop, but in good order, and saying why.
        assert server.wait() == 1
        assert "Corruption" in server.log.splitlines()[-1]
        return True
    server.close()
    return not all(intact)


@pytest.mark.parametrize(
    ("key", "offset"), [("medium", 9000), ("large", 0), ("large", 3 * MIB + 5), ("large", 5 * MIB - 32)]
)
def test_in_an_objects_bytes(filled, key, offset):
    filled.stop()
    flip_where_stored(filled.files("containers"), OBJECTS[key][offset : offset + 32])
    client = RawClient(filled.start().endpoint)
    assert not reads_back(client, key)
    assert not reads_back(client, key, offset, offset)
    assert reads_back(client, "spared")
    assert reads_back(client, "large", MIB, 2 * MIB)

    part = {"uploadId": client.create_upload("/data/copy"), "partNumber": 1}
    copied = client.request("PUT", "/data/copy", part, {"x-amz-copy-source": f"/data/{key}"})
    assert copied.xml.tag == "Error"
    client.put(f"/data/{key}", OBJECTS[key]).ok()
    assert reads_back(client, key)


@pytest.mark.parametrize("offset", [300 * KIB, 3 * MIB + 5, 5 * MIB - 32])
def test_the_commands_name_the_damage_and_not_the_network(filled, tmp_path, offset):
    flip_where_stored(filled.files("containers"), OBJECTS["large"][offset : offset + 32])
    o3, copies = Cli(filled.endpoint), tmp_path / "copies"
    assert "(Internal)" in o3.refuses("fs", "get", "/s3v/data/large", copies / "large")
    assert "(InternalError)" in o3.refuses("sync", "ofs:///s3v/data", copies)
    assert not (copies / "large").exists()


def test_a_reply_brings_the_sound_bytes_that_come_before_the_damage(filled):
    flip_where_stored(filled.files("containers"), OBJECTS["large"][MIB : MIB + 32])
    with pytest.raises(CutShort) as cut:
        RawClient(filled.endpoint).get("/data/large", headers={"range": f"bytes={MIB - 100}-"})
    assert cut.value.received == OBJECTS["large"][MIB - 100 : MIB]


def test_while_the_server_runs(filled):
    client = RawClient(filled.endpoint)
    assert reads_back(client, "large")
    flip_where_stored(filled.files("containers"), OBJECTS["large"][MIB : MIB + 32])
    assert not reads_back(client, "large")


@pytest.mark.parametrize("key", ["inline/00", "inline/15"])
def test_in_a_log_record_that_has_to_be_replayed(filled, key):
    filled.kill()
    flip_where_stored(filled.files("log"), OBJECTS[key][100:132])
    assert damage_is_noticed(filled)


def test_in_an_inline_object_in_rocksdb(filled):
    filled.stop()
    flip_where_stored(filled.files("state"), OBJECTS["inline/15"][100:132])
    assert damage_is_noticed(filled)


def random_place(path, chance):
    """Not in the zeros that files are padded with, and often in a header."""
    content = path.read_bytes().rstrip(b"\0")
    return chance.randrange(min(len(content), chance.choice([200, len(content), len(content)])))


@pytest.mark.parametrize("rounds", [10, pytest.param(150, marks=pytest.mark.soak)])
@pytest.mark.parametrize("folder", ["containers", "log", "state"])
def test_anywhere(filled, seed, folder, rounds):
    chance, pristine = random.Random(seed), filled.home / "pristine"
    filled.stop()
    filled.data.rename(pristine)
    for _ in range(rounds):
        run("cp", "--archive", "--sparse=always", pristine, filled.data)
        stored = [path for path in filled.files(folder) if not path.name.startswith(("LOG", "OPTIONS"))]
        path = chance.choice([path for path in stored if path.read_bytes().strip(b"\0")])
        offset = random_place(path, chance)
        flip(path, offset)
        try:
            damage_is_noticed(filled)
        except Exception as failure:
            failure.add_note(f"after a flip in byte {offset} of {path}")
            raise
        shutil.rmtree(filled.data)


@pytest.mark.parametrize("lost", ["log", "state", "log state", "o3.toml", "state/**/*.sst", "state/**/CURRENT"])
def test_lost_metadata_is_not_taken_for_an_empty_store(filled, lost):
    filled.stop()
    containers = tree_digests(filled.data / "containers")
    paths = [path for pattern in lost.split() for path in filled.data.glob(pattern)]
    assert paths
    run("rm", "--recursive", *paths)
    damage_is_noticed(filled)
    assert tree_digests(filled.data / "containers") == containers


@pytest.mark.parametrize("length", [None, 0, MIB], ids=["removed", "emptied", "truncated"])
def test_a_lost_container(filled, length):
    filled.stop()
    for path in filled.files("containers"):
        if length is None:
            path.unlink()
        else:
            os.truncate(path, length)
    assert damage_is_noticed(filled)
