"""A listing that goes on after a bare name repeats and omits nothing, whatever has become of that name."""

import pytest

from rigs.programs import store_many
from rigs.webhdfs import names_of


def page_after(files, name, path=""):
    return names_of(next(files.pages("LISTSTATUS_BATCH", path, startAfter=name)))


@pytest.mark.parametrize("removal", ["delete", "rename", "last key"])
def test_after_a_name_that_has_just_gone(files, bucket, removal):
    for path in ("top/a/file", "top/a-1", "top/a.txt", "top/b"):
        files.create(path)
    match removal:
        case "delete":
            files.delete("top/a", recursive=True)
        case "rename":
            files.rename("top/a", "elsewhere")
        case _:
            bucket.delete_object(Key="top/a/file")
    assert page_after(files, "a", "top") == ["b"]

    files.create("top/a")
    files.delete("top/a")
    assert page_after(files, "a", "top") == ["a-1", "a.txt", "b"]


@pytest.mark.parametrize(("old", "new", "fillers"), [("x/in", "x", 997), ("x", "x/in", 999)])
def test_a_page_does_not_end_on_a_name_whose_type_matters(files, server, bucket, old, new, fillers):
    store_many(server.endpoint, bucket.name, 1000, 1)
    keys = bucket.keys()
    bucket.delete_objects(Delete={"Objects": [{"Key": key} for key in keys[fillers:]]})
    top = keys[0].rpartition("/")[0]
    for name in (old, "x-1", "x.txt", "y"):
        bucket.put(f"{top}/{name}")
    first = names_of(next(files.pages("LISTSTATUS_BATCH", top)))
    bucket.delete_object(Key=f"{top}/{old}")
    bucket.put(f"{top}/{new}")
    rest = page_after(files, first[-1].rstrip("/"), top)
    assert [name for name in first + rest if name.rstrip("/") != "x"][fillers:] == ["x-1", "x.txt", "y"]
