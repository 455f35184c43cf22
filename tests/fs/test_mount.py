"""What docs/reference/filesystem.md promises of a mount: when others see what, the errnos, and how it ends."""

import errno
import mmap
import os
import signal
from concurrent.futures import ThreadPoolExecutor
from tempfile import TemporaryFile

import pytest

from rigs.content import GIB, MIB, noise
from rigs.files import Shell, fails_with
from rigs.programs import store_many
from rigs.waiting import wait_until


def unbuffered(path, mode):
    return open(path, mode, buffering=0)


@pytest.mark.parametrize("size", [10, 9 * MIB])
def test_others_see_the_old_file_until_close_or_fsync(mnt, bucket, size):
    bucket.put("file", b"old")
    with unbuffered(mnt / "file", "wb") as file:
        file.write(noise(size))
        assert (bucket.get("file"), (mnt / "file").stat().st_size) == (b"old", size)
        os.fsync(file.fileno())
        assert bucket.get("file") == noise(size)
        file.write(b"more")
    assert bucket.get("file") == noise(size) + b"more"


def test_an_open_sees_what_others_have_closed_however_long_the_cache(new_mount, bucket):
    file = new_mount("--cache-for", "1h").folder / "file"
    file.write_bytes(b"one")
    assert file.read_bytes() == b"one"
    bucket.put("file", b"two")
    assert file.read_bytes() == b"two"
    bucket.put("file", b" more", WriteOffsetBytes=3)
    assert file.read_bytes() == b"two more"
    bucket.delete_object(Key="file")
    with fails_with(errno.ENOENT):
        file.read_bytes()


def test_a_change_starts_from_what_others_have_appended(new_mount, bucket):
    folder = new_mount("--cache-for", "1h").folder
    for name in ("written", "cut"):
        bucket.put(name, b"")
        assert (folder / name).stat().st_size == 0
        bucket.put(name, b"hello world", WriteOffsetBytes=0)
    with unbuffered(folder / "written", "r+b") as file:
        file.write(b"J")
    os.truncate(folder / "cut", 5)
    assert (bucket.get("written"), bucket.get("cut")) == (b"Jello world", b"hello")


@pytest.mark.usefixtures("versioned")
def test_of_two_appends_at_once_to_a_versioned_file_one_fails(new_mount, bucket):
    bucket.put("log", b"0")
    first, second = (os.open(new_mount().folder / "log", os.O_WRONLY | os.O_APPEND) for _ in range(2))
    os.write(first, b"A")
    os.write(second, b"B")
    os.close(first)
    with fails_with(errno.ESTALE):
        os.close(second)
    assert bucket.get("log") == b"0A"


def test_an_edit_keeps_the_encryption_and_outlasts_a_hangup(new_mount, bucket):
    bucket.put("file", b"secret", ServerSideEncryption="AES256")
    mount = new_mount()
    with unbuffered(mount.folder / "file", "r+b") as file:
        file.write(b"S")
        mount.process.send_signal(signal.SIGHUP)
    assert (bucket.get("file"), bucket.head_object(Key="file")["ServerSideEncryption"]) == (b"Secret", "AES256")


def test_names_and_lengths_catch_up(mnt, bucket):
    for _ in range(5):
        assert not (mnt / "new").exists()
    bucket.put("new", b"123")
    assert os.listdir(mnt) == ["new"]
    bucket.put("new", b"12345")
    bucket.put("other")
    wait_until(lambda: (mnt / "new").stat().st_size == 5 and (mnt / "other").exists(), "the mount catches up")


def test_an_old_listing_does_not_let_a_create_destroy_a_file(new_mount, bucket):
    folder = new_mount("--cache-for", "1h").folder / "dir"
    folder.mkdir()
    bucket.put("dir/lock", b"theirs")
    bucket.put("dir/log", b"theirs")
    with fails_with(errno.EEXIST):
        unbuffered(folder / "lock", "xb")
    with unbuffered(folder / "log", "ab") as log:
        log.write(b" and ours")
    assert (bucket.get("dir/lock"), bucket.get("dir/log")) == (b"theirs", b"theirs and ours")


def test_two_mounts_append_to_one_file(new_mount, bucket):
    def append(folder):
        for number in range(15):
            with unbuffered(folder / "log", "ab") as log:
                log.write(f"{folder.name} {number}\n".encode())

    folders = [new_mount().folder, new_mount().folder]
    with ThreadPoolExecutor() as threads:
        list(threads.map(append, folders))
    stored = bucket.get("log")
    assert sorted(stored.decode().splitlines()) == sorted(f"{one.name} {n}" for one in folders for n in range(15))
    assert [(folder / "log").read_bytes() for folder in folders] == [stored] * 2


def test_an_open_file_never_shows_the_bytes_of_its_replacement(mnt, bucket):
    bucket.put("file", noise(8 * MIB))
    with unbuffered(mnt / "file", "rb") as file:
        assert file.read(10) == noise(8 * MIB)[:10]
        bucket.put("file", noise(8 * MIB, "new"))
        assert (mnt / "file").read_bytes() == noise(8 * MIB, "new")
        with fails_with(errno.ESTALE):
            os.pread(file.fileno(), 10, 7 * MIB)


@pytest.mark.parametrize("size", [10, 5 * MIB])
def test_open_files_follow_renames(mnt, bucket, size):
    bucket.put("dir/read", noise(MIB))
    with unbuffered(mnt / "dir/written", "wb") as written, unbuffered(mnt / "dir/read", "rb") as read:
        written.write(noise(size))
        assert sorted(os.listdir(mnt / "dir")) == ["read", "written"]
        (mnt / "dir").rename(mnt / "new")
        written.write(b"1")
        (mnt / "new/written").rename(mnt / "new/final")
        written.write(b"2")
        assert read.read() == noise(MIB)
    assert (bucket.keys(), bucket.get("new/final")) == (["new/final", "new/read"], noise(size) + b"12")


def test_an_unlinked_file_lives_until_it_is_closed(mnt, bucket):
    bucket.put("file", noise(MIB))
    with unbuffered(mnt / "file", "rb") as old, TemporaryFile(dir=mnt) as scratch:
        (mnt / "file").unlink()
        scratch.write(noise(5 * MIB))
        scratch.seek(0)
        assert (old.read(), scratch.read()) == (noise(MIB), noise(5 * MIB))
    assert bucket.keys() == []


def test_a_shared_mapping_is_stored(mnt, bucket):
    bucket.put("file", bytes(10_000))
    with unbuffered(mnt / "file", "r+b") as file, mmap.mmap(file.fileno(), 0) as mapped:
        mapped[5000:5005] = b"hello"
        mapped.flush()
        assert bucket.get("file") == bytes(5000) + b"hello" + bytes(4995)


def test_a_large_directory_lists_whole(server, mnt, bucket):
    store_many(server.endpoint, bucket.name, 2500, 1)
    files = [os.path.relpath(os.path.join(top, name), mnt) for top, _, names in os.walk(mnt) for name in names]
    assert sorted(files) == bucket.keys()


def test_close_and_fsync_report_a_failure_and_the_old_file_stays(mnt, o3, bucket, root):
    bucket.put("file", b"old")
    o3("bucket", "update", root, "--space-quota", "1KiB")
    descriptor = os.open(mnt / "file", os.O_WRONLY | os.O_TRUNC)
    os.write(descriptor, noise(5000))
    for call in (os.fsync, lambda descriptor: os.write(descriptor, b"x"), os.close):
        with fails_with(errno.EDQUOT):
            call(descriptor)
    assert (mnt / "file").read_bytes() == b"old"
    with fails_with(errno.EDQUOT):
        (mnt / "new").write_bytes(noise(9 * MIB))
    assert os.listdir(mnt) == ["file"]


def test_what_cannot_be_done_fails_with_its_errno(mnt, bucket):
    file = mnt / "file"
    file.write_bytes(b"x")
    (mnt / "dir").mkdir()
    os.truncate(file, 64 * MIB + 1)
    with unbuffered(mnt / "dir/draft", "wb"), unbuffered(file, "r+b") as large:
        for number, call in [
            (errno.EPERM, lambda: (mnt / "link").symlink_to("file")),
            (errno.EPERM, lambda: (mnt / "link").hardlink_to(file)),
            (errno.EPERM, lambda: os.mkfifo(mnt / "pipe")),
            (errno.EPERM, lambda: file.chmod(0o4755)),
            (errno.EOPNOTSUPP, lambda: os.setxattr(file, "user.a", b"b")),
            (errno.EOPNOTSUPP, lambda: large.write(b"y")),
            (errno.EOPNOTSUPP, lambda: large.truncate(2 * GIB)),
            (errno.EINVAL, lambda: os.utime(file, (-5, -5))),
            (errno.EILSEQ, lambda: os.mkdir(bytes(mnt) + b"/latin\xe9")),
            (errno.ENAMETOOLONG, lambda: os.makedirs(mnt.joinpath(*["n" * 250] * 5))),
            (errno.ENOTEMPTY, lambda: (mnt / "dir").rmdir()),
        ]:
            with fails_with(number):
                call()
    assert bucket.head("file")["ContentLength"] == 64 * MIB + 1
    assert bucket.get("file", Range="bytes=0-1") == b"x\0"


def test_a_mount_of_a_volume_moves_between_buckets_by_copying(new_mount, new_server):
    server = new_server("--bucket", "one").start()
    top = new_mount(path="/s3v", shell=Shell(server.endpoint)).folder
    (top / "two").mkdir()
    (top / "one/file").write_bytes(b"x")
    with fails_with(errno.EXDEV):
        (top / "one/file").rename(top / "two/file")
    assert sorted(os.listdir(top)) == ["one", "two"]


def test_a_read_only_mount_and_a_key_that_may_only_read(new_mount, new_user, bucket):
    bucket.put("file", b"x")
    bucket.put_bucket_acl(ACL="authenticated-read")
    for number, mount in [(errno.EROFS, new_mount("--read-only")), (errno.EACCES, new_mount(shell=Shell(new_user())))]:
        assert os.listdir(mount.folder) == ["file"]
        for change in (lambda path: path.write_bytes(b"y"), os.unlink):
            with fails_with(number):
                change(mount.folder / "file")
    assert bucket.get("file") == b"x"


def test_owners_and_modes_are_labels_that_a_rewrite_keeps(mnt, fs, root):
    if os.geteuid() != 0:
        pytest.skip("only root can give a file away")
    file = mnt / "file"
    file.write_bytes(b"one")
    os.chown(file, 1234, 5678)
    file.chmod(0o604)
    file.write_bytes(b"two")
    [status] = fs.json("stat", f"{root}/file")
    assert (status["owner"], status["group"], status["mode"]) == ("1234", "5678", "604")
    assert (file.stat().st_uid, file.stat().st_gid) == (1234, 5678)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_stores_open_files_and_unmounts(new_mount, bucket, number):
    mount = new_mount()
    descriptor = os.open(mount.folder / "file", os.O_WRONLY | os.O_CREAT | os.O_TRUNC)
    os.write(descriptor, b"written")
    assert (mount.stop(number), mount.is_mounted, mount.log) == (0, False, "")
    assert bucket.get("file") == b"written"
    with fails_with(errno.ENOTCONN):
        os.close(descriptor)


def test_a_signal_fails_the_mount_if_an_open_file_has_lost_its_directory(new_mount, fs, root):
    mount = new_mount("--cache-for", "0s")
    (mount.folder / "dir").mkdir()
    descriptor = os.open(mount.folder / "dir/file", os.O_WRONLY | os.O_CREAT | os.O_TRUNC)
    fs("mv", f"{root}/dir", f"{root}/moved")
    os.write(descriptor, b"written")
    assert not (mount.folder / "dir").exists()
    assert mount.stop() == 1
    assert "1 of the open files could not be stored" in mount.log
    with fails_with(errno.ENOTCONN):
        os.close(descriptor)


def test_it_ends_when_idle_or_unmounted(new_mount):
    signalled, unmounted = new_mount(), new_mount()
    assert (signalled.stop(), signalled.is_mounted) == (0, False)
    unmounted.unmount()
    assert unmounted.process.wait(60) == 0


def test_it_refuses_what_it_cannot_mount(o3, bucket, root, tmp_path):
    bucket.put("file")
    assert "not a directory" in o3.refuses("mount", f"{root}/file", tmp_path)
    assert "NotFound" in o3.refuses("mount", f"{root}/absent", tmp_path)
    assert "No such file" in o3.refuses("mount", root, tmp_path / "absent")
    (tmp_path / "something").touch()
    assert "not empty" in o3.refuses("mount", root, tmp_path)
