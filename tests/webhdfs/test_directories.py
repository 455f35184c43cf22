"""Making, listing, renaming and deleting directories."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from rigs.programs import store_many
from rigs.webhdfs import Refused, names_of, refused


def fill(files, *paths):
    for path in paths:
        files("MKDIRS" if path.endswith("/") else "CREATE", path, path.encode() * (not path.endswith("/")))


@pytest.fixture
def many(server, bucket, files):
    """Fills the directory `many` with this many files, and returns their names."""

    def make(count):
        store_many(server.endpoint, bucket.name, count, 1)
        keys = bucket.keys()
        assert files.rename(keys[0].rpartition("/")[0], "many")
        return [key.rpartition("/")[2] for key in keys]

    return make


def test_mkdirs(files, bucket):
    made = files("MKDIRS", "a/b", permission=700, owner="ann", group="staff")
    assert made == {"boolean": True, "FileStatus": files.status("a/b")} == files("MKDIRS", "a/b")
    labels = [made["FileStatus"][name] for name in ("type", "permission", "owner", "group", "childrenNum")]
    assert labels == ["DIRECTORY", "700", "ann", "staff", 0]
    assert (files.status("a")["permission"], files.status("a")["childrenNum"]) == ("755", 1)
    assert bucket.keys() == ["a/b/"]

    files.create("file")
    for code, path, how in [
        ("AlreadyExists", "a/b", {"exclusive": True}),
        ("AlreadyExists", "file", {}),
        ("NotDirectory", "file/a", {}),
        ("NotFound", "x/y", {"createparent": False}),
        ("NameTooLong", "x" * 1024, {}),
    ]:
        with refused(code):
            files("MKDIRS", path, **how)


def test_a_listing_has_what_paths_can_reach(files, bucket):
    for key in ("a", "a.txt", "a/b", "c//d", "./e", "../f", "/g", "h/", "h/..", "i"):
        bucket.put(key, b"x" * (not key.endswith("/")))
    assert files.names() == ["a.txt", "a/", "c/", "h/", "i"]
    assert files.names("c") == files.names("h") == []
    assert files.tree() == ["a.txt", "a/b", "h/", "i"]
    assert files.status("a")["type"] == "DIRECTORY"
    assert files.statuses("i") == [files.status("i")] == next(files.pages("LISTTREE", "i"))
    assert [files.status(name["pathSuffix"]) | {"pathSuffix": name["pathSuffix"]} for name in files.statuses()] == (
        files.statuses()
    )
    for operation in ("GETFILESTATUS", "LISTSTATUS", "LISTSTATUS_BATCH", "LISTTREE", "GETCONTENTSUMMARY"):
        for path in ("missing", "i/below", "/s3v/missing", "/missing"):
            with refused("NotFound"):
                files(operation, path)


def test_long_listings(files, bucket, many):
    names = many(2100)
    assert files.names("many") == files.tree("many") == names
    assert [len(page) for page in files.pages("LISTSTATUS_BATCH", "many")] == [1000, 1000, 100]
    assert files.request("LISTSTATUS", "many").headers["transfer-encoding"] == "chunked"
    assert files("GETCONTENTSUMMARY", "many")["ContentSummary"]["fileCount"] == 2100

    # The last key of the first page is a file that a directory on the next page hides.
    bucket.put(f"many/{names[999]}/below")
    assert files.tree("many") == [*names[:999], f"{names[999]}/below", *names[1000:]]


def test_start_after_knows_where_a_directory_sorts(files):
    fill(files, "a.txt", "a/", "b", "b.txt")
    for after, rest in [("a.txt", ["a/", "b", "b.txt"]), ("a", ["b", "b.txt"]), ("b", ["b.txt"]), ("c", [])]:
        assert names_of(next(files.pages("LISTSTATUS_BATCH", startAfter=after))) == rest


def test_content_summary(files):
    fill(files, "d/a/b/one", "d/a/c/", "d/ab/two", "d/three", "other")
    summary = {"length": 24, "fileCount": 3, "directoryCount": 5, "quota": -1, "spaceQuota": -1, "spaceConsumed": 24}
    assert files("GETCONTENTSUMMARY", "d") == {"ContentSummary": summary}
    assert files("GETQUOTAUSAGE", "d")["QuotaUsage"]["fileAndDirectoryCount"] == 8
    for path, counts in [("other", [1, 0]), ("d/a/c", [0, 1]), ("", [4, 6])]:
        found = files("GETCONTENTSUMMARY", path)["ContentSummary"]
        assert [found["fileCount"], found["directoryCount"]] == counts


def test_rename_as_file_system(files):
    fill(files, "from/dir/a", "from/file", "to/", "taken")
    ids = [files.status(path)["fileId"] for path in ("from/dir", "from/dir/a")]
    for source, destination in [("missing", "x"), ("from/file", "missing/x"), ("from/file", "taken")]:
        assert files.rename(source, destination) is False
    assert files.rename("from", "from") is files.rename("from", "from/dir/new") is False
    assert files.rename("taken", "taken")
    assert files.rename("from/dir", "to")
    assert files.rename("from/file", "")
    assert files.tree() == ["file", "from/", "taken", "to/", "to/dir/a"]
    assert [files.status(path)["fileId"] for path in ("to/dir", "to/dir/a")] == ids


@pytest.mark.parametrize(
    ("source", "destination", "option", "code"),
    [
        ("missing", "new", "NONE", "NotFound"),
        ("file", "missing/new", "OVERWRITE", "NotFound"),
        ("file", "dir/file", "NONE", "AlreadyExists"),
        ("dir", "empty", "NONE", "AlreadyExists"),
        ("file", "empty", "OVERWRITE", "IsDirectory"),
        ("empty", "file", "OVERWRITE", "NotDirectory"),
        ("empty", "file/new", "NONE", "NotDirectory"),
        ("empty", "dir", "OVERWRITE", "NotEmpty"),
        ("dir", "dir/new", "NONE", "Invalid"),
        ("dir", ".snapshot", "NONE", "AccessDenied"),
        ("dir", "x" * 1020, "NONE", "NameTooLong"),
        ("dir", "new", "SOMEHOW", "Invalid"),
        ("dir", "/s3v", "", "CrossBucket"),
        ("", "/s3v/new-name", "", "CrossBucket"),
    ],
    ids=lambda value: value[:20],
)
def test_what_stops_a_rename(files, source, destination, option, code):
    fill(files, "dir/file", "empty/", "file")
    with refused(code):
        files.rename(source, destination, renameoptions=option)
    assert files.tree() == ["dir/file", "empty/", "file"]


def test_rename_over(files):
    fill(files, "dir/file", "empty/", "file")
    files.rename("file", "dir/file", renameoptions="OVERWRITE")
    files.rename("dir", "empty", renameoptions="OVERWRITE")
    assert (files.tree(), files.read("empty/file")) == (["empty/file"], b"file")


def test_delete(files, bucket):
    fill(files, "a/dir/sub/file", "a/empty/", "b/file")
    assert files.delete("missing") is files.delete("b/file/below") is files.delete("/s3v/missing/a") is False
    with refused("NotEmpty", 403, "PathIsNotEmptyDirectoryException"):
        files.delete("a/dir")
    with refused("IsDirectory"):
        files.delete("a/empty", only="file")
    with refused("NotDirectory"):
        files.delete("b/file", only="directory")
    assert files.delete("a/empty", only="directory")
    assert files.delete("a/dir", recursive=True)
    assert files.delete("b/file", only="file")
    assert bucket.keys() == ["a/", "b/"]


def test_a_page_has_all_of_a_renamed_or_deleted_directory_or_none(files, new_files, raw, bucket, many):
    count = len(many(200))
    fill(files, "here/")

    def watch(list_keys):
        while keys := list_keys():
            parents = [key.rpartition("/")[0] for key in keys if not key.endswith("/")]
            assert parents in ([], ["many"] * count, ["here/many"] * count)

    def watch_directory():
        watcher = new_files(files.root)
        while watcher.names():
            try:
                assert len(watcher.names("many")) == count
            except Refused as error:
                assert error.code == "NotFound"

    with ThreadPoolExecutor() as pool:
        watchers = [
            pool.submit(watch, new_files(files.root).tree),
            pool.submit(watch, lambda: raw.get(bucket.path(), {"list-type": 2}).ok().texts("Contents/Key")),
            pool.submit(watch_directory),
        ]
        try:
            for _ in range(40):
                assert files.rename("many", "here")
                assert files.rename("here/many", "")
        finally:
            files.delete("many", recursive=True)
            files.delete("here", recursive=True)
    for watcher in watchers:
        watcher.result()
