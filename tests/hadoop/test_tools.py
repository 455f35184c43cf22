"""Hadoop's own programs, run by the commands of docs/guides/hadoop.md."""

import random
import re
from collections import Counter

import pytest

from rigs.content import MIB, noise, tree_digests
from rigs.hadoop import hadoop_jars, manual_blocks
from rigs.webhdfs import Files

BLOCK = 128 * MIB
NOTES = "".join(f"line {number}\n" for number in range(1000))


def counts_in(output):
    return {word: int(count) for word, count in re.findall(r"^(\S+)\t(\d+)$", output, re.MULTILINE)}


@pytest.mark.parametrize("kind", ["plain", "oldest"])
def test_the_shell(new_hadoop, data, kind):
    hadoop = new_hadoop(kind)
    (hadoop.home / "notes.txt").write_text(NOTES)
    hadoop.env["HADOOP_USER_NAME"] = "ann"
    found, entry, rest = hadoop.follow("The shell").stdout.split("\n", 2)
    assert found == "Found 1 items"
    assert re.fullmatch(rf"-rw-r----- +1 ann \S* +{len(NOTES)} \S+ \S+ ofs://\S+/s3v/data/docs/notes.txt", entry)
    assert rest.startswith(NOTES[:1024] + NOTES[-1024:])
    assert re.search(r"Deleted o3fs://\S+/docs\n$", rest)
    assert data.keys() == []


def test_wordcount_over_several_splits(hadoop, data):
    """Words are long to keep the job short. One file is two blocks exactly; in the other, a word lies across two."""
    words = [letter * 1023 for letter in "abcde"]
    lines = random.Random(1).choices(words, k=2 * BLOCK // 1024)
    texts = {"exact": lines, "uneven": ["short", *lines[: BLOCK // 1024 + 5]]}
    (hadoop.home / "books").mkdir()
    for name, text in texts.items():
        with (hadoop.home / "books" / name).open("w") as book:
            book.writelines(f"{line}\n" for line in text)

    log = hadoop.home / "conf/log4j.properties"
    verbose = log.read_text().replace("Threshold=WARN", "Threshold=INFO")
    log.unlink()
    log.write_text(verbose)
    done = hadoop.follow("MapReduce")

    assert data.head("books/exact")["ContentLength"] == 2 * BLOCK
    assert "number of splits:3" in done.stderr
    assert counts_in(done.stdout) == Counter(texts["exact"] + texts["uneven"])
    assert data.keys(Prefix="counts/") == ["counts/_SUCCESS", "counts/part-r-00000"]


def test_streaming_with_scripts(hadoop, data):
    data.put("books/one", b"to be or\nnot to be\n")
    data.put("books/two", b"be quick\n")
    assert counts_in(hadoop.follow("Streaming").stdout) == {"to": 2, "be": 3, "or": 1, "not": 1, "quick": 1}


def test_distcp_there_and_back(hadoop, data):
    files = {"a": b"", "b c/d+e": noise(5000), "b c/deep/large": noise(9 * MIB)}
    for name, body in files.items():
        (hadoop.home / "photos" / name).parent.mkdir(parents=True, exist_ok=True)
        (hadoop.home / "photos" / name).write_bytes(body)
    hadoop.follow("DistCp")
    assert {name: data.get(f"photos/{name}") for name in files} == files
    restored = tree_digests(hadoop.home / "restored")
    assert {name: digest for name, digest in restored.items() if not name.endswith(".crc")} == tree_digests(
        hadoop.home / "photos"
    )


def test_distcp_update_sees_an_edit_that_keeps_the_length(hadoop, data):
    for key, body in {"from/edited": b"new", "from/same": b"same", "to/edited": b"old", "to/same": b"same"}.items():
        data.put(key, body)
    data.put("to/same", b"same", Metadata={"untouched": "yes"})
    hadoop.shell("hadoop distcp -update o3fs://data.s3v/from o3fs://data.s3v/to")
    assert data.get("to/edited") == b"new"
    assert data.head("to/same")["Metadata"] == {"untouched": "yes"}


def test_distcp_sends_the_difference_between_snapshots(hadoop, own_server, data, cleanup):
    for name in ("old/moved", "edited", "deleted", "same"):
        data.put(f"photos/{name}", name.encode())
    hadoop.follow("Snapshots")
    backup = own_server.bucket("backup")
    inodes = Files(own_server.endpoint)
    cleanup.callback(inodes.close)
    before = inodes.status("/s3v/backup/photos/old/moved")["fileId"]

    hadoop.shell("hadoop fs -mv ofs:///s3v/data/photos/old ofs:///s3v/data/photos/new")
    data.put("photos/edited", b"EDITED")
    data.put("photos/added/deep", b"added")
    data.delete_object(Key="photos/deleted")
    hadoop.follow("Snapshots", block=1)

    copied = {key.removeprefix("photos/"): backup.get(key) for key in backup.keys() if not key.endswith("/")}
    assert copied == {"added/deep": b"added", "edited": b"EDITED", "new/moved": b"old/moved", "same": b"same"}
    assert inodes.status("/s3v/backup/photos/new/moved")["fileId"] == before


def test_the_jar_needs_no_hdfs(hadoop, data):
    data.put("seen", b"")
    hadoop.env["HADOOP_JARS"] = ":".join(jar for jar in hadoop_jars("plain") if "hadoop-hdfs" not in jar)
    assert "/seen" in hadoop.shell("hadoop fs -ls o3fs://data.s3v/").stdout


@pytest.mark.parametrize("kind", ["plain", "spark"])
def test_stock_webhdfs_with_a_token(new_hadoop, own_server, kind):
    hadoop = new_hadoop(kind)
    del hadoop.env["HADOOP_CLASSPATH"]
    (hadoop.home / "notes.txt").write_text(NOTES)
    assert hadoop.follow("WebHDFS without the jar").stdout.endswith(NOTES)
    assert own_server.bucket("reports").get("notes.txt") == NOTES.encode()


def test_a_key_from_a_credential_provider(hadoop, data):
    data.put("seen", b"")
    create, use = manual_blocks("Keys for jobs on a cluster", "sh")[0].rsplit("hadoop fs", 1)
    hadoop.shell(create)
    for name in ("O3_ACCESS_KEY", "O3_SECRET_KEY", "AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"):
        del hadoop.env[name]
    assert "/seen" in hadoop.shell(f"{create.splitlines()[0]}\nhadoop fs{use}").stdout
    assert "There is no key" in hadoop.shell("hadoop fs -ls ofs:///", fails=True).stderr
