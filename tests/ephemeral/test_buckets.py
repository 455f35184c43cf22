import os
from pathlib import Path

import pytest
import requests

from rigs.content import MIB, etag, noise
from rigs.server import RefusedToStart

FILES = {
    "index.html": b"<p>",
    "empty": b"",
    ".hidden": b"h",
    "a/b/c/data.json": b"{}",
    "a/PHOTO.PNG": noise(5000),
    "a/edge": noise(32 * 1024 + 1),
    "large.bin": noise(5 * MIB + 1),
    "odd/a b+c%20=&?#.txt": b"\xef\xbb\xbfkept\r\n",
    "odd/<script>\\\n é 雪": b"odd",
}


def write_tree(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
    return folder


def contents(bucket):
    return {key: bucket.get(key) for key in bucket.keys()}


def test_a_seed_has_every_file_with_its_type(start, tmp_path):
    folder = write_tree(tmp_path / "x=1,y=2", FILES)
    (folder / "hollow").mkdir()
    os.mkfifo(folder / "pipe")
    server = start("--seed", f"site={folder}/")
    bucket = server.bucket("site")
    assert contents(bucket) == FILES
    assert [bucket.head(key)["ETag"] for key in FILES] == [etag(content) for content in FILES.values()]
    types = {"index.html": "text/html", "a/PHOTO.PNG": "image/png", "empty": "binary/octet-stream"}
    assert {key: bucket.head(key)["ContentType"] for key in types} == types
    assert "pipe" in server.log


def test_links_are_followed_and_a_later_seed_wins(start, tmp_path):
    base = write_tree(tmp_path / "base", {"one": b"1", "two": b"2"})
    over = write_tree(tmp_path / "over", {"two": b"new"})
    (over / "folder").symlink_to(base)
    (over / "file").symlink_to(base / "one")
    bucket = start(env={"O3_SEEDS": f"data={base},data={over}"}).bucket("data")
    assert contents(bucket) == {"one": b"1", "two": b"new", "file": b"1", "folder/one": b"1", "folder/two": b"2"}


def test_a_large_tree_is_whole_when_the_port_opens(start, tmp_path):
    files = {f"{n % 37}/{n}": noise(n % 60 * 700, n) for n in range(1500)}
    bucket = start("--seed", f"data={write_tree(tmp_path / 'tree', files)}").bucket("data")
    listed = {entry["Key"]: entry["ETag"] for page in bucket.pages("list_objects_v2") for entry in page["Contents"]}
    assert listed == {key: etag(content) for key, content in files.items()}


def test_a_seed_leaves_out_the_servers_own_folder(start, temporary):
    assert start("--seed", f"data={write_tree(temporary, {'one': b'1'})}").bucket("data").keys() == ["one"]


def test_a_reset_brings_the_buckets_back(start, tmp_path):
    server = start("--seed", f"site={write_tree(tmp_path / 'tree', FILES)}", "--public-bucket", "site")
    bucket, endpoint = server.bucket("site"), server.endpoint
    bucket.put("index.html", b"changed")
    bucket.put("added")
    bucket.delete_bucket_policy()
    requests.post(f"{endpoint.url}/_o3/test/reset", auth=(endpoint.access_key, endpoint.secret_key)).raise_for_status()
    assert contents(bucket) == FILES
    assert requests.get(f"{endpoint.url}/site/index.html").content == FILES["index.html"]


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda folder: (folder / "dangling").symlink_to("absent"), "dangling"),
        (lambda folder: (folder / "circle").symlink_to(folder), "loop"),
        (lambda folder: (folder / os.fsdecode(b"latin-\xe9")).touch(), "latin-.*UTF-8"),
        (lambda folder: (folder / ".snapshot").touch(), "reserved"),
        (lambda folder: write_tree(folder, {"/".join(["n" * 250] * 5): b""}), "1024"),
        (Path.rmdir, "tree: No such file"),
        (lambda folder: (folder.rmdir(), folder.touch()), "not a folder"),
    ],
)
def test_a_seed_that_cannot_be_whole_stops_the_start(start, tmp_path, temporary, spoil, cause):
    (tmp_path / "tree").mkdir()
    spoil(tmp_path / "tree")
    with pytest.raises(RefusedToStart, match=cause):
        start("--seed", f"data={tmp_path / 'tree'}")
    assert list(temporary.iterdir()) == []


@pytest.mark.parametrize(("seed", "cause"), [("folder", "BUCKET=DIR"), ("data=", "a folder"), ("A_b=.", "A_b")])
def test_a_misspelt_seed_is_refused(start, seed, cause):
    with pytest.raises(RefusedToStart, match=cause):
        start("--seed", seed)


def test_anyone_may_read_a_public_bucket_and_no_more(start):
    server = start("--public-bucket", "open", "--bucket", "closed")
    for name in ("open", "closed"):
        server.bucket(name).put("key", b"text")
    url = server.endpoint.url
    assert requests.get(f"{url}/open/key").text == "text"
    assert "<Key>key</Key>" in requests.get(f"{url}/open").text
    assert requests.get(f"{url}/open/absent").status_code == 404
    for method, path in [("PUT", "open/new"), ("DELETE", "open/key"), ("GET", "closed/key"), ("GET", "")]:
        assert requests.request(method, f"{url}/{path}").status_code == 403
    assert server.bucket("open").get_bucket_policy_status()["PolicyStatus"]["IsPublic"]


@pytest.mark.parametrize("flag", ["--public-bucket=data", "--seed=data=."])
def test_a_lasting_server_neither_opens_nor_overwrites_a_bucket(new_server, flag):
    with pytest.raises(RefusedToStart, match="need --ephemeral"):
        new_server(flag).start()
