"""A mount of a bucket whose default retention locks each file, and so its labels, as soon as it is stored."""

import pytest

from rigs import sdk
from rigs.content import MIB, noise
from rigs.files import write_tree
from rigs.programs import run

FILES = {"empty": b"", "small": b"text", "large": noise(5 * MIB)}


@pytest.fixture
def bucket(s3):
    s3.create_bucket(Bucket=(name := sdk.unique_name()), ObjectLockEnabledForBucket=True)
    rule = {"DefaultRetention": {"Mode": "COMPLIANCE", "Days": 1}}
    s3.put_object_lock_configuration(
        Bucket=name, ObjectLockConfiguration={"ObjectLockEnabled": "Enabled", "Rule": rule}
    )
    return sdk.Bucket(s3, name)


@pytest.mark.parametrize(
    "script",
    ['cp -p "$1"/* "$2"', 'tar -C "$1" -c . | tar -C "$2" -x', 'rsync -a "$1/" "$2"'],
    ids=["cp", "tar", "rsync"],
)
def test_a_tool_that_keeps_times_fails_and_has_stored_every_byte(script, bucket, mnt, tmp_path):
    source = write_tree(tmp_path / "source", FILES)
    run("touch", "--date", "2001-01-01", *source.iterdir())
    done = run("sh", "-c", script, "sh", source, mnt, check=False)
    assert done.returncode != 0
    assert "Permission denied" in done.stderr
    assert {key: bucket.get(key) for key in bucket.keys()} == FILES


def test_a_close_that_fails_on_labels_alone_says_so(bucket, new_mount, tmp_path):
    mount, source = new_mount(), write_tree(tmp_path / "source", FILES)
    assert "failed to close" in run("cp", "-p", source / "large", mount.folder, check=False).stderr
    assert "large is stored, but without its mode, owner or times" in mount.log
    assert "Object Lock" in mount.log
