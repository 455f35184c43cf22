"""A change that is sent again takes effect once."""

import pytest

from rigs.sdk import unique_name
from rigs.webhdfs import refused, request_id


@pytest.mark.parametrize(
    ("operation", "path", "parameters"),
    [
        ("MKDIRS", "new", {"exclusive": True}),
        ("CREATE", "new", {"body": b"x" * 5000}),
        ("OPENWRITER", "new", {}),
        ("APPEND", "dir/a", {"body": b"x"}),
        ("TRUNCATE", "dir/a", {"newlength": 2}),
        ("CONCAT", "dir/a", {"sources": "{}/dir/b"}),
        ("RENAME", "dir", {"destination": "{}/new"}),
        ("DELETE", "dir/a", {}),
        ("DELETE", "dir", {"recursive": True}),
        ("DELETE", "", {"recursive": True, "keeproot": True}),
        ("SETXATTR", "dir/a", {"xattr_name": "user.a", "flag": "CREATE"}),
    ],
)
def test_whatever_has_happened_since(files, bucket, operation, path, parameters):
    def start_again(body):
        files.delete(recursive=True, keeproot=True)
        if body is not None:
            files.create("dir/a", body)
            files.create("dir/b", body)

    def contents():
        return {key: bucket.get(key) for key in bucket.keys()}

    start_again(b"first")
    how = {name: value.format(files.root) if isinstance(value, str) else value for name, value in parameters.items()}
    how["requestid"] = request_id()
    outcome = files(operation, path, **how)
    for change in (lambda: None, lambda: start_again(None), lambda: start_again(b""), lambda: start_again(b"second")):
        change()
        before = contents()
        assert files(operation, path, **how) == outcome
        assert contents() == before


def test_a_refusal_is_remembered(files):
    once = request_id()
    assert files.delete("file", requestid=once) is False
    files.create("file")
    assert files.delete("file", requestid=once) is False
    assert files.delete("file", requestid=request_id())


def test_a_close(files):
    writer, once = files.open_writer("file"), request_id()
    first, second = (writer.write_at(0, b"x" * 100_000, close=True, requestid=once) for _ in range(2))
    assert first == second


def test_volumes_and_buckets(new_files):
    files = new_files(f"/{unique_name()}")
    for operation, path in [("MKDIRS", ""), ("MKDIRS", "bucket"), ("DELETE", "bucket"), ("DELETE", "")]:
        once = request_id()
        assert [files(operation, path, exclusive=True, requestid=once)["boolean"] for _ in range(2)] == [True, True]


def test_a_new_bucket_of_the_same_name_is_not_emptied(files):
    once = request_id()
    assert files.delete(recursive=True, requestid=once)
    files("MKDIRS", "new")
    assert files.delete(recursive=True, requestid=once)
    assert files.names() == ["new/"]


def test_an_id_is_one_users_for_one_operation_on_one_path(new_files, new_user):
    files, once = new_files(f"/s3v/{unique_name()}", new_user()), request_id()
    files("MKDIRS")
    for path in ("a", "b"):
        files.create(path, b"1", requestid=once)
    for caller in (files, new_files(files.root)):
        caller("APPEND", "b", b"2", requestid=once)
    assert files.read("b") == b"122"


def test_ids_that_cannot_be_honoured(files):
    for text in ("x", "1-", request_id() + "/", request_id() + "x" * 64, request_id(16 * 60), request_id(-16 * 60)):
        with refused("Invalid"):
            files.create("file", requestid=text)
    assert files.names() == []
